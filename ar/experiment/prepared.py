"""What the prepare command made in a worktree, and putting it back as it was made."""

import json
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.git import checkout
from ar.measure import provisions


@dataclass(frozen=True)
class Prepared:
    top: Path
    command: str

    def made(self) -> list[str] | None:
        """None if the command has yet to run here, or what it made is lost."""
        if not self._note.exists():
            return None
        ran, made = json.loads(self._note.read_bytes())
        intact = all((self.top / path).exists() or (self._saved / path).exists() for path in made)
        return list(made) if ran == self.command and intact else None

    def forget(self) -> None:
        self._note.unlink(missing_ok=True)
        files.remove(self._saved)

    def remember(self, new: set[str]) -> list[str]:
        """Bytecode is left out: it would be taken for that of a later edit of the same size."""
        made = sorted(path for path in new if not checkout.is_litter(path) and (self.top / path).exists())
        for path in made:
            if provisions.is_copyable(self.top / path):
                (self._saved / path).parent.mkdir(parents=True, exist_ok=True)
                files.mirror(self.top / path, self._saved / path, without=())
        files.write_atomic(self._note, json.dumps([self.command, made]).encode())
        return made

    def restore(self, made: list[str]) -> None:
        for path in made:
            if (self._saved / path).exists():
                (self.top / path).parent.mkdir(parents=True, exist_ok=True)
                files.mirror(self._saved / path, self.top / path, without=())

    @property
    def _note(self) -> Path:
        return self.top.with_name(self.top.name + ".prepared")

    @property
    def _saved(self) -> Path:
        return self.top.with_name(self.top.name + ".saved")
