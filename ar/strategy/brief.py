"""The text that tells a proposer what to do and what is known. Its size does not grow with the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ar import resources
from ar.git import checkout
from ar.measure import noise
from ar.records import Answer, Evaluation, Leased, Memo, Outcome, Purpose, Run, TaskKind
from ar.store.history import Attempt, task_id
from ar.store.ledger import Entry
from ar.strategy import evidence, lines
from ar.strategy.frontier import Situation, Task
from ar.text import plain, tail

RECENT, FAILURES, LESSONS, STALLED = 20, 3, 8, 8

# Shares of `brief_chars`. Measured evidence comes before a model's own notes.
PROGRAM, SOURCES, EVALUATOR, EVIDENCE, MEMO = 0.15, 0.33, 0.1, 0.15, 0.05

MEMO_FIELDS = ("theory", "findings", "dead_ends", "next_direction")

_TEXT = {"type": "string"}
_ATTEMPT_FIELDS = {
    **dict.fromkeys(("bottleneck", "hypothesis", "description"), _TEXT),
    "predict": {"type": "number"},
    **dict.fromkeys(("category", "mutation", "technique", "reflection"), _TEXT),
    "knobs": {"type": "array", "items": _TEXT},
}


@dataclass(frozen=True)
class Excerpt:
    title: str
    text: str


def schema(fields: Mapping[str, Any], *required: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(required or fields),
        "additionalProperties": False,
    }


def task(now: Situation, entry: Entry[Leased], workdir: Path, reads: bool) -> Task:
    lease = entry.record
    asked = schema(_ATTEMPT_FIELDS, "description", "hypothesis", "predict")
    if lease.kind == TaskKind.MEMO:
        asked = schema(dict.fromkeys(MEMO_FIELDS, _TEXT))
    ready = None
    if lease.mate and not lease.conflicts:
        ready = Answer(
            f"Cross attempt {lease.parent.attempt} with attempt {lease.mate.attempt}", cost_usd=0.0
        )
    text = compile_brief(now, lease, workdir) if reads else ""
    return Task(
        task_id(entry),
        lease.kind,
        workdir,
        text,
        () if lease.kind == TaskKind.MEMO else now.config.target,
        lease.parent,
        asked,
        ready,
    )


def compile_brief(now: Situation, lease: Leased, workdir: Path) -> str:
    history, size = now.history, now.config.brief_chars
    recent = list(history.attempts(newest=RECENT))
    memo = next((entry.record for entry in history.ledger.find(Memo, newest=5) if entry.record.words()), None)
    window = history.noise(now.epoch, noise.WINDOW)
    domain = now.name.partition("/")[0]
    useful = [
        each
        for each in now.lessons
        if each.experiment != now.name or each.kind in ("technique", "dependency")
    ]
    useful.sort(
        key=lambda each: (each.experiment != now.name, not each.experiment.startswith(domain), -each.wins)
    )
    others = [each for each in history.open_leases() if each.worker != lease.worker and each.category]
    run = _champions_run(now)
    printed = tail(now.blobs.text(run.output), 60, size // 12) if run else ""
    return resources.render(
        "brief.md.j2",
        now=now,
        lease=lease,
        workdir=workdir,
        program=_clipped(now.program, int(size * PROGRAM)),
        detectable=now.scale.percent(noise.detectable(window), now.champion.value) if window else None,
        sources=_sources(now, workdir, int(size * SOURCES)),
        evaluator=_evaluator(now, int(size * EVALUATOR)),
        evidence=evidence.gather(now, lease, recent, memo, int(size * EVIDENCE)),
        printed=printed if "\n" in printed else "",  # more than the metric: a profile, or failing tests
        seconds=run.seconds if run else now.epoch.seconds,
        last=recent[0] if recent else None,
        forecasts=evidence.forecasts(recent),
        stalled=len(lines.stall(now.recent)) >= STALLED,
        failures=[_failure(now, attempt) for attempt in recent if _failed(attempt)][:FAILURES],
        memo={key: _clipped(getattr(memo, key), int(size * MEMO / 4)) for key in MEMO_FIELDS}
        if memo
        else None,
        lessons=useful[:LESSONS],
        others=[each.category for each in others],
    )


def _clipped(text: str, limit: int) -> str:
    return plain(text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters]")


def _failed(attempt: Attempt) -> bool:
    return attempt.decision.outcome in (Outcome.CRASHED, Outcome.CHECKS_FAILED)


def _failure(now: Situation, attempt: Attempt) -> Excerpt:
    title = f"Attempt {attempt.number}: {attempt.decision.reason}"
    return Excerpt(title, tail(now.blobs.text(attempt.decision.output), limit=now.config.brief_chars // 30))


def _sources(now: Situation, workdir: Path, room: int) -> list[Excerpt]:
    """The targets that are single text files, while they fit."""
    found = []
    for target in now.config.target:
        path = workdir / target
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= room:
            content = path.read_bytes()
            if b"\0" not in content:
                found.append(Excerpt(target, plain(content.decode(errors="replace"))))
                room -= len(content)
    return found


def _evaluator(now: Situation, room: int) -> list[Excerpt]:
    """The script behind the command. Its data files stay out, since they may hold the answers."""
    protocol = now.epoch.protocol
    scripts = [file for file in protocol.files if file.path.rpartition("/")[2] in protocol.evaluate_cmd]
    return [
        Excerpt(file.path, _clipped(now.blobs.text(file.blob), room))
        for file in scripts
        if checkout.FOLDER not in file.path or file.path.endswith((".py", ".sh", ".js", ".mjs"))
    ][:1]


def _champions_run(now: Situation) -> Run | None:
    entries = now.history.ledger.find(
        Evaluation, attempt=now.champion.attempt, epoch=now.epoch.number, newest=30
    )
    ours = (
        run
        for entry in entries
        if entry.record.purpose in (Purpose.TRIAL, Purpose.CALIBRATION)
        for run in entry.record.runs
    )
    return next((run for run in ours if run.commit == now.champion.commit and run.values), None)
