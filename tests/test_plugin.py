"""The five slash commands, through the real client, against a scripted model."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from claude_client import client_bin
from messages_server import MessagesServer, call, say, texts, tool_results
from projects import ROOT, Project, wait_for

import ar

REAL_ENVIRONMENT = dict(os.environ)
LAUNCHER = ROOT / "scripts/launch.py"


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The launcher's environment, built by three first starts at once."""
    cache = tmp_path_factory.mktemp("launcher") / "autoresearch"
    (cache.parent / "ar.py").write_text("raise SystemExit('the user\\'s own ar.py')")
    env = {**REAL_ENVIRONMENT, "AUTORESEARCH_CACHE": str(cache)}
    how = {
        "env": env,
        "cwd": cache.parent,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    starts = [subprocess.Popen([sys.executable, LAUNCHER, "--version"], **how) for _ in range(3)]
    said = "".join(start.communicate()[0] for start in starts)
    assert said.count("First start") == 1 and said.count("autoresearch, version") == 3, said
    return Path(f"{cache}-python")


class Client:
    def __init__(self, home, cwd):
        self.cwd = cwd
        self.env = {"HOME": str(home), "PATH": f"{client_bin()}{os.pathsep}{os.environ['PATH']}"}

    def command(self, *arguments, **env):
        how = {"cwd": self.cwd, "env": self.env | env, "stdin": subprocess.DEVNULL, "timeout": 120}
        done = subprocess.run(["claude", *map(str, arguments)], capture_output=True, text=True, **how)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def type(self, line, server, *plugin):
        """What the model was shown for a slash command. No step may have needed a permission."""
        seen = len(server.requests)
        options = plugin or ("--plugin-dir", ROOT)
        result = json.loads(self.command("-p", line, *options, "--output-format", "json", **server.env))
        assert not result["is_error"] and not result["permission_denials"], result
        shown = [body for body in server.requests[seen:] if "<command-name>" in texts(body)]
        assert shown, result
        return "\n".join([texts(shown[-1]), *tool_results(shown[-1])])


@pytest.fixture
def client(built, home, project):
    (home / ".cache").mkdir()
    (home / ".cache/autoresearch-python").symlink_to(built)
    return Client(home, project.root)


def taught(body, verb):
    """The start of a command, as the rendered prompt spells it."""
    return re.search(rf"`(python3 [^`]*? {verb}) ", texts(body))[1]


def user_session(value):
    def script(body):
        prompt, done = texts(body), len(tool_results(body))
        if "Survey of this folder" in prompt and not done:
            flags = (
                "--domain 'engineering' --name 'x' --target 'value.txt' --eval 'sh eval.sh' --metric 'score'"
            )
            return call("Bash", command=f"{taught(body, 'setup')} {flags}")
        task = re.search(r"TASK: (\w+)", prompt)
        if not task or "This is a dry run" in prompt or done == 3:
            return say("Done.")
        target = re.search(r"Work in `(.+?)`", prompt)[1] + "/value.txt"
        said = "--description 'use $(x); a \"b\"' --hypothesis 'less is less' --predict '10'"
        return [
            call("Read", file_path=target),
            call("Write", file_path=target, content=f"{value}\n"),
            call("Bash", command=f"{taught(body, 'submit')} engineering/x --task {task[1]} {said}"),
        ][done]

    return script


def test_the_manifests_agree_and_are_valid(home):
    manifest = (ROOT / "plugin.json").read_text()
    assert manifest == (ROOT / ".claude-plugin/plugin.json").read_text()
    assert f'version = "{json.loads(manifest)["version"]}"' in (ROOT / "pyproject.toml").read_text()
    for path in (ROOT, ROOT / ".claude-plugin/plugin.json"):
        assert "passed" in Client(home, ROOT).command("plugin", "validate", "--strict", path)


def test_old_python_gets_advice(tmp_path):
    pretend = (
        "import sys, runpy; sys.version_info = (3, 8, 0); runpy.run_path(sys.argv[1], run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", pretend, LAUNCHER], env={"PATH": str(tmp_path)}, capture_output=True
    )
    assert done.returncode == 1 and b"needs Python 3.10" in done.stderr


def test_installed_by_two_commands_then_the_wizard_a_keep_and_a_revert(client, project, tmp_path):
    source = tmp_path / "clone"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "__pycache__"))
    client.command("plugin", "marketplace", "add", source)
    client.command("plugin", "install", "ar@autoresearch")
    before, installed = project.fingerprint(), ("--max-turns", "9")
    with MessagesServer(user_session(90)) as server:
        assert "score = 100" in client.type(
            "/ar:setup it's slow; touch pwned $(touch pwned)", server, *installed
        )
        assert "accepted" in client.type("/ar:run", server, *installed)
    with MessagesServer(user_session(95)) as server:
        client.type("/ar:run --dry-run", server, *installed)
        assert "rejected" in client.type("/ar:run engineering/x", server, *installed)
        assert "engineering/x" in client.type("/ar:status", server, *installed)
    history = project.json("history")
    assert [(each["value"], each["description"]) for each in history] == [
        (v, 'use $(x); a "b"') for v in (90, 95)
    ]
    assert project.fingerprint() == before


def test_setup_with_arguments_then_a_loop_that_outlives_the_client(client, project):
    values = iter(range(99, -9999, -1))

    def script(body):
        prompt, done = texts(body), len(tool_results(body))
        if "<command-name>" in prompt:
            return say("Done.")
        if "connection check" in prompt:
            return say("") if done else call("StructuredOutput", ok=True)
        if done >= 3 or "Work in" not in prompt:
            return call("StructuredOutput") if done < 3 else say("")
        target = re.search(r"Work in `(.+?)`", prompt)[1] + "/value.txt"
        if done == 1:
            return call("Write", file_path=target, content=f"{next(values)}\n")
        return (
            call("StructuredOutput", description="less", hypothesis="h", predict=1)
            if done
            else call("Read", file_path=target)
        )

    with MessagesServer(script) as server:
        assert "Error: " in client.type("/ar:loop", server)
        assert "score = 100" in client.type(
            '/ar:setup engineering x value.txt "sh eval.sh" score lower', server
        )
        experiment = ar.Experiment(path=project.root)
        try:
            shown = client.type("/ar:loop engineering/x --max-usd 5", server)
            assert "Stops after 100 attempts" in shown and "$5" in shown and "ANTHROPIC_API_KEY" in shown
            kept = experiment.status().kept
            wait_for(lambda: experiment.status().kept >= kept + 2)
            assert "Stopped engineering/x" in client.type("/ar:loop stop engineering/x", server)
            assert experiment.status().state == "paused" and experiment.status().cost_usd > 0
            shown = client.type("/ar:resume --every daily", server)
            assert "What worked" in shown and "$5" in shown
            wait_for(lambda: experiment.status().state == "waiting")
        finally:
            experiment.stop()


def test_slash_arguments_stay_text(tmp_path):
    project = Project.create(tmp_path / "p", {"a.py": "print(1)"})
    for name, typed in [("status", "$(touch pwned); `touch pwned`"), ("loop", "it's 10m"), ("run", "a b c")]:
        assert "Error: " in project.run("slash", name, input=typed).stdout
    assert "benchmark_speed" in project.run("slash", "setup", input="--list-evaluators").stdout
    assert not (project.root / "pwned").exists()


def test_a_wish_with_dashes_is_no_command_line(project):
    for wish in ("speed up the --verbose flag", "make it faster -- leave the tests"):
        said = project.run("slash", "setup", input=wish).stdout
        assert wish in said and "Running:" not in said
