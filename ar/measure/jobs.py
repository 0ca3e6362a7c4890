"""Running an evaluator once, at a time when nothing of ours disturbs it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ar import files, process
from ar.measure import metrics


@dataclass(frozen=True)
class Job:
    command: str
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    metrics: Sequence[str] = ()
    """None for a command whose exit status is all that counts."""
    grep: str = ""


@dataclass(frozen=True)
class Result:
    seconds: float
    output: str
    values: dict[str, float] = field(default_factory=dict)
    unit: str = ""
    error: str = ""
    """Worded to follow the name of what ran. A failed command has no values, whatever it printed."""
    timed_out: bool = False


def execute(job: Job) -> Result:
    out, err = metrics.Reader(job.metrics, job.grep), metrics.Reader(job.metrics, job.grep)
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
    return Result(done.seconds, done.output, values, readings[job.metrics[0]].unit)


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
