"""A candidate whose parent is no longer the champion, carried over to the new one."""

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


def carry_over(site: Site, entry: Entry[Candidate], champion: Version) -> Carried:
    """Merge it onto the champion. A file that conflicts is an alternative, so the candidate's is taken whole."""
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
    own = trees.listing(repo, candidate.commit, sorted(whole))
    tree = trees.edit(repo, merged.tree, {path: own.get(path) for path in whole}) if whole else merged.tree
    parents = [champion.commit, candidate.commit]
    commit = trees.commit(repo, tree, parents, candidate.answer.description, entry.time)
    repo.set_ref(f"{site.refs}/attempts/{candidate.attempt}", commit)
    undone = [
        each
        for each in overtakers
        if whole & set(each.paths) and not (each.answer.settings and candidate.answer.settings)
    ]
    if not undone:
        return Carried(commit, tree)
    paths = sorted({site.from_project(path) for each in undone for path in each.paths if path in whole})
    return Carried(
        commit, tree, f" In {some(paths)} it replaces {some([f'attempt {each.attempt}' for each in undone])}."
    )
