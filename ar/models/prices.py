"""What tokens cost: the shipped table, extended by the user's."""

import math
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import yaml

from ar import files, resources
from ar.errors import ArError

_USAGE_KEYS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_write: float
    cache_read: float
    long_above: float = math.inf
    """A prompt of more tokens than this makes the whole call cost `long_factor` times as much."""
    long_factor: float = 1.0

    def of(self, usage: Mapping[str, Any]) -> float:
        fresh, output, written, read = (int(usage.get(key) or 0) for key in _USAGE_KEYS)
        cost = fresh * self.input + output * self.output + written * self.cache_write + read * self.cache_read
        return cost * (self.long_factor if fresh + written + read > self.long_above else 1) / 1e6


def own_table() -> Path:
    return files.config_home() / "prices.yaml"


def price_of(model: str) -> Price | None:
    table = _read(resources.folder("templates") / "prices.yaml")
    if own_table().exists():
        table |= _read(own_table())
    return table.get(model) or table.get(re.sub(r"-\d{8}$", "", model))


def _read(path: Path) -> dict[str, Price]:
    try:
        rows = yaml.safe_load(files.read_text(path)) or {}
        return {str(model): _price(row) for model, row in rows.items()}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise ArError(
            f"{path} is not a price table. Write each line as `MODEL: {{input: 3, output: 15}}`, "
            "in dollars for a million tokens."
        ) from None


def _price(row: Mapping[str, Any]) -> Price:
    given = {"cache_write": row["input"], "cache_read": row["input"], **row}
    price = Price(**{name: float(value) for name, value in given.items()})
    if not all(0 <= value < math.inf for value in (*astuple(price)[:4], price.long_factor)):
        raise ValueError(price)
    return price
