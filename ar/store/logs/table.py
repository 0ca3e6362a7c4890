"""results.tsv, with the columns, comments and separators that forks and spreadsheets give it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ar import files
from ar.errors import ArError
from ar.records import Outcome
from ar.store.logs.rows import Draft, Entry, Reading, key, outcome_of
from ar.store.logs.settle import stated_direction
from ar.store.logs.values import is_number
from ar.text import one_line, some

_SEPARATORS = ("\t", "\\t", ";", ",", "|", "  ", " ")
_ROLES = {
    "status": ("status", "decision", "outcome", "verdict"),
    "description": ("description", "desc", "notes", "note", "summary", "comment", "idea"),
    "commit": ("commit", "git_commit", "commit_hash", "hash", "sha"),
    "hypothesis": ("hypothesis",),
    "learned": ("learned",),
    "metric_name": ("metric_name",),
}
_GENERIC = ("metric", "metric_value", "primary_metric", "value")
_BOOKKEEPING = re.compile(
    r"|iter|iteration|run|id|no|index|n|exp|experiment|round|(run|exp|experiment)_(id|num)|unnamed_\d+"
    r"|timestamp|date|seed|delta|delta_.*|.*_delta|guard|branch"
)
_SIDE = re.compile(r"(peak_)?(memory|mem|vram)(_[gm]b)?|(num_)?(params|steps|epochs)(_m)?")
_SETTING = re.compile(r"[#\s]*(metric|(?:metric[ _-])?direction)\s*[:=](.*)", re.IGNORECASE)
_MAX_LINES_IN_A_CELL = 20


@dataclass(frozen=True)
class _Table:
    """A header and the rows under it."""

    names: list[str]
    separator: str
    settings: dict[str, str]
    """From the comments above it."""
    roles: dict[str, int]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)

    def cell(self, cells: list[str], role: str) -> str:
        return cells[self.roles[role]] if role in self.roles else ""


def read(lines: list[str], reading: Reading) -> list[Draft]:
    tables = _tables(lines, reading)
    if not tables:
        raise ArError(
            f"{reading.path} has no header. Add a first line that names its columns, "
            "such as commit, metric, status and description, with tabs between them."
        )
    tables = [table for table in tables if table.rows] or tables[-1:]
    beside = _beside(reading)
    is_column = any(key(reading.metric or "") in map(key, filter(None, table.names)) for table in tables)
    drafts: list[Draft] = []
    for table in tables:
        for draft in _drafts(table, beside, is_column, reading):
            if drafts and (drafts[-1].metric, drafts[-1].direction) == (draft.metric, draft.direction):
                drafts[-1].entries.extend(draft.entries)
            else:
                drafts.append(draft)
    return drafts


def _setting(line: str) -> dict[str, str]:
    match = _SETTING.match(line)
    return {key(match[1]).removeprefix("metric_"): match[2].strip(" \t,;\"'")} if match else {}


def _beside(reading: Reading) -> dict[str, str]:
    """What a sibling config.cfg says. Only two keys matter here, so it need not be complete."""
    path = reading.path.with_name("config.cfg")
    settings: dict[str, str] = {}
    for line in files.read_text(path).split("\n") if path.is_file() else ():
        if not line.lstrip().startswith("#"):
            settings |= _setting(line)
    # Where the key is missing, the tool that wrote the log took lower.
    return {"direction": "lower"} | settings if "metric" in settings else settings


def _split(line: str, separator: str) -> list[str]:
    if separator.startswith(" "):
        return re.split(rf"\s{{{len(separator)},}}", line.strip())
    if separator == "|":
        line = line.strip().strip("|")
    return _unquoted(line, separator) or [cell.strip() for cell in line.split(separator)]


def _unquoted(text: str, separator: str) -> list[str] | None:
    """Spreadsheets quote cells, but agents write quotation marks as they come. None unless well formed."""
    if '"' not in text or len(separator) > 1:
        return None
    try:
        cells = next(csv.reader([text], delimiter=separator, strict=True, skipinitialspace=True))
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]


def _header(line: str, settings: dict[str, str]) -> _Table | None:
    for separator in _SEPARATORS if len(line) < 10_000 else ():
        names = _split(line.lstrip("# "), separator) if separator in line else []
        keys = list(map(key, names))
        roles = {
            role: keys.index(found)
            for role, spellings in _ROLES.items()
            if (found := next((name for name in spellings if name in keys), None))
        }
        # Prose has commas and spaces too, so a comment or a spaced line must look more like a header.
        needed = 3 if separator == " " or line.startswith("#") else 1 if "status" in roles else 2
        if len(roles) >= needed and len(names) > 1 and not any(map(is_number, names)):
            return _Table(names, separator, dict(settings), roles)
    return None


def _tables(lines: list[str], reading: Reading) -> list[_Table]:
    tables: list[_Table] = []
    settings: dict[str, str] = {}
    index = 0
    while index < len(lines):
        line, number = lines[index], index + 1
        index += 1
        if not re.search(r"[^\s,;|:=\"-]", line) or line.startswith(("sep=", "```")):
            continue
        table = tables[-1] if tables else None
        cells: list[str] = []
        if table:
            cells, more = _cells(lines, index - 1, table.separator)
            index += more
        is_comment = line.lstrip('" ').startswith("#")
        status = table.roles.get("status") if table else None
        is_row = status is not None and status < len(cells) and outcome_of(cells[status].lower())
        if not is_row and (header := _header(line, settings)):
            tables.append(header)
            settings = {}
        elif is_comment and not (is_row and re.fullmatch(r"#\d+", cells[0])):
            settings |= _setting(line.lstrip('" '))
        elif table:
            if settings:
                tables.append(
                    table := _Table(table.names, table.separator, table.settings | settings, table.roles)
                )
                settings = {}
            if why := _misfit(table, cells):
                reading.skip(number, why)
            else:
                table.rows.append((number, _fitted(table, cells)))
        else:
            reading.skip(number, "above the header")
    return tables


def _cells(lines: list[str], index: int, separator: str) -> tuple[list[str], int]:
    """With the number of further lines that a quoted cell took."""
    text = lines[index]
    if text.count('"') % 2 and not _unquoted(text, separator):
        for more, line in enumerate(lines[index + 1 : index + _MAX_LINES_IN_A_CELL], 1):
            text += "\n" + line
            # A stray quotation mark must not swallow the rows after it.
            if any(map(outcome_of, line.partition('"')[0].split(separator)[1:])):
                break
            if cells := _unquoted(text, separator):
                return cells, more
    return _split(lines[index], separator), 0


def _misfit(table: _Table, cells: list[str]) -> str:
    status, width = table.roles.get("status"), len(table.names)
    extra = list(filter(None, cells[width:]))
    if len(cells) <= (status or 1) or (extra and table.roles.get("description") != _last(table)):
        return f"the header has {width} columns, and this has {len(cells)}"
    if status is not None and not outcome_of(cells[status].lower()):
        return f"unknown status {cells[status][:40]!r}" if cells[status] else "no status"
    if table.separator == "\t" and any(map(outcome_of, extra)):
        return "two rows run together"
    return ""


def _last(table: _Table) -> int:
    return max(index for index, name in enumerate(table.names) if name)


def _fitted(table: _Table, cells: list[str]) -> list[str]:
    """As wide as the header. A description at the end may hold the separator."""
    last = _last(table)
    if table.roles.get("description") == last:
        glue = table.separator + " " if table.separator in ",;" else " "
        cells = [*cells[:last], glue.join(filter(None, cells[last:]))]
    return cells + [""] * (len(table.names) - len(cells))


def _drafts(table: _Table, beside: dict[str, str], is_column: bool, reading: Reading) -> Iterator[Draft]:
    """`is_column` says that --metric names a column of this table or another, so it renames nothing."""
    settings = beside | table.settings
    stated = settings.get("metric", "")
    column = _metric_column(table, stated, is_column, reading)
    name = table.names[column]
    if key(name) in _GENERIC:
        name = (None if is_column else reading.metric) or stated or name
    elif stated and key(stated) != key(name):
        settings = table.settings if "metric" not in table.settings else {}
    way = stated_direction(settings.get("direction", ""), reading.path, reading)
    if "status" not in table.roles and table.rows:
        reading.notes.append("The log has no status column, so none of its rows counts as kept.")
    groups = groupby(table.rows, lambda row: table.cell(row[1], "metric_name"))
    for own, rows in groups if table.rows else [("", iter(table.rows))]:
        entries = [
            Entry(
                number,
                table.cell(cells, "status").lower(),
                cells[column],
                *(table.cell(cells, role) for role in ("description", "commit", "hypothesis", "learned")),
            )
            for number, cells in rows
        ]
        yield Draft(one_line(own or name), way if not own or stated in ("", own) else None, entries)


def _metric_column(table: _Table, stated: str, is_column: bool, reading: Reading) -> int:
    keys = list(map(key, table.names))
    free = [index for index, name in enumerate(keys) if name and index not in table.roles.values()]
    for name in (key(reading.metric or ""), key(stated), *_GENERIC):
        if found := [index for index in free if keys[index] == name]:
            if len(found) > 1:
                raise ArError(f"{reading.path} has {len(found)} columns named {name}. Rename all but one.")
            return found[0]
    measured = [
        cells for _, cells in table.rows if outcome_of(table.cell(cells, "status")) is not Outcome.CRASHED
    ]
    named = [index for index in free if not _BOOKKEEPING.fullmatch(keys[index])]
    named = [index for index in named if not _SIDE.fullmatch(keys[index])] or named
    numeric = [index for index in named if any(is_number(cells[index]) for cells in measured)]
    choices = numeric or named
    listed = some([one_line(table.names[index], 40) for index in choices], 12) or "none"
    if reading.metric and not is_column:
        raise ArError(f"{reading.path} has no column {reading.metric}. Pass --metric NAME, one of: {listed}.")
    if len(choices) > 1:
        # karpathy's layout, which forks keep: the metric follows the commit, and side values follow it.
        if (
            not numeric
            or numeric[0] - 1 != table.roles.get("commit")
            or numeric[0] > table.roles.get("status", 0)
        ):
            raise ArError(
                f"{reading.path} has several columns that may be the metric: {listed}. Pass --metric NAME."
            )
        reading.notes.append(f"Took the first of {listed} as the metric. --metric NAME picks another.")
    if not choices:
        raise ArError(f"{reading.path} has no column that looks like a metric. Pass --metric NAME.")
    return choices[0]
