"""Taking in other tools' work: a log, or a whole autoresearch-agent folder."""

import re
from contextlib import suppress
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
        site, tip = _from_the_checkout(site, config)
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
            files.back_up(results)
        _record(site, results, log)
        site = birth.publish(site)
    _go_on_from(site, tip)
    return site


def catch_up(site: Site) -> Site:
    """Until something is measured, the checkout, the other tool's branch and its log may all move on."""
    if files.is_locked(site.lock("epoch")):
        return site  # it is being measured now
    with files.locked(site.lock("epoch")), suppress(ArError):  # the first task reports a bad config or log
        results, path = site.folder / folder.RESULTS, site.folder / folder.CONFIG
        if not (site.history.epoch().record.imported and path.exists()):
            return site
        config, head = configs.parse(files.read_text(path), path), site.repo.line("rev-parse", "HEAD")
        now, tip = _from_the_checkout(replace(site, created=replace(site.created, head=head)), config)
        if _contents(now) != _contents(site):
            birth.rebirth(site := now)
        _go_on_from(site, tip)
        content = results.read_bytes() if results.exists() else b""
        if any(each.file == results.name for each in _beginnings(site, content)):
            into_existing(site, results, None, config.metric_direction)
    return site


def _from_the_checkout(site: Site, config: Config) -> tuple[Site, str | None]:
    """With its baseline and what it inherits as they are now. Also returns the tip of the other tool's branch."""
    site = birth.with_baseline(site, folder.targets(site, config))
    tip = site.repo.resolve(f"refs/heads/{site.branch}")
    inherited = _inherited(site, config, tip) if tip else ""
    return replace(site, created=replace(site.created, inherited=inherited)), tip


def _contents(site: Site) -> list[str]:
    created = site.created
    return [created.head, *(trees.tree_of(site.repo, c) for c in (created.baseline, created.inherited) if c)]


def _go_on_from(site: Site, tip: str | None) -> None:
    """Kept changes extend the branch, which stays the user's."""
    if tip:
        site.repo.set_ref(f"{site.refs}/theirs", tip)
        site.repo.set_ref(f"{site.refs}/branch", tip)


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
    content, rows = path.read_bytes() if path.exists() else b"", sum(len(each.rows) for each in log.segments)
    imported = Imported(path.name, digest(content), log.skipped, len(content), rows)
    if site.ledger.last(Imported, digest=imported.digest):
        raise ArError(
            f"{path} has been imported into {site.name} already. To read it another way, pick a new name."
        )
    known = max((each.rows for each in _beginnings(site, content)), default=0)
    source = site.ledger.append(imported, author="user").id
    for segment in log.segments:
        if not known or known < len(segment.rows):
            _record_segment(site, segment, source, known)
        known = max(0, known - len(segment.rows))


def _beginnings(site: Site, content: bytes) -> list[Imported]:
    """The imported files with which this one starts."""
    earlier = (entry.record for entry in site.ledger.find(Imported))
    return [each for each in earlier if digest(content[: each.bytes]) == each.digest]


def _record_segment(site: Site, segment: Segment, source: str, known: int) -> None:
    first = next((row for row in segment.rows if row.is_baseline and row.value is not None), None)
    numbered = list(
        enumerate((row for row in segment.rows[known:] if row is not first), site.history.last_number() + 1)
    )

    def version(row: Row | None) -> Version:
        number = next((number for number, each in numbered if each is row), 0)
        return Version(number, row.commit if row else "", row.value or 0.0 if row else 0.0)

    epoch = birth.unmeasured(site, Objective(segment.metric, segment.direction))
    parent, scale = version(first or segment.best), Scale(segment.direction, relative=False)
    samples = ({segment.metric: parent.value},) if segment.best else ()
    epoch = replace(epoch, baseline=parent, start=version(segment.best), samples=samples, imported=True)
    site.ledger.append(epoch, source=source)
    earlier = [
        row for row in segment.rows[:known] if row.outcome == Outcome.ACCEPTED and row.value is not None
    ]
    parent = version(earlier[-1]) if earlier else parent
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
