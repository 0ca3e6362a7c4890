"""Making an experiment: checking the request, taking the baseline, and warning of what could go wrong."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ar import files, resources
from ar.errors import ArError
from ar.experiment import birth, builtins, calibration, canary, folder, furnish, holdout, views
from ar.experiment.request import Request
from ar.experiment.site import Site, check_name
from ar.experiment.survey import installed
from ar.git import checkout, trees
from ar.measure import jobs, provisions
from ar.records import Settings
from ar.store import config as configs
from ar.store.config import Config
from ar.strategy import knob_files
from ar.text import some

Progress = Callable[[str], None]


def create(where: Path, request: Request, progress: Progress) -> tuple[Site, list[str]]:
    """The new experiment, and the warnings that its user should read."""
    with birth.scratch(where, check_name(request.domain, request.name), request.user_scope) as site:
        birth.refuse_if_taken(site)
        with _placed(site.folder, request.files) as keep:
            site, warnings = _build(site, request, progress)
            site = birth.publish(site)
            keep()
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
    with (
        birth.scratch(where, check_name(request.domain, request.name), request.user_scope) as site,
        _placed(site.folder, request.files),
    ):
        yield _build(site, request, progress)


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
    baseline = birth.baseline(site.repo, site.created.head, seen, hidden)
    site = replace(site, created=replace(site.created, baseline=baseline))
    for written, target in zip(config.target, targets, strict=True):
        if not any(file.is_regular for file in trees.listing(site.repo, baseline, [target]).values()):
            raise ArError(
                f"The target {written} holds no file that git can track here: it is empty, ignored or a "
                "submodule. Name the files themselves, or run setup inside the submodule."
            )
    if config.knobs:
        knob_files.locate(site.repo, baseline, targets, config.knobs)
    try:
        with jobs.turn(alone=True):
            config, bench, runs, wrecks = furnish.first_that_works(site, config, lacking, progress)
    except calibration.Unmeasurable as failure:
        if not hidden:
            raise
        raise ArError(
            f"{failure}\nThese are hidden for the holdout: {some(config.hidden)}. If the evaluator needs one, "
            "name it in --eval too, or move the holdout's command into a script."
        ) from None
    config = replace(config, created=config.created or time.strftime("%Y-%m-%d %H:%M"))
    own = site.folder / folder.PROGRAM
    program = (
        files.read_text(own)
        if own.exists()
        else resources.render(
            "program.md.j2",
            request=request,
            config=config,
            installed=installed(site.project, config.evaluate_cmd),
        )
    )
    site.ledger.append(site.created, author="user")
    site.ledger.append(Settings(configs.dump(config), program, request.curriculum), author="user")
    calibration.record(bench, config, 0, runs, blind_checks=canary.checks_are_blind(wrecks))
    copied = [name for name in request.files if Path(name).stem in builtins.FILE_OPTIONS]
    own_copy = (
        f"Runs use their own copy of {some(copied)}: to change it, edit it in {checkout.FOLDER}/{site.name}."
    )
    return site, canary.warnings(wrecks) + _warnings(site, config, seen) + [own_copy] * bool(copied)


def _warnings(site: Site, config: Config, seen: str) -> list[str]:
    """`seen` is the checkout's tree from before anything was run."""
    warnings, targets = [], folder.targets(site, config)
    if touched := [
        change.path for change in trees.changes(site.repo, seen, checkout.snapshot(site.repo, targets)[0])
    ]:
        warnings.append(
            f"{some(touched)} changed in your checkout while setup ran. If that was not you, the evaluator "
            "writes there by an absolute path: make it use $AR_WORKDIR."
        )
    epoch = site.history.epoch().record
    if absent := [each.metric for each in folder.curriculum(site) if each.metric not in epoch.printed]:
        warnings.append(
            f"Later stages need {some(absent)}, which the evaluator does not print. Edit {folder.CURRICULUM}."
        )
    if config.holdout_cmd:
        warnings.append(
            f"Hidden for the holdout: {some(config.hidden) or 'nothing'}. Proposers can read all else (see --hide)."
        )
    if outputs := list(filter(provisions.is_output, config.copy)):
        warnings.append(f"Every run starts with {some(outputs)} as in your checkout now, which may be stale.")
    if config.link:
        warnings.append(f"Runs share {some(config.link)} with your checkout: what they write there is real.")
    scripts = [file.path for file in epoch.protocol.files if checkout.FOLDER not in file.path.split("/")]
    if guarded := [site.from_project(path) for path in scripts if checkout.is_within(path, targets)]:
        warnings.append(f"{some(guarded)} does the measuring, so it is off limits unless named as a target.")
    elif "" in targets or site.created.subdir in targets:
        warnings.append(
            "Every file is a target, so a proposer could edit what measures it. Name narrower targets."
        )
    return warnings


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
    for written, target in zip(config.target, folder.targets(site, config), strict=True):
        if any((site.repo.root / above / ".git").exists() for above in Path(target).parents[:-1]):
            raise ArError(
                f"The target {written} belongs to a submodule or nested repository. Run setup in there."
            )
    real = [str((site.project / os.path.expanduser(path)).resolve()) for path in config.target]
    spelled = tuple(dict.fromkeys(map(site.from_project, site.from_root(real, "target"))))
    return configs.parse(configs.dump(replace(config, target=spelled)), "The configuration")
