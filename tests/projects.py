"""Real repositories, and the real command, for tests."""

import json
import shlex
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import ar

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "ar"]


def write(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        if text is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def attempt(experiment, files, description="a change", **answer):
    """One attempt through the Python API. A bare value is the new content of value.txt."""
    task = experiment.next()
    write(task.workdir, files if isinstance(files, dict) else {"value.txt": f"{files}\n"})
    return experiment.submit(task, ar.Answer(description, **answer))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


@dataclass
class Project:
    root: Path

    @classmethod
    def create(cls, root, files, *init):
        root.mkdir(parents=True, exist_ok=True)
        project = cls(root)
        project.git("init", "--quiet", "--initial-branch=main", *init)
        project.commit(files)
        return project

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(
            command, cwd=cwd or self.root, check=True, capture_output=True, text=True
        ).stdout

    def write(self, files):
        write(self.root, files)

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "work")

    def setup(self, name="x", **given):
        defaults = {"target": "value.txt", "eval": "sh eval.sh", "metric": "score", "path": self.root}
        return ar.setup("engineering", name, **{**defaults, **given})

    @property
    def folder(self):
        return self.root / ".autoresearch/engineering/x"

    @property
    def state(self):
        return self.root / ".git/autoresearch/engineering/x"

    def run(self, *arguments, status=0, **how):
        how.setdefault("cwd", self.root)
        done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **how)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **how):
        return json.loads(self.run(*arguments, "--json", **how).stdout)

    def start(self, *arguments, **how):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=self.root, **{**pipes, **how})

    def bridge(self, body, name="bridge.py"):
        """A scripted model. `body` sees `request`, `call` (counted from 1), `put(value)` and `answer(...)`."""
        path = self.root.parent / name
        path.write_text(_BRIDGE + textwrap.dedent(body))
        return shlex.join([sys.executable, "-S", str(path)])

    def fingerprint(self):
        """All that is the user's: their files, index, HEAD, branch, stash and git configuration."""
        theirs = [
            path
            for path in self.root.rglob("*")
            if path.is_file() and not {".git", ".autoresearch"} & set(path.relative_to(self.root).parts)
        ]
        inside = ["index", "HEAD", "config", "refs/heads/main", "refs/stash", "logs/refs/stash", "logs/HEAD"]
        theirs += [path for name in inside if (path := self.root / ".git" / name).exists()]
        return {str(path): path.read_bytes() for path in theirs}

    def make_messy(self):
        self.write({"other.txt": "stashed\n"})
        self.git("stash")
        self.write({"staged.txt": "staged\n"})
        self.git("add", "staged.txt")
        self.write({"other.txt": "edited\n", "staged.txt": "staged, then edited\n", "untracked.txt": "new\n"})


_BRIDGE = """
import json, os, sys, time
request = json.load(sys.stdin)
def answer(description="a change", **more):
    print(json.dumps({"description": description, **more}))
    sys.exit()
def put(value):
    with open("value.txt", "w") as file:
        file.write(f"{value}\\n")
with open(__file__ + "." + request["mode"], "a") as log:
    log.write(".")
    call = log.tell()
if request["mode"] != "propose" and "request[\\"mode\\"]" not in open(__file__).read().rpartition("# body")[2]:
    print("{}")
    sys.exit()
# body
"""
