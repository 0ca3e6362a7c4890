"""How each service is asked, and what its answer means."""

import datetime
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from ar.errors import ArError
from ar.research.literature._markup import text_of
from ar.research.literature._papers import Paper, last_day
from ar.text import one_line

_FEED = {"": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
_STOP_WORDS = re.compile("an?|and|andnot|are|by|do|does|for|how|in|is|not|of|on|or|the|to|what|why|with")


@dataclass(frozen=True)
class Page:
    query: str
    until: datetime.date | None
    """The last day that passes the cut-off."""
    size: int
    index: int


@dataclass(frozen=True)
class Request:
    path: str
    parameters: Mapping[str, str | int]
    """Those that are empty strings are not sent."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Provider:
    name: str
    default_url: str
    interval: float
    """Seconds between requests to the default URL's host."""
    request: Callable[[Page], Request]
    parse: Callable[[bytes], list[Paper]]
    key_variable: str = ""
    busy: tuple[int, ...] = (429, 500, 502, 503, 504)
    """The statuses that are worth another try."""


def setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _terms(query: str) -> list[str]:
    """Bare words in lower case, so that nothing in a question is taken for an operator."""
    words = re.findall(r"[^\W_]+", query.lower())
    return [word for word in words if not _STOP_WORDS.fullmatch(word)] or words


def _paper(
    provider: str, title: Any, authors: list[Any], date: str, doi: Any, url: Any, abstract: Any
) -> Paper:
    doi = re.sub(r"^(https?://(dx\.)?doi\.org/|doi:)", "", one_line(doi or "").lower())
    return Paper(
        title=one_line(title or "", 500),
        authors=tuple(filter(None, (one_line(name or "", 200) for name in authors))),
        date=date if last_day(date) < datetime.date.max else "",
        doi=doi,
        url=one_line(url or (f"https://doi.org/{doi}" if doi else "")),
        abstract=one_line(abstract or "", 5000),
        providers=(provider,),
    )


def _ask_arxiv(page: Page) -> Request:
    clauses = [f"all:{term}" for term in _terms(page.query)]
    if page.until:
        clauses.append(f"submittedDate:[190001010000 TO {page.until:%Y%m%d}2359]")
    paging = {"start": page.index * page.size, "max_results": page.size}
    return Request("/api/query", {"search_query": " AND ".join(clauses), "sortBy": "relevance", **paging})


def _parse_arxiv(body: bytes) -> list[Paper]:
    text = body.decode()
    if "<!DOCTYPE" in text:  # Entities can expand without bound, and a feed declares none.
        raise ValueError
    feed = ElementTree.fromstring(text)
    if feed.tag != f"{{{_FEED['']}}}feed":
        raise ValueError
    papers = []
    for entry in feed.findall("entry", _FEED):
        url, title, summary, date, doi = (
            entry.findtext(name, "", _FEED).strip()
            for name in ("id", "title", "summary", "published", "arxiv:doi")
        )
        if "/api/errors" in url:  # An error is a feed with one entry.
            raise ArError(f"it refused the query ({summary})")
        authors = [name.text for name in entry.findall("author/name", _FEED)]
        papers.append(_paper("arxiv", title, authors, date[:10], doi.partition(" ")[0], url, summary))
    return papers


def _ask_openalex(page: Page) -> Request:
    return Request(
        "/works",
        {
            "search": " ".join(_terms(page.query)),
            "filter": f"to_publication_date:{page.until}" if page.until else "",
            "select": "id,doi,title,publication_date,authorships,primary_location,abstract_inverted_index",
            "per_page": page.size,
            "page": page.index + 1,
            "api_key": setting("OPENALEX_API_KEY"),
        },
    )


def _parse_openalex(body: bytes) -> list[Paper]:
    papers = []
    for work in json.loads(body)["results"]:
        index = work.get("abstract_inverted_index") or {}
        words = sorted((place, word) for word, places in index.items() for place in places)
        authors = [(each.get("author") or {}).get("display_name") for each in work.get("authorships") or []]
        # OpenAlex always gives a full date, so a first of the month may only stand in for an unknown day.
        date = re.sub(r"(-01)?-01$", "", work.get("publication_date") or "")
        doi, title = work.get("doi"), text_of(work.get("title") or "")
        url = (work.get("primary_location") or {}).get("landing_page_url") or doi or work.get("id")
        papers.append(_paper("openalex", title, authors, date, doi, url, " ".join(w for _, w in words)))
    return papers


def _ask_crossref(page: Page) -> Request:
    key = setting("CROSSREF_API_KEY")
    return Request(
        "/works",
        {
            "query.bibliographic": page.query,
            "filter": f"until-pub-date:{page.until}" if page.until else "",
            "select": "DOI,URL,title,author,issued,abstract",
            "rows": page.size,
            "offset": page.index * page.size,
            "mailto": setting("CROSSREF_MAILTO"),
        },
        {"Crossref-Plus-API-Token": f"Bearer {key}"} if key else {},
    )


def _parse_crossref(body: bytes) -> list[Paper]:
    papers = []
    for work in json.loads(body)["message"]["items"]:
        authors = [
            each.get("name") or f"{each.get('given') or ''} {each.get('family') or ''}"
            for each in work.get("author") or []
        ]
        parts = ((work.get("issued") or {}).get("date-parts") or [[]])[0]  # Undated is [[null]].
        date = "-".join(str(part).zfill(2) for part in parts if part is not None)
        title, abstract = text_of((work.get("title") or [""])[0]), text_of(work.get("abstract") or "")
        papers.append(_paper("crossref", title, authors, date, work.get("DOI"), work.get("URL"), abstract))
    return papers


PROVIDERS = (
    Provider("arxiv", "https://export.arxiv.org", 3, _ask_arxiv, _parse_arxiv),
    Provider(
        "openalex",
        "https://api.openalex.org",
        0.1,
        _ask_openalex,
        _parse_openalex,
        "OPENALEX_API_KEY",
        busy=(403, 429, 500, 502, 503, 504),  # It documents 403 as "slow down".
    ),
    Provider("crossref", "https://api.crossref.org", 1, _ask_crossref, _parse_crossref, "CROSSREF_API_KEY"),
)
