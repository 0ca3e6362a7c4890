"""Showing a loop as it runs: a live line on a terminal, plain lines in a pipe."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from ar import cancel
from ar.cli.common import verdict_line, wants_json
from ar.loop.limits import describe
from ar.records import Event, LoopOptions, Outcome
from ar.store import codec
from ar.text import duration, number, one_line

_COLOURS = {Outcome.ACCEPTED: "green", Outcome.CRASHED: "red", Outcome.CHECKS_FAILED: "red"}


class _Narrator:
    def __init__(self, say: Callable[[str, str | None], None], doing: Callable[[str], None]) -> None:
        self._say, self._doing = say, doing
        self._descriptions: dict[int, str] = {}
        self._runs = self._attempts = self._kept = self._most = 0

    def __call__(self, event: Event) -> None:
        data = event.data
        match event.kind:
            case "LoopStarted":
                options = codec.build(LoopOptions, data["options"])
                self._most = options.max_iterations
                self._say(f"{describe(options)}\n{data['billing']}", None)
            case "Leased":
                self._now("proposing")
            case "Candidate":
                self._descriptions[data["attempt"]], self._runs = (
                    one_line(data["answer"]["description"], 100),
                    0,
                )
                self._now(f"measuring {self._descriptions[data['attempt']]}")
            case "AuditStarted":
                self._say("Auditing: fresh runs of the baseline against the champion.", None)
                self._now("auditing")
            case "Evaluation" if data["purpose"] == "trial":
                self._runs += len(data["runs"])
                self._now(f"measuring, run {self._runs + 1}: {self._descriptions.get(data['attempt'], '')}")
            case "Decision":
                self._attempts, self._kept = self._attempts + 1, self._kept + data["promoted"]
                what = self._descriptions.pop(data["attempt"], "(measured after a restart)")
                line = verdict_line(
                    data["attempt"], data["outcome"], data["value"], f"{what}: {data['reason']}"
                )
                self._say(line, _COLOURS.get(data["outcome"]))
            case "Answered":
                self._say(one_line(data["reason"], 300), None)
            case "Staged":
                self._say(one_line(data["reason"]), "green")
            case "Epoch":
                self._say(
                    f"What is measured has changed. New baseline: {number(data['baseline']['value'])}.",
                    "yellow",
                )
            case "LoopWaiting" if data["until"] <= event.time:  # a wait has ended early
                self._say(one_line(data["reason"], 300), None)
                self._now("going on")
            case "LoopWaiting":
                wait = duration(max(0, data["until"] - time.time()))
                self._say(f"Waiting {wait}. {one_line(data['reason'], 300)}", "yellow")
                self._now("waiting")

    def _now(self, activity: str) -> None:
        self._doing(f"{self._attempts}/{self._most} attempts, {self._kept} kept · {activity}")


@contextmanager
def narrated() -> Iterator[Callable[[Event], None]]:
    """A listener that shows events. Inside the block, Ctrl-C and SIGTERM stop the loop at a safe point."""
    to_stderr = wants_json()
    stream = sys.stderr if to_stderr else sys.stdout
    with ExitStack() as stack:
        stack.enter_context(_stopping_on_signals())
        if not stream.isatty():

            def say(text: str, _: str | None) -> None:
                with suppress(OSError):  # a reader that has gone away must not end the night
                    click.echo(text, err=to_stderr)

            yield _Narrator(say, lambda _: None)
            return
        from rich.console import Console
        from rich.text import Text

        console = Console(stderr=to_stderr, highlight=False)
        live = stack.enter_context(console.status(""))
        yield _Narrator(
            lambda text, colour: console.print(Text(text, style=colour or ""), soft_wrap=True),
            lambda text: live.update(Text(one_line(text, console.width - 4))),
        )


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    received: list[str] = []

    def handle(signum: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(
            "Interrupted by Ctrl-C."
            if signum == signal.SIGINT
            else f"{cancel.SIGNALLED}{signal.Signals(signum).name}."
        )

    # nohup asks for SIGHUP to be ignored, and that stands.
    caught = [signal.SIGINT, signal.SIGTERM, *([] if signal.getsignal(signal.SIGHUP) else [signal.SIGHUP])]
    before = {signum: signal.signal(signum, handle) for signum in caught}
    try:
        with cancel.when(lambda: received[0] if received else ""):
            yield
    finally:
        for signum, handler in before.items():
            signal.signal(signum, handler)
