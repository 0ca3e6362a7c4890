"""pi-autoresearch, whose config lines start segments, and Autohand, whose config.json lies beside the log."""

import json
from pathlib import Path
from typing import Any

from ar import files
from ar.errors import ArError
from ar.store.logs.rows import Draft, Entry, Reading, key, outcome_of
from ar.store.logs.settle import stated_direction

Fields = dict[str, Any]


def read(lines: list[str], reading: Reading) -> list[Draft]:
    groups: list[tuple[Fields, list[tuple[int, Fields]]]] = []
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith(("#", "//", "```")):
            continue
        fields = _object(line.strip().removesuffix(","))
        if fields is None:
            reading.skip(number, "not a JSON object on one line")
        elif _text(fields, "type").lower() == "config":
            groups.append((fields, []))
        elif not outcome_of(status := _text(fields, "status").lower()):
            reading.skip(number, f"unknown status {status[:40]!r}" if status else "no status")
        else:
            if not groups:
                groups.append((_beside(reading.path), []))
            groups[-1][1].append((number, fields))
    groups = [group for group in groups if group[1]] or groups[-1:] or [(_beside(reading.path), [])]
    drafts = [_draft(config, runs, reading) for config, runs in groups]
    if reading.metric and all(key(draft.metric) != key(reading.metric) for draft in drafts):
        raise ArError(
            f"{reading.path} has no metric {reading.metric}; its own is {drafts[-1].metric}. "
            "Pass that to --metric, or leave the flag out."
        )
    return drafts


def _draft(config: Fields, runs: list[tuple[int, Fields]], reading: Reading) -> Draft:
    stated, wanted = _text(config, "metricname", "metric"), reading.metric or ""
    is_secondary = wanted != stated and any(wanted in _part(run, "metrics") for _, run in runs)
    if is_secondary:
        draft = Draft(wanted, None)
    else:
        way = _text(config, "bestdirection", "direction", "metricdirection")
        draft = Draft(stated or wanted or "metric", stated_direction(way, reading.path, reading))
        if not stated and not wanted:
            reading.notes.append("The log does not name its metric. --metric NAME gives it a name.")
    for number, run in runs:
        value = _part(run, "metrics").get(draft.metric)
        if not is_secondary:
            value = run.get("metric", value)
        said = {**_part(run, "asi"), **run}
        draft.entries.append(
            Entry(
                number,
                _text(run, "status").lower(),
                value if isinstance(value, float) else str(value).strip(),
                *(_text(said, name) for name in ("description", "commit", "hypothesis", "learned")),
            )
        )
    return draft


def _object(text: str) -> Fields | None:
    """With keys in lower case and without underscores, so that metricName is metric_name."""
    try:
        loaded = json.loads(text, parse_int=float, strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(loaded, dict):
        return None
    return {name.strip().lower().replace("_", ""): value for name, value in loaded.items()}


def _text(fields: Fields, *names: str) -> str:
    value = next((fields[name] for name in names if isinstance(fields.get(name), str | float)), "")
    text = str(value).removesuffix(".0") if isinstance(value, float) else value.strip()
    # JSON can spell half a surrogate pair, which nothing can store or print.
    return text.encode(errors="replace").decode()


def _part(fields: Fields, name: str) -> Fields:
    part = fields.get(name)
    return part if isinstance(part, dict) else {}


def _beside(log: Path) -> Fields:
    path = log.with_name("config.json")
    config = _object(files.read_text(path)) if path.is_file() else {}
    if config is None:
        raise ArError(
            f"{path} should hold one JSON object, which names the log's metric. Mend it or move it."
        )
    return config
