"""The append-only, hash-chained, signed record of an experiment. All SQL is here."""

import hashlib
import json
import sqlite3
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ar.errors import ArError
from ar.records import Event, Record
from ar.store import codec
from ar.store.key import Key, signing_key
from ar.text import plain

FORMAT_VERSION = 1
DECODED = 1024
"""How many entries stay decoded. Every step reads the latest ones again."""

R = TypeVar("R", bound=Record, covariant=True)

# The fields that records are looked up by. Each has an index, so no step slows as the ledger grows.
_INDEXED = ("attempt", "epoch", "task", "worker", "outcome", "promoted", "tree")

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE records (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL, previous TEXT NOT NULL, kind TEXT NOT NULL,
    time REAL NOT NULL, author TEXT NOT NULL, data TEXT NOT NULL, refs TEXT NOT NULL,
    key TEXT NOT NULL, signature TEXT NOT NULL
);
CREATE INDEX by_kind ON records (kind);
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'porter unicode61');
CREATE TRIGGER no_update BEFORE UPDATE ON records BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON records BEGIN SELECT RAISE(ABORT, 'append-only'); END;
PRAGMA user_version = {FORMAT_VERSION};
"""


class Row(NamedTuple):
    """A record as stored."""

    seq: int
    id: str
    previous: str
    kind: str
    time: float
    author: str
    data: str
    refs: str
    key: str
    signature: str

    def content_id(self) -> str:
        content = [self.seq, self.previous, self.kind, self.time, self.author, self.data, self.refs]
        return hashlib.sha256(json.dumps(content, default=repr).encode()).hexdigest()


@dataclass(frozen=True)
class Entry(Generic[R]):
    seq: int
    id: str
    time: float
    author: str
    record: R
    refs: dict[str, str]
    """The ids of other entries, by the part they play for this one."""


def _field(name: str) -> str:
    return f"json_extract(data, '$.{name}')"


@cache
def _clause(*fields: str) -> str:
    # The first indexed field named picks the index: without statistics SQLite may choose a wide one.
    index = next((name for name in fields if name in _INDEXED), "kind")
    tests = "".join(f" AND {_field(name)} = ?" for name in fields)
    return f"FROM records INDEXED BY by_{index} WHERE kind = ? AND seq > ?{tests}"


class Ledger:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self.on_commit: Callable[[], None] = lambda: None
        self._decoded: dict[str, Entry[Any]] = {}
        with self._explained():
            # Each thread opens its own ledger; the check is off so that any thread may close one.
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)  # closing folds the write-ahead log into the file
            if create:
                indexes = "".join(
                    f"CREATE INDEX by_{name} ON records (kind, {_field(name)}) "
                    f"WHERE {_field(name)} IS NOT NULL;"
                    for name in _INDEXED
                )
                self._db.executescript(_SCHEMA + indexes + "COMMIT;")
            self._db.execute("PRAGMA synchronous = NORMAL")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise ArError(f"{path} has format {version}, which is newer than this ar can read. Upgrade ar.")
        if version < 1:
            raise self.damaged("it holds no ledger")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything appended inside lands together or not at all, and no other writer comes between."""
        if self._db.in_transaction:
            yield
            return
        with self._explained():
            try:
                self._db.execute("BEGIN IMMEDIATE")
                yield
                self._db.commit()
            finally:
                self._db.rollback()
        self.on_commit()

    def append(self, record: Record, *, author: str = "engine", **refs: str) -> Entry[Any]:
        with self.transaction():
            seq, previous = self.head()
            kind, data = type(record).__name__, codec.dumps(record)
            row = Row(seq + 1, "", previous, kind, time.time(), author, data, codec.dumps(refs), "", "")
            id_ = row.content_id()
            row = row._replace(id=id_, key=self._key.name, signature=self._key.sign(id_))
            self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            if words := plain(record.words()):
                self._db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [row.seq, words])
        return Entry(row.seq, row.id, row.time, author, record, refs)

    def head(self) -> tuple[int, str]:
        """The number and id of the last record."""
        found = self._one("SELECT seq, id FROM records ORDER BY seq DESC LIMIT 1")
        return (found[0], found[1]) if found else (0, "")

    def find(
        self,
        kind: type[R],
        *,
        after: int = 0,
        before: int | None = None,
        newest: int | None = None,
        **equal: object,
    ) -> Iterator[Entry[R]]:
        """Matching entries, oldest first. With `newest`, only that many, newest first."""
        where, parameters = self._where(kind, after, equal)
        where += "" if before is None else f" AND seq < {int(before)}"
        if newest is not None:
            # All at once: a cursor left open would pin this connection to an old state of the ledger.
            found = self._all(f"SELECT seq, id {where} ORDER BY seq DESC LIMIT {int(newest)}", parameters)
            yield from (self._entry(kind, seq, id_) for seq, id_ in found)
            return
        with self._explained():
            for row in self._db.execute(f"SELECT * {where} ORDER BY seq", parameters):
                yield self.decode(kind, Row(*row))

    def last(self, kind: type[R], *, after: int = 0, **equal: object) -> Entry[R] | None:
        return next(self.find(kind, after=after, before=None, newest=1, **equal), None)

    def search(self, kind: type[R], words: Sequence[str], limit: int) -> Iterator[Entry[R]]:
        """The entries that best match any of the words. A rare word counts for more."""
        scores: Counter[int] = Counter()
        with self._explained():
            for word in words:
                # Only each word's latest matches are ranked, so that a common word costs no more than a rare one.
                query = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT 200"
                found = self._db.execute(query, ['"' + plain(word).replace('"', "") + '"']).fetchall()
                scores.update({seq: 1000 // len(found) for (seq,) in found})
        query = "SELECT id FROM records WHERE seq = ? AND kind = ?"
        ids = ((seq, self._one(query, [seq, kind.__name__])) for seq, _ in scores.most_common())
        return islice((self._entry(kind, seq, id_[0]) for seq, id_ in ids if id_), limit)

    def count(self, kind: type[Record], *, after: int = 0, **equal: object) -> int:
        where, parameters = self._where(kind, after, equal)
        return int(self._one(f"SELECT count(*) {where}", parameters)[0])

    def rows(self, after: int = 0) -> Iterator[Row]:
        with self._explained():
            yield from map(Row._make, self._db.execute("SELECT * FROM records WHERE seq > ?", [after]))

    def decode(self, kind: type[R], row: Row) -> Entry[R]:
        try:
            record = codec.build(kind, json.loads(row.data))
            return Entry(row.seq, row.id, row.time, row.author, record, json.loads(row.refs))
        except (TypeError, ValueError) as error:
            raise self.damaged(f"record {row.seq} is unreadable") from error

    def events(self, after: int = 0) -> Iterator[Event]:
        for row in self.rows(after):
            try:
                data, refs = json.loads(row.data), json.loads(row.refs)
            except (TypeError, ValueError) as error:
                raise self.damaged(f"record {row.seq} is unreadable") from error
            yield Event(row.seq, row.id, row.time, row.kind, row.author, data, refs)

    def damaged(self, cause: str) -> ArError:
        return ArError(
            f"The ledger {self.path} is damaged: {cause}. Restore it from a backup, or move its folder away "
            "and run setup again. Kept changes are still on the experiment's branch."
        )

    @cached_property
    def _key(self) -> Key:
        return signing_key()

    def _entry(self, kind: type[R], seq: int, id_: str) -> Entry[R]:
        """Kept by id, since a number can be given out again after a rollback."""
        if not (entry := self._decoded.get(id_)):
            if len(self._decoded) >= DECODED:
                self._decoded.clear()
            entry = self.decode(kind, Row(*self._one("SELECT * FROM records WHERE seq = ?", [seq])))
            self._decoded[id_] = entry
        return entry

    def _where(self, kind: type[Record], after: int, equal: dict[str, object]) -> tuple[str, list[object]]:
        return _clause(*equal), [kind.__name__, after, *equal.values()]

    def _one(self, query: str, parameters: Sequence[object] = ()) -> Any:
        return next(iter(self._all(query, parameters)), None)

    def _all(self, query: str, parameters: Sequence[object]) -> list[Any]:
        try:
            return self._db.execute(query, parameters).fetchall()
        except sqlite3.DatabaseError:
            with self._explained():
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if any(sign in str(error) for sign in ("full", "I/O", "readonly", "unable to open", "locked")):
                raise ArError(
                    f"Cannot write the ledger {self.path}: {error}. Check that the disk has free space and "
                    "the folder is writable, then try again. What was recorded is safe."
                ) from error
            raise self.damaged(str(error)) from error
