"""A build's tasks. Three lead up to a curriculum; the optimiser does the rest."""

from dataclasses import dataclass, replace
from pathlib import Path

from ar import files, resources
from ar.build import phases, skeleton
from ar.build import plan as plans
from ar.build.phases import Phased, Standing
from ar.errors import ArError
from ar.experiment import epochs, folder, steps
from ar.experiment.site import Site
from ar.experiment.steps import Desk, Idle, Verdict
from ar.git import trees
from ar.records import Answer, Answered, Decision, Leased, Outcome, Staged, TaskKind, Technique
from ar.store.history import task_id
from ar.store.ledger import Entry
from ar.strategy.brief import schema
from ar.strategy.frontier import Task
from ar.text import count, one_line, plain

MAX_TRIES = 5

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_COMPONENT = schema(
    {"name": _TEXT, "about": _TEXT, **dict.fromkeys(("files", "tests", "depends", "requirements"), _TEXTS)}
)
_SCHEMAS = {
    TaskKind.RESEARCH: schema(
        {"techniques": {"type": "array", "items": schema(dict.fromkeys(("name", "about", "source"), _TEXT))}}
    ),
    TaskKind.ARCHITECT: schema(
        {"components": {"type": "array", "items": _COMPONENT}, "support": _TEXTS}
        | dict.fromkeys(("test_cmd", "metric", "direction", "benchmark_cmd"), _TEXT)
    ),
    TaskKind.BOOTSTRAP: schema({"description": _TEXT}),
}


@dataclass(frozen=True)
class Builder:
    site: Site
    optimiser: Desk
    since: int | None
    """The record at which the asking loop started."""
    only: str = ""

    def plan(self, worker: str) -> Leased | Idle:
        site = self.site
        if phases.current(site) in ("build", "test", "optimize"):
            if phases.awaits_review(site):
                return Idle(
                    resources.render("build/review.txt.j2", site=site, commit=self._code), blocked=True
                )
            epochs.current(site)  # which moves the curriculum past whatever is done
        name = phases.current(site)
        if self.only and name != self.only:
            return Idle(
                f"The {self.only} phase is not the one in progress{f': that is {name}' if name else ''}."
            )
        if name in (TaskKind.RESEARCH, TaskKind.ARCHITECT, TaskKind.BOOTSTRAP):
            return self._lease(TaskKind(name), worker)
        planned = self.optimiser.plan(worker) if name not in ("report", None) else None
        if isinstance(planned, Leased):
            return planned
        if phases.current(site) == "report" and self.only in ("", "report"):
            site.ledger.append(Phased("report", Standing.DONE, "report.md in the experiment's folder."))
        unmet = sum(not each.met for each in phases.requirements(site))
        met = (
            f"Not met: {count(unmet, 'requirement')}."
            if unmet
            else f"Take it with `autoresearch apply {site.name}`."
        )
        files.write_atomic(site.folder / "report.md", summary(site).encode(errors="replace"))
        stuck = bool(planned and planned.blocked)
        said = planned.reason if planned and (stuck or phases.current(site)) else "The build is finished."
        return Idle(f"{said} {met} See {site.folder / 'report.md'}.", stuck)

    def task(self, lease: Entry[Leased], workdir: Path) -> Task:
        site, kind, asked, plan = (
            self.site,
            lease.record.kind,
            phases.specified(self.site),
            phases.plan(self.site),
        )
        targets = skeleton.editable(plan, asked.own_tests) if plan and kind == TaskKind.BOOTSTRAP else ()
        last = site.ledger.last(Answered)
        text = resources.render(
            "build/task.md.j2",
            kind=kind,
            program=plain(folder.recorded(site).program),
            workdir=workdir,
            existing=list(
                map(site.from_project, trees.listing(site.repo, site.created.baseline, [site.created.subdir]))
            ),
            own_tests=asked.own_tests,
            techniques=[entry.record for entry in site.ledger.find(Technique, newest=12)],
            plan=plan,
            targets=targets,
            refused=last.record.reason
            if last and last.record.kind_of_task == kind and not last.record.done
            else "",
        )
        return Task(task_id(lease), kind, workdir, text, targets, lease.record.parent, _SCHEMAS[kind])

    def close(self, lease: Entry[Leased], answer: Answer, author: str) -> Verdict:
        site, kind = self.site, lease.record.kind
        if kind == TaskKind.BOOTSTRAP:
            return self._bootstrap(lease, answer, author)
        try:
            with site.ledger.transaction():
                done = (
                    self._research(answer, author)
                    if kind == TaskKind.RESEARCH
                    else self._architect(answer, author)
                )
                site.ledger.append(done)
                return steps.answered(
                    site, lease, answer, author, f"{kind}: {done.standing}. {done.evidence}", done=True
                )
        except ArError as error:
            return steps.answered(site, lease, answer, author, f"Sent back: {error}", done=False)

    @property
    def _code(self) -> str:
        return self.site.history.champion(self.site.history.epoch().record).commit

    def _lease(self, kind: TaskKind, worker: str) -> Leased | Idle:
        ledger, epoch = self.site.ledger, self.site.history.epoch().record
        refusals = list(ledger.find(Answered, after=self.since or 0, kind_of_task=kind, done=False))
        if self.since is not None and len(refusals) >= MAX_TRIES:
            return Idle(
                f"The {kind} phase is stuck after {MAX_TRIES} tries. {refusals[-1].record.reason}",
                blocked=True,
            )
        # A skeleton that was sent back is mended, not written again.
        start = (
            self.site.repo.resolve(f"{self.site.refs}/drafts/{ledger.count(plans.Plan)}")
            if kind == TaskKind.BOOTSTRAP
            else ""
        )
        return Leased(worker, kind, epoch.number, epoch.start, start=start or "")

    def _research(self, answer: Answer, author: str) -> Phased:
        rows = answer.more.get("techniques")
        found = (
            [row for row in rows if isinstance(row, dict) and row.get("name")][:20]
            if isinstance(rows, list)
            else []
        )
        for row in found:
            technique = Technique(
                *(one_line(str(row.get(key) or ""), 1000) for key in ("name", "about", "source"))
            )
            self.site.ledger.append(technique, author=author)
        return Phased(
            "research",
            Standing.DONE if found else Standing.SKIPPED,
            f"{count(len(found), 'technique')} on record.",
        )

    def _architect(self, answer: Answer, author: str) -> Phased:
        site = self.site
        own = trees.listing(
            site.repo, site.created.baseline, site.from_root(phases.specified(site).own_tests, "test")
        )
        tests = tuple(
            site.from_project(path) for path in own if "test" in Path(path).name and "conftest" not in path
        )
        site.ledger.append(plan := plans.read(answer.more, tests), author=author)
        return Phased("architect", Standing.DONE, " → ".join(each.name for each in plan.components))

    def _bootstrap(self, lease: Entry[Leased], answer: Answer, author: str) -> Verdict:
        site, asked, plan = self.site, phases.specified(self.site), phases.plan(self.site)
        if not plan:
            return steps.answered(
                site, lease, answer, author, "Sent back: the plan was reset meanwhile.", done=False
            )
        tree = steps.edited_tree(
            site, lease.record, site.from_root(skeleton.editable(plan, asked.own_tests), "file")
        )
        try:
            evidence = skeleton.prove(site, plan, tree, asked.own_tests, asked.budget)
        except ArError as error:
            wanted = site.from_root(skeleton.editable(plan, asked.own_tests), "file")
            draft = trees.edit(site.repo, site.created.baseline, trees.listing(site.repo, tree, wanted))
            ref = f"{site.refs}/drafts/{site.ledger.count(plans.Plan)}"
            site.repo.set_ref(
                ref, trees.commit(site.repo, draft, [site.created.baseline], "Draft of the skeleton")
            )
            return steps.answered(site, lease, answer, author, f"Sent back: {error}", done=False)
        with site.ledger.transaction():
            entry = steps.record_candidate(
                site, lease, tree, replace(answer, description="Add the skeleton and its tests"), author
            )
            made = entry.record
            decision = Decision(
                made.attempt, lease.record.epoch, Outcome.ACCEPTED, evidence, made.commit, lease.record.parent
            )
            decision = replace(
                decision, tree=tree, value=0.0, adopted=True, promoted=True, category="skeleton"
            )
            site.ledger.append(decision, candidate=entry.id)
            site.ledger.append(Staged(0, "The acceptance tests are frozen."))
            site.ledger.append(Phased("bootstrap", Standing.DONE, evidence))
            folder.read(site)
        return steps.verdict(decision)


def summary(site: Site) -> str:
    """The phases and the requirements, as Markdown."""
    return resources.render(
        "build/report.md.j2",
        name=site.name,
        phases=phases.standings(site),
        requirements=phases.requirements(site),
        attempts=list(site.history.attempts(newest=5))[::-1],
    )
