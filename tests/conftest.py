import os
import sys
from pathlib import Path

import pytest
from projects import Project


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, no git identity, and none of the machine's model settings."""
    home = tmp_path / "home"
    home.mkdir()
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE", "AR_", "AUTORESEARCH_", "GIT_", "OPENAI_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return home


@pytest.fixture
def project(tmp_path):
    """A repository whose `score` is the number in value.txt. Lower is better."""
    return Project.create(
        tmp_path / "project",
        {
            "value.txt": "100\n",
            "other.txt": "not a target\n",
            "eval.sh": 'read value < value.txt\necho "score: $((value))"\n',
        },
    )
