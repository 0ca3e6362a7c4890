"""A study's tasks. Checks and runs go ahead by themselves; each turn of a model's session is one task."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from ar import files, resources
from ar.errors import ArError
from ar.experiment import folder, steps
from ar.experiment.site import Site
from ar.experiment.steps import Idle, Verdict
from ar.records import Answer, Answered, Commitment, Leased, TaskKind
from ar.research import checkers, frontier, require_extra, workbench
from ar.research.actions import Actions
from ar.research.lab import Lab
from ar.research.notebook import Chosen, Claim, Note, Notebook, NoteKind, Observed, Procedure, Sealed, add
from ar.store.blobs import digest
from ar.store.history import task_id
from ar.store.ledger import Entry
from ar.strategy.brief import schema
from ar.strategy.frontier import Task
from ar.text import count, one_line, plain, redacted, some

MAX_TURNS, MAX_ACTIONS, MAX_SESSIONS = 8, 12, 2
RESULT_CHARS = 6000
EXPLORE = "explore"

# `arguments` is JSON in a string, since a strict schema cannot hold an object whose keys vary.
_SCHEMA = schema(
    {
        "actions": {
            "type": "array",
            "items": schema(dict.fromkeys(("action", "arguments"), {"type": "string"})),
        },
        "done": {"type": "boolean"},
    }
)


@dataclass(frozen=True)
class Researcher:
    site: Site
    insist: bool
    """Open a session even if the frontier is empty."""

    def __post_init__(self) -> None:
        require_extra()

    def plan(self, worker: str) -> Leased | Idle:
        self.advance()
        history = self.site.history
        turns = [entry.record for entry in self.site.ledger.find(Answered, kind_of_task=TaskKind.SESSION)]
        sessions = Counter(turn.subject for turn in turns if turn.done)
        waiting = [str(work) for work in frontier.pending(Notebook.read(self.site.ledger))]
        subjects = [turns[-1].subject] if turns and not turns[-1].done else []
        subjects += [each for each in waiting if sessions[each] < MAX_SESSIONS] + [EXPLORE] * (
            self.insist or not turns
        )
        if not subjects:
            if waiting:
                return Idle(f"Left open after {MAX_SESSIONS} sessions each: {some(waiting)}.", blocked=True)
            return Idle(
                "The frontier is empty: no rule finds pending work. That does not mean the question is settled."
            )
        epoch = history.epoch().record
        return Leased(
            worker,
            TaskKind.SESSION,
            epoch.number,
            history.champion(epoch),
            start=Lab(self.site).base,
            subject=subjects[0],
        )

    def advance(self) -> None:
        """Do all that needs no model."""
        ledger, lab = self.site.ledger, Lab(self.site)
        with files.locked(self.site.lock("study")):
            while (
                work := next(frontier.pending(book := Notebook.read(ledger)), None)
            ) and not work.needs_model:
                item = book.items[work.keys[0]]
                source = ledger.last(type(item), key=item.key)
                assert source
                if isinstance(item, Procedure):
                    ledger.append(lab.measure(item), experiment=source.id)
                elif isinstance(item, Claim) and work.rule == "check":
                    ledger.append(lab.check(item), claim=source.id)
                elif isinstance(item, Claim) and item.prediction:
                    kind, said = frontier.reconcile(
                        item.prediction, book.runs[work.keys[1]].samples[item.prediction.metric]
                    )
                    add(ledger, Note(book.new_key("N"), said, work.keys, kind), "engine")

    def task(self, lease: Entry[Leased], workdir: Path) -> Task:
        site, config, book = self.site, folder.read(self.site), Notebook.read(self.site.ledger)
        turns = self._turns_so_far()
        rule, *keys = lease.record.subject.split()
        near = {*keys, *(cited for key in keys for cited in book.items[key].about)}
        # What the task is about, then evidence, then opinion; within each, the latest.
        ranked = sorted(
            [*reversed(book.items.values())],
            key=lambda each: (each.key not in near, each in book.notes(NoteKind.MEMO)),
        )
        shown = {each.key for each in ranked[: config.brief_chars // 800]}
        seen = [e.record for turn in turns[:2][::-1] for e in site.ledger.find(Observed, task=turn.task)]
        text = resources.render(
            "research/session.md.j2",
            name=site.name,
            config=config,
            program=plain(folder.recorded(site).program[: config.brief_chars // 6]),
            rule=rule,
            keys=keys,
            turn=len(turns) + 1,
            turns=MAX_TURNS,
            lines=[one_line(book.line(each), 400) for each in book.items.values() if each.key in shown],
            left_out=len(book.items) - len(shown),
            attempts=list(site.history.attempts(newest=10))[::-1],
            results=[
                (each.action, each.ok, each.result[: config.brief_chars // 3 // len(seen)]) for each in seen
            ],
            instruments=site.history.instruments().values(),
            sealed=[
                e.record
                for e in site.ledger.find(Sealed)
                if not site.ledger.last(Commitment, handle=e.record.handle)
            ],
            checkers={name: each.usage for name, each in checkers.CHECKERS.items() if each.installed()},
            tools=workbench.TOOLS,
        )
        return Task(task_id(lease), TaskKind.SESSION, workdir, text, (), lease.record.parent, _SCHEMA)

    def close(self, lease: Entry[Leased], answer: Answer, author: str) -> Verdict:
        asked = answer.more.get("actions")
        actions = asked[: MAX_ACTIONS + 1] if isinstance(asked, list) else [asked] * bool(asked)
        # After a kill, the same answer may be handed in again. What was begun then is not done twice.
        begun = self.site.ledger.count(Chosen, task=task_id(lease))
        with files.locked(self.site.lock("study")):
            seen = [self._act(lease, each, author) for each in actions[begun:]]
        failed = not all(each.ok for each in seen)
        done = (
            not actions
            or (bool(answer.more.get("done")) and not failed)
            or len(self._turns_so_far()) + 1 >= MAX_TURNS
        )
        said = "; ".join(f"{each.action} → {one_line(each.result, 80)}" for each in seen)
        verdict = steps.answered(
            self.site, lease, answer, author, f"{count(len(seen), 'action')}. {said}", done=done
        )
        self.advance()
        return verdict

    def _act(self, lease: Entry[Leased], asked: object, author: str) -> Observed:
        ledger, (name, arguments) = self.site.ledger, _read_action(asked)
        book = Notebook.read(ledger)
        state = digest(
            repr((lease.record.subject, [book.line(each) for each in book.items.values()])).encode()
        )[:12]
        chosen = ledger.append(Chosen(task_id(lease), state, name, arguments), author=author, task=lease.id)
        try:
            if ledger.count(Chosen, task=task_id(lease)) > MAX_ACTIONS:
                raise ArError(
                    f"A turn has at most {MAX_ACTIONS} actions. This one and any after it were left out."
                )
            if name.startswith("_") or not callable(
                action := getattr(Actions(Lab(self.site), author), name, None)
            ):
                raise ArError(f"There is no action {name!r}, or its arguments are not a JSON object.")
            ok, result = True, action(**arguments)
        except ArError as error:
            ok, result = False, str(error)
        except (
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
        ) as error:  # a model's arguments can have any shape
            ok, result = False, f"Its arguments are not as the brief lists them: {error}"
        observed = Observed(task_id(lease), state, name, ok, plain(redacted(result))[:RESULT_CHARS])
        ledger.append(observed, decision=chosen.id)
        return observed

    def _turns_so_far(self) -> list[Answered]:
        """Of the session in progress, newest first."""
        turns = self.site.ledger.find(Answered, kind_of_task=TaskKind.SESSION, newest=MAX_TURNS)
        return list(takewhile(lambda turn: not turn.done, (entry.record for entry in turns)))


def _read_action(asked: object) -> tuple[str, dict[str, Any]]:
    """The arguments may be an object, JSON in a string, or the action's own other keys."""
    if not isinstance(asked, Mapping):
        return "(not an object)", {}
    given = asked.get("arguments", {key: value for key, value in asked.items() if key != "action"})
    try:
        text = given if isinstance(given, str) else json.dumps(given)
        arguments = dict(json.loads(redacted(text) or "{}"))
        json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return f"{asked.get('action')} (unreadable)", {}
    return str(asked.get("action")), arguments
