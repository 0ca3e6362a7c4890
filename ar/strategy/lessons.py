"""What one experiment can tell another. Lessons are derived from a ledger, and name the attempts behind them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.errors import ArError
from ar.records import Ablation, Outcome, Technique
from ar.store import codec
from ar.store.history import Attempt, History
from ar.text import count, one_line, percent

FILE = "lessons.json"
MEMORY = 500
ENOUGH_FAILURES = 3


@dataclass(frozen=True)
class Lesson:
    id: str
    kind: str
    """pattern, anti-pattern, dependency or technique."""
    text: str
    experiment: str
    attempts: tuple[int, ...]
    category: str = ""
    wins: int = 0
    losses: int = 0


def publish(name: str, history: History, state: Path, *, share: bool) -> None:
    """Write this experiment's lessons where others find them. Only with `share` do they leave the repository."""
    uid, gone = history.created().uid, _forgotten(state.parent.parent)
    content = codec.dumps([each for each in _derive(name, uid, history) if each.id not in gone]).encode()
    files.write_atomic(state / FILE, content)
    if share:
        files.write_atomic(shared_file(uid), content)
    else:
        shared_file(uid).unlink(missing_ok=True)


def shared_file(uid: str) -> Path:
    return files.config_home() / "lessons" / f"{uid}.json"


def known(home: Path, *, shared: bool) -> list[Lesson]:
    """Those of this repository, whose experiments are under `home`; with `shared`, other repositories' too."""
    paths = [
        *sorted(home.glob(f"*/*/{FILE}")),
        *(sorted(shared_file("").parent.glob("*.json")) if shared else ()),
    ]
    found: dict[str, Lesson] = {}
    gone = _forgotten(home)
    for path in paths:
        with suppress(OSError, ValueError, TypeError):  # only a view: its experiment writes it again
            found |= {each["id"]: codec.build(Lesson, each) for each in json.loads(path.read_bytes())}
    return [lesson for lesson in found.values() if lesson.id not in gone]


def forget(home: Path, id_: str) -> Lesson:
    lesson = next((each for each in known(home, shared=True) if each.id == id_), None)
    if not lesson:
        raise ArError(f"There is no lesson {id_}. `autoresearch lessons` lists them.")
    with (home / "forgotten").open("a") as file:
        file.write(id_ + "\n")
    return lesson


def _forgotten(home: Path) -> set[str]:
    return set((home / "forgotten").read_text().split()) if (home / "forgotten").exists() else set()


def _derive(name: str, uid: str, history: History) -> Iterator[Lesson]:
    def lesson(kind: str, key: object, text: str, shown_by: list[Attempt], category: str = "") -> Lesson:
        wins = sum(each.decision.promoted for each in shown_by)
        numbers = tuple(sorted(each.number for each in shown_by)[-10:])
        id_ = hashlib.sha256(repr((uid, kind, key)).encode()).hexdigest()[:8]
        return Lesson(id_, kind, one_line(text, 300), name, numbers, category, wins, len(shown_by) - wins)

    tried = [each for each in history.attempts(newest=MEMORY) if each.decision.outcome != Outcome.INVALID]
    by_category = defaultdict(list)
    for attempt in tried:
        by_category[attempt.candidate.answer.category].append(attempt)
    for category, attempts in by_category.items():
        won, label = [each for each in attempts if each.decision.promoted], category or "Uncategorised"
        if won:
            best = max(won, key=lambda each: each.decision.gain_percent or 0)
            example = f"{best.candidate.answer.description} ({percent(best.decision.gain_percent)})"
            yield lesson(
                "pattern",
                category,
                f"{label}: {len(won)} of {len(attempts)} kept. Best: {example}",
                attempts,
                category,
            )
        elif category and len(attempts) >= ENOUGH_FAILURES:
            latest = attempts[0].candidate.answer.description
            yield lesson(
                "anti-pattern",
                category,
                f"{label}: none of {len(attempts)} kept. Latest: {latest}",
                attempts,
                category,
            )
    ablation = history.ledger.last(Ablation)
    for part in ablation.record.parts if ablation else ():
        if part.needed_by:
            first, later = history.decided(part.attempt), history.decided(part.needed_by)
            text = f'"{later.candidate.answer.description}" depends on "{first.candidate.answer.description}"'
            yield lesson("dependency", part.attempt, text, [first, later])
    for title, technique in {e.record.name.lower(): e.record for e in history.ledger.find(Technique)}.items():
        used = [each for each in tried if each.candidate.answer.technique.lower() == title]
        gains = ", ".join(percent(each.decision.gain_percent) for each in used[:5])
        result = f"{count(len(used), 'attempt')}: {gains}" if used else "untried"
        source = f" Source: {technique.source}" if technique.source else ""
        yield lesson(
            "technique", title, f"{technique.name} ({result}). {one_line(technique.about, 160)}{source}", used
        )
