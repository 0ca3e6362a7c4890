"""Lean 4: compile the file, then ask a second process what its theorems rest on."""

import os
import re
import shutil
from pathlib import Path

from ar import files, process, text
from ar.research.checkers.trial import Result, Trial

_STANDARD_AXIOMS = {"propext", "Classical.choice", "Quot.sound"}
_PROSE = re.compile(r'--[^\n]*|/-.*?-/|"(?:\\.|[^"\\])*"', re.DOTALL)
_GAPS = re.compile(r"\b(?:sorry|admit|axiom|skipKernelTC)\b")
_THEOREM = re.compile(r"\b(?:theorem|lemma)\s+([^\s:({\[⦃]+)")


def version() -> str | None:
    if not shutil.which("lean"):
        return None
    found = re.search(
        r"version (4[^\s,)]*)", process.run(["lean", "--version"], cwd=Path.cwd(), timeout=30).stdout
    )
    return found[1] if found else None


def decide(trial: Trial) -> Result:
    source = files.read_text(trial.file)
    code = _PROSE.sub(" ", source)
    if gap := _GAPS.search(code):
        return Result("unknown", f"The file uses `{gap[0]}`, so it is no proof.")
    copy = trial.scratch / "ArClaim.lean"
    copy.write_text(source, encoding="utf-8")
    built = trial.run(["lean", f"--root={trial.scratch}", "-o", str(copy.with_suffix(".olean")), str(copy)])
    if built.failure:
        # A proof that fails says nothing against the claim.
        return Result("error", built.output.replace(str(copy), trial.file.name) or f"Lean {built.failure}.")
    path = os.pathsep.join(filter(None, [str(trial.scratch), os.environ.get("LEAN_PATH")]))
    audit = trial.run(["lean", "--run", str(Path(__file__).with_name("Audit.lean"))], LEAN_PATH=path)
    if audit.failure:
        return Result("error", f"Listing the proof's axioms {audit.failure}.\n{text.tail(audit.output)}")
    if axioms := sorted(set(re.findall(r"(?m)^axiom (.+)", audit.stdout)) - _STANDARD_AXIOMS):
        return Result("unknown", f"The file rests on {text.some(axioms)}, so it is no proof.")
    # Lean adds theorems of its own to every structure and inductive type.
    written = {name.rstrip(".").rpartition(".")[2] for name in _THEOREM.findall(code)}
    compiled = re.findall(r"(?m)^theorem (.+)", audit.stdout)
    if not (theorems := [name for name in compiled if name.rpartition(".")[2] in written]):
        return Result("error", "The file has no theorem. State the claim as `theorem name : ... := ...`.")
    return Result("proved", f"Lean accepted {text.some(theorems)}.")
