"""The text that tells a proposer what to do and what is known. Its size does not grow with the ledger."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ar import resources
from ar.measure import noise
from ar.records import Answer, Evaluation, Leased, Memo, Outcome, Purpose, Run, TaskKind
from ar.store.history import Attempt, task_id
from ar.store.ledger import Entry
from ar.strategy import evidence, excerpts, lines
from ar.strategy.excerpts import Excerpt, clipped
from ar.strategy.frontier import Situation, Task
from ar.text import tail

RECENT, FAILURES, LESSONS, STALLED = 20, 3, 8, 8

# Shares of `brief_chars`. Measured evidence comes before a model's own notes.
PROGRAM, SOURCES, EVALUATOR, EVIDENCE, MEMO, PATCH = 0.15, 0.33, 0.1, 0.15, 0.05, 0.08

MEMO_FIELDS = ("theory", "findings", "dead_ends", "next_direction")

_TEXT = {"type": "string"}
_ATTEMPT_FIELDS = {
    **dict.fromkeys(("bottleneck", "hypothesis", "description"), _TEXT),
    "predict": {"type": "number"},
    **dict.fromkeys(("category", "mutation", "technique", "reflection"), _TEXT),
    "knobs": {"type": "array", "items": _TEXT},
}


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
        program=clipped(now.program, int(size * PROGRAM)),
        detectable=now.scale.percent(noise.detectable(window), now.champion.value) if window else None,
        code=excerpts.code(now, workdir, recent[:3], int(size * SOURCES)),
        evaluator=excerpts.evaluator(now, workdir, int(size * EVALUATOR)),
        evidence=evidence.gather(now, lease, recent, memo, int(size * EVIDENCE)),
        printed=printed if "\n" in printed else "",  # more than the metric: a profile, or failing tests
        seconds=run.seconds if run else now.epoch.seconds,
        last=recent[0] if recent else None,
        failed_patch=clipped(now.blobs.text(recent[0].candidate.patch), int(size * PATCH))
        if recent and _failed(recent[0])
        else "",
        forecasts=evidence.forecasts(recent),
        stalled=len(lines.stall(now.recent)) >= STALLED,
        failures=[_failure(now, attempt) for attempt in recent if _failed(attempt)][:FAILURES],
        memo={key: clipped(getattr(memo, key), int(size * MEMO / 4)) for key in MEMO_FIELDS}
        if memo
        else None,
        lessons=useful[:LESSONS],
        others=[each.category for each in others],
    )


def _failed(attempt: Attempt) -> bool:
    return attempt.decision.outcome in (Outcome.CRASHED, Outcome.CHECKS_FAILED)


def _failure(now: Situation, attempt: Attempt) -> Excerpt:
    title = f"Attempt {attempt.number}: {attempt.decision.reason}"
    return Excerpt(title, tail(now.blobs.text(attempt.decision.output), limit=now.config.brief_chars // 30))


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
