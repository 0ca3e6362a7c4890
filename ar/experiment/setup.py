"""Making an experiment. It is built in a scratch folder, and appears whole or not at all."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ar import files, resources
from ar.errors import ArError
from ar.experiment import canary, epochs, folder, holdout, views
from ar.experiment.bench import Bench
from ar.experiment.request import Request
from ar.experiment.site import LEDGER, Site, check_name, names, open_site, state_home
from ar.git import checkout, trees
from ar.git.repo import Repo, discover
from ar.measure import jobs, provisions
from ar.measure.environment import joined_path
from ar.records import Created, Run, Settings
from ar.store import config as configs
from ar.store.config import Config
from ar.store.ledger import Ledger
from ar.strategy import knob_files
from ar.text import some

Progress = Callable[[str], None]


def create(where: Path, request: Request, progress: Progress) -> tuple[Site, list[str]]:
    """The new experiment, and the warnings that its user should read."""
    with _scratch(where, request) as site:
        repo, name = site.repo, site.name
        if name.lower() in map(str.lower, names(repo)):
            raise ArError(
                f"{name} exists already. Go on with `autoresearch loop {name}`, or pick another name."
            )
        if (site.folder / folder.CONFIG).exists():
            raise ArError(
                f"{site.folder} holds an experiment already. Pick another name, or move that folder away."
            )
        with _placed(site.folder, request.files) as keep:
            site, warnings = _build(site, request, progress)
            repo.delete_refs(site.refs + "/")
            repo.set_ref(f"{site.refs}/attempts/0", site.created.baseline)
            site.ledger.close()
            final = state_home(repo) / name
            files.remove(final)
            final.parent.mkdir(exist_ok=True)
            site.state.rename(final)
            keep()
    site = open_site(repo, name)
    config = folder.read(site)
    defaults = site.folder.parent.parent / "config.yaml"
    if not defaults.exists():
        files.write_atomic(defaults, resources.render("config.yaml.j2").encode())
    views.back_up_targets(site, config)
    views.refresh(site, config)
    return site, warnings


@contextmanager
def rehearsal(where: Path, request: Request, progress: Progress) -> Iterator[tuple[Site, list[str]]]:
    """As `create`, but the experiment lasts only as long as the block."""
    with _scratch(where, request) as site, _placed(site.folder, request.files):
        yield _build(site, request, progress)


@contextmanager
def _scratch(where: Path, request: Request) -> Iterator[Site]:
    """A site whose state is thrown away, unless the block renames it."""
    name, repo = check_name(request.domain, request.name), discover(where)
    head = repo.resolve("HEAD^{commit}")
    if not head:
        raise ArError(f"{repo.root} has no commits yet. Make one: `git add -A && git commit -m start`.")
    subdir, state = repo.relative(where.resolve()) or "", state_home(repo) / ".setup"
    created = Created(os.urandom(8).hex(), str(repo.root), subdir, head, head, request.user_scope)
    with files.locked(state_home(repo) / "setup.lock"), ExitStack() as stack:
        files.remove(state)
        state.mkdir()
        stack.callback(files.remove, state)
        site = Site(repo, name, created, stack.enter_context(closing(Ledger(state / LEDGER, create=True))))
        stack.callback(lambda: files.remove(site.cache if state.exists() else site.cache / "bench-setup"))
        yield site


@contextmanager
def _placed(home: Path, contents: Mapping[str, bytes]) -> Iterator[Callable[[], object]]:
    """Write the files that are not there yet. They go again, unless the block calls what it is given."""
    with ExitStack() as undo:
        for each in reversed([each for each in (home, *home.parents) if contents and not each.exists()]):
            each.mkdir()
            undo.callback(files.remove, each)
        for name, content in contents.items():
            if not (home / name).exists():
                undo.callback(files.remove, home / name)
                files.write_atomic(home / name, content)
        yield undo.pop_all


def _build(site: Site, request: Request, progress: Progress) -> tuple[Site, list[str]]:
    config = _checked(site, request.config)
    targets = folder.targets(site, config)
    seen, lacking = checkout.snapshot(site.repo, targets)
    config = holdout.with_hidden_files(site, config, [*trees.listing(site.repo, seen), *lacking])
    hidden = folder.hidden(site, config)
    lacking = [path for path in lacking if not checkout.is_within(path, hidden)]
    baseline = _baseline(site.repo, site.created.head, seen, hidden)
    site = replace(site, created=replace(site.created, baseline=baseline))
    for written, target in zip(config.target, targets, strict=True):
        if not any(file.is_regular for file in trees.listing(site.repo, baseline, [target]).values()):
            raise ArError(
                f"The target {written} holds no file that git can track here: it is empty, ignored or a "
                "submodule. Name the files themselves, or run setup inside the submodule."
            )
    if config.knobs:
        knob_files.locate(site.repo, baseline, targets, config.knobs)
    with jobs.turn(alone=True):
        config, bench, runs, wrecks = _first_that_works(site, config, lacking, request.skip_canary, progress)
    config = replace(config, created=config.created or time.strftime("%Y-%m-%d %H:%M"))
    own = site.folder / folder.PROGRAM
    program = (
        files.read_text(own)
        if own.exists()
        else resources.render("program.md.j2", request=request, config=config)
    )
    site.ledger.append(site.created, author="user")
    site.ledger.append(Settings(configs.dump(config), program, request.curriculum), author="user")
    epochs.record(bench, config, 1, 0, runs)

    warnings = canary.warnings(wrecks)
    if touched := [
        change.path for change in trees.changes(site.repo, seen, checkout.snapshot(site.repo, targets)[0])
    ]:
        warnings.append(
            f"{some(touched)} changed in your checkout while setup ran. If that was not you, the evaluator "
            "writes there by an absolute path: make it use $AR_WORKDIR."
        )
    printed = site.history.epoch().record.printed
    if absent := [each.metric for each in folder.curriculum(site) if each.metric not in printed]:
        warnings.append(
            f"Later stages need {some(absent)}, which the evaluator does not print. Edit {folder.CURRICULUM}."
        )
    if config.holdout_cmd:
        warnings.append(
            f"Hidden for the holdout: {some(config.hidden) or 'nothing'}. Name anything else with --hide."
        )
    if config.link:
        warnings.append(f"Runs share {some(config.link)} with your checkout: what they write there is real.")
    scripts = [file.path for file in bench.protocol.files if checkout.FOLDER not in file.path.split("/")]
    if guarded := [site.from_project(path) for path in scripts if checkout.is_within(path, targets)]:
        warnings.append(f"{some(guarded)} does the measuring, so it is off limits unless named as a target.")
    elif "" in targets or site.created.subdir in targets:
        warnings.append(
            "Every file is a target, so a proposer could edit what measures it. Name narrower targets."
        )
    return site, warnings


def _checked(site: Site, config: Config) -> Config:
    """With its paths spelled from the project folder, and read back as a user's file would be."""
    for what, paths in (
        ("target", config.target),
        ("path to copy", config.copy),
        ("path to link", config.link),
    ):
        for written, path in zip(paths, site.from_root(paths, what), strict=True):
            if not (site.repo.root / path).exists():
                raise ArError(f"The {what} {written} does not exist in {site.project}. Check its spelling.")
            if checkout.FOLDER in path.split("/"):
                raise ArError(
                    f"The {what} {written} is in {checkout.FOLDER}/, which is ar's own. Move it out."
                )
    real = [str((site.project / os.path.expanduser(path)).resolve()) for path in config.target]
    spelled = tuple(dict.fromkeys(map(site.from_project, site.from_root(real, "target"))))
    return configs.parse(configs.dump(replace(config, target=spelled)), "The configuration")


def _baseline(repo: Repo, head: str, tree: str, hidden: tuple[str, ...]) -> str:
    if hidden:
        tree = trees.edit(repo, tree, dict.fromkeys(trees.listing(repo, tree, hidden)))
    if tree == trees.tree_of(repo, head):
        return head
    return trees.commit(repo, tree, [head], "The working tree at setup")


def _first_that_works(
    site: Site, asked: Config, lacking: list[str], skip_canary: bool, progress: Callable[[str], None]
) -> tuple[Config, Bench, list[Run], list[canary.Wreck]]:
    """Try each way of furnishing the worktree until the baseline runs and the canary moves it."""
    failures: list[ArError] = []
    for config, search_path in _furnishings(site, asked, lacking):
        bench = Bench(
            site,
            folder.freeze(site, config, None),
            search_path,
            config.timeout,
            "setup",
            hidden=folder.hidden(site, config),
        )
        bench.remove()
        try:
            progress("Running the baseline" + (", with other untracked files" if failures else ""))
            first = epochs.first_run(bench, site.created.baseline)
            progress("Repeating it to measure the noise")
            runs = epochs.calibrate(bench, first)
            if skip_canary:
                return config, bench, runs, []
            progress("Breaking the targets on purpose, to prove that they are what is measured")
            wrecks = canary.wreck(epochs.knowing(bench, first), folder.targets(site, config), runs)
            canary.require_movement(bench, wrecks)
            return config, bench, runs, wrecks
        except (epochs.Unmeasurable, canary.Unmoved) as failure:
            failures.append(failure)
            if isinstance(failure, epochs.Unmeasurable) and failure.run.timed_out:
                break
    raise next((failure for failure in failures if isinstance(failure, canary.Unmoved)), failures[0])


def _furnishings(site: Site, asked: Config, lacking: list[str]) -> Iterator[tuple[Config, str]]:
    root, users_path = site.repo.root, os.environ.get("PATH", os.defpath)
    named = site.from_root((*asked.copy, *asked.link), "path")
    free = [
        p
        for p in lacking
        if not checkout.is_within(p, named) and not any(checkout.is_within(n, [p]) for n in named)
    ]
    # An environment that the user has not activated is still the likeliest home of their packages.
    environments = [root / path / "bin" for path in lacking if provisions.is_python_environment(root / path)]
    paths = dict.fromkeys(
        [joined_path(users_path), *(joined_path(str(each), users_path) for each in environments[:2])]
    )
    # A prepare command installs things itself, and must not do so through a link into the checkout.
    found = provisions.choices(root, free)
    if asked.prepare_cmd:
        found = [provisions.Provisions(), *(provisions.Provisions(each.copy) for each in found if each.copy)]
    for choice in found:
        copy, link = (tuple(map(site.from_project, paths_)) for paths_ in (choice.copy, choice.link))
        for search_path in paths:
            yield replace(asked, copy=asked.copy + copy, link=asked.link + link), search_path
