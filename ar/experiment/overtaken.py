"""A candidate whose parent is no longer the champion, carried over to the new one."""

from collections.abc import Iterator
from dataclasses import dataclass

from ar.experiment.site import Site
from ar.git import trees
from ar.records import Candidate, Decision, Version
from ar.store.ledger import Entry
from ar.text import some

LATEST_WINS = 200


@dataclass(frozen=True)
class Carried:
    commit: str
    tree: str
    undoes: str = ""
    """What a verdict must add if this is kept."""


def versions(site: Site, entry: Entry[Candidate], champion: Version) -> Iterator[Carried]:
    """Its merge onto the champion, with each file that conflicts taken whole from the candidate.

    Such a file may not fit the champion's others, so the candidate as written comes next.
    """
    repo, candidate = site.repo, entry.record
    parent = candidate.lease.parent.commit
    since = set(repo.line("rev-list", f"{parent}..{champion.commit}").split())
    overtakers = [
        site.history.decided(won.record.attempt).candidate
        for won in list(site.ledger.find(Decision, promoted=True, newest=LATEST_WINS))[::-1]
        if won.record.commit in since
    ]
    merged = trees.merge(repo, parent, champion.commit, candidate.commit)
    whole = set(merged.conflicts)
    if candidate.answer.settings:  # they are one point, and a blend of two is a point that nobody chose
        whole.update(*(each.paths for each in (candidate, *overtakers) if each.answer.settings))
        overtakers = [each for each in overtakers if not each.answer.settings]

    def carried(tree: str, replaced: set[str]) -> Carried:
        parents = [champion.commit, candidate.commit]
        commit = trees.commit(repo, tree, parents, candidate.answer.description, entry.time)
        repo.set_ref(f"{site.refs}/attempts/{candidate.attempt}", commit)
        undone = [each for each in overtakers if replaced & set(each.paths)]
        paths = sorted({site.from_project(path) for each in undone for path in replaced & set(each.paths)})
        attempts = [f"attempt {each.attempt}" for each in undone]
        return Carried(commit, tree, f" In {some(paths)} it replaces {some(attempts)}." if undone else "")

    own = trees.listing(repo, candidate.commit, sorted(whole))
    tree = trees.edit(repo, merged.tree, {path: own.get(path) for path in whole}) if whole else merged.tree
    yield carried(tree, whole)
    if whole and tree != candidate.tree:
        yield carried(candidate.tree, {path for each in overtakers for path in each.paths})
