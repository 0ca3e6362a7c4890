"""Asking every provider: paging, pacing, retries, and what to say when one fails."""

import datetime
import re
import time
from collections.abc import Iterator
from itertools import zip_longest
from urllib.parse import quote, quote_plus, urlencode
from xml.etree.ElementTree import ParseError

from ar import cancel
from ar.errors import ArError
from ar.research.literature import _http
from ar.research.literature._markup import text_of
from ar.research.literature._papers import Found, Paper, last_day, merged
from ar.research.literature._providers import PROVIDERS, Page, Provider, Request, setting
from ar.text import one_line, redacted

_MAX_LIMIT = 200
_PAGE_SIZE = 100  # OpenAlex's largest. The others allow more.
_PAGES = 3
_TRIES = 3
_LONGEST_WAIT = 10

_not_before: dict[str, float] = {}
"""When each base URL may next be asked, on the monotonic clock."""


def search(query: str, *, before: datetime.date | None = None, limit: int = 10) -> Found:
    """The best `limit` papers. With `before`, only those certainly published before that day."""
    query = one_line(query)
    if not re.search(r"[^\W_]", query):
        raise ArError("A literature search needs at least one word.")
    if not 1 <= limit <= _MAX_LIMIT:
        raise ArError(f"A literature search returns 1 to {_MAX_LIMIT} papers, not {limit}.")
    if before == datetime.date.min:
        return Found((), ())
    until = before - datetime.timedelta(days=1) if before else None
    rankings: list[list[Paper]] = []
    failures = []
    for provider in PROVIDERS:
        rankings.append([])
        try:
            for papers in _pages(provider, query, until, limit):
                rankings[-1] += papers
        except ArError as error:
            failures.append(one_line(_without_keys(f"{provider.name}: {error}"), 400))
    # The providers' scores cannot be compared, so they take turns.
    in_turn = (paper for rank in zip_longest(*rankings) for paper in rank if paper)
    return Found(tuple(merged(in_turn)[:limit]), tuple(failures))


def _pages(provider: Provider, query: str, until: datetime.date | None, limit: int) -> Iterator[list[Paper]]:
    size, kept = min(limit, _PAGE_SIZE), 0
    for index in range(_PAGES):
        body = _ask(provider, provider.request(Page(query, until, size, index)))
        try:
            page = provider.parse(body)[:size]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ParseError):
            raise ArError("its answer is not in the documented format") from None
        # The services' own filters let partial dates through. Cutting before the merge also keeps a
        # later version's details out of an earlier one.
        papers = [paper for paper in page if paper.title and (not until or last_day(paper.date) <= until)]
        yield papers
        kept += len(papers)
        if kept >= limit or len(page) < size:
            return


def _ask(provider: Provider, request: Request) -> bytes:
    base = (setting(f"AR_{provider.name.upper()}_URL") or provider.default_url).rstrip("/")
    interval = provider.interval if base == provider.default_url else 0
    url = f"{base}{request.path}?{urlencode({k: v for k, v in request.parameters.items() if v != ''})}"
    for attempt in range(_TRIES):
        if (wait := _not_before.get(base, 0) - time.monotonic()) > _LONGEST_WAIT:
            raise ArError(f"it asked us to wait; try again in {wait:.0f} s")
        cancel.sleep(wait)
        try:
            # No guard, as the user chose this address; no redirect, as it would take the key elsewhere.
            response = _http.get(url, request.headers, deadline=time.monotonic() + _http.SECONDS, guard=None)
        finally:
            _not_before[base] = time.monotonic() + interval
        if response.status == 200:
            if response.cut:
                raise ArError("its answer is too large; ask for fewer papers")
            return response.body
        if response.status not in provider.busy:
            break
        asked = response.headers.get("Retry-After", "").strip()
        pause = max(interval, int(asked) if re.fullmatch(r"[0-9]{1,9}", asked) else 0.5 * 2**attempt)
        _not_before[base] = time.monotonic() + pause
        if pause > _LONGEST_WAIT:
            break
    raise ArError(_refusal(provider, response))


def _refusal(provider: Provider, response: _http.Response) -> str:
    message = f"HTTP {response.status}"
    if response.status == 429:
        message += ", rate limit reached"
    if provider.key_variable and response.status in (401, 403, 409, 429):
        message += (
            f"; {'check' if setting(provider.key_variable) else 'wait, or set'} {provider.key_variable}"
        )
    # arXiv gives its reason in a feed's summary, after much else.
    body = re.split(r"(?=<summary)", response.body.decode(errors="replace"))[-1].partition("</summary>")[0]
    # Keys go before the text is shortened, which could leave half of one.
    detail = one_line(_without_keys(text_of(body)), 250)
    return f"{message} ({detail})" if detail else message


def _without_keys(text: str) -> str:
    """Services quote the request in their errors, and `redacted` spares short or encoded keys."""
    for provider in PROVIDERS:
        if key := setting(provider.key_variable):
            for form in (key, quote(key), quote_plus(key), key.replace("/", "\\/")):
                text = text.replace(form, f"[{provider.key_variable}]")
    return redacted(text)
