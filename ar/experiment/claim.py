"""The champion's proof, as far as it holds for the evaluator that the user has now."""

from contextlib import suppress
from dataclasses import replace

from ar.errors import ArError
from ar.experiment.site import Site
from ar.store.proof import Proof, proof
from ar.text import percent


def claim(site: Site) -> Proof | None:
    found = proof(site.history)
    if not (found and found.proven):
        return found
    from ar.experiment import folder  # `status` otherwise does without it

    with suppress(ArError, OSError):  # files that are missing or unreadable are no other evaluator
        protocol = site.history.epoch().record.protocol
        if folder.freeze(site, folder.in_force(site, folder.on_disk(site)), protocol) != protocol:
            summary = (
                f"Unproven: the evaluator or the checks have changed since the audit found "
                f"{percent(found.gain_percent)}. Run `autoresearch audit {site.name}`."
            )
            return replace(found, proven=False, summary=summary)
    return found
