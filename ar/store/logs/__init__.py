"""Other tools' logs: results.tsv and its forks, and the JSON lines of pi-autoresearch and Autohand."""

import re
from pathlib import Path

from ar import files
from ar.errors import ArError
from ar.records import Direction
from ar.store.logs import jsonl, table
from ar.store.logs.rows import Log, Reading, Row, Segment
from ar.store.logs.settle import settle

__all__ = ["Log", "Row", "Segment", "read_log"]

MAX_BYTES = 100 << 20


def read_log(path: Path, *, metric: str | None = None, direction: Direction | None = None) -> Log:
    """`metric` and `direction` settle what the log leaves open, and overrule what it says of its last metric."""
    reading = Reading(path, metric)
    try:
        if not path.is_file():
            raise ArError(f"{path} is not a file. Name a log, such as results.tsv or autoresearch.jsonl.")
        text = files.read_text(path, MAX_BYTES)
        if not text.strip():
            raise ArError(f"{path} is empty. Name a log that has a header or some rows.")
        is_json = path.suffix.lower() in (".jsonl", ".ndjson") or re.match(r"\s*\{", text)
        # Not splitlines(), which also breaks at characters that a description may hold.
        drafts = (jsonl if is_json else table).read(text.split("\n"), reading)
    except OSError as error:
        raise ArError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    drafts = [draft for draft in drafts if draft.entries] or drafts[-1:]
    if not drafts[0].entries:
        _refuse_misfits(reading)
    segments = tuple(settle(draft, direction, draft.metric == drafts[-1].metric, reading) for draft in drafts)
    if not any(segment.rows for segment in segments):
        _refuse_misfits(reading)
    skipped = tuple(f"line {line}: {why}" for line, why in sorted(reading.skipped))
    return Log(segments, skipped, tuple(dict.fromkeys(reading.notes)))


def _refuse_misfits(reading: Reading) -> None:
    """A log with no rows is fine, but not one whose rows were all skipped."""
    if reading.skipped:
        line, why = min(reading.skipped)
        raise ArError(
            f"No row of {reading.path} can be read (line {line}: {why}). Mend the file and try again."
        )
