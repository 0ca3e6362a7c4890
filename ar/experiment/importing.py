"""Taking in other tools' work: a log, or a whole autoresearch-agent folder."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ar import files, resources
from ar.errors import ArError
from ar.experiment import birth, folder
from ar.experiment.request import Request
from ar.experiment.site import Site, check_name, names, open_site
from ar.git import checkout, trees
from ar.measure.noise import Scale
from ar.records import (
    Answer,
    Candidate,
    Decision,
    Direction,
    Imported,
    Leased,
    Objective,
    Outcome,
    Settings,
    TaskKind,
    Version,
)
from ar.store import config as configs
from ar.store.blobs import digest
from ar.store.config import Config
from ar.store.logs import Log, Row, Segment, read_log


@dataclass(frozen=True)
class Intake:
    experiment: str
    rows: int
    kept: int
    """Rows marked as kept, the first of which is usually the baseline."""
    crashed: int
    epochs: int
    metric: str
    direction: Direction
    best: float | None
    """Of the last epoch, as are the two fields above."""
    skipped: tuple[str, ...]
    notes: tuple[str, ...]


def into_existing(site: Site, path: Path, metric: str | None, direction: Direction | None) -> Intake:
    log = read_log(path, metric=metric, direction=direction)
    with site.ledger.transaction():
        _record(site, path, log)
    return _intake(site, log)


def into_new(where: Path, name: str, path: Path, metric: str | None, direction: Direction | None) -> Intake:
    """An experiment that can be read, and run once its config.cfg names targets and an evaluator."""
    domain, _, short = name.rpartition("/")
    name, log = check_name(domain or "custom", short), read_log(path, metric=metric, direction=direction)
    config = Config(metric=log.segments[-1].metric, metric_direction=log.segments[-1].direction)
    with birth.scratch(where, name) as site:
        birth.refuse_if_taken(site)
        site = birth.with_baseline(site)
        settings = Settings("target:\nevaluate_cmd:\n" + configs.dump(config), _program(name, config))
        site.ledger.append(site.created, author="user")
        site.ledger.append(settings, author="user")
        _record(site, path, log)
        site = birth.publish(site)
    folder.write(site, settings)
    return _intake(site, log)


def adopt(project: Path, name: str, *, user_scope: bool) -> Site:
    """Give a ledger to a folder that has none. Nothing is run until the first task is asked for."""
    with birth.scratch(project, check_name(*name.split("/")), user_scope) as site:
        if name in names(site.repo):  # another process came first
            return open_site(site.repo, name)
        text, results = files.read_text(site.folder / folder.CONFIG), site.folder / folder.RESULTS
        config = configs.parse(text, site.folder / folder.CONFIG)
        site = birth.with_baseline(site, folder.targets(site, config))
        tip = site.repo.resolve(f"refs/heads/{site.branch}")
        site = replace(
            site, created=replace(site.created, inherited=_inherited(site, config, tip) if tip else "")
        )
        # A command that changes to where the checkout was on another machine means this checkout.
        if (moved := re.match(r"cd\s+(/[^\s;&]+)", config.evaluate_cmd)) and not Path(moved[1]).exists():
            site = replace(site, created=replace(site.created, root=moved[1].rstrip("/")))
        own = site.folder / folder.PROGRAM
        site.ledger.append(site.created, author="user")
        site.ledger.append(
            Settings(text, files.read_text(own) if own.exists() else _program(name, config)), author="user"
        )
        log = Log((Segment(config.metric, config.metric_direction, ()),), (), ())
        if results.exists() and results.read_bytes().strip():
            log = read_log(results, direction=config.metric_direction)
            backups = (results.with_name(f"{results.name}.bak{n or ''}") for n in range(1000))
            files.write_atomic(next(path for path in backups if not path.exists()), results.read_bytes())
        _record(site, results, log)
        site = birth.publish(site)
    if tip:
        site.repo.set_ref(f"{site.refs}/branch", tip)  # so that kept changes go on from there
    return site


def _inherited(site: Site, config: Config, tip: str) -> str:
    """The baseline, plus what the branch did to the targets. Empty if the baseline has it all."""
    repo, baseline, targets = site.repo, site.created.baseline, folder.targets(site, config)
    status, base, _ = repo.run("merge-base", site.created.head, tip)
    merged = trees.merge(repo, baseline if status else base.decode().strip(), baseline, tip)
    edits = {change.path: change.after for change in trees.changes(repo, baseline, merged.tree)}
    theirs = trees.listing(repo, tip, merged.conflicts)
    edits |= {path: theirs.get(path) for path in merged.conflicts}
    edits = {
        p: f
        for p, f in edits.items()
        if checkout.is_within(p, targets) and checkout.FOLDER not in p.split("/")
    }
    return (
        trees.commit(repo, trees.edit(repo, baseline, edits), [baseline], f"What {site.branch} kept")
        if edits
        else ""
    )


def _program(name: str, config: Config) -> str:
    domain, _, short = name.partition("/")
    return resources.render(
        "program.md.j2", request=Request(domain, short, config), config=config, installed=[]
    )


def _record(site: Site, path: Path, log: Log) -> None:
    imported = Imported(path.name, digest(path.read_bytes() if path.exists() else b""), log.skipped)
    if site.ledger.last(Imported, digest=imported.digest):
        raise ArError(f"{path} has been imported into {site.name} already.")
    source = site.ledger.append(imported, author="user").id
    for segment in log.segments:
        _record_segment(site, segment, source)


def _record_segment(site: Site, segment: Segment, source: str) -> None:
    first = next((row for row in segment.rows if row.is_baseline and row.value is not None), None)
    numbered = list(
        enumerate((row for row in segment.rows if row is not first), site.history.last_number() + 1)
    )

    def version(row: Row | None) -> Version:
        number = next((number for number, each in numbered if each is row), 0)
        return Version(number, row.commit if row else "", row.value or 0.0 if row else 0.0)

    epoch = birth.unmeasured(site, Objective(segment.metric, segment.direction))
    parent, scale = version(first or segment.best), Scale(segment.direction, relative=False)
    samples = ({segment.metric: parent.value},) if segment.best else ()
    epoch = replace(epoch, baseline=parent, start=version(segment.best), samples=samples, imported=True)
    site.ledger.append(epoch, source=source)
    for number, row in numbered:
        lease = Leased("import", TaskKind.PROPOSE, epoch.number, parent)
        answer = Answer(row.description, row.hypothesis, reflection=row.learned)
        candidate = site.ledger.append(
            Candidate(number, "", "import", lease, row.commit, "", answer, "", (), 0, 0, 0.0), author="import"
        )
        kept = row.outcome == Outcome.ACCEPTED and row.value is not None
        decision = Decision(number, epoch.number, row.outcome, f"Logged as {row.status}.", row.commit, parent)
        if row.value is not None:
            percent = scale.percent(scale.gain(parent.value, row.value), parent.value) if first else None
            decision = replace(
                decision, value=row.value, values={segment.metric: row.value}, gain_percent=percent
            )
        site.ledger.append(
            replace(decision, adopted=kept, promoted=kept), author="import", candidate=candidate.id
        )
        if kept and row.value is not None:
            parent = Version(number, row.commit, row.value)


def _intake(site: Site, log: Log) -> Intake:
    rows, last = [row for segment in log.segments for row in segment.rows], log.segments[-1]
    return Intake(
        experiment=site.name,
        rows=len(rows),
        kept=sum(row.outcome == Outcome.ACCEPTED and row.status != "baseline" for row in rows),
        crashed=sum(row.outcome == Outcome.CRASHED for row in rows),
        epochs=len(log.segments),
        metric=last.metric,
        direction=last.direction,
        best=last.best.value if last.best else None,
        skipped=log.skipped,
        notes=log.notes,
    )
