"""What a report says of a study."""

from typing import Any

from ar.experiment.site import Site
from ar.records import Commitment, Revealed, Technique
from ar.research import frontier
from ar.research.notebook import Notebook, NoteKind
from ar.text import some


def contents(site: Site, question: str) -> dict[str, Any]:
    book, ledger = Notebook.read(site.ledger), site.ledger
    waiting = list(map(str, frontier.pending(book)))

    def notes(*kinds: NoteKind) -> list[str]:
        return list(map(book.line, book.notes(*kinds)))

    def outcome(commitment: Commitment) -> str:
        revealed = ledger.last(Revealed, handle=commitment.handle)
        return (
            f"{revealed.record.verdict}. {revealed.record.reason}" if revealed else "spent, with no result."
        )

    instruments = site.history.instruments().values()
    sections = {
        "Findings": notes(NoteKind.FINDING, NoteKind.BASIS),
        "Claims and their checks": list(map(book.line, book.claims)),
        "Experiments and their measurements": list(map(book.line, book.procedures)),
        "Prediction against measurement": notes(
            NoteKind.AGREEMENT, NoteKind.DISCREPANCY, NoteKind.INCONCLUSIVE, NoteKind.EXPLANATION
        ),
        "Sealed tests": [
            f"{entry.record.claim} {outcome(entry.record)}" for entry in ledger.find(Commitment)
        ],
        "Assumptions": notes(NoteKind.ASSUMPTION),
        "Instruments": [
            f"{each.name}({', '.join(each.parameters)}) = {each.expression}" for each in instruments
        ],
        "Techniques": [
            f"{e.record.name}: {e.record.about} {e.record.source}" for e in ledger.find(Technique)
        ],
        "The model's own notes": notes(NoteKind.MEMO, NoteKind.BRANCH),
    }
    state = (
        f"Still open: {some(waiting)}."
        if waiting
        else "No rule finds pending work, which does not settle the question."
    )
    return {"name": site.name, "question": question, "frontier": state, "sections": sections.items()}
