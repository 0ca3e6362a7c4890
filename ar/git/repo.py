"""Finding the user's repository, and calling git so that it cannot touch their index, HEAD or files."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ar import process
from ar.errors import ArError
from ar.text import tail

CHECKOUT_POINTER = "autoresearch-checkout"
"""A file in a worktree's own .git that names the user's checkout."""

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "commit.gpgSign=false",
    "submodule.recurse=false",
    "gc.auto=0",
)
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "autoresearch",
    "GIT_AUTHOR_EMAIL": "autoresearch@localhost",
    "GIT_COMMITTER_NAME": "autoresearch",
    "GIT_COMMITTER_EMAIL": "autoresearch@localhost",
}


class GitError(ArError):
    pass


class NoRepository(ArError):
    pass


@dataclass(frozen=True)
class Repo:
    root: Path
    git_dir: Path
    common_dir: Path

    def run(
        self,
        *arguments: str,
        stdin: bytes | None = None,
        tree: Path | None = None,
        index: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes, str]:
        """Exit status, output and complaints. `tree` and `index` stand in for the user's."""
        import git

        variables = {**_ENVIRONMENT, **({"GIT_INDEX_FILE": str(index)} if index else {}), **(env or {})}
        # GitPython can add variables but not remove them.
        unset = [f"-u{name}" for name in process.foreign_git_variables() if name not in variables]
        command = [
            *(["env", *unset] if unset else []),
            "git",
            f"--git-dir={self.git_dir}",
            f"--work-tree={tree or self.root}",
            *(part for setting in _SETTINGS for part in ("-c", setting)),
            *arguments,
        ]
        with ExitStack() as stack:
            source = None
            if stdin is not None:
                source = stack.enter_context(tempfile.TemporaryFile())
                source.write(stdin)
                source.seek(0)
            result: tuple[int, bytes, str] = git.Git(tree or self.root).execute(
                command,
                istream=source,
                env=variables,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                start_new_session=True,  # Ctrl-C must not cut a ref update in half
            )
        return result

    def read(
        self,
        *arguments: str,
        stdin: bytes | None = None,
        tree: Path | None = None,
        index: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> bytes:
        status, output, complaint = self.run(*arguments, stdin=stdin, tree=tree, index=index, env=env)
        if status:
            raise GitError(
                f"git {arguments[0]} failed: {tail(complaint, 4) or f'status {status}'}\n"
                "Check that the disk has free space and that `git fsck` passes, then try again."
            )
        return output

    def line(self, *arguments: str, stdin: bytes | None = None, index: Path | None = None) -> str:
        return os.fsdecode(self.read(*arguments, stdin=stdin, index=index)).strip()

    def resolve(self, revision: str) -> str | None:
        status, output, _ = self.run("rev-parse", "--quiet", "--verify", "--end-of-options", revision)
        return None if status else output.decode().strip()

    def set_ref(self, ref: str, commit: str) -> None:
        """For refs that only we write, one process at a time: a lock file there was left by a killed git."""
        (self.common_dir / f"{ref}.lock").unlink(missing_ok=True)
        self.read("update-ref", ref, commit)

    def delete_refs(self, prefix: str) -> None:
        deletions = self.read("for-each-ref", "--format=delete %(refname)", prefix)
        self.read("update-ref", "--stdin", stdin=deletions)

    def relative(self, path: Path) -> str | None:
        """A path from the top of the repository, which is "" itself. None if it lies outside."""
        real = Path(os.path.realpath(path.parent)) / path.name if path.name != ".." else path.resolve()
        if not real.is_relative_to(self.root):
            real = real.resolve()
        return "/".join(real.relative_to(self.root).parts) if real.is_relative_to(self.root) else None


def names(listing: bytes) -> list[str]:
    """The entries of git's `-z` output."""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def discover(start: Path) -> Repo:
    """The user's repository, from a folder in their checkout or in one of our worktrees."""
    if not start.is_dir():
        raise ArError(f"{start} is not a folder. Name a folder in your project.")
    asked = ["git", "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"]
    found = process.run(asked, cwd=start, timeout=60)
    if found.returncode == 127:
        raise ArError("git was not found on PATH. Install git and try again.")
    if "not a git repository" in found.stderr:
        raise NoRepository(
            f"{start} is not in a git repository. Change to your project, or make one here with "
            "`git init && git add -A && git commit -m start`."
        )
    if found.returncode:
        raise ArError(f"git cannot work in {start}:\n{tail(found.stderr)}")
    root, git_dir, common_dir = ((start / line).resolve() for line in found.stdout.splitlines())
    pointer = git_dir / CHECKOUT_POINTER
    if pointer.is_file():
        return discover(Path(os.fsdecode(pointer.read_bytes())))
    return Repo(root, git_dir, common_dir)


def initialise(folder: Path, *, add: bool = True) -> Repo:
    """Give `folder` a repository with a first commit: of its files with `add`, else an empty one."""
    try:
        repo = discover(folder)
    except NoRepository:
        repo = None
    if add or not repo:
        made = process.run(["git", "init", "--quiet"], cwd=folder, timeout=60)
        if made.failure:
            raise ArError(f"`git init` {made.failure} in {folder}.\n{tail(made.stderr)}")
        repo = discover(folder)
    if add:
        repo.read("add", "--all")
    repo.read("commit", "--quiet", "--allow-empty", "--message", "Start", *([] if add else ["--only"]))
    return repo
