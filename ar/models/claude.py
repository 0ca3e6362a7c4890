"""Claude Code, headless, on whatever the user is logged in with."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ar import process
from ar.models import ModelError, Reply, Request, Trouble, prices
from ar.models.command import MAX_ANSWER_BYTES, json_object
from ar.models.failures import diagnose, quoted, without_keys

# The client's own default retries a bad key for three minutes. With none at all, one overloaded turn or
# one expired login token would throw away the turns before it.
_RETRIES = "2"

# What a running client tells its Bash children about itself. Older clients refuse to start under these.
_OF_THE_PARENT = (
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
)
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_LOGIN = "Run `claude` and /login, or set a valid ANTHROPIC_API_KEY."

Event = dict[str, Any]


@dataclass(frozen=True)
class Claude:
    model: str = ""
    """Empty for the client's own default."""

    @property
    def billing(self) -> str:
        for name in _CLOUDS:
            if os.environ.get(name, "").lower() not in ("", "0", "false"):
                return f"Your cloud account is billed, because {name} is set."
        for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
            if os.environ.get(name):
                return f"The API key in {name} is billed. Unset it to use your Claude subscription."
        return "Your Claude Code login is used. On a subscription, the dollars shown are what the API would charge."

    def ask(self, request: Request) -> Reply:
        env = {name: value for name, value in process.environment().items() if name not in _OF_THE_PARENT}
        env.setdefault("CLAUDE_CODE_MAX_RETRIES", _RETRIES)
        done = process.run(
            [_program(), *self._arguments(request)],
            cwd=request.workdir,
            timeout=request.timeout,
            env=env,
            stdin=request.prompt.encode(errors="replace"),
            limit=MAX_ANSWER_BYTES,
        )
        events = [event for line in done.stdout.split("\n") if (event := json_object(without_keys(line)))]
        result = next(_of_type("result", events), None)
        if result is None:
            raise _unfinished(done, events)
        cost = _cost(result)
        if isinstance(answer := result.get("structured_output"), dict):
            return Reply(answer, cost)
        trouble, message = _explain(result)
        raise ModelError(trouble, message.strip(), retry_at=_reset(events), cost_usd=cost)

    def _arguments(self, request: Request) -> list[str]:
        options = {
            "output-format": "stream-json",  # the only format that tells when a usage limit ends
            "json-schema": json.dumps(dict(request.schema)),
            "permission-mode": "dontAsk",
            "setting-sources": "user",  # the repository's settings could allow more edits
            "settings": json.dumps({"permissions": {"allow": list(_edit_rules(request))}}),
            "tools": "Read,Glob,Grep,Edit,Write" if request.editable else "",
        }
        if request.system:
            # The client's own system prompt is about using its tools.
            options["append-system-prompt" if request.editable else "system-prompt"] = request.system
        if self.model:
            options["model"] = self.model
        if request.max_usd is not None:
            options["max-budget-usd"] = f"{max(request.max_usd, 1e-6):.6f}"
        # Not --bare, which ignores a subscription.
        flags = ["-p", "--safe-mode", "--verbose", "--no-session-persistence"]
        return flags + [word for name, value in options.items() for word in (f"--{name}", value)]


def _program() -> str:
    # Looked up from here and made absolute: a relative PATH entry must not find a file in the worktree.
    if found := shutil.which("claude"):
        return os.path.abspath(found)
    raise ModelError(
        Trouble.FATAL,
        "There is no `claude` on PATH. Install it with `npm install -g @anthropic-ai/claude-code`, "
        "or use --proposer api or --model-cmd.",
    )


def _edit_rules(request: Request) -> Iterator[str]:
    """Rules are gitignore patterns, where `//` starts an absolute path, inside an escaped `Edit(...)`."""
    for root in dict.fromkeys((request.workdir.absolute(), request.workdir.resolve())):
        for name in request.editable:
            pattern = re.sub(r"[*\[\]\\]", r"\\\g<0>", str(root / name))
            pattern = re.sub(r"[()\\]", r"\\\g<0>", pattern)
            yield f"Edit(/{pattern})"
            yield f"Edit(/{pattern}/**)"


def _of_type(kind: str, events: list[Event]) -> Iterator[Event]:
    """Newest first."""
    return (event for event in reversed(events) if event.get("type") == kind)


def _cost(result: Event) -> float | None:
    # The client bills a model that it does not know at its default model's price.
    if any(used.get("costBasis") == "unknown" for used in result.get("modelUsage", {}).values()):
        return None
    cost = result.get("total_cost_usd")
    return float(cost) if isinstance(cost, int | float) else None


def _reset(events: list[Event]) -> float | None:
    limit = next(_of_type("rate_limit_event", events), {}).get("rate_limit_info", {})
    return float(limit["resetsAt"]) if limit.get("status") == "rejected" and limit.get("resetsAt") else None


def _explain(result: Event) -> tuple[Trouble, str]:
    said = quoted(result.get("result") or " ".join(map(str, result.get("errors", []))) or "nothing")
    kind, status = result.get("api_error"), result.get("api_error_status")
    if not result.get("is_error"):
        return Trouble.BROKEN, f"Claude answered in prose where JSON was due: {said}"
    if result.get("stop_reason") == "refusal":
        return Trouble.BROKEN, "Claude refused the request."
    if kind == "max_output_tokens":
        return Trouble.BROKEN, "Claude's answer was cut off at its output limit."
    if kind == "usage_limit_reached":
        return Trouble.LIMIT, f"Claude's usage limit is reached: {said}"
    if kind == "no_credential":
        return Trouble.FATAL, f"Claude Code is not logged in. {_LOGIN}"
    if isinstance(status, int):
        trouble, remedy = diagnose(status, said, login=_LOGIN)
        return trouble, f"Claude Code reported: {said.rstrip('.')}. {remedy}"
    # An API error without a status never got a whole response.
    unreached = result.get("terminal_reason") == "api_error"
    return Trouble.TRANSIENT if unreached else Trouble.BROKEN, f"Claude Code reported: {said}"


def _unfinished(done: process.Finished, events: list[Event]) -> ModelError:
    if "unknown option" in done.stderr:
        return ModelError(
            Trouble.FATAL, f"This Claude Code is too old. Run `claude update`. {quoted(done.stderr)}"
        )
    trouble = Trouble.FATAL if done.returncode in (126, 127) else Trouble.BROKEN
    message = f"Claude Code {done.failure or 'ended'} without an answer. {quoted(done.stderr)}"
    return ModelError(trouble, message.strip(), cost_usd=_cost_so_far(events) if events else 0.0)


def _cost_so_far(events: list[Event]) -> float | None:
    """At least this much went into a run that was cut short. Each block of a turn repeats its usage."""
    turns = {event["message"].get("id"): event["message"] for event in _of_type("assistant", events)}
    costs = [
        price.of(turn.get("usage") or {})
        for turn in turns.values()
        if (price := prices.price_of(str(turn.get("model"))))
    ]
    return sum(costs) if costs else None
