"""Running an evaluator once, at a time when nothing of ours disturbs it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ar import files, process
from ar.errors import ArError
from ar.measure import expressions, metrics
from ar.records import Instrument


@dataclass(frozen=True)
class Job:
    command: str
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    metrics: Sequence[str] = ()
    """None for a command whose exit status is all that counts."""
    grep: str = ""
    instruments: Sequence[Instrument] = ()
    """A metric with the name of one is computed from the metrics that its parameters name."""


@dataclass(frozen=True)
class Result:
    seconds: float
    output: str
    values: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    error: str = ""
    """Worded to follow the name of what ran. A failed command has no values, whatever it printed."""
    timed_out: bool = False


def execute(job: Job) -> Result:
    derived = {each.name: each for each in job.instruments if each.name in job.metrics}
    printed = list(
        dict.fromkeys(
            n for name in job.metrics for n in (derived[name].parameters if name in derived else [name])
        )
    )
    out, err = metrics.Reader(printed, job.grep), metrics.Reader(printed, job.grep)
    done = process.run(
        job.command, cwd=job.cwd, env=job.env, timeout=job.timeout, on_stdout=out.feed, on_stderr=err.feed
    )
    if done.failure or not job.metrics:
        return Result(done.seconds, done.output, error=done.failure, timed_out=done.timed_out)
    try:
        readings = metrics.conclude(out, err, done.output)
    except metrics.MetricError as error:
        return Result(done.seconds, done.output, error=str(error))
    values = {name: reading.value for name, reading in readings.items() if reading.value is not None}
    try:
        values |= {
            name: expressions.evaluate(each.expression, values, callable_(job.instruments))
            for name, each in derived.items()
        }
    except ArError as error:
        return Result(
            done.seconds, done.output, error=f"printed values that an instrument fails on ({error})"
        )
    return Result(done.seconds, done.output, values, {name: r.unit for name, r in readings.items() if r.unit})


def callable_(instruments: Iterable[Instrument]) -> dict[str, tuple[Sequence[str], str]]:
    """In the form that an expression can call."""
    return {each.name: (each.parameters, each.expression) for each in instruments}


@contextmanager
def turn(*, alone: bool) -> Iterator[None]:
    """Wait for the machine. A noisy measurement has it alone; exact ones share it, across experiments."""
    with ExitStack() as stack:
        # An evaluator that itself runs ar is already within somebody's turn.
        if "AR_WORKDIR" not in os.environ:
            # Whoever waits holds the queue, so a stream of sharers cannot starve a lone runner.
            with files.locked(files.cache_home() / "queue.lock"):
                stack.enter_context(files.locked(files.cache_home() / "machine.lock", shared=not alone))
        yield
