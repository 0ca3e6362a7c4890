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
        is_json = path.suffix.lower() in (".jsonl", ".ndjson") or re.match(r"\s*\{", text)
        # Not splitlines(), which also breaks at characters that a description may hold.
        drafts = (jsonl if is_json else table).read(text.split("\n"), reading)
    except OSError as error:
        raise ArError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    drafts = [draft for draft in drafts if draft.entries] or drafts[-1:]
    segments = tuple(settle(draft, direction, draft.metric == drafts[-1].metric, reading) for draft in drafts)
    skipped = tuple(f"line {line}: {why}" for line, why in sorted(reading.skipped))
    if skipped and not any(segment.rows for segment in segments):
        raise ArError(f"No row of {path} can be read ({skipped[0]}). Mend the file, or pass --metric NAME.")
    return Log(segments, skipped, tuple(dict.fromkeys(reading.notes)))
