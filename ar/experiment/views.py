"""What is derived from the ledger for people and other tools: results.tsv, run.log, backups and the branch."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ar import files
from ar.experiment import folder
from ar.experiment.site import Site
from ar.git import checkout, trees
from ar.git.repo import GitError
from ar.records import Decision, Epoch, Outcome
from ar.store.config import Config
from ar.store.history import Attempt
from ar.store.verify import mark_head
from ar.strategy import lessons
from ar.text import cell, number, one_line, plain

MAX_BACKUPS = 20


def refresh(site: Site, config: Config) -> None:
    """Catch up with the ledger. Safe to cut short and to repeat."""
    with files.locked(site.lock("views")):
        note = site.state / "views.json"
        seen: dict[str, int] = {}
        with suppress(FileNotFoundError, ValueError):
            seen = json.loads(note.read_bytes())
        latest = [
            site.ledger.last(Epoch),
            site.ledger.last(Decision),
            site.ledger.last(Decision, promoted=True),
        ]
        epoch, decided, promoted = (entry.seq if entry else 0 for entry in latest)
        results = site.folder / folder.RESULTS
        if seen.get("epoch") != epoch or seen.get("stamp") != _stamp(results):
            ours = "".join(_all_rows(site)).encode()
            if results.exists() and set(results.read_bytes().splitlines()) - set(ours.splitlines()):
                files.back_up(results)  # somebody else wrote to it
            files.write_atomic(results, ours)
        elif seen["decided"] != decided:
            with results.open("a", encoding="utf-8") as file:
                file.writelines(map(_attempt_row, site.history.attempts(after=seen["decided"])))
        branch = seen.get("branch", 0)
        if branch != max(epoch, promoted) and _move_branch(site, config):
            branch = max(epoch, promoted)
        now = {"epoch": epoch, "decided": decided, "stamp": _stamp(results), "branch": branch}
        if now != seen:
            files.write_atomic(note, json.dumps(now).encode())
            mark_head(site.ledger)


def publish_lessons(site: Site, config: Config) -> None:
    lessons.publish(site.name, site.history, site.state, share=config.share_lessons)


def write_run_log(site: Site, decision: Decision) -> None:
    if decision.output:
        files.write_atomic(
            site.folder / folder.RUN_LOG, (plain(site.blobs.text(decision.output)) + "\n").encode()
        )


def back_up_targets(site: Site, config: Config) -> None:
    found = trees.listing(site.repo, site.created.baseline, folder.targets(site, config))
    if len(found) <= MAX_BACKUPS:
        for path, file in found.items():
            name = re.sub(r"[^\w.-]", "_", site.from_project(path))[-150:]
            if file.is_regular:
                files.write_atomic(site.folder / f"target_{name}.txt", trees.content(site.repo, file))


def commit_message(attempt: Attempt, metric: str) -> str:
    answer, decision = attempt.candidate.answer, attempt.decision
    subject = one_line(answer.description, 72)
    paragraphs = [
        subject,
        "" if subject == one_line(answer.description) else plain(answer.description),
        plain(answer.hypothesis),
        f"{metric}: {number(decision.value)}. {decision.reason}",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _stamp(path: Path) -> int:
    return hash((path.stat().st_size, path.stat().st_mtime_ns)) if path.exists() else 0


def _row(commit: str, value: float | None, status: str, description: str) -> str:
    return (
        f"{commit[:7]}\t{'N/A' if value is None else repr(value)}\t{status}\t{_quoted(cell(description))}\n"
    )


def _quoted(text: str) -> str:
    # Readers that split at tabs see the text as it is, unless a leading quote would swallow later rows.
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _attempt_row(attempt: Attempt) -> str:
    decision = attempt.decision
    status = "keep" if decision.promoted else "crash" if decision.outcome == Outcome.CRASHED else "discard"
    return _row(decision.commit, decision.value, status, attempt.candidate.answer.description)


def _all_rows(site: Site) -> Iterator[str]:
    yield "commit\tmetric\tstatus\tdescription\n"
    for entry in list(site.ledger.find(Epoch)):
        epoch = entry.record
        label = "baseline" if epoch.number == 1 else f"baseline of epoch {epoch.number}"
        first = epoch.baseline if epoch.imported else epoch.start
        if epoch.samples:
            yield _row(first.commit, first.value, "keep", label)
        yield from map(_attempt_row, site.history.attempts(epoch=epoch.number))


def _move_branch(site: Site, config: Config) -> bool:
    """Add a commit for each new champion. False if the branch could not be brought up to date yet.

    A private ref remembers where we last left the branch, which is how we know that the user moved it.
    The commits are reproducible, so being killed between the two updates does no harm.
    """
    repo, branch, private = site.repo, f"refs/heads/{site.branch}", f"{site.refs}/branch"
    left_at, found = repo.resolve(private), repo.resolve(branch)
    tip, done = left_at or site.created.head, 0
    if left_at and (
        trailer := re.search(r"\nLedger-Record: (\d+)$", repo.line("cat-file", "commit", left_at))
    ):
        done = int(trailer[1]) if left_at != site.created.head else 0
    targets = folder.targets(site, config)
    for seq, when, commit, message in sorted(_champions(site, done)):
        changes = trees.changes(repo, tip, commit)
        targets += tuple(change.path for change in trees.changes(repo, site.created.baseline, commit))
        wanted = {
            change.path: change.after
            for change in changes
            if not checkout.is_within(change.path, folder.hidden(site, config))
            if checkout.is_within(change.path, targets) and checkout.FOLDER not in change.path.split("/")
        }
        if wanted:
            message += f"\n\nLedger-Record: {seq}\n"
            tip = trees.commit(repo, trees.edit(repo, tip, wanted), [tip], message, when)
    if found != tip and found in (None, left_at):
        if branch in checkout.checked_out_branches(repo):
            return False
        try:
            # The lock file may be one that our killed git left. The old value guards the user's own update.
            (repo.common_dir / f"{branch}.lock").unlink(missing_ok=True)
            repo.read("update-ref", branch, tip, found or "")
        except (GitError, NotADirectoryError):
            return False  # such as a branch of the user's that is called just `autoresearch`
    repo.set_ref(private, tip)
    return True


def _champions(site: Site, after: int) -> Iterator[tuple[int, float, str, str]]:
    for opened in site.ledger.find(Epoch, after=after, imported=False):
        start = opened.record.start
        message = (
            f"Return to attempt {start.attempt}"
            if site.ledger.count(Epoch, imported=False)
            > site.ledger.count(Epoch, after=opened.seq - 1, imported=False)
            else "Add uncommitted work"
        )
        yield opened.seq, opened.time, start.commit, message
    for entry in list(site.ledger.find(Decision, promoted=True, after=after)):
        if not entry.record.tree:
            continue  # imported
        attempt = site.history.decided(entry.record.attempt)
        metric = site.history.epoch(entry.record.epoch).record.protocol.objective.metric
        yield entry.seq, entry.time, entry.record.commit, commit_message(attempt, metric)
