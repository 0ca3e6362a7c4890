"""The files that ship with ar: templates, tables and evaluators."""

import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ar import text

if TYPE_CHECKING:
    import jinja2


@cache
def folder(name: str) -> Path:
    """A wheel has it inside the package; an editable install and the plugin folder have it beside."""
    package = Path(__file__).resolve().parent
    packed = package / "_data" / name
    return packed if packed.is_dir() else package.parent / name


def render(template: str, /, **values: object) -> str:
    return _templates().get_template(template).render(**values)


def fenced(content: str, language: str = "") -> str:
    """A Markdown code block that the content cannot close."""
    fence = "```"
    while fence in content:
        fence += "`"
    return f"{fence}{language}\n{content.rstrip()}\n{fence}"


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder("templates")),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for shown in (
        text.number,
        text.percent,
        text.roughly,
        text.duration,
        text.one_line,
        text.some,
        text.count,
        text.inert,
        text.dollars,
        fenced,
    ):
        templates.filters[shown.__name__] = shown
    return templates


def own_command() -> list[str]:
    """The arguments that start this same installation of ar."""
    return [
        sys.executable,
        *(["-I"] if sys.flags.isolated else []),
        str(Path(__file__).resolve().with_name("__main__.py")),
    ]


def spelling() -> str:
    """How the user starts ar: through the launcher, or as an installed command."""
    launcher = os.environ.get("AR_LAUNCHER")
    return f'python3 -I "{launcher}"' if launcher else "autoresearch"


class Lazy:
    """Stands for a module, which is imported when first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self._name), attribute)
