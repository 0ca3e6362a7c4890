"""One streamed call through the Anthropic SDK, which can be left at any moment. Imported on first use."""

import math
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import anthropic

from ar import cancel
from ar.models import ModelError, Trouble
from ar.models.failures import diagnose, quoted

_LOGIN = "Set a valid ANTHROPIC_API_KEY, or use --proposer claude."


def connect(base_url: str, timeout: float) -> anthropic.Anthropic:
    key, token = (os.environ.get(f"ANTHROPIC_{name}", "").strip() for name in ("API_KEY", "AUTH_TOKEN"))
    base_url = base_url or os.environ.get("ANTHROPIC_BASE_URL", "")
    if not (key or token or base_url):
        raise ModelError(Trouble.FATAL, f"There is no API key. {_LOGIN}")
    if not ((key + token).isascii() and (key + token).isprintable()):
        raise ModelError(Trouble.FATAL, f"The API key holds characters that no key has. {_LOGIN}")
    if base_url and not _is_url(base_url):
        raise ModelError(Trouble.FATAL, f"The base URL {quoted(base_url)} must look like http://HOST:PORT.")
    return anthropic.Anthropic(
        api_key=key or (None if token else "none"),  # a local server needs none, but the SDK insists
        auth_token=token or None,
        base_url=base_url or None,
        max_retries=0,  # its retries sleep for any retry-after, deaf to `stop`
        timeout=timeout + 1,
    )


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def answer_format(schema: dict[str, Any]) -> dict[str, Any]:
    """The API rejects numeric bounds and the like; the SDK moves them into the descriptions."""
    return {"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}}


@dataclass
class Call:
    client: anthropic.Anthropic
    parameters: dict[str, Any]
    usage: dict[str, Any] = field(default_factory=dict)
    """The tokens reported so far, which are billed even if the call fails."""
    _outcome: dict[str, Any] | Exception | None = None
    _left: bool = False

    def message(self, deadline: float) -> dict[str, Any]:
        """Raises `TimeoutError` at `deadline`, on the monotonic clock."""
        # A blocked read cannot ask whether to stop, so it gets a thread of its own.
        reader = threading.Thread(target=self._read, daemon=True)
        cancel.check()
        reader.start()
        try:
            while reader.is_alive():
                cancel.check()
                if time.monotonic() > deadline:
                    raise TimeoutError
                reader.join(0.05)
        finally:
            self._left = True
        if isinstance(self._outcome, dict):
            return self._outcome
        raise _translate(self._outcome)

    def _read(self) -> None:
        try:
            with self.client.messages.stream(**self.parameters) as stream:
                for event in stream:
                    if self._left:
                        return
                    if event.type in ("message_start", "message_delta"):
                        self.usage = stream.current_message_snapshot.usage.to_dict()
                    elif event.type == "message_stop":
                        self._outcome = stream.current_message_snapshot.to_dict(mode="json")
        except Exception as error:
            self._outcome = error


def _translate(error: Exception | None) -> ModelError:
    if isinstance(error, anthropic.APIStatusError):
        detail = error.body.get("error") if isinstance(error.body, dict) else None
        said = quoted(detail.get("message") if isinstance(detail, dict) else error.message)
        trouble, remedy = diagnose(error.status_code, said, login=_LOGIN)
        retry_at = None
        with suppress(ValueError):
            if 0 <= (wait := float(error.response.headers.get("retry-after", ""))) < math.inf:
                retry_at = time.time() + wait
        message = f"The API answered {error.status_code}: {said.rstrip('.')}. {remedy}"
        return ModelError(trouble, message.strip(), retry_at=retry_at)
    if error is None:
        return ModelError(Trouble.TRANSIENT, "The API's stream ended before the answer did.")
    # Once a stream has begun, the SDK lets its HTTP library's errors through.
    if isinstance(error, anthropic.APIConnectionError) or type(error).__module__.startswith("http"):
        return ModelError(
            Trouble.TRANSIENT, f"The connection to the API failed: {quoted(error.__cause__ or error)}"
        )
    return ModelError(Trouble.BROKEN, f"The API's answer could not be read: {quoted(repr(error))}")
