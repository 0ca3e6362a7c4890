"""A column of numbers, as agents and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterator

from ar.errors import ArError
from ar.records import Outcome
from ar.store.logs.rows import Entry, Reading

_MISSING = {"", "-", "--", "–", "—", "?", "n/a", "#n/a", "na", "none", "null", "nan", "inf", "-inf"}
_NUMBER = re.compile(r"([+-]?)[$€£]?([\d.,]*\d\.?)([eE][+-]?\d+)? ?(%|[$€£]|[^\W\d_]+(?:/[^\W\d_]+)?)?")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_WITH_MARK = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?"),
}


def _match(text: str) -> "re.Match[str] | None":
    text = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").split()).lstrip("'")
    return _NUMBER.fullmatch(_GROUPING.sub("", text)) if len(text) < 100 else None


def is_number(text: str) -> bool:
    return bool(_match(text))


def _marks(digits: str) -> list[str]:
    """The decimal marks under which these digits are a number."""
    return [mark for mark, form in _WITH_MARK.items() if form.fullmatch(digits)]


def values(entries: list[Entry], reading: Reading) -> Iterator[tuple[Entry, float | None]]:
    """Each entry that fits, with its value."""
    matches = [
        _match(entry.value) if isinstance(entry.value, str) and entry.outcome is not Outcome.CRASHED else None
        for entry in entries
    ]
    certain = {marks[0] for match in matches if match and len(marks := _marks(match[2])) == 1}
    unit = next((match[4] for match in matches if match and match[4]), "")
    for entry, match in zip(entries, matches, strict=True):
        if entry.outcome is Outcome.CRASHED or str(entry.value).lower() in _MISSING:
            yield entry, None
        elif isinstance(entry.value, float):
            yield entry, entry.value
        elif not match or not _marks(match[2]):
            reading.skip(entry.line, f"the value {entry.value[:40]!r} is not a number")
        else:
            value = _value(match, certain, f"{reading.path}, line {entry.line}")
            if not math.isfinite(value):
                yield entry, None
            elif (match[4] or unit).lower() != unit.lower() or (
                unit == "%" and not match[4] and 0 < value <= 1
            ):
                reading.skip(entry.line, f"the value {entry.value!r} is not in {unit}, as the others are")
            else:
                yield entry, value


def _value(match: "re.Match[str]", certain: set[str], where: str) -> float:
    """`certain` holds the decimal marks that the column's other values prove."""
    digits, marks = match[2], _marks(match[2])
    if len(marks) > 1 and len(certain) == 1:
        marks = list(certain)
    elif len(marks) > 1 and "," in digits:
        raise ArError(
            f"{where}: the comma in {match[0]!r} may mark decimals or thousands. "
            f"Write the column as {digits.replace(',', '.')} or as {digits.replace(',', '')}."
        )
    digits = digits.replace(",", "") if marks[0] == "." else digits.replace(".", "").replace(",", ".")
    return float(match[1] + digits + (match[3] or ""))
