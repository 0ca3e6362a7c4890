"""The text of one public source."""

import re
import time
from urllib.parse import urljoin

from ar.errors import ArError
from ar.research.literature import _http
from ar.research.literature._markup import text_of
from ar.text import one_line, plain

_REDIRECTS = 5
_HTML = ("text/html", "application/xhtml+xml")


def read(url: str, *, limit: int = 20_000) -> str:
    """At most `limit` characters of an HTML or plain source. Text that was cut ends in an ellipsis."""
    if limit < 1:
        raise ArError(f"The limit on a source's text must be at least 1, not {limit}.")
    try:
        response = _fetch(url.strip())
        text = _text(response)
    except ArError as error:
        shown = re.sub(r"//[^/]*@", "//", url[:2000]).partition("?")[0]
        raise ArError(one_line(f"Cannot read {one_line(shown, 200)}: {error}.", 500)) from None
    return text[: limit - 1] + "…" if len(text) > limit or response.cut else text


def _fetch(url: str) -> _http.Response:
    deadline = time.monotonic() + _http.SECONDS
    for _ in range(_REDIRECTS + 1):
        headers = {"Accept": "text/html, text/plain, */*;q=0.1"}
        response = _http.get(url, headers, deadline=deadline, guard=_http.require_public)
        if response.status == 200:
            return response
        if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
            raise ArError(f"it answered HTTP {response.status}")
        try:
            url = urljoin(url, response.headers["Location"])
        except ValueError:
            raise ArError("it redirects to a malformed URL") from None
    raise ArError(f"it redirects more than {_REDIRECTS} times")


def _text(response: _http.Response) -> str:
    kind = response.headers.get_content_type()
    if response.body.startswith(b"%PDF-"):
        kind = "application/pdf"
    if kind not in _HTML and not kind.startswith("text/"):
        raise ArError(f"it is {kind}; give the address of an HTML or plain-text version")
    if response.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise ArError("it came compressed, though we asked for it uncompressed")
    text = _decoded(response)
    if "\0" in text:
        raise ArError("it is binary; give the address of an HTML or plain-text version")
    if not (text := text_of(text) if kind in _HTML else plain(text).strip()):
        raise ArError("it holds no text, perhaps because it needs JavaScript")
    return text


def _decoded(response: _http.Response) -> str:
    meta = re.search(rb"<meta[^<>]+charset=[\"']?([\w-]+)", response.body[:2048], re.I)
    charset = response.headers.get_content_charset() or (meta[1].decode() if meta else "utf-8")
    # Python's codecs include some, such as punycode, that are no character sets and are very slow.
    if not re.match(r"utf|iso|latin|windows|cp\d|koi8|gb|big5|euc|shift", charset, re.I):
        charset = "utf-8"
    try:
        return response.body.decode(charset, "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        return response.body.decode("utf-8", "replace")
