"""Running a study's checks and experiments, on the same bench as an evaluator."""

import json
import os
import posixpath
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ar import process, resources
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.bench import Bench
from ar.experiment.site import Site
from ar.files import locked
from ar.git import trees
from ar.measure import expressions, jobs, metrics
from ar.models.command import json_object
from ar.records import Candidate, Epoch, Evaluation, Purpose, Role, Run
from ar.research import checkers
from ar.research.notebook import Checked, Claim, Measured, Procedure
from ar.store.blobs import digest
from ar.store.config import Config
from ar.text import one_line, some, tail

TOOL_SECONDS = 60
MAX_ROWS = 5000


@dataclass(frozen=True)
class Lab:
    site: Site

    @property
    def config(self) -> Config:
        return folder.read(self.site)

    @property
    def base(self) -> str:
        """The code that a study's files are laid over: the champion, if there is one."""
        epoch = self.site.history.epoch().record
        return self.site.created.baseline if epoch.imported else self.site.history.champion(epoch).commit

    def commit(self, files: Mapping[str, str], frozen: Mapping[str, trees.File] | None = None) -> str:
        repo, edits = self.site.repo, {}
        for name, text in files.items():
            path = posixpath.normpath(name)
            if (
                path.startswith(("/", ".."))
                or path == "."
                or ".git" in path.lower().split("/")
                or "\0" in path
            ):
                raise ArError(f"{name!r} is not a file within the project. Use a relative path.")
            blob = trees.store(repo, str(text).encode(errors="replace"))
            edits[posixpath.join(self.site.created.subdir, path)] = trees.File("100644", blob)
        if clashing := sorted(edits.keys() & (frozen or {})):
            raise ArError(f"{some(clashing)} does the scoring, so it cannot be replaced. Nothing was spent.")
        edits.update(frozen or {})
        commit = trees.commit(repo, trees.edit(repo, self.base, edits), [self.base], "Files of a study")
        with locked(self.site.lock("refs")):
            repo.set_ref(f"{self.site.refs}/study/{commit}", commit)
        return commit

    def digests(self, commit: str, paths: list[str]) -> dict[str, str]:
        found, config = {}, self.config
        for name, path in zip(paths, self.site.from_root(paths, "input"), strict=True):
            if blob := self.site.repo.resolve(f"{commit}:{path}"):
                found[name] = blob
            elif (self.site.repo.root / path).is_file() and any(
                name.startswith(p) for p in config.copy + config.link
            ):
                found[name] = digest((self.site.repo.root / path).read_bytes())
            else:
                raise ArError(f"The input {name} is not among the project's files or the experiment's own.")
        return found

    def run(self, commit: str, command: str, seed: int = 0) -> Run:
        config = self.config
        protocol = folder.freeze(self.site, config, None)
        bench = Bench(self.site, protocol, os.environ.get("PATH", ""), config.timeout, "study")
        with jobs.turn(alone=True):
            return bench.execute(Role.CANDIDATE, commit, command, seed)

    def check(self, claim: Claim) -> Checked:
        name, seconds = (
            "claim" + checkers.CHECKERS[claim.checker].suffix,
            60 * self.config.time_budget_minutes,
        )
        command = [
            *resources.own_command(),
            "prove",
            claim.checker,
            name,
            "--json",
            "--timeout",
            f"{seconds:g}",
        ]
        run = self.run(self.commit({name: claim.source}), shlex.join(command))
        output = self.site.blobs.text(run.output)
        result = json_object(output.partition("\n")[0]) or {
            "verdict": "unknown" if run.timed_out else "error"
        }
        detail = result.get("detail", tail(output, 3))
        return Checked(
            claim.key,
            result["verdict"],
            one_line(detail, 600),
            one_line(result.get("counterexample", ""), 600),
        )

    def measure(self, procedure: Procedure) -> Measured:
        rows, instruments = [], self.site.history.instruments().values()
        for seed in range(procedure.seeds):
            run = self.run(procedure.commit, procedure.command, seed)
            output = self.site.blobs.text(run.output)
            row = dict(list(metrics.all_values(output).items())[-50:])
            if run.error or not row:
                return Measured(
                    procedure.key,
                    {},
                    run.output,
                    f"It {run.error or 'printed no metric'}. {tail(output, 3, 400)}",
                )
            for each in instruments:
                with suppress(ArError):  # most instruments are about other metrics
                    row.setdefault(
                        each.name,
                        expressions.evaluate(
                            each.expression,
                            {p: row[p] for p in each.parameters if p in row},
                            jobs.callable_(instruments),
                        ),
                    )
            rows.append(row)
        samples = {
            name: tuple(row[name] for row in rows) for name in rows[0] if all(name in row for row in rows)
        }
        return Measured(procedure.key, samples, run.output)

    def table(self, key: str | None) -> list[dict[str, float]]:
        """One row for each run: of the study's experiment `key`, or of the optimisation's present epoch."""
        ledger = self.site.ledger
        if key:
            if not (entry := ledger.last(Measured, key=key.upper())):
                raise ArError(f"{key} has not been run.")
            samples = entry.record.samples
            return [
                dict(zip(samples, row, strict=True)) | {"seed": n}
                for n, row in enumerate(zip(*samples.values(), strict=True))
            ]
        epoch: Epoch = self.site.history.epoch().record
        knobs = {e.record.commit: e.record.answer.settings for e in ledger.find(Candidate, newest=MAX_ROWS)}
        same: dict[str, int] = {}
        return [
            {
                name: float(value)
                for name, value in knobs.get(run.commit, {}).items()
                if not isinstance(value, str)
            }
            | {"attempt": entry.record.attempt, "time": entry.time, "seconds": run.seconds}
            | {"repeat_of": same.setdefault(run.commit, len(same)), **run.values}
            for entry in reversed(list(ledger.find(Evaluation, epoch=epoch.number, newest=MAX_ROWS)))
            for run in entry.record.runs
            if run.values and entry.record.purpose != Purpose.HOLDOUT
        ]

    def tool(self, name: str, arguments: Mapping[str, Any], key: str | None) -> dict[str, Any]:
        """In a process of its own, since nothing else can stop SymPy."""
        request = json.dumps([name, arguments, self.table(key)]).encode()
        done = process.run(
            [*resources.own_command(), "workbench"], cwd=self.site.state, timeout=TOOL_SECONDS, stdin=request
        )
        if done.failure:
            raise ArError(tail(done.stderr, 3).removeprefix("Error: ") or f"The tool {done.failure}.")
        return json_object(done.stdout) or {}
