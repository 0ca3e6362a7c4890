"""The files in the experiment folder that are the user's to edit: reading, freezing and restoring them."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ar import files, shell
from ar.errors import ArError
from ar.experiment.site import Site
from ar.git import checkout
from ar.records import FrozenFile, Judge, Objective, Protocol, Settings
from ar.store import config as configs
from ar.store import tables
from ar.store.config import Config

CONFIG, PROGRAM, RESULTS, RUN_LOG = "config.cfg", "program.md", "results.tsv", "run.log"
CURRICULUM = "curriculum.yaml"
_NOT_THE_EVALUATOR = (
    CONFIG,
    CURRICULUM,
    "*.md",
    RESULTS + "*",
    "*.log",
    "target_*.txt",
    "*.html",
    ".*",
    "*~",
    "#*#",
)

MAX_FROZEN_BYTES = 20 << 20
MAX_FROZEN_FILES = 1000


def read(site: Site) -> Config:
    """The config as it is now. What `git clean` took is put back, and the user's edits are recorded."""
    stored = site.ledger.last(Settings)
    if stored:
        _restore(site, stored.record)
    settings = on_disk(site)
    config = in_force(site, settings)
    if not stored or stored.record != settings:
        site.ledger.append(settings, author="user")
    return config


def on_disk(site: Site) -> Settings:
    plan = files.read_text(site.folder / CURRICULUM, 1 << 20) if (site.folder / CURRICULUM).exists() else ""
    return Settings(files.read_text(site.folder / CONFIG), files.read_text(site.folder / PROGRAM), plan)


def recorded(site: Site) -> Settings:
    entry = site.ledger.last(Settings)
    assert entry
    return entry.record


def in_force(site: Site, settings: Settings) -> Config:
    """The config, with the curriculum's present stage laid over it."""
    staged, config = site.history.staged(), configs.parse(settings.config, site.folder / CONFIG)
    return tables.staged(config, curriculum(site, settings), staged.index, frozenset(staged.skipped))


def curriculum(site: Site, settings: Settings | None = None) -> tuple[tables.Stage, ...]:
    return tables.stages((settings or recorded(site)).curriculum, site.folder / CURRICULUM)


def stage(site: Site) -> tables.Stage | None:
    """None without a curriculum, and once it is finished."""
    return next(iter(curriculum(site)[site.history.staged().index :]), None)


def strategy_tables(site: Site) -> tables.Tables:
    return tables.tables(site.folder.parent.parent / "strategy.yaml")


def write(site: Site, settings: Settings) -> None:
    if settings.curriculum and not (site.folder / CONFIG).exists():
        files.write_atomic(site.folder / CURRICULUM, settings.curriculum.encode())
    for name, text in ((PROGRAM, settings.program), (CONFIG, settings.config)):
        if not (site.folder / name).exists():
            files.write_atomic(site.folder / name, text.encode(errors="replace"))
    ignore = site.folder.parent.parent / ".gitignore"
    if not ignore.exists():
        files.write_atomic(ignore, f"{RESULTS}*\n{RUN_LOG}\ntarget_*.txt\nreport.html\n".encode())


def in_worktree(site: Site) -> str:
    """Where a measuring worktree has the folder's frozen files."""
    return posixpath.join(site.created.subdir, checkout.FOLDER, site.name)


def targets(site: Site, config: Config) -> tuple[str, ...]:
    return site.from_root(config.target, "target")


def hidden(site: Site, config: Config) -> tuple[str, ...]:
    return site.from_root(config.hidden, "hidden path")


def freeze(site: Site, config: Config, before: Protocol | None) -> Protocol:
    """The protocol that the config and the evaluator's files describe now."""
    frozen = {file.path: file for file in before.files} if before else {}
    found: dict[str, FrozenFile] = {}
    for path, source in _evaluator_files(site, config, known=set(frozen)):
        if checkout.is_within(path, hidden(site, config)):
            continue
        if source.stat().st_size > MAX_FROZEN_BYTES or len(found) == MAX_FROZEN_FILES:
            raise ArError(
                f"{source} makes the evaluator too large to freeze (the limits are {MAX_FROZEN_FILES} files of "
                f"{MAX_FROZEN_BYTES >> 20} MB). Move data out of the experiment folder, into the project."
            )
        found[path] = FrozenFile(path, site.blobs.put(source.read_bytes()), os.access(source, os.X_OK))
    if before and (before.evaluate_cmd, before.checks_cmd) == (config.evaluate_cmd, config.checks_cmd):
        # A script that is missing, as after a switch of branch, is not an edit of the evaluator.
        gone = {path for path in frozen if not (site.repo.root / path).exists()}
        found |= {path: frozen[path] for path in gone if not checkout.is_within(path, [in_worktree(site)])}
    protocol = Protocol(
        evaluate_cmd=config.evaluate_cmd,
        objective=Objective(config.metric, config.metric_direction),
        metric_grep=config.metric_grep,
        checks_cmd=config.checks_cmd,
        prepare_cmd=config.prepare_cmd,
        secondary=config.secondary,
        constraints=config.require,
        files=tuple(found[path] for path in sorted(found)),
        copy=site.from_root(config.copy, "path to copy"),
        link=site.from_root(config.link, "path to link"),
        sandbox=config.sandbox,
        judge=Judge("command" if config.judge_cmd else config.judge, config.judge_model, config.judge_cmd),
    )
    for target in targets(site, config):
        if covering := [
            path for path in (*protocol.copy, *protocol.link) if checkout.is_within(target, [path])
        ]:
            raise ArError(
                f"{site.from_project(covering[0])} is copied or linked into every run, where it would replace "
                f"the target {site.from_project(target)}. Copy or link only the untracked paths in it."
            )
    instruments = site.history.instruments()
    if instruments.keys() & set(protocol.metrics):
        return replace(protocol, instruments=tuple(instruments.values()))
    return protocol


def _evaluator_files(site: Site, config: Config, known: set[str]) -> Iterator[tuple[str, Path]]:
    """The experiment folder's own files, and the scripts that the commands run."""
    for source in sorted(site.folder.rglob("*")):
        relative = source.relative_to(site.folder)
        excluded = _NOT_THE_EVALUATOR if len(relative.parts) == 1 else ()
        named = source.name in config.evaluate_cmd or source.name.startswith("rubric")
        wanted = (named and source.name != PROGRAM) or not any(map(relative.match, excluded))
        if wanted and source.is_file() and not checkout.is_litter(str(relative)):
            yield posixpath.join(in_worktree(site), str(relative)), source
    editable = targets(site, config)
    commands = [config.evaluate_cmd, config.checks_cmd, config.prepare_cmd]
    for command in commands + shell.wrapped_commands(config.evaluate_cmd):
        for file in shell.named_files(command, site.project):
            path = site.repo.relative(file.path.resolve())
            if path is None or path in editable or checkout.is_within(path, [in_worktree(site)]):
                continue
            if checkout.FOLDER in path.split("/") or (
                file.is_program and (path in known or _is_source(site, path))
            ):
                yield path, file.path


def _is_source(site: Site, path: str) -> bool:
    """False for a build output or an installed tool, which the command may make anew from the targets."""
    if site.repo.resolve(f"{site.created.baseline}:{path}"):
        return True
    return site.repo.run("check-ignore", "--quiet", "--", path, env={"GIT_LITERAL_PATHSPECS": "0"})[0] == 1


def _restore(site: Site, settings: Settings) -> None:
    if not (site.folder / CONFIG).exists():
        # The config goes last: while it is missing, a restore that was cut short starts again.
        for file in site.history.epoch().record.protocol.files:
            if checkout.FOLDER in file.path.split("/"):
                inside = posixpath.relpath(file.path, in_worktree(site))
                place, content = Path(os.path.normpath(site.folder / inside)), site.blobs.get(file.blob)
                if content is not None and not place.exists():
                    files.write_atomic(place, content, 0o755 if file.executable else None)
    write(site, settings)
