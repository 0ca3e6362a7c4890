"""A tool's arguments, checked as they are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ar.errors import ArError
from ar.measure.expressions import MAX_ITEMS

MAX_NAMES = 12
T = TypeVar("T")


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300


def number(value: Any, what: str) -> float:
    if not is_number(value):
        raise ArError(f"`{what}` is {repr(value)[:60]}. Give a finite number.")
    return float(value)


def numbers(value: Any, what: str, least: int, most: int = MAX_ITEMS) -> list[float]:
    if not isinstance(value, list | tuple) or not least <= len(value) <= most:
        count = least if least == most else f"{least} to {most}"
        raise ArError(f"`{what}` is not a list of the right length. Give {count} numbers.")
    return [number(item, what) for item in value]


def text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise ArError(f"`{what}` is {repr(value)[:60]}. Give a string.")
    return value


@dataclass(frozen=True)
class Arguments:
    given: Mapping[str, Any]
    table: Sequence[Mapping[str, float]]

    def has(self, key: str) -> bool:
        return self.given.get(key) is not None

    def get(self, key: str, default: Any = None) -> Any:
        if not self.has(key) and default is None:
            raise ArError(f"The argument `{key}` is missing. Add it to the call.")
        return self.given[key] if self.has(key) else default

    def text(self, key: str, default: str | None = None) -> str:
        return text(self.get(key, default), key)

    def positive(self, key: str, default: float | None = None) -> float:
        value = number(self.get(key, default), key)
        if value <= 0:
            raise ArError(f"`{key}` is {value:g}. Give a number above 0.")
        return value

    def whole(self, key: str, default: int, least: int, most: int) -> int:
        value = number(self.get(key, default), key)
        if value % 1 or not least <= value <= most:
            raise ArError(f"`{key}` is {value:g}. Give a whole number from {least} to {most}.")
        return int(value)

    def names(self, key: str) -> list[str]:
        value = self.get(key, [])
        if not isinstance(value, list | tuple) or len(value) > MAX_NAMES:
            raise ArError(f"`{key}` is not a short list. Give a list of up to {MAX_NAMES} names.")
        return list(dict.fromkeys(text(item, key) for item in value))

    def mapping(self, key: str, read: Callable[[Any, str], T]) -> dict[str, T]:
        value = self.get(key)
        if not isinstance(value, Mapping) or not 1 <= len(value) <= MAX_NAMES:
            raise ArError(f"`{key}` is not a short mapping. Give an object with 1 to {MAX_NAMES} names.")
        return {text(name, key): read(item, f"{key}.{name}") for name, item in value.items()}

    def rows(self, columns: Sequence[str]) -> list[Mapping[str, float]]:
        """The latest rows of the table that have a number in each of these columns."""
        known = sorted({name for row in self.table for name in row})
        for name in columns:
            if name not in known:
                remedy = f"Use one of: {', '.join(known)}" if known else "Measure some runs first"
                raise ArError(f"The measurements have no column {name!r}. {remedy}.")
        return [row for row in self.table if all(is_number(row.get(name)) for name in columns)][-MAX_ITEMS:]

    def data(self, *keys: str, least: int) -> list[list[float]]:
        """Series of one length, each given as a list or as the name of a column."""
        given = {key: self.get(key) for key in keys}
        columns = [value for value in given.values() if isinstance(value, str)]
        rows = self.rows(columns)
        if columns and len(rows) < least:
            raise ArError(f"Only {len(rows)} runs have {' and '.join(columns)}. Measure at least {least}.")
        series = [
            numbers([row[value] for row in rows] if isinstance(value, str) else value, key, least)
            for key, value in given.items()
        ]
        if len({len(values) for values in series}) > 1:
            raise ArError(f"{' and '.join(keys)} differ in length. Give as many numbers for each.")
        return series
