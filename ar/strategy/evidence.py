"""Choosing, within a budget, the past attempts that a brief shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import median

from ar.records import Candidate, Decision, Leased, Memo
from ar.store.history import Attempt
from ar.strategy.frontier import Situation
from ar.text import number, one_line, percent

MOST_OF_A_KIND = 24


@dataclass(frozen=True)
class Evidence:
    sections: dict[str, list[str]]
    """Lines for the latest attempts, the parent's lineage, and those found by search; each oldest first."""
    left_out: int


@dataclass(frozen=True)
class Forecasts:
    count: int
    right_sign: int
    median_error: float
    """In percentage points. Positive means too hopeful."""


def gather(now: Situation, lease: Leased, recent: list[Attempt], memo: Memo | None, budget: int) -> Evidence:
    sources = {
        "latest": iter(recent),
        "lineage": _lineage(now, lease),
        "related": _related(now, lease, recent, memo),
    }
    chosen: dict[int, tuple[str, str]] = {}
    # In turns, so that no section crowds the others out.
    for turn in zip_longest(*(islice(source, MOST_OF_A_KIND) for source in sources.values())):
        for section, attempt in zip(sources, turn, strict=True):
            if attempt and attempt.number not in chosen and len(text := line(now, attempt)) <= budget:
                chosen[attempt.number] = section, text
                budget -= len(text)
    latest = {attempt.number for attempt in recent}
    sections: dict[str, list[str]] = {section: [] for section in sources}
    for key, (section, text) in sorted(chosen.items()):
        sections["latest" if key in latest else section].append(text)
    return Evidence(sections, now.history.ledger.count(Decision) - len(chosen))


def line(now: Situation, attempt: Attempt) -> str:
    decision, answer = attempt.decision, attempt.candidate.answer
    value = "" if decision.value is None else f", {number(decision.value)}"
    if decision.epoch != now.epoch.number:
        value = (
            " (under an earlier evaluator)"
            if attempt.candidate.patch
            else f"{value} (imported, not measured here)"
        )
    predicted = "" if answer.predict is None else f" Predicted {percent(answer.predict)}."
    said = one_line(answer.description, 160)
    return (
        f"#{attempt.number} {decision.outcome}{value}: {said} → {one_line(decision.reason, 200)}{predicted}"
    )


def forecasts(recent: list[Attempt]) -> Forecasts | None:
    scored = [(each.candidate.answer.predict, each.decision.gain_percent) for each in recent]
    pairs = [(predicted, found) for predicted, found in scored if predicted is not None and found is not None]
    if len(pairs) < 3:
        return None
    right = sum((predicted > 0) == (found > 0) for predicted, found in pairs)
    return Forecasts(len(pairs), right, median(predicted - found for predicted, found in pairs))


def _lineage(now: Situation, lease: Leased) -> Iterator[Attempt]:
    number_ = lease.parent.attempt
    while number_ and (attempt := now.history.attempt(number_)):
        yield attempt
        number_ = attempt.decision.against.attempt


def _related(now: Situation, lease: Leased, recent: list[Attempt], memo: Memo | None) -> Iterator[Attempt]:
    """Older attempts that share words with where the work seems to be heading."""
    latest = recent[0].candidate.answer if recent else None
    texts = [
        lease.category,
        memo.next_direction if memo else "",
        *((latest.bottleneck, latest.description) if latest else ()),
    ]
    words = list(dict.fromkeys(re.findall(r"[^\W\d_]{4,}", " ".join(texts).lower())))[:12]
    shown = {attempt.number for attempt in recent}
    for entry in now.history.ledger.search(Candidate, words, MOST_OF_A_KIND + len(shown)):
        if entry.record.attempt not in shown and (attempt := now.history.attempt(entry.record.attempt)):
            yield attempt
