"""Checking that a ledger is what was written."""

import hmac
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.store.key import Key, existing_key
from ar.store.ledger import Ledger, Row


@dataclass(frozen=True)
class Verification:
    ok: bool
    records: int
    problem: str | None
    """The first altered, missing or reordered record."""
    unchecked: tuple[tuple[int, int], ...]
    """Ranges of records that are chained correctly, but signed by a key that this user does not have."""


def verify(ledger: Ledger) -> Verification:
    key, (marked_seq, marked_id) = existing_key(), _marked_head(ledger)
    unchecked: list[tuple[int, int]] = []
    seq, previous, problem = 0, "", None
    for row in ledger.rows():
        problem = _fault(row, seq + 1, previous, key)
        if not problem and row.seq == marked_seq and row.id != marked_id:
            problem = f"Record {row.seq} ({row.kind}) or one before it was rewritten."
        if problem:
            break
        if key is None or row.key != key.name:
            first = unchecked.pop()[0] if unchecked and unchecked[-1][1] == seq else row.seq
            unchecked.append((first, row.seq))
        seq, previous = row.seq, row.id
    if not problem and seq < marked_seq:
        problem = f"Record {seq + 1} is missing: the ledger once had {marked_seq} records and now has {seq}."
    return Verification(problem is None, seq, problem, tuple(unchecked))


def mark_head(ledger: Ledger) -> None:
    """Note the last record beside the ledger, because a chain cannot show that its end was cut off."""
    seq, id_ = _marked_head(ledger)
    marked = next(ledger.rows(after=seq - 1), None)
    if seq == 0 or (marked and marked.id == id_):  # otherwise the old mark is the evidence
        files.write_atomic(_mark_path(ledger), json.dumps(ledger.head()).encode())


def _fault(row: Row, seq: int, previous: str, key: Key | None) -> str | None:
    if row.seq != seq:
        return f"Record {seq} is missing."
    if row.previous != previous:
        return f"Record {seq} ({row.kind}) is out of order: it was not written after record {seq - 1}."
    if row.content_id() != row.id:
        return f"Record {seq} ({row.kind}) was altered: its content does not match its id."
    signed = str(row.signature).encode()
    if key and row.key == key.name and not hmac.compare_digest(signed, key.sign(row.id).encode()):
        return f"Record {seq} ({row.kind}) was altered: its signature is wrong."
    return None


def _mark_path(ledger: Ledger) -> Path:
    return ledger.path.with_name("head.json")


def _marked_head(ledger: Ledger) -> tuple[int, str]:
    with suppress(FileNotFoundError, ValueError, TypeError):
        seq, id_ = json.loads(_mark_path(ledger).read_bytes())
        return int(seq), str(id_)
    return 0, ""
