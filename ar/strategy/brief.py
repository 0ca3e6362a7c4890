"""The text that tells a proposer what to do and what is known. Its size does not grow with the ledger."""

from dataclasses import dataclass
from pathlib import Path

from ar import resources
from ar.git import checkout
from ar.measure import noise
from ar.records import Decision, Leased, Outcome
from ar.store.history import Attempt
from ar.strategy.frontier import Situation
from ar.text import plain, tail

RECENT, KEPT, FAILURES = 20, 12, 3
PROGRAM_CHARS, SOURCE_CHARS, EVALUATOR_CHARS = 8_000, 16_000, 5_000


@dataclass(frozen=True)
class Excerpt:
    title: str
    text: str


def compile_brief(now: Situation, lease: Leased, workdir: Path) -> str:
    history, epoch = now.history, now.epoch
    recent = list(history.attempts(newest=RECENT))
    kept = list(history.attempts(promoted=True, newest=KEPT))
    scale = noise.Scale(epoch.protocol.objective.direction, epoch.relative)
    window = history.noise(epoch, noise.WINDOW)
    return resources.render(
        "brief.md.j2",
        now=now,
        lease=lease,
        workdir=workdir,
        program=_clipped(now.program, PROGRAM_CHARS),
        detectable=scale.percent(noise.detectable(window), now.champion.value) if window else None,
        sources=_sources(now, workdir),
        evaluator=_evaluator(now),
        recent=recent[::-1],
        kept=kept[::-1],
        failures=[_failure(now, attempt) for attempt in recent if _failed(attempt)][:FAILURES],
        left_out=history.ledger.count(Decision) - len({attempt.number for attempt in recent + kept}),
    )


def _clipped(text: str, limit: int) -> str:
    return plain(text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters]")


def _failed(attempt: Attempt) -> bool:
    return attempt.decision.outcome in (Outcome.CRASHED, Outcome.CHECKS_FAILED)


def _failure(now: Situation, attempt: Attempt) -> Excerpt:
    title = f"Attempt {attempt.number}: {attempt.decision.reason}"
    return Excerpt(title, tail(now.blobs.text(attempt.decision.output)))


def _sources(now: Situation, workdir: Path) -> list[Excerpt]:
    """The targets that are single text files, while they fit."""
    found, room = [], SOURCE_CHARS
    for target in now.config.target:
        path = workdir / target
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= room:
            content = path.read_bytes()
            if b"\0" not in content:
                found.append(Excerpt(target, plain(content.decode(errors="replace"))))
                room -= len(content)
    return found


def _evaluator(now: Situation) -> list[Excerpt]:
    """The script behind the command. Its data files stay out, since they may hold the answers."""
    protocol = now.epoch.protocol
    scripts = [file for file in protocol.files if file.path.rpartition("/")[2] in protocol.evaluate_cmd]
    return [
        Excerpt(file.path, _clipped(now.blobs.text(file.blob), EVALUATOR_CHARS))
        for file in scripts
        if checkout.FOLDER not in file.path or file.path.endswith((".py", ".sh", ".js", ".mjs"))
    ][:1]
