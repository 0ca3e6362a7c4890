"""A study's records. Mathematical evidence (`Checked`) and empirical evidence (`Measured`) stay apart."""

from dataclasses import dataclass, field
from typing import Any

from ar.errors import ArError
from ar.records import Record, Word
from ar.store.ledger import Ledger


class NoteKind(Word):
    ASSUMPTION = "assumption"
    EXPLANATION = "explanation"
    DISCREPANCY = "discrepancy"
    AGREEMENT = "agreement"
    INCONCLUSIVE = "inconclusive"
    FINDING = "finding"
    BASIS = "basis"
    """A finding inherited from another study."""
    BRANCH = "branch"
    MEMO = "memo"


@dataclass(frozen=True)
class Item(Record):
    key: str
    """Short, for a model to cite: C1, E2, N3."""
    text: str
    about: tuple[str, ...]

    def words(self) -> str:
        return self.text


@dataclass(frozen=True)
class Note(Item):
    kind: NoteKind


@dataclass(frozen=True)
class Prediction:
    metric: str
    value: float
    tolerance: float


@dataclass(frozen=True)
class Claim(Item):
    checker: str = ""
    source: str = ""
    prediction: Prediction | None = None


@dataclass(frozen=True)
class Procedure(Item):
    """An experiment of the study."""

    command: str
    commit: str
    inputs: dict[str, str]
    """Path → digest."""
    seeds: int


@dataclass(frozen=True)
class Checked(Record):
    key: str
    verdict: str
    detail: str
    counterexample: str = ""


@dataclass(frozen=True)
class Measured(Record):
    key: str
    samples: dict[str, tuple[float, ...]]
    """For each metric, a value for each of the seeds 0, 1, ..."""
    output: str
    error: str = ""


@dataclass(frozen=True)
class Chosen(Record):
    """A model's decision, written before it is carried out."""

    task: str
    state: str
    """A digest of what the study knew."""
    action: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Observed(Record):
    task: str
    state: str
    action: str
    ok: bool
    result: str


@dataclass(frozen=True)
class Sealed(Record):
    handle: str
    about: str
    command: str = ""
    blob: str = ""
    url: str = ""
    """Of a vault that holds the data instead."""
    commit: str = ""
    scorer: tuple[str, ...] = ()
    """The scripts that the command runs, which `commit` holds as they were at the sealing."""


@dataclass(frozen=True)
class Notebook:
    items: dict[str, Item]
    checks: dict[str, Checked]
    runs: dict[str, Measured]

    @classmethod
    def read(cls, ledger: Ledger) -> "Notebook":
        entries = sorted(
            (entry for kind in (Note, Claim, Procedure) for entry in ledger.find(kind)), key=lambda e: e.seq
        )
        return cls(
            {entry.record.key: entry.record for entry in entries},
            {entry.record.key: entry.record for entry in ledger.find(Checked)},
            {entry.record.key: entry.record for entry in ledger.find(Measured)},
        )

    @property
    def claims(self) -> list[Claim]:
        return [item for item in self.items.values() if isinstance(item, Claim)]

    @property
    def procedures(self) -> list[Procedure]:
        return [item for item in self.items.values() if isinstance(item, Procedure)]

    def notes(self, *kinds: NoteKind, about: tuple[str, ...] = ()) -> list[Note]:
        notes = (item for item in self.items.values() if isinstance(item, Note))
        return [note for note in notes if note.kind in kinds and set(about) <= set(note.about)]

    def item(self, key: str) -> Item:
        if key.upper() not in self.items:
            raise ArError(f"There is no record {key}. Cite keys that the brief shows, such as C1.")
        return self.items[key.upper()]

    def new_key(self, letter: str) -> str:
        return f"{letter}{1 + sum(key.startswith(letter) for key in self.items)}"

    def supports(self, key: str) -> bool:
        """Whether it is a proof, or a measurement that agreed with a prediction."""
        proved = key in self.checks and self.checks[key].verdict == "proved"
        return proved or any(note.key == key for note in self.notes(NoteKind.AGREEMENT))

    def line(self, item: Item) -> str:
        """An item with its evidence, labelled by what that evidence is."""
        said = f"{item.text}{' (about ' + ', '.join(item.about) + ')' if item.about else ''}"
        if isinstance(item, Note):
            return f"{item.key} [{item.kind}] {said}"
        if isinstance(item, Claim):
            check, guess = self.checks.get(item.key), item.prediction
            label = f"{check.verdict} by {item.checker}" if check else "not checked"
            detail = (
                f" {check.counterexample or check.detail}"
                if check and check.verdict not in ("proved", "passed")
                else ""
            )
            predicts = f" Predicts {guess.metric} = {guess.value:g}." if guess else ""
            return f"{item.key} [claim, {label}] {said}{predicts}{detail}"
        if not (run := self.runs.get(item.key)):
            return f"{item.key} [experiment, not run] {said}"
        means = ", ".join(f"{name} = {sum(values) / len(values):.6g}" for name, values in run.samples.items())
        return f"{item.key} [experiment, {'failed' if run.error else 'measured'}] {said} {run.error or means}"


def add(ledger: Ledger, item: Item, author: str, **refs: str) -> str:
    """Append an item, with a reference to each that it is about."""
    cited = ((key, ledger.last(kind, key=key)) for key in item.about for kind in (Note, Claim, Procedure))
    refs |= {key: entry.id for key, entry in cited if entry}
    ledger.append(item, author=author, **refs)
    return item.key
