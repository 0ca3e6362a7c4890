"""The Messages API: a short tool loop that ends in a structured answer."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ar import cancel, resources
from ar.models import ModelError, Reply, Request, Trouble, prices, tools
from ar.models.command import json_object
from ar.models.failures import quoted, without_keys
from ar.text import duration

if TYPE_CHECKING:
    from ar.models.wire import Call

DEFAULT_MODEL = "claude-sonnet-5-6"
MAX_TURNS = 24
MAX_TOKENS = 32_000

_PAUSES = (0.25, 1.0)
_CACHED = {"cache_control": {"type": "ephemeral"}}
_UNUSABLE = {
    "max_tokens": "The model's answer was cut off at its output limit.",
    "model_context_window_exceeded": "The model's answer was cut off: its context is full.",
    "refusal": "The model refused the request.",
}

Block = dict[str, Any]


@dataclass(frozen=True)
class Api:
    model: str = ""
    base_url: str = ""

    @property
    def billing(self) -> str:
        model = self.model or DEFAULT_MODEL
        url = self.base_url or os.environ.get("ANTHROPIC_BASE_URL")
        who = f"Your API key is billed for {model}" + (f", if {quoted(url)} charges." if url else ".")
        if prices.price_of(model):
            return who
        return f"{who} Its price is unknown, so the dollar limit cannot hold. Add it to {prices.own_table()}."

    def ask(self, request: Request) -> Reply:
        from ar.models import wire  # importing the SDK takes longer than most commands do

        model = self.model or DEFAULT_MODEL
        system = resources.render(
            "api_system.md.j2",
            system=request.system,
            editable=request.editable,
            turns=MAX_TURNS,
            schema=json.dumps(dict(request.schema)),
        )
        fixed = {
            "model": model,
            "max_tokens": MAX_TOKENS,
            "system": [{**_text(system.strip()), **_CACHED}],
            "output_config": wire.answer_format(dict(request.schema)),
            **({"tools": tools.definitions()} if request.editable else {}),
        }
        with wire.connect(self.base_url, request.timeout) as client:
            talk = _Conversation(
                request, prices.price_of(model), lambda more: wire.Call(client, fixed | more)
            )
            try:
                return Reply(talk.answer(), talk.cost)
            except ModelError as error:
                error.cost_usd = talk.cost if talk.usages else 0.0
                raise
            except cancel.Cancelled as stopped:
                stopped.cost_usd = talk.cost
                raise
            except TimeoutError:
                message = f"The model timed out after {duration(request.timeout)}."
                raise ModelError(Trouble.BROKEN, message, cost_usd=talk.cost) from None


class _Conversation:
    def __init__(
        self, request: Request, price: prices.Price | None, new_call: Callable[[dict[str, Any]], "Call"]
    ) -> None:
        self._request, self._price, self._new_call = request, price, new_call
        self._tools = tools.Tools(request.workdir.resolve(), request.editable)
        self._deadline = time.monotonic() + request.timeout
        self._messages: list[dict[str, Any]] = []
        self.usages: list[dict[str, Any]] = []

    @property
    def cost(self) -> float | None:
        return sum(map(self._price.of, self.usages)) if self._price and self.usages else None

    def answer(self) -> dict[str, Any]:
        answer_now = _text(resources.render("api_answer_now.md.j2"))
        sending, reminded = [_text(self._request.prompt)], False
        for turns_left in reversed(range(MAX_TURNS)):
            content = self._turn(sending if turns_left else [*sending, answer_now], last=not turns_left)
            uses = [block for block in content if block["type"] == "tool_use"]
            if uses:
                sending = [self._result(use) for use in uses]
                continue
            said = without_keys("".join(block["text"] for block in content if block["type"] == "text"))
            # A server that ignores the answer format may wrap the object in words or a code fence.
            if (data := json_object(said[said.find("{") : said.rfind("}") + 1])) is not None:
                return data
            if reminded or not said.strip():
                problem = f"The model answered in prose where JSON was due: {quoted(said) or 'nothing'}"
                raise ModelError(Trouble.BROKEN, problem)
            sending, reminded = [answer_now], True
        raise ModelError(Trouble.BROKEN, f"The model gave no answer in {MAX_TURNS} turns.")

    def _turn(self, sending: list[Block], *, last: bool) -> list[Block]:
        budget = self._request.max_usd
        if budget is not None and (self.cost or 0.0) >= budget:
            raise ModelError(Trouble.BROKEN, f"The budget of ${budget:g} ran out before the model answered.")
        # The mark moves along, so that each turn reads all earlier ones from the cache.
        marked = {"role": "user", "content": [*sending[:-1], sending[-1] | _CACHED]}
        choice = {"tool_choice": {"type": "none"}} if last and self._request.editable else {}
        message = self._send({"messages": [*self._messages, marked], **choice})
        if problem := _UNUSABLE.get(message.get("stop_reason") or ""):
            raise ModelError(Trouble.BROKEN, problem)
        content = [block for block in message["content"] if block.get("text") != ""]
        self._messages += [{"role": "user", "content": sending}, {"role": "assistant", "content": content}]
        return content

    def _send(self, parameters: dict[str, Any]) -> dict[str, Any]:
        # Waiting is the loop's job, but it starts over: turns already paid for are worth a retry here.
        pauses = list(_PAUSES) if self._messages else []
        while True:
            call = self._new_call(parameters)
            try:
                return call.message(self._deadline)
            except ModelError as error:
                if error.trouble != Trouble.TRANSIENT or not pauses:
                    raise
                pause = max(pauses.pop(0), (error.retry_at or 0) - time.time())
                if pause > min(60, (self._deadline - time.monotonic()) / 2):
                    raise
            finally:
                if call.usage:
                    self.usages.append(call.usage)
            cancel.sleep(pause)

    def _result(self, use: Block) -> Block:
        result = {"type": "tool_result", "tool_use_id": use["id"]}
        try:
            return {**result, "content": _encodable(self._tools.use(use["name"], use["input"]))}
        except tools.ToolError as error:
            return {**result, "content": _encodable(str(error)), "is_error": True}


def _text(text: str) -> Block:
    return {"type": "text", "text": _encodable(text)}


def _encodable(text: str) -> str:
    """A file name that is not UTF-8 reaches us with lone surrogates."""
    return text.encode(errors="replace").decode()
