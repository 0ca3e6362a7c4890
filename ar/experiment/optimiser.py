"""The tasks of an experiment with a metric: attempts, crossovers and memos."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ar.errors import ArError
from ar.experiment import epochs, folder, judge, steps, views
from ar.experiment.site import Site
from ar.experiment.steps import Idle, Verdict
from ar.git import trees
from ar.records import Answer, Decision, Leased, Memo, Staged, TaskKind
from ar.store.ledger import Entry
from ar.strategy import brief, frontier
from ar.strategy.frontier import Approach, Situation, Task
from ar.text import count, redacted


def situation(site: Site) -> Situation:
    config, epoch = epochs.current(site)
    return Situation(
        name=site.name,
        repo=site.repo,
        history=site.history,
        blobs=site.blobs,
        config=config,
        program=folder.recorded(site).program,
        epoch=epoch,
        champion=site.history.champion(epoch),
        subdir=site.created.subdir,
        targets=folder.targets(site, config),
        tables=folder.strategy_tables(site),
        stage=folder.stage(site),
    )


@dataclass(frozen=True)
class Optimiser:
    """Made anew for each task, since it remembers what it has read."""

    site: Site
    approach: Approach

    def plan(self, worker: str) -> Leased | Idle:
        now, ledger = self._now, self.site.ledger
        views.refresh(self.site, now.config)
        entry = ledger.last(Staged)
        if entry and not now.stage and folder.curriculum(self.site):
            return Idle(f"The curriculum is finished. {entry.record.reason}")
        if now.stage and now.stage.budget:
            # A stage with a goal gets a new budget from each loop, and has none when worked on by hand.
            since = self.approach.since if now.stage.reached else 0
            used = 0 if since is None else ledger.count(Decision, after=max(since, entry.seq if entry else 0))
            if used >= now.stage.budget and now.stage.reached:
                return Idle(f"Stage {now.stage.name} is stuck after {count(used, 'attempt')}.", blocked=True)
            if used >= now.stage.budget:
                staged = now.history.staged()
                ledger.append(
                    replace(
                        staged, index=staged.index + 1, reason=f"Stage {now.stage.name} used its attempts."
                    )
                )
                return replace(self).plan(worker)
        return frontier.plan(now, worker, self.approach)

    def task(self, lease: Entry[Leased], workdir: Path) -> Task:
        return brief.task(self._now, lease, workdir, self.approach.reads(self._now))

    def close(self, lease: Entry[Leased], answer: Answer, author: str) -> Verdict:
        site, config, worker = self.site, folder.read(self.site), lease.record.worker
        targets, epoch = folder.targets(site, config), site.history.epoch().record
        if lease.record.kind == TaskKind.MEMO:
            return self._close_memo(lease, steps.edited_tree(site, lease.record, targets), answer, author)
        # In a large repository git's work takes longer than a quick evaluator, so some goes on side by side.
        bench = epochs.bench_for(site, config, epoch, worker)
        with ThreadPoolExecutor(1) as meanwhile:
            ready = meanwhile.submit(bench.get_ahead)
            tree = steps.edited_tree(site, lease.record, targets)
            entry = steps.record_candidate(site, lease, tree, answer, author)
            ready.result()
            if not site.history.noise(epoch, 1):  # it must not disturb a timing
                meanwhile.submit(site.worktree(f"work-{worker}").get_ahead, (), lease.record.parent.commit)
            decision = judge.settle(site, entry)
        if decision.promoted and folder.stage(site):
            with suppress(ArError):  # the next task reports it
                epochs.current(site)  # which passes the stages that are now done
        return steps.verdict(decision)

    def _close_memo(self, lease: Entry[Leased], tree: str, answer: Answer, author: str) -> Verdict:
        site = self.site
        texts = {key: redacted(str(answer.more.get(key) or ""))[:4000] for key in brief.MEMO_FIELDS}
        with site.ledger.transaction():
            site.ledger.append(Memo(**texts), author=author, task=lease.id)
            views.publish_lessons(site, folder.read(site))
            # Whoever made an edit instead of, or as well as, a memo still gets it measured.
            if tree == trees.tree_of(site.repo, lease.record.parent.commit):
                said = "The memo is on record." if any(texts.values()) else "No memo was written."
                return steps.answered(site, lease, answer, author, said, done=True)
            entry = steps.record_candidate(site, lease, tree, answer, author)
        return steps.verdict(judge.settle(site, entry))

    @cached_property
    def _now(self) -> Situation:
        return situation(self.site)
