"""The real Claude Code client, installed once for the tests and never the machine's own."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

VERSION = "2.1.358"

# Taken at import, before a test gets its own HOME: npm needs the user's registry settings.
_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "CLAUDE"))
}
# Not under .venv: installing the plugin from a local path copies the whole tree.
_FOLDER = Path(tempfile.gettempdir(), f"ar-tests-{os.getuid()}", f"claude-code-{VERSION}")


def client_bin() -> Path:
    """The folder that holds `claude`. Without Node the test is skipped, except under CI=true."""
    folder = _FOLDER / "node_modules/.bin"
    _FOLDER.parent.mkdir(mode=0o700, exist_ok=True)
    assert _FOLDER.parent.stat().st_uid == os.getuid(), f"{_FOLDER.parent} belongs to another user"
    _FOLDER.mkdir(exist_ok=True)
    with open(_FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((_FOLDER / "installed").exists() and (folder / "claude").exists()):
            _install()
            (_FOLDER / "installed").touch()
    return folder


def _install() -> None:
    npm = shutil.which("npm", path=_ENVIRONMENT.get("PATH"))
    if not npm:
        give_up = pytest.fail if _ENVIRONMENT.get("CI") == "true" else pytest.skip
        give_up("Install Node and npm to test against the real Claude Code client.")
    package = f"@anthropic-ai/claude-code@{VERSION}"
    command = [npm, "install", "--prefix", str(_FOLDER), "--no-audit", "--no-fund", package]
    done = subprocess.run(command, cwd=_FOLDER, env=_ENVIRONMENT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"npm could not install {package}:\n{done.stdout}{done.stderr}"
