"""The bridge: any command that reads a request on stdin and prints an answer, both as JSON."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any

from ar import process
from ar.models import ModelError, Reply, Request, Trouble
from ar.text import one_line, tail

MAX_ANSWER_BYTES = 4 << 20

_TROUBLES = {"fatal": Trouble.FATAL, "limit": Trouble.LIMIT, "transient": Trouble.TRANSIENT}


@dataclass(frozen=True)
class Command:
    line: str

    @property
    def billing(self) -> str:
        return "Whatever the bridge command calls is billed; it reports the cost itself."

    def ask(self, request: Request) -> Reply:
        message = {
            "mode": request.mode,
            "workdir": str(request.workdir),
            "brief": request.prompt,
            "system": request.system,
            "targets": request.editable,
            "schema": request.schema,
            **request.extra,
        }
        done = process.run(
            self.line,
            cwd=request.workdir,
            timeout=request.timeout,
            stdin=json.dumps(message).encode() + b"\n",
            limit=MAX_ANSWER_BYTES,
        )
        data = json_object(done.stdout)
        cost = _amount(data.pop("cost_usd", None)) if data else None
        if data and data.get("error"):
            wait, trouble = (
                _amount(data.get("retry_after")),
                _TROUBLES.get(str(data["error"]), Trouble.BROKEN),
            )
            raise ModelError(
                trouble,
                f"The bridge reported: {one_line(str(data.get('message') or data['error']), 500)}",
                retry_at=None if wait is None else time.time() + wait,
                cost_usd=cost if trouble == Trouble.BROKEN else cost or 0.0,  # the others got no answer
            )
        if done.failure:
            trouble = Trouble.FATAL if done.returncode in (126, 127) else Trouble.BROKEN
            said = f"The bridge {done.failure}. Check --model-cmd.\n{tail(done.output, 8)}".strip()
            raise ModelError(trouble, said, cost_usd=cost if trouble == Trouble.BROKEN else 0.0)
        if data is None:
            printed = one_line(done.stdout, 200) or "nothing"
            raise ModelError(
                Trouble.BROKEN,
                f"The bridge must print one JSON object, but printed: {printed}",
                cost_usd=None,
            )
        return Reply(data, cost if data else cost or 0.0)


def json_object(output: str) -> dict[str, Any] | None:
    """The object that `output` is, or that its last line is when log lines come before it."""
    output = output.lstrip("\ufeff").strip()
    for text in (output, output.rpartition("\n")[2]):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            return value
    return None


def _amount(value: object) -> float | None:
    usable = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf
    return float(value) if usable else None  # type: ignore[arg-type]
