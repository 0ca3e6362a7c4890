"""One run of a checker, and how it ends."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ar import process

Verdict = Literal["proved", "passed", "refuted", "unknown", "error"]


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    detail: str = ""
    counterexample: str = ""


@dataclass(frozen=True)
class Trial:
    file: Path
    scratch: Path
    deadline: float
    """On the monotonic clock, for all of the trial's processes together."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, command: Sequence[str], **variables: str) -> process.Finished:
        env = process.environment() | variables
        env.pop("PYTHONOPTIMIZE", None)  # It would remove every `assert`.
        env.pop("AR_VAULT_TOKEN", None)
        done = process.run(command, cwd=Path.cwd(), env=env, timeout=self.seconds_left)
        if done.timed_out:
            raise TimeoutError
        return done
