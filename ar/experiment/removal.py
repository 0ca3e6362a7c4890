"""Removing an experiment."""

import time
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.experiment.site import Site
from ar.git import checkout
from ar.strategy import lessons


@dataclass(frozen=True)
class Removed:
    experiment: str
    folder: Path | None
    """Where the user's own files now are."""
    branch_tip: str | None
    """Of the branch, if it was deleted. One that the user had before, has moved or has checked out stays."""


def remove(site: Site) -> Removed:
    busy = f"A loop is running on {site.name}. End it first: `autoresearch stop {site.name}`."
    with files.locked(site.lock("loop"), busy=busy):
        repo, branch, aside = site.repo, f"refs/heads/{site.branch}", None
        if site.folder.exists():  # left in place, it would be taken over again as a new experiment
            aside = (
                site.folder.parents[1]
                / ".removed"
                / f"{site.name.replace('/', '-')}-{time.time_ns() // 10**6}"
            )
            aside.parent.mkdir(exist_ok=True)
            site.folder.rename(aside)
        tip = repo.resolve(branch)
        ours = tip == repo.resolve(f"{site.refs}/branch") and branch not in checkout.checked_out_branches(
            repo
        )
        ours = ours and not repo.resolve(f"{site.refs}/theirs")
        if tip and ours:
            repo.read("update-ref", "-d", branch, tip)
        repo.delete_refs(site.refs + "/")
        lessons.shared_file(site.created.uid).unlink(missing_ok=True)
        files.remove(site.cache)
        site.ledger.close()
        files.remove(site.state)
    return Removed(site.name, aside, tip if ours else None)
