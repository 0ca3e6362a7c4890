"""A study's pending work, derived from what its records lack."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from ar.measure.intervals import t_quantile
from ar.research.notebook import Claim, Notebook, NoteKind, Prediction

RECONCILED = (NoteKind.AGREEMENT, NoteKind.DISCREPANCY, NoteKind.INCONCLUSIVE)
WIDEST = 0.1
"""Of the predicted value. A measurement vaguer than this, and than the tolerance, would agree with anything."""


@dataclass(frozen=True)
class Work:
    rule: str
    keys: tuple[str, ...]

    @property
    def needs_model(self) -> bool:
        return self.rule not in ("check", "run", "reconcile")

    def __str__(self) -> str:
        return " ".join((self.rule, *self.keys))


def pending(book: Notebook) -> Iterator[Work]:
    """What needs no model comes first."""

    working = [each for each in book.procedures if each.key not in book.runs or not book.runs[each.key].error]

    def cited(key: str) -> bool:
        return any(key in each.about for each in working)

    def checked(claim: Claim) -> bool:
        return bool(claim.checker) and (
            claim.key not in book.checks or book.checks[claim.key].verdict != "error"
        )

    def tested(claim: Claim) -> bool:
        if checked(claim) or any(claim.key in each.about and checked(each) for each in book.claims):
            return True
        if claim.prediction:
            return bool(book.notes(NoteKind.AGREEMENT, NoteKind.DISCREPANCY, about=(claim.key,)))
        return cited(claim.key)

    yield from (
        Work("check", (each.key,)) for each in book.claims if each.checker and each.key not in book.checks
    )
    yield from (Work("run", (each.key,)) for each in book.procedures if each.key not in book.runs)
    for procedure in book.procedures:
        for claim in (book.items[key] for key in procedure.about if procedure.key in book.runs):
            keys = claim.key, procedure.key
            comparable = (
                isinstance(claim, Claim)
                and claim.prediction
                and claim.prediction.metric in book.runs[procedure.key].samples
            )
            if comparable and not book.notes(*RECONCILED, about=keys):
                yield Work("reconcile", keys)
    for discrepancy in book.notes(NoteKind.DISCREPANCY):
        rivals = {note.key for note in book.notes(NoteKind.EXPLANATION, about=(discrepancy.key,))}
        if not rivals:
            yield Work("explain", (discrepancy.key,))
        elif len(rivals) > 1 and not any(len(rivals & set(each.about)) > 1 for each in working):
            yield Work("discriminate", tuple(sorted(rivals)))
    untested = [each for each in book.claims if not tested(each)]
    # Of the checks that failed to run, one at a time: each try at mending one may add another.
    mend = next((each for each in untested if each.checker), None)
    yield from (Work("test", (each.key,)) for each in untested if not each.checker or each is mend)
    yield from (
        Work("stress", (each.key,)) for each in book.notes(NoteKind.ASSUMPTION) if not cited(each.key)
    )
    for branch in book.notes(NoteKind.BRANCH):
        if not any(branch.key in each.about for each in book.items.values()):
            yield Work("pursue", (branch.key,))
    for agreement in book.notes(NoteKind.AGREEMENT):
        if not book.notes(NoteKind.FINDING, about=(agreement.key,)):
            yield Work("compress", (agreement.key,))


def reconcile(prediction: Prediction, values: Sequence[float]) -> tuple[NoteKind, str]:
    """They disagree only if the gap is beyond the tolerance and the measurement's own 95% interval together."""
    mean = fmean(values)
    reach = (
        t_quantile(0.05, len(values) - 1) * stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0.0
    )
    agrees = abs(mean - prediction.value) <= prediction.tolerance + reach or math.isclose(
        mean, prediction.value
    )
    predicted = f"{prediction.value:g} ± {prediction.tolerance:g}"
    said = f"{prediction.metric}: predicted {predicted}, measured {mean:.6g} ± {reach:.2g}."
    if agrees and reach > max(prediction.tolerance, WIDEST * abs(prediction.value)):
        return NoteKind.INCONCLUSIVE, f"{said} That is too vague: it needs more seeds."
    return NoteKind.AGREEMENT if agrees else NoteKind.DISCREPANCY, said
