"""The text in HTML, and in the JATS fragments that publishers put in titles and abstracts."""

import html
import re

from ar.text import one_line

# No pattern here backtracks or rescans: html.parser takes quadratic time on some broken pages.
_TAG = re.compile(r"<!--|<(/?)([a-zA-Z!?][\w:-]*)(?![\w:-])[^<>]*>")
_HIDDEN = re.compile("script|style|noscript|template|svg|nav|annotation")
_BLOCK = re.compile("p|div|br|hr|li|tr|h[1-6]|title|pre|blockquote|section|sec|article|d[dt]|figcaption")


def text_of(markup: str) -> str:
    """One line for each block."""
    pieces, at = [], 0
    while tag := _TAG.search(markup, at):
        pieces.append(markup[at : tag.start()].replace("\n", " "))
        at = tag.end()
        name = (tag[2] or "").lower().removeprefix("jats:")
        if not name or (_HIDDEN.fullmatch(name) and not tag[1] and not tag[0].endswith("/>")):
            end = re.compile(rf"</{name}\s*>" if name else "-->", re.I).search(markup, at)
            at = end.end() if end else len(markup)
        elif _BLOCK.fullmatch(name):
            pieces.append("\n")
        elif name in ("td", "th"):
            pieces.append(" ")
    pieces.append(markup[at:].replace("\n", " "))
    # Python refuses to convert a very long number, and none so long names a character.
    text = html.unescape(re.sub(r"&#\d{10,};?", "", "".join(pieces)))
    return "\n".join(filter(None, map(one_line, text.split("\n"))))
