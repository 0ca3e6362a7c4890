"""The worktree that measures. Every run starts from the same state: a commit, the provisions, the evaluator."""

import json
import os
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ar import files, resources, shell
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.prepared import Prepared
from ar.experiment.site import Site
from ar.git import checkout
from ar.git.worktree import Worktree
from ar.measure import jobs, provisions, sandbox
from ar.measure.environment import Remap
from ar.models import judges
from ar.records import Protocol, Role, Run
from ar.store import codec
from ar.store.blobs import digest
from ar.text import tail

PREPARE_SECONDS = 3600


class Elsewhere(typing.Protocol):
    """Other machines, which take over the runs of trials and audits."""

    def runs(self, bench: "Bench", order: Sequence[tuple[Role, str]], seed: int) -> list[Run]:
        """As `Bench.runs`, all on one machine."""
        ...


@dataclass(frozen=True)
class Bench:
    site: Site
    protocol: Protocol
    search_path: str
    timeout: float
    slot: str
    units: Mapping[str, str] = field(default_factory=dict)
    baseline: Mapping[str, float] | None = None
    hidden: tuple[str, ...] = ()
    """The holdout's files, which may lie within a copied folder."""

    @property
    def worktree(self) -> Worktree:
        return self.site.worktree(f"bench-{self.slot}")

    @property
    def originals(self) -> Path:
        """Where the copied paths are kept as they were when first needed."""
        return self.site.cache / "copies" / digest(codec.dumps(self.protocol).encode())[:12]

    def runs(self, order: Sequence[tuple[Role, str]], seed: int) -> list[Run]:
        """Run these commits back to back, up to the first that fails."""
        done: list[Run] = []
        for role, commit in order:
            if not done or not done[-1].error:
                checking = role == Role.CHECKS
                done.append(
                    self.execute(role, commit, self.protocol.checks_cmd, 0)
                    if checking
                    else self.measure(role, commit, seed)
                )
        return done

    def measure(self, role: Role, commit: str, seed: int) -> Run:
        run = self.execute(role, commit, self.protocol.evaluate_cmd, seed, self.protocol.metrics)
        for metric, unit in run.units.items():
            if (before := self.units.get(metric, unit)) != unit:
                return replace(run, values={}, error=f"printed {metric} in {unit}, not in {before} as before")
        return run

    def check(self, commit: str) -> Run | None:
        """None if the experiment has no checks."""
        if not self.protocol.checks_cmd:
            return None
        return self.execute(Role.CHECKS, commit, self.protocol.checks_cmd, 0, ())

    def get_ahead(self) -> None:
        """While a candidate is being recorded. What a prepare command made is known only later."""
        if not self.protocol.prepare_cmd:
            self.worktree.get_ahead(self.protocol.copy)

    def remove(self) -> None:
        files.remove(self.worktree.path.parent)

    def execute(self, role: Role, commit: str, command: str, seed: int, metrics: tuple[str, ...] = ()) -> Run:
        self._lay_out(commit, self._prepared())
        receipts = self.worktree.path.parent / "receipts.jsonl"
        receipts.unlink(missing_ok=True)
        job = self._job(command, seed)
        judging = judges.variables(self.protocol.judge, self.site.project, receipts, self.timeout)
        job = replace(job, metrics=metrics, env={**job.env, **judging})
        if self.protocol.sandbox:
            repo = self.site.repo
            secret = [self.site.state.parent.parent, *(repo.root / path for path in self.hidden)]
            readable = [repo.root, repo.common_dir, resources.folder("templates").parent]
            job = sandbox.confined(job, self.protocol.sandbox, self.worktree.path, readable, secret)
        try:
            result = jobs.execute(job)
        finally:
            bill = judges.read_receipts(receipts)
            self.site.history.spend("judge", bill.priced_usd)
            if bill.cost_usd is None:
                self.site.history.spend("judge", None)
        if result.error and bill.outage:
            raise bill.outage  # not the candidate's fault: it stays undecided, and is measured later
        output = self.site.blobs.put(result.output.encode())
        return Run(
            role,
            commit,
            result.seconds,
            output,
            result.values,
            result.units,
            result.error,
            result.timed_out,
            bill.cost_usd,
            bill.calls,
        )

    def _job(self, command: str, seed: int) -> jobs.Job:
        workdir = self.worktree.path / self.site.created.subdir
        env = self._remap.variables(self.search_path, workdir) | {
            "AR_SEED": str(seed),
            **dict(self.site.device),
        }
        env.pop("AR_BASELINE", None)
        if self.baseline is not None:
            env["AR_BASELINE"] = json.dumps(self.baseline)
        if self.site.created.user_scope:
            frozen = str(self.worktree.path / folder.in_worktree(self.site))
            for spelled in (str(self.site.folder), f"~/{self.site.folder.relative_to(Path.home())}"):
                command = shell.replace_folder(command, spelled, frozen)
        grep = self.protocol.metric_grep
        return jobs.Job(
            self._remap.shell(command),
            workdir,
            env,
            self.timeout,
            grep=grep,
            instruments=self.protocol.instruments,
        )

    @property
    def _remap(self) -> Remap:
        return Remap(self.site.checkouts, self.worktree.path)

    def _lay_out(self, commit: str, prepared: list[str]) -> None:
        top = self.worktree.path
        self.worktree.reset(commit, keep=[*self.protocol.copy, *prepared])
        (top / self.site.created.subdir).mkdir(parents=True, exist_ok=True)
        wanted = provisions.Provisions(self.protocol.copy, self.protocol.link)
        provisions.provide(self.site.repo.root, self.originals, top, wanted)
        self._preparation.restore(prepared)
        for path in self.hidden:
            if checkout.is_within(path, self.protocol.copy):
                files.remove(top / path)
        for file in self.protocol.files:
            content = self.site.blobs.get(file.blob)
            if content is None:
                raise ArError(f"The frozen copy of {file.path} is missing from {self.site.blobs.folder}.")
            if b"\0" not in content and b"\1" not in content:
                remap = self._remap.shell if file.path.endswith(".sh") else self._remap.text
                content = os.fsencode(remap(os.fsdecode(content)))
            files.write_atomic(top / file.path, content, 0o755 if file.executable else None)

    @property
    def _preparation(self) -> Prepared:
        return Prepared(self.worktree.path, self.protocol.prepare_cmd)

    def _prepared(self) -> list[str]:
        """What the prepare command left in this worktree. It is run if it has not been."""
        if not (command := self.protocol.prepare_cmd):
            return []
        if self.worktree.exists and (made := self._preparation.made()) is not None:
            return made
        self._preparation.forget()
        self._lay_out(self.site.created.baseline, [])
        before = set(self.worktree.untracked())
        result = jobs.execute(replace(self._job(command, 0), timeout=max(self.timeout, PREPARE_SECONDS)))
        if result.error:
            raise ArError(f"The prepare command `{command}` {result.error}. Mend it.\n{tail(result.output)}")
        return self._preparation.remember(set(self.worktree.untracked()) - before)
