"""What the Anthropic back ends share about failures: their meaning, and keeping keys out of their text."""

import os
import re

from ar.models import Trouble
from ar.text import one_line

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_SHORTEST_KEY = 8  # anything shorter is a local server's placeholder, and part of ordinary words
_KEY_SHAPES = re.compile(r"sk-ant-[\w-]+|(?<=://)[^/@\s]+(?=@)")


def without_keys(text: str) -> str:
    for name in _KEY_VARIABLES:
        if len(key := os.environ.get(name, "").strip()) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return _KEY_SHAPES.sub("[key]", text)


def quoted(text: object) -> str:
    """A server's or the client's words, fit for the ledger. Keys go first: a cut could leave half of one."""
    return one_line(without_keys(str(text)), 400)


def diagnose(status: int, message: str, *, login: str) -> tuple[Trouble, str]:
    """What an HTTP status means for the loop, and the remedy if there is one."""
    said = message.lower()
    if status in (401, 403):
        return Trouble.FATAL, login
    if status == 404:
        return Trouble.FATAL, "Check --model and the base URL."
    if status == 402 or "credit balance" in said:
        return Trouble.FATAL, "Add credit to the account."
    if "usage limit" in said:
        return Trouble.LIMIT, ""
    # An error inside a stream comes with status 200.
    if status in (200, 408, 409, 429) or status >= 500:
        return Trouble.TRANSIENT, ""
    return Trouble.BROKEN, ""
