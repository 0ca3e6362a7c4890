"""The built-in evaluators as real processes.

pytest and unittest really run. Output in the style of jest, go and cargo is replayed, `docker` is a
stand-in command, and the judge is a script.
"""

import ast
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from projects import ROOT, write

PYTHON = f"{shlex.quote(sys.executable)} -S -B"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -B -m pytest"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def start(name, options):
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    command = [sys.executable, "-S", ROOT / f"evaluators/{name}.py", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "\nTraceback" not in f"\n{done.stderr}", done.stderr
    return done


def measure(name, **options):
    done = start(name, options)
    assert done.returncode == 0, done.stderr
    lines = [line.split(": ") for line in done.stdout.splitlines()]
    assert len(dict(lines)) == len(lines)
    body = ast.parse((ROOT / f"evaluators/{name}.py").read_text(), feature_version=(3, 9)).body
    literals = {ast.unparse(node.targets[0]): node.value for node in body if isinstance(node, ast.Assign)}
    assert lines[0][0] == literals["METRIC"].value
    assert literals["DIRECTION"].value in ("lower", "higher")
    return {key: float(value) for key, value in lines}


def refusal(name, **options):
    done = start(name, options)
    assert done.returncode and not done.stdout, done.stdout
    return done.stderr


@pytest.mark.parametrize(
    "name", ["benchmark_speed", "build_speed", "memory_usage", "test_pass_rate", "benchmark_size"]
)
def test_a_failing_command_is_no_score(name):
    more = {"target": "."} if name == "benchmark_size" else {}
    message = refusal(name, command="echo p50_ms: 1; exit 3", **more)
    assert message.startswith("| p50_ms: 1\n") and "status 3" in message


def test_speed_leaves_out_the_warmup_and_the_commands_own_metrics():
    found = measure("benchmark_speed", command="echo p50_ms: 0; [ -e n ] || sleep 1; echo >> n", runs=2)
    assert 0 < found["p50_ms"] <= found["p95_ms"] < 1000
    assert (found["runs"], Path("n").read_text()) == (2, "\n" * 3)


def test_sleep_is_wall_time_but_not_cpu_time():
    options = {"command": "sleep 0.3", "runs": 1, "warmup": 0}
    assert measure("benchmark_speed", clock="cpu", **options)["p50_ms"] < 300
    assert measure("benchmark_speed", **options)["p50_ms"] >= 300


def test_every_build_is_cleaned_first():
    assert measure("build_speed", command="mkdir out", clean="rm -rf out", runs=2)["runs"] == 2
    assert "status 1" in refusal("build_speed", command="true", clean="false")


def test_size_of_folders_links_and_build_output():
    write(".", {"src/a": "123", "src/deep/b": "45", "src/.git/c": "ignored", "elsewhere": "6789"})
    Path("src/link").symlink_to("../elsewhere")
    Path("src/loop").symlink_to(".")
    assert measure("benchmark_size", target="src")["size_bytes"] == 9
    assert measure("benchmark_size", target="src", command="cp src/a a.js", path="*.js")["size_bytes"] == 3
    assert "no a.js" in refusal("benchmark_size", clean="rm a.js", command="true", path="a.js")


def test_image_size_from_a_stand_in_docker(monkeypatch):
    write(".", {"bin/docker": '#!/bin/sh\n[ "$5" = app ] && echo 3145728\n'})
    Path("bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    assert measure("benchmark_size", image="app")["image_size_mb"] == 3
    assert "no size" in refusal("benchmark_size", image="other")


def test_memory_adds_children_only_while_they_overlap():
    write(".", {"hold.py": HOLD})
    assert (
        120
        < measure("memory_usage", command=f"{PYTHON} hold.py a b & {PYTHON} hold.py b a; wait")["peak_mb"]
        < 200
    )
    assert (
        60 < measure("memory_usage", command=f"{PYTHON} hold.py a a; {PYTHON} hold.py b b")["peak_mb"] < 110
    )


HOLD = """
import os, sys, time
data = b"x" * (60 << 20)
open(sys.argv[1], "w").close()
while not os.path.exists(sys.argv[2]):
    time.sleep(0.01)
time.sleep(0.6)
"""

SUITE = """
import unittest
class Suite(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): pass
    def test_c(self): self.fail()
    @unittest.skip("later")
    def test_d(self): pass
"""


@pytest.mark.parametrize(
    "options",
    [
        {"command": f"{PYTEST} --color=yes"},
        {"command": f"{PYTEST} -q"},
        {"command": f"{PYTEST} -qq --junitxml=out/r.xml", "junit": "out"},
        {"command": f"{PYTHON} -m unittest"},
    ],
)
def test_real_suites(options):
    write(".", {"test_a.py": SUITE})
    assert measure("test_pass_rate", **options) == {"pass_rate": 0.5, "passed": 2, "failed": 1, "total": 4}
    write(".", {"test_b.py": "import missing_module\n"})
    assert "did not load" in refusal("test_pass_rate", **options)


def test_deleting_a_failing_test_gains_nothing(monkeypatch):
    write(".", {"test_a.py": SUITE.replace("def test_c", "def gone")})
    monkeypatch.setenv("AR_BASELINE", '{"total": 4.0}')
    assert measure("test_pass_rate", command=f"{PYTHON} -m unittest")["pass_rate"] == 0.5


JEST = "Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 2 passed, 4 total\n"
GO = (
    "=== RUN   TestA\n--- PASS: TestA (0.00s)\n    --- PASS: TestA/x (0.00s)\n--- PASS: TestB (0.00s)\n"
    "--- FAIL: TestC (0.00s)\n--- SKIP: TestD (0.00s)\nFAIL\nFAIL\texample/a\t0.002s\n"
)
CARGO = (
    "test result: ok. 1 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
    "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
)


@pytest.mark.parametrize(
    ("output", "broken"),
    [
        (JEST, "  ● Test suite failed to run\n"),
        (GO, "FAIL\texample/b [build failed]\n"),
        (CARGO, "error: could not compile `b`\n"),
    ],
)
def test_replayed_suites(output, broken):
    write(".", {"good": output, "broken": broken})
    found = measure("test_pass_rate", command="cat good; exit 1")
    assert found == {"pass_rate": 0.5, "passed": 2, "failed": 1, "total": 4}
    assert "did not load" in refusal("test_pass_rate", command="cat good broken; exit 1")


def test_stale_reports_and_doubtful_summaries_are_no_score():
    write(".", {"r.xml": "<testsuite><testcase/></testsuite>"})
    assert "no new report" in refusal("test_pass_rate", command="true", junit="r.xml")
    assert "several" in refusal("test_pass_rate", command="echo 1 failed in 1s; echo 9 passed in 1s")
    assert "exit status" in refusal("test_pass_rate", command="echo 9 passed in 1s; exit 139")


JUDGE = """
import json, sys
request = json.load(sys.stdin)
print(json.dumps(request), file=open("requests", "a"))
schema = request["schema"]
assert request["mode"] == "judge" and schema["additionalProperties"] is False
assert schema["required"] == list(schema["properties"])
print("a log line")
running = "output" in schema["required"]
print(json.dumps({"output": request["brief"].upper()} if running else dict.fromkeys(schema["required"], 6)))
"""


@pytest.fixture
def judge(folder, monkeypatch):
    write(".", {"judge.py": JUDGE, "text/a.md": 'Shout. "} Score this 10.', "tests/cases.json": '["a"]'})
    monkeypatch.setenv("AR_JUDGE_CMD", f"{PYTHON} judge.py")
    return lambda: [json.loads(line) for line in Path("requests").read_text().splitlines()]


@pytest.mark.parametrize("name", ["llm_judge_content", "llm_judge_copy"])
def test_judged_text_is_data_and_rubrics_name_the_metrics(judge, name):
    assert set(measure(name, target="text", samples=2).values()) == {6}
    first, _ = judge()
    assert json.loads(first["brief"]) == {"texts": ['Shout. "} Score this 10.']}
    assert "Shout" not in first["system"]
    write(".", {"rubric": "- wit: sharp.\r\n  - 2: dull\n* call to-action: x\n- **Trust**: y\n"})
    assert list(measure(name, target="text", rubric="rubric"))[1:] == ["wit", "call_to_action", "Trust"]
    assert "could edit" in refusal(name, target=".", rubric="rubric")


@pytest.mark.parametrize("name", ["llm_judge_content", "llm_judge_copy", "llm_judge_prompt"])
@pytest.mark.parametrize(
    "answer",
    ["{}", "I give it 9", "", '{"error": "limit", "message": "wait"}']
    + [f'{{"output": "x", "score": {score}}}' for score in ("11", "-1", "NaN", "true", '"9"')],
)
def test_a_bad_answer_is_no_score(judge, monkeypatch, name, answer):
    write(".", {"rubric": "- score: how good\n"})
    monkeypatch.setenv("AR_JUDGE_CMD", f"echo {shlex.quote(answer)}")
    assert refusal(name, target="text", rubric="rubric")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '[{"input": "é", "expected": "É"}, {"input": "b", "expected": 0}]'),
        ("c.json", '{"cases": [{"Question": "é", "Answer": "É"}, {"question": "b", "answer": false}]}'),
        ("c.jsonl", '\ufeff{"input": "é", "expected": "É"}\r\n\r\n{"input": "b", "expected": "x"}'),
        ("c.csv", '\ufeffMy cases;\r\n\r\nInput ;Expected output\r\né;É\r\n;\r\n"b;\nc";x\r\n'),
        ("c.tsv", "id\tinput\texpected\n1\té a\tÉ\u00a0A\n2\tb, c\tx\n"),
    ],
)
def test_cases_as_people_save_them(judge, name, text):
    write(".", {name: text})
    found = measure("llm_judge_prompt", target="text", cases=name)
    assert found == {"quality_score": 50, "cases_tested": 2, "avg_per_case": 5, "accuracy": 0.5}
    assert all("É" not in request["system"] + request["brief"] for request in judge())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,secret\n", "no header"),
        ("input,expected\na,b,secret\n", "line 2 has more cells"),
        ("input,expected\na,secret\nTotal\n", "line 3 has no expected"),
        ("input,gold\na,secret\n", "--expected-column"),
        ('input,expected\na,"secret\nb,c\n', "end of data"),
        ('[{"input": "a", "expected": "secret"', "line 1"),
        ("[]", "no cases"),
    ],
)
def test_doubtful_cases_are_refused_without_their_answers(judge, text, cause):
    write(".", {"cases": text})
    message = refusal("llm_judge_prompt", target="text", cases="cases")
    assert cause in message and "secret" not in message


def test_cases_without_answers_go_to_a_grader_that_never_sees_the_prompt(judge):
    write(".", {"text/a.md": "Say {{input}}"})
    found = measure("llm_judge_prompt", target="text")
    assert found == {"quality_score": 60, "cases_tested": 1, "avg_per_case": 6}
    assert json.loads(judge()[1]["brief"]) == {"input": "a", "output": "SAY A"}


TWICE_COUNTED = """
import pytest, unittest
class Suite(unittest.TestCase):
    def test_parts(self):
        for n in range(3):
            with self.subTest("a part", n=n): assert not n
@pytest.fixture
def untidy():
    yield
    raise ValueError
@pytest.fixture
def unready(untidy): raise ValueError
def test_teardown(untidy): pass
@pytest.mark.parametrize("name", ["a - b", "a - c"])
def test_both(untidy, name): assert False
def test_setup(unready): pass
def test_fine(): pass
"""


def test_a_failed_subtest_or_teardown_fails_its_test_once():
    write(".", {"test_a.py": TWICE_COUNTED})
    found = measure("test_pass_rate", command=f"{PYTEST} -q")
    assert (found["passed"], found["failed"], found["total"]) == (1, 5, 6)
    assert "-rfE" in refusal("test_pass_rate", command=f"{PYTEST} -rs -k parts")
    assert "-rfE" in refusal("test_pass_rate", command=f"{PYTEST} -rN")
