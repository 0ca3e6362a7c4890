"""Starting a study, and passing a finding on to later work."""

from dataclasses import replace
from pathlib import Path

from ar import resources
from ar.errors import ArError
from ar.experiment import birth
from ar.experiment.site import Site, check_name
from ar.records import Technique
from ar.research import require_extra
from ar.research.notebook import Note, Notebook, NoteKind, add
from ar.store.config import Config
from ar.text import one_line


def full_name(name: str, domain: str) -> str:
    given, _, short = name.rpartition("/")
    return check_name(given or domain, short)


def create(where: Path, name: str, question: str, scope: str, config: Config) -> Site:
    require_extra()
    if not one_line(question):
        raise ArError("A study needs a question. Give one with --question.")
    program = resources.render("research/program.md.j2", question=question, scope=scope)
    return birth.without_metric(
        where, full_name(name, "research"), replace(config, question=one_line(question)), program
    )


def finding(site: Site, key: str) -> str:
    """Its text, with the evidence that it cites."""
    book = Notebook.read(site.ledger)
    note = book.item(key)
    if note not in book.notes(NoteKind.FINDING):
        found = ", ".join(each.key for each in book.notes(NoteKind.FINDING)) or "none yet"
        raise ArError(f"{key} is not a finding, so it cannot be promoted. The findings are: {found}.")
    evidence = "; ".join(book.line(book.items[cited]) for cited in note.about)
    return f"{note.text} (From {site.name} {note.key}, on this evidence: {evidence})"


def promote(source: Site, key: str, heir: Site) -> str:
    """The heir gets the finding as a basis, and the source's instruments."""
    text, ledger = finding(source, key), heir.ledger
    origin = source.ledger.last(Note, key=key.upper())
    assert origin
    if heir.name == source.name or any(e.record.text == text for e in ledger.find(Note)):
        raise ArError(f"{heir.name} has that finding already.")
    own = heir.history.instruments()
    for name, instrument in source.history.instruments().items():
        if own.get(name, instrument).expression != instrument.expression:
            raise ArError(
                f"{heir.name} has another instrument called {name}. Promote into a new study instead."
            )
    with ledger.transaction():
        basis = add(
            ledger,
            Note(Notebook.read(ledger).new_key("N"), text, (), NoteKind.BASIS),
            "user",
            finding=origin.id,
        )
        ledger.append(
            Technique(f"{source.name} {origin.record.key}", text), author="user"
        )  # for an optimiser's briefs
        for name, instrument in source.history.instruments().items():
            if name not in own:
                ledger.append(instrument, author="user")
    return basis
