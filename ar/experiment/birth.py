"""A new ledger is built in a scratch folder and renamed into place, so it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ar import files
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.site import LEDGER, Site, names, open_site, state_home
from ar.git import checkout, trees
from ar.git.repo import NoRepository, Repo, discover, initialise
from ar.records import Created, Epoch, Objective, Protocol, Record, Settings, Version
from ar.store import config as configs
from ar.store.config import Config
from ar.store.ledger import Ledger


@contextmanager
def scratch(where: Path, name: str, user_scope: bool = False) -> Iterator[Site]:
    """A site whose state is thrown away, unless the block publishes it."""
    repo = discover(where)
    head = repo.resolve("HEAD^{commit}")
    if not head:
        raise ArError(f"{repo.root} has no commits yet. Make one: `git add -A && git commit -m start`.")
    subdir, state = repo.relative(where.resolve()) or "", state_home(repo) / ".setup"
    created = Created(os.urandom(8).hex(), str(repo.root), subdir, head, head, user_scope)
    with files.locked(state_home(repo) / "setup.lock"), ExitStack() as stack:
        files.remove(state)
        state.mkdir()
        stack.callback(files.remove, state)
        site = Site(repo, name, created, stack.enter_context(closing(Ledger(state / LEDGER, create=True))))
        stack.callback(lambda: files.remove(site.cache if state.exists() else site.cache / "bench-setup"))
        yield site


def refuse_if_taken(site: Site) -> None:
    if site.name.lower() in map(str.lower, names(site.repo)):
        raise ArError(
            f"{site.name} exists already. Go on with `autoresearch loop {site.name}`, or pick another name."
        )
    if (site.folder / folder.CONFIG).exists():
        raise ArError(
            f"{site.folder} holds an experiment already. Pick another name, or move that folder away."
        )


def publish(site: Site) -> Site:
    site.repo.delete_refs(site.refs + "/")
    _hold_commits(site)
    site.ledger.close()
    final = state_home(site.repo) / site.name
    files.remove(final)
    final.parent.mkdir(exist_ok=True)
    site.state.rename(final)
    return open_site(site.repo, site.name)


def rebirth(site: Site) -> None:
    """Record another baseline, for an experiment in which nothing has been measured."""
    _hold_commits(site)
    site.ledger.append(site.created, author="user")


def _hold_commits(site: Site) -> None:
    site.repo.set_ref(f"{site.refs}/attempts/0", site.created.baseline)
    if site.created.inherited:
        site.repo.set_ref(f"{site.refs}/inherited", site.created.inherited)


def unmeasured(site: Site, objective: Objective) -> Epoch:
    """An epoch with no samples, and so no values."""
    start = Version(0, site.created.baseline, 0.0)
    return Epoch(site.history.next_epoch(), Protocol("", objective), start, start)


def baseline(repo: Repo, head: str, tree: str, hidden: tuple[str, ...] = ()) -> str:
    if hidden:
        tree = trees.edit(repo, tree, dict.fromkeys(trees.listing(repo, tree, hidden)))
    if tree == trees.tree_of(repo, head):
        return head
    return trees.commit(repo, tree, [head], "The working tree at setup")


def with_baseline(site: Site, targets: tuple[str, ...] = ()) -> Site:
    commit = baseline(site.repo, site.created.head, checkout.snapshot(site.repo, targets)[0])
    return replace(site, created=replace(site.created, baseline=commit))


def without_metric(where: Path, name: str, config: Config, program: str, *first: Record) -> Site:
    """A study or a build. Either may start in a folder that is no repository yet."""
    where.mkdir(parents=True, exist_ok=True)
    try:
        started = discover(where).resolve("HEAD")
    except NoRepository:
        started = None
    if not started:
        initialise(where, add=False)
    with scratch(where, name) as site:
        refuse_if_taken(site)
        site = with_baseline(site)
        for record in (site.created, Settings(configs.dump(config), program), *first):
            site.ledger.append(record, author="user")
        site.ledger.append(unmeasured(site, Objective("", config.metric_direction)))
        site = publish(site)
    folder.read(site)
    return site
