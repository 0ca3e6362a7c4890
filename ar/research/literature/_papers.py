"""What a paper is, when it counts as published, and when two records are the same one."""

import calendar
import datetime
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

_ARXIV_ID = re.compile(r"(?:arxiv\.org/(?:abs|pdf)/|10\.48550/arxiv\.)(\d{4}\.\d{4,5}|[a-z.-]+/\d{7})", re.I)


@dataclass(frozen=True)
class Paper:
    title: str
    authors: tuple[str, ...] = ()
    date: str = ""
    """YYYY-MM-DD, YYYY-MM, YYYY, or empty."""
    doi: str = ""
    """Bare and in lower case, or empty."""
    url: str = ""
    abstract: str = ""
    providers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Found:
    papers: tuple[Paper, ...]
    failures: tuple[str, ...]
    """One line for each provider that failed, starting with its name."""


def last_day(date: str) -> datetime.date:
    """The latest day that a date may mean. One that is missing or invalid may mean any."""
    if not (match := re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", date)):
        return datetime.date.max
    year, month = int(match[1]), int(match[2] or 12)
    try:
        return datetime.date(year, month, int(match[3] or calendar.monthrange(year, month)[1]))
    except ValueError:
        return datetime.date.max


def merged(papers: Iterable[Paper]) -> list[Paper]:
    """One paper for each work, in order of first appearance. A record may join two earlier ones."""
    works: list[list[tuple[set[str], Paper]]] = []
    for paper in papers:
        keys = _keys(paper)
        same = [work for work in works if any(_same(keys & known, paper, other) for known, other in work)]
        if not same:
            works.append([(keys, paper)])
            continue
        for work in same[1:]:
            same[0].extend(work)
            work.clear()
        same[0].append((keys, paper))
    return [_combined([paper for _, paper in work]) for work in works if work]


def _words(text: str) -> list[str]:
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", bare.casefold())


def _keys(paper: Paper) -> set[str]:
    keys = {f"arxiv:{found.lower()}" for found in _ARXIV_ID.findall(f"{paper.url} {paper.doi}")}
    return (keys | {f"doi:{paper.doi}", "title:" + "".join(_words(paper.title))}) - {"doi:", "title:"}


def _same(shared: set[str], one: Paper, other: Paper) -> bool:
    if not shared:
        return False
    if any(not key.startswith("title:") for key in shared):
        return True
    # Many different works are called "Deep learning", so the authors may veto a match of titles.
    ours, theirs = ({word for word in _words(" ".join(p.authors)) if len(word) > 1} for p in (one, other))
    return not ours or not theirs or bool(ours & theirs)


def _combined(records: list[Paper]) -> Paper:
    # arXiv's page is free to read, where a publisher's often is not.
    records = sorted(records, key=lambda paper: "arxiv" not in paper.providers)
    return Paper(
        title=records[0].title,
        authors=max((paper.authors for paper in records), key=len),
        date=min((paper.date for paper in records), key=last_day),
        doi=next((paper.doi for paper in records if paper.doi), ""),
        url=next((paper.url for paper in records if paper.url), ""),
        abstract=max((paper.abstract for paper in records), key=len),
        providers=tuple(sorted({name for paper in records for name in paper.providers})),
    )
