"""The manual against the product: its examples run, its links resolve, and its references are complete.

A page's `sh` and `python` blocks run in order, in one project. A Python block that starts with `# NAME.py` is saved
under that name for the commands after it. Only the model is scripted; loops and calibration are cut short.
"""

import ast
import dataclasses
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from projects import ROOT, Project, attempt
from test_literature import arxiv, crossref, openalex, page, serve  # noqa: F401

import ar
from ar import demo
from ar.cli import autoresearch
from ar.experiment import calibration
from ar.records import TaskKind
from ar.research.literature import _http
from ar.store import config

PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}

NOT_RUN = (
    r"pip install|git clone|^claude ",  # installing
    r"scripts/check\.py|^\.venv/",  # this very suite
    r"benchmarks/",  # minutes each
    r"^dask |--cluster ",  # other machines; test_cluster.py starts its own
    r"openai_compatible\.py|ANTHROPIC_",  # a real model; test_openai_bridge.py starts its own server
)

FILES = {
    "src/search.py": "COST = 100\n",
    "test_search.py": "from src.search import COST\ndef test_cost():\n    assert COST > 0\n",
    "bench.py": "from src.search import COST\nprint('p50_ms:', COST)\n",
    "app.py": "def dedupe(items):\n    return list(dict.fromkeys(items))\n",
    "fast.py": "def average(x, y):\n    return (x & y) + ((x ^ y) >> 1)\n",
    "sealed.csv": "x\n1\n",
    "../next-week.csv": "x\n2\n",
    "results.tsv": "commit\tval_bpb\tstatus\tdescription\na1b2c3d\t0.99\tkeep\tbase\nb2c3d4e\t0.98\tkeep\twider\n",
    "SPEC.md": (ROOT / "examples/calculator/SPEC.md").read_text(),
}
EXAMPLE_PROJECTS = {"docs/tuner.md": "compress", "docs/studies.md": "study"}

CHEAPER = """
import re
with open(request["targets"][0], "r+") as file:
    text = re.sub(r"COST = \\d+", f"COST = {80 - call}", file.read())
    file.seek(0), file.write(text), file.truncate()
answer(cost_usd=0)
"""

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LAUNCHER = re.compile(r"python3? scripts/launch\.py")


def blocks(text, *languages):
    return [(language, body) for language, body in FENCED.findall(text) if language in languages]


def prose(text):
    return FENCED.sub("", text)


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def section(name, heading):
    return re.search(rf"(?ms)^(#+) {heading}$(.*?)(?=^\1 |\Z)", PAGES[name])[2]


def rows(text):
    """The cells of every table row that starts with code."""
    return [
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in prose(text).splitlines()
        if line.startswith("| `")
    ]


def shell_lines(block):
    """One command each. The launcher installs, and then is `autoresearch`."""
    for line in LAUNCHER.sub("autoresearch", block).replace("\\\n", " ").splitlines():
        yield from filter(None, map(str.strip, re.sub(r"(^|\s)#\s.*", "", line).split(" && ")))


def words_of(line):
    """The arguments, if this line is an `autoresearch` command."""
    found = re.fullmatch(r"(?:\w+=\S* +)*autoresearch( .*?)?(?: [|>] .*)?", line)
    return found and shlex.split(found[1] or "")


def is_run(line):
    return not any(re.search(pattern, line) for pattern in NOT_RUN)


def visible(group=autoresearch, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from visible(command, (*path, name))
        elif not command.hidden:
            yield " ".join((*path, name)), command


COMMANDS = dict(visible())


def flags_of(name):
    options = [each for each in COMMANDS[name].params if isinstance(each, click.Option) and not each.hidden]
    return {flag for each in options for flag in each.opts} - {"--json"}


def split_command(words):
    count = 2 if words[0] == "evaluator" else 1
    return " ".join(words[:count]), words[count:]


def parse(words):
    """The command's name and parameters. It raises whatever a user would get as a usage error."""
    name, rest = split_command(words)
    return name, COMMANDS[name].make_context(name, rest).params


def parse_loosely(words):
    """For prose, where required parts are left out and words in capitals stand for values."""
    if not words or words[0] in ("COMMAND", "--help", "--version"):
        return
    name, rest = split_command(words)
    assert name in COMMANDS, f"There is no command {name}."
    command, flag, arguments = COMMANDS[name], None, []
    options = {flag: each for each in command.params for flag in each.opts}
    for word in rest:
        if word.startswith("--") and word != "--help":
            assert word.partition("=")[0] in options, f"{name} has no {word}."
            flag = None if "=" in word or options[word].is_flag else options[word]
        elif flag:
            for each in () if word.isupper() else word.split("|"):
                flag.type.convert(each, flag, None)
            flag = None
        elif word != "--help":
            arguments.append(word)
    slots = [each for each in command.params if isinstance(each, click.Argument)]
    assert len(arguments) <= len(slots) or any(each.nargs < 0 for each in slots), f"Too many for {name}."
    for word, slot in zip(arguments, slots, strict=False):
        if isinstance(slot.type, click.Choice) and not word.isupper():
            slot.type.convert(word, slot, None)


def scripted(words, project):
    """The flags that cut this command short, and put a script in the place of its model."""
    if not words or {"--help", "--version"} & set(words):
        return []
    name, given = parse(words)
    if "max_iterations" not in given:
        return []
    limit = ["--max-iterations", "6" if name == "build" else "1" if name == "demo" else "2"]
    no_model = name == "demo" and demo.find(given["name"]).loop and not demo.names_a_model(given)
    if no_model or given["model_cmd"] or given["proposer"] == "tuner":
        return limit
    bridge = project.bridge(CHEAPER, "model.py")
    if name == "build":
        bridge = shlex.join([sys.executable, f"{ROOT}/tests/calculator_bridge.py", f"{project.root}.asked"])
    elif (project.root / "replay.py").exists():
        bridge = "python3 replay.py"
    return [*limit, "--proposer", "command", "--model-cmd", bridge]


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A project with the files that the pages name, on a machine without Claude Code or a browser."""
    tools, python = tmp_path / "bin", shlex.quote(sys.executable)
    tools.mkdir()
    for name in ("bash", "cat", "git", "grep", "mkdir", "openssl", "ps", "sh", "sleep", "true", "wc"):
        if found := shutil.which(name):
            (tools / name).symlink_to(found)
    scripts = dict.fromkeys(("python", "python3"), f'exec {python} "$@"')
    scripts["pytest"] = f'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec {python} -m pytest "$@"'
    for name, text in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{text}\n")
        (tools / name).chmod(0o755)
    for name, value in {"PATH": tools, "BROWSER": "true", "TMPDIR": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(calibration, "CALIBRATION_SECONDS", 0)  # two runs
    project = Project.create(tmp_path / "project", FILES)
    monkeypatch.chdir(project.root)
    return project


def call(*words):
    """The command, in this process: starting Python for each would double the time."""
    done = CliRunner().invoke(autoresearch, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def with_an_experiment(project):
    experiment = project.setup("search", target="src/search.py", eval="python -S bench.py", metric="p50_ms")
    assert attempt(experiment, {"src/search.py": "COST = 90\n"}).promoted
    return experiment


def steps_of(text):
    for language, body in blocks(text, "sh", "python"):
        yield from (
            (language, step) for step in (shell_lines(body) if language == "sh" else [body]) if is_run(step)
        )


def run_python(code):
    if saved := re.match(r"# (\w+\.py)\n", code):
        Path(saved[1]).write_text(code)
    else:
        exec(code, {})


def run_shell(line, project, monkeypatch):
    if (words := words_of(line)) is None:
        state = f"{line}\npython -S -c 'import os; print(); print((os.getcwd(), dict(os.environ)))'"
        printed = subprocess.run(["bash", "-ec", state], check=True, stdout=subprocess.PIPE, text=True).stdout
        folder, variables = ast.literal_eval(printed.splitlines()[-1])
        monkeypatch.chdir(folder)
        for name, value in variables.items() - os.environ.items():
            monkeypatch.setenv(name, value)
    elif words[:1] == ["vault"]:  # it serves until it is ended, and the page's port may be taken
        with project.start(*words, "--port", 0) as vault:
            said = vault.stdout.readline()
            vault.terminate()
        assert "listens" in said
    else:
        print(call(*words, *scripted(words, project)))


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if any(steps_of(text))])
def test_the_examples_run(name, reader, tmp_path, monkeypatch, request):
    steps = list(steps_of(PAGES[name]))
    commands = [words for language, step in steps if language == "sh" and (words := words_of(step))]
    for saved in re.findall(r"```python\n# (\w+\.py)\n", PAGES[name]):
        assert saved in str(commands), f"No command runs {saved}."
    if name in EXAMPLE_PROJECTS:
        reader.commit({p.name: p.read_text() for p in ROOT.glob(f"examples/{EXAMPLE_PROJECTS[name]}/*.py")})
    if name == "docs/literature.md":
        request.getfixturevalue("library")
    if commands and not {words[0] for words in commands} & {"setup", "demo", "study", "build", "import"}:
        with_an_experiment(reader).close()
    statuses = []
    try:
        for language, step in steps:
            print("$", step)
            run_shell(step, reader, monkeypatch) if language == "sh" else run_python(step)
    finally:
        for ledger in tmp_path.rglob(".git/autoresearch/*/*/ledger.db"):
            with closing(ar.Experiment("/".join(ledger.parts[-3:-1]), ledger.parents[4])) as experiment:
                experiment.stop()
                statuses.append(experiment.status())
    for status in statuses:  # a loop exits 0 however badly it went
        assert not status.crashed and "fail" not in (status.stop_reason or "").lower(), status


@pytest.fixture
def library(serve, monkeypatch):  # noqa: F811
    """The three services and one paper, on loopback."""
    source = serve(page("<p>Funnelsort</p>"))
    entry = (
        f"<entry><id>{source.url}/paper</id><title>Sorting</title><published>2019-01-05</published></entry>"
    )
    for name, reply in {"ARXIV": arxiv(entry), "OPENALEX": openalex(), "CROSSREF": crossref()}.items():
        monkeypatch.setenv(f"AR_{name}_URL", serve(reply).url)
    monkeypatch.setattr(_http, "is_public", lambda address: address == "127.0.0.1")


@pytest.mark.parametrize("name", PAGES)
def test_commands_that_are_not_run_parse(name):
    text = PAGES[name]
    assert not re.search(r"(?m)^\n    \w", prose(text)), "Fence this block, so that it is tested."
    for _, body in blocks(text, "sh"):
        for words in filter(None, (words_of(line) for line in shell_lines(body) if not is_run(line))):
            parse(words)
    for _, body in blocks(text, "text", ""):
        for found in re.findall(r"(?m)(?:'|^\$ )autoresearch ([^'\n]+)", body):
            parse(shlex.split(found))
    for span in spans(text):
        line = re.sub(r"[][\\]| ?\.\.\.", "", LAUNCHER.sub("autoresearch", span))
        if line.partition(" ")[0] in COMMANDS and " --" in line:
            line = f"autoresearch {line}"
        if (words := words_of(line)) is not None:
            parse_loosely(words)


@pytest.mark.parametrize("line", ["lop", "loop --hours 2", "loop --proposer gpt", "phase undo", "stop a b"])
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises((AssertionError, click.UsageError)):
        parse_loosely(line.split())


def links(name):
    text = re.sub(r"`[^`]+`", "code", prose(PAGES[name]))
    for target in re.findall(r"\]\(([^)\s]+)\)", text):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield ((ROOT / name).parent / path).resolve() if path else ROOT / name, anchor


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path.read_text(encoding="utf-8")))
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    for path, anchor in links(name):
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {ROOT / name for name in PAGES} - {path for path, _ in links("README.md")} <= {ROOT / "README.md"}


def test_config_md_has_every_key_with_its_flag_and_default():
    table = {spans(row[0])[0]: row for row in rows(section("docs/config.md", "config.cfg"))}
    assert set(table) == {key.name for key in dataclasses.fields(config.Config)}
    flags = {each.name: each.opts[0] for each in COMMANDS["setup"].params}
    flags |= {"evaluate_cmd": "--eval", "metric_direction": "--direction"}
    for key, (_, flag, default, _) in table.items():
        written = config.read_value(key, default.strip("`"), key) if default else None
        assert written == getattr(config.Config, key) or not (default or getattr(config.Config, key)), key
        assert flag.strip("`") == flags.get(key, "") or flag.startswith("`study "), key
    ((_, example),) = blocks(PAGES["docs/config.md"], "text")
    assert config.parse(example, "config.md").max_pairs == 20
    listed = {key: default for key, default, _ in rows(section("docs/config.md", "config.yaml"))}
    defaults = dataclasses.asdict(config.Defaults())
    assert listed == {f"`{key}`": f"`{str(value).removesuffix('.0')}`" for key, value in defaults.items()}


def test_config_md_has_every_variable():
    sources = [path for folder in ("ar", "evaluators", "scripts") for path in (ROOT / folder).rglob("*.py")]
    named = {
        name for path in sources for name in re.findall(r'"(AR_\w+|AUTORESEARCH_\w+)"', path.read_text())
    }
    assert named - {"AR_LAUNCHER"} <= set(spans(PAGES["docs/config.md"]))


def test_cli_md_has_every_command_with_exactly_its_flags():
    def flags_in(text):
        return {flag for span in spans(text) for flag in re.findall(r"^--[\w-]+", span)}

    shared = {
        kind: {flag for row in rows(text.partition("\n## ")[0]) for flag in flags_in(row[0])}
        for kind in ("loop flags", "measuring flags")
        for text in [section("docs/cli.md", kind.capitalize())]
    }
    listed = {
        re.match(r"`([a-z -]*[a-z])", row[0])[1]: flags_in(row[1]).union(
            *(flags for kind, flags in shared.items() if kind in row[1])
        )
        for row in rows(PAGES["docs/cli.md"].partition("## Exit status")[0])
        if not row[0].startswith("`--")
    }
    assert listed == {name: flags_of(name) for name in COMMANDS}


def test_cli_md_has_json_keys_that_are_printed(reader):
    with_an_experiment(reader).close()
    reader.write({"claim.py": "assert True\n"})
    measuring = "--target src/search.py --eval 'python -S bench.py' --metric p50_ms"
    model = f"--max-iterations 1 --model-cmd {shlex.quote(reader.bridge(CHEAPER))}"
    spelled = {
        "setup": f"setup --domain other --name other {measuring} --path ../other",
        "try": "try --cmd true",
        "submit": "submit --description Nothing",
        "run": f"run {model}",
        "loop": f"loop {model}",
        "prove CHECKER FILE": "prove python claim.py",
    }
    Project.create(reader.root.parent / "other", FILES)
    values = {"EXP": "search", "N": "1", "A": "0", "B": "1"}
    for commands, shape, keys in rows(section("docs/cli.md", "JSON")):
        for command in spans(commands):
            words = [values.get(word, word) for word in shlex.split(spelled.get(command, command))]
            printed = json.loads(call(*words, "--json"))
            assert isinstance(printed, list if shape == "A list" else dict), command
            one = printed[0] if shape == "A list" else printed
            assert not [key for key in spans(keys) if key not in one], command


def test_python_md_has_every_public_name_and_signature():
    listed = [spans(row[0])[0] for row in rows(PAGES["docs/python.md"])]
    assert set(ar.__all__) <= set(listed)
    methods = {each.partition("(")[0]: re.findall(r"[(*\s](\w+)", each) for each in listed if "(" in each}
    assert methods == {
        name: list(inspect.signature(method).parameters)[1:]
        for name, method in inspect.getmembers(ar.Experiment, inspect.isfunction)
        if not name.startswith("_")
    }


def test_bridge_md_has_every_mode_and_field():
    from ar.build.builder import _SCHEMAS
    from ar.research.session import _SCHEMA
    from ar.strategy.brief import MEMO_FIELDS

    modes = {spans(row[0])[0] for row in rows(section("docs/bridge.md", "Modes").partition("###")[0])}
    assert modes == {*TaskKind, "judge"} - {TaskKind.CROSSOVER, TaskKind.NONE}
    fields = {*ar.Answer.__dataclass_fields__, *MEMO_FIELDS} - {"settings", "more"}
    fields |= {key for schema in (_SCHEMA, *_SCHEMAS.values()) for key in schema["properties"]}
    assert fields <= set(spans(PAGES["docs/bridge.md"]))
