"""Bulky content, by hash. It lies outside the chain, so pruning never breaks verification."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ar import files


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def path(self, blob: str) -> Path:
        return self.folder / blob[:2] / blob[2:]

    def put(self, content: bytes) -> str:
        blob = digest(content)
        if not self.path(blob).exists():
            files.write_atomic(self.path(blob), content)
        return blob

    def get(self, blob: str) -> bytes | None:
        """None if it was pruned, or is no longer what was stored."""
        try:
            content = self.path(blob).read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            return None
        return content if digest(content) == blob else None

    def text(self, blob: str) -> str:
        return (self.get(blob) or b"").decode(errors="replace")
