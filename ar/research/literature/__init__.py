"""Finding papers and reading sources. All text from here is other people's: mark it as untrusted."""

from ar.research.literature._papers import Found, Paper
from ar.research.literature._reading import read
from ar.research.literature._search import search

__all__ = ["Found", "Paper", "read", "search"]
