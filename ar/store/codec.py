"""Between dataclasses and JSON."""

import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

T = TypeVar("T")


def dumps(value: object, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    return json.dumps(value, default=_fields, separators=separators, indent=indent, allow_nan=False)


def build(kind: type[T], data: object) -> T:
    """The inverse of `dumps` after `json.loads`. Unknown keys are skipped; missing ones take defaults."""
    built: T = _builder(kind)(data)  # type: ignore[arg-type]
    return built


def _fields(value: object) -> object:
    if isinstance(value, PurePath):
        return str(value)
    return {field.name: getattr(value, field.name) for field in fields(value)}  # type: ignore[arg-type]


@cache
def _builder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        item = _builder(arguments[0])
        return lambda data: tuple(map(item, data))
    if origin is UnionType and NoneType in arguments:
        present = _builder(arguments[0])
        return lambda data: None if data is None else present(data)
    if origin is None and issubclass(kind, Enum):
        return kind  # type: ignore[no-any-return]
    if isinstance(kind, type) and is_dataclass(kind):
        parts = {field.name: _builder(field.type) for field in fields(kind)}  # type: ignore[arg-type]
        return lambda data: kind(**{name: part(data[name]) for name, part in parts.items() if name in data})
    return lambda data: data
