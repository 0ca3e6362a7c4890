"""Finding the target that sets each knob."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from ar.errors import ArError
from ar.git.repo import Repo, names
from ar.records import KnobValue
from ar.strategy.knobs import Knob, parse_knob, read_knob
from ar.text import some


@dataclass(frozen=True)
class Setting:
    knob: Knob
    path: str
    value: KnobValue


def locate(repo: Repo, commit: str, targets: Sequence[str], specs: Sequence[str]) -> list[Setting]:
    knobs = [parse_knob(spec) for spec in specs]
    if len({knob.name for knob in knobs}) < len(knobs):
        raise ArError(f"A knob is declared twice in {some(list(specs))}. Keep one declaration of each.")
    patterns = [f"-e{knob.name.rpartition('.')[2]}" for knob in knobs]
    _, listing, _ = repo.run(
        "grep", "-lIFz", "--no-color", *patterns, commit, "--", *(t or "." for t in targets)
    )
    texts = {
        name.partition(":")[2]: os.fsdecode(repo.read("cat-file", "blob", name)) for name in names(listing)
    }
    settings = []
    for knob in knobs:
        values = {path: read_knob(text, knob, path) for path, text in texts.items()}
        found = [Setting(knob, path, value) for path, value in values.items() if value is not None]
        if not found:
            raise ArError(f"No target sets the knob {knob.name}. Add a line `{knob.name} = value` to one.")
        if len(found) > 1:
            paths = some([setting.path for setting in found])
            raise ArError(f"The knob {knob.name} is set in {paths}. Rename one, or narrow the targets.")
        settings += found
    return settings
