"""Confining a job: no network, no keys, and no writes outside its worktree."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ar import files
from ar.errors import ArError
from ar.measure.jobs import Job
from ar.text import SECRET_NAME

_CREDENTIALS = (
    *(
        ".claude",
        ".claude.json",
        ".ssh",
        ".gnupg",
        ".aws",
        ".kube",
        ".docker",
        ".config/gcloud",
        ".config/gh",
    ),
    *(".netrc", ".npmrc", ".pypirc", ".git-credentials"),
)


def confined(job: Job, wrapper: str, worktree: Path, readable: Sequence[Path], secret: Sequence[Path]) -> Job:
    """`wrapper` is `bwrap`, or the start of a container command that may name {worktree} and {workdir}."""
    if wrapper in ("bwrap", "bubblewrap"):
        wrapper = shlex.join(_bubblewrap(worktree, job.cwd, readable, secret))
    else:
        for name, path in (("{worktree}", worktree), ("{workdir}", job.cwd)):
            wrapper = wrapper.replace(name, shlex.quote(str(path)))
    env = {
        name: value
        for name, value in job.env.items()
        if not SECRET_NAME.search(name) and name != "AR_JUDGE_CMD"
    }
    return replace(job, command=f"exec {wrapper} /bin/sh -c {shlex.quote(job.command)}", env=env)


def _bubblewrap(worktree: Path, workdir: Path, readable: Sequence[Path], secret: Sequence[Path]) -> list[str]:
    if not shutil.which("bwrap"):
        raise ArError(
            "The sandbox needs bubblewrap, which is not on PATH. Install it, or use a container command."
        )
    command = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--ro-bind", "/", "/"]
    # /run holds sockets, such as Docker's, that lead out of any sandbox.
    command += [
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "--tmpfs",
        "/tmp",
        "--tmpfs",
        "/run",
        "--setenv",
        "TMPDIR",
        "/tmp",
    ]
    for path in readable:
        command += ["--ro-bind", str(path), str(path)]
    for path in (files.config_home(), *(Path.home() / name for name in _CREDENTIALS), *secret):
        if path.exists():
            command += (
                ["--tmpfs", str(path.resolve())]
                if path.is_dir()
                else ["--ro-bind", "/dev/null", str(path.resolve())]
            )
    return [*command, "--bind", str(worktree), str(worktree), "--chdir", str(workdir)]
