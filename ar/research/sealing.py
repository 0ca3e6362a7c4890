"""Prospective tests: seal data, commit to a prediction and a rule, and spend the handle once, as a holdout is spent."""

import os
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ar import shell
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.site import Site
from ar.git import checkout, trees
from ar.measure import metrics
from ar.records import Commitment, HoldoutVerdict, Revealed
from ar.research import vault
from ar.research.lab import Lab
from ar.research.notebook import Sealed
from ar.store import config as configs
from ar.store.blobs import digest

MAX_BYTES = 1 << 30


def seal(site: Site, about: str, data: Path | None, command: str, url: str) -> Sealed:
    blob = ""
    if data:
        inside = site.repo.relative(data.resolve())
        if inside and site.repo.resolve(f"{site.created.baseline}:{inside}"):
            raise ArError(
                f"{data} is among the study's files, so it is no secret. Seal data from outside them."
            )
        if data.stat().st_size > MAX_BYTES:
            raise ArError(f"{data} is over 1 GB. Serve it with `autoresearch vault` instead.")
        blob = site.blobs.put(data.read_bytes())
    lab, named = Lab(site), shell.named_files(command, site.project)
    paths = list(filter(None, (site.repo.relative(file.path.resolve()) for file in named if file.is_program)))
    paths = [path for path in paths if not checkout.is_within(path, folder.targets(site, lab.config))]
    scorer = trees.listing(site.repo, checkout.current_files(site.repo, lab.base, paths), paths)
    handle = digest((blob or url).encode())[:8]
    sealed = Sealed(handle, about, command, blob, url, lab.commit({}, scorer), tuple(scorer))
    if site.ledger.last(Sealed, handle=sealed.handle):
        raise ArError(f"That data is sealed already, as {sealed.handle}. A new test needs new data.")
    site.ledger.append(sealed, author="user")
    return sealed


def spend(lab: Lab, handle: str, rule: str, claim: str, files: Mapping[str, str]) -> str:
    site, bound = lab.site, configs.constraint(rule)
    if not (entry := site.ledger.last(Sealed, handle=handle)):
        raise ArError(f"There is no sealed data {handle}.")
    sealed = entry.record
    commit = lab.commit(files, trees.listing(site.repo, sealed.commit, sealed.scorer))
    if sealed.url and not os.environ.get("AR_VAULT_TOKEN"):
        raise ArError("AR_VAULT_TOKEN is not set, so the vault cannot be asked. Nothing was spent.")
    if not (committed := site.history.commit_to(Commitment(handle, claim, str(bound), commit))):
        raise ArError(f"{handle} has been spent.")
    try:
        if sealed.url:
            value = vault.ask(sealed.url, os.environ["AR_VAULT_TOKEN"], files, bound.metric)
        else:
            value = _evaluate(lab, sealed, commit, bound.metric)
        verdict = HoldoutVerdict.PASSED if bound.allows(value) else HoldoutVerdict.FAILED
        revealed = Revealed(handle, verdict, f"{bound.metric} = {value:.6g}, against the rule {bound}.")
    except ArError as error:
        revealed = Revealed(handle, HoldoutVerdict.CRASHED, str(error))
    site.ledger.append(revealed, commitment=committed.id)
    return f"{revealed.verdict}: {revealed.reason}"


def _evaluate(lab: Lab, sealed: Sealed, commit: str, metric: str) -> float:
    lab.site.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=lab.site.cache) as file:
        file.write(lab.site.blobs.get(sealed.blob) or b"")
        file.flush()
        run = lab.run(commit, f"export AR_SEALED={shlex.quote(file.name)}; {sealed.command}")
    value = metrics.all_values(lab.site.blobs.text(run.output)).get(metric)
    if run.error or value is None:  # its output may quote the data, so none of it is passed on
        raise ArError(f"The sealed evaluator {run.error or f'did not print {metric}'}.")
    return value
