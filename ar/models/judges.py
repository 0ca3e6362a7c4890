"""AR_JUDGE_CMD: the bridge through which an evaluator reaches the experiment's judge.

Each call leaves a receipt, so that cost and outages reach the engine even if the evaluator then crashes.
"""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ar import resources, shell
from ar.models import ModelError, Request, Trouble
from ar.models.choice import back_end
from ar.models.command import json_object
from ar.records import Judge


@dataclass(frozen=True)
class Bill:
    calls: int
    priced_usd: float
    cost_usd: float | None
    """None if the price of any call is unknown."""
    outage: ModelError | None


def variables(judge: Judge, project: Path, receipts: Path, timeout: float) -> dict[str, str]:
    command = shell.anchor_programs(judge.command, project, lambda _: True)
    settings = json.dumps([judge.back_end, judge.model, command, str(receipts), timeout])
    return {"AR_JUDGE_CMD": shlex.join([*resources.own_command(), "judge", settings])}


def serve(settings: str, message: str) -> dict[str, Any]:
    """Answer one request from an evaluator, as a bridge would."""
    kind, model, command, receipts, timeout = json.loads(settings)
    asked = json_object(message)
    if not asked or not isinstance(asked.get("brief"), str) or not isinstance(asked.get("schema"), dict):
        return {"error": Trouble.FATAL, "message": "Send a JSON object with `brief` and `schema`."}
    request = Request(
        "judge", asked["brief"], asked["schema"], Path.cwd(), timeout, str(asked.get("system", ""))
    )
    answer: dict[str, Any]
    try:
        reply = back_end(kind, model, command=command).ask(request)
        answer, receipt = reply.data, {"cost_usd": reply.cost_usd}
    except ModelError as error:
        answer = {"error": error.trouble, "message": str(error)}
        receipt = {**answer, "cost_usd": error.cost_usd, "retry_at": error.retry_at}
    with open(receipts, "a", encoding="utf-8") as file:
        file.write(json.dumps(receipt) + "\n")
    return answer


def read_receipts(path: Path) -> Bill:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    receipts = list(filter(None, map(json_object, lines)))
    costs = [receipt.get("cost_usd") for receipt in receipts]
    outages = [
        ModelError(Trouble(each["error"]), f"The judge failed. {each['message']}", retry_at=each["retry_at"])
        for each in receipts
        if each.get("error", Trouble.BROKEN) != Trouble.BROKEN
    ]
    priced = sum(filter(None, costs), 0.0)
    return Bill(len(receipts), priced, None if None in costs else priced, outages[-1] if outages else None)
