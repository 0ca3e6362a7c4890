"""What a proposer is asked to say, and reading what it did say."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from ar.records import Answer
from ar.text import redacted

MAX_TEXT = 4000


def read_answer(data: Mapping[str, object], cost_usd: float | None) -> Answer:
    """A slip in the words must not cost a good edit its measurement, so this never fails."""

    def text(key: str) -> str:
        return redacted(str(data.get(key) or "")).strip()[:MAX_TEXT]

    return Answer(
        description=text("description") or "(no description)",
        hypothesis=text("hypothesis"),
        predict=finite(data.get("predict")),
        category=text("category").lower()[:40],
        reflection=text("reflection"),
        cost_usd=cost_usd,
        bottleneck=text("bottleneck"),
        mutation=re.sub(r"[ -]", "_", text("mutation").lower())[:40],
        technique=text("technique")[:100],
        knobs=tuple(map(str, knobs))[:20] if isinstance(knobs := data.get("knobs"), list | tuple) else (),
        more={key: value for key, value in data.items() if key not in Answer.__dataclass_fields__},
    )


def finite(value: object) -> float | None:
    with suppress(ValueError):
        number = float(str(value).strip().removesuffix("%"))
        if math.isfinite(number):
            return number
    return None
