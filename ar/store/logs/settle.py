"""From a draft to a segment: which way is better, which zeros are real, and which row is the baseline."""

import re

from ar.errors import ArError
from ar.records import Direction, Outcome
from ar.store.logs.rows import Draft, Entry, Reading, Row, Segment, key
from ar.store.logs.values import values

Measured = list[tuple[Entry, float | None]]

_NEVER_ZERO = re.compile(r"bpb|bpc|loss|ppl|perplexity")
_NAMES = {
    Direction.LOWER: re.compile(
        _NEVER_ZERO.pattern + r"|err|errors?|r?mse|mae|wer|cer|fid|latency|time|runtime|duration|seconds"
        r"|[mµμun]s|bytes|size|cost|drawdown|failures|issues|warnings"
    ),
    Direction.HIGHER: re.compile(
        r"acc|accuracy|f1|auc|auroc|precision|recall|bleu|rouge|iou|miou|psnr|sharpe|sortino|reward|return"
        r"|profit|win|pass|passed|throughput|speedup|fps|qps|coverage|elo"
    ),
}
_REMEDY = "Pass --direction lower|higher."


def settle(draft: Draft, given: Direction | None, is_latest: bool, reading: Reading) -> Segment:
    """`given` decides for the latest metric, and for an earlier one only if nothing else does."""
    measured = list(values(draft.entries, reading))
    if any(map(_NEVER_ZERO.fullmatch, key(draft.metric).split("_"))):
        measured = [(entry, value or None) for entry, value in measured]
    direction = (given if is_latest else None) or draft.direction or _infer(draft.metric, measured, reading)
    direction = direction or given
    if not direction:
        raise ArError(
            f"{reading.path} does not show whether lower or higher {draft.metric} is better. {_REMEDY}"
        )
    if draft.direction and direction is not draft.direction:
        reading.notes.append(
            f"Took {direction} {draft.metric} as better, though the log says {draft.direction}."
        )
    kept = [entry for entry, _ in measured if entry.outcome is Outcome.ACCEPTED]
    baselines = {entry.line for entry in [e for e in kept if key(e.status) == "baseline"] or kept[:1]}
    rows = (
        Row(e.outcome, value, e.description, e.commit, e.status, e.line in baselines, e.hypothesis, e.learned)
        for e, value in _without_placeholders(measured, direction)
    )
    return Segment(draft.metric, direction, tuple(rows))


def _without_placeholders(measured: Measured, direction: Direction) -> Measured:
    """A real 0 that beat the last kept value would have been kept, and nothing worse kept after it."""
    kept = [value for entry, value in measured if entry.outcome is Outcome.ACCEPTED and value is not None]
    zero_would_win = bool(kept and kept[-1] and (kept[-1] > 0) == (direction is Direction.LOWER))

    def is_placeholder(entry: Entry) -> bool:
        return zero_would_win or entry.outcome not in (Outcome.ACCEPTED, Outcome.REJECTED)

    return [(entry, None if value == 0 and is_placeholder(entry) else value) for entry, value in measured]


def _infer(metric: str, measured: Measured, reading: Reading) -> Direction | None:
    """From the name, the way that keeps moved, and the side that discards fell on. None if they disagree."""
    keeps: list[float] = []
    discards: list[float] = []
    first = last = None
    for entry, value in measured:
        if value is not None and entry.outcome is Outcome.ACCEPTED:
            if last is None:
                first = value
            elif value != last:
                keeps.append(value - last)
            last = value
        elif value and last is not None and value != last and entry.outcome is Outcome.REJECTED:
            discards.append(last - value)
    words = key(metric).split("_")
    named = [way for way, pattern in _NAMES.items() if any(map(pattern.fullmatch, words))]
    # "per" says nothing alone: tokens_per_second is higher, but steps_per_episode may be either.
    if "per" in words:
        named = [Direction.HIGHER] if words[-1] in ("s", "sec", "second") else []
    name = named[0] if len(named) == 1 else None
    # The whole trend gets a vote too, so that one slightly worse keep does not tie with a large gain.
    trend = _majority([*keeps, (last or 0.0) - (first or 0.0)])
    # Better values are discarded too, for being complex or failing a guard, so discards count for least.
    fell = None if (name and trend) or (len(discards) < 2 and not name and not trend) else _majority(discards)
    signs = {"its name": name, "the kept rows": trend, "the discarded rows": fell}
    ways = set(filter(None, signs.values()))
    if len(ways) != 1:
        return None
    way = ways.pop()
    sources = " and ".join(source for source, said in signs.items() if said)
    reading.notes.append(
        f"Inferred that {way} {metric} is better, from {sources}. --direction overrules that."
    )
    return way


def _majority(steps: list[float]) -> Direction | None:
    up, down = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    if up == down or max(up, down) < 2 * min(up, down):
        return None
    return Direction.HIGHER if up > down else Direction.LOWER


def stated_direction(text: str, where: object, reading: Reading) -> Direction | None:
    word = key(text).removesuffix("_is_better")
    if word in ("lower", "min", "minimize", "minimise"):
        return Direction.LOWER
    if word in ("higher", "max", "maximize", "maximise"):
        return Direction.HIGHER
    if word:
        reading.notes.append(
            f"{where}: passed over the direction {text[:40]!r}, which is not lower or higher."
        )
    return None
