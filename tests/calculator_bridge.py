"""A scripted model that builds examples/calculator, and makes mistakes on the way.

It counts the requests of each step in the file named by its argument. A file `ARGUMENT.kill` makes it kill the
loop the first time that it is asked in each step.
"""

import json
import os
import re
import signal
import sys
from pathlib import Path

TOKENIZER = """import re
def tokenize(text):
    if re.search(r"[^\\d.+*/() -]", text):
        raise ValueError(text)
    return [word if word in "+-*/()" else float(word) for word in re.findall(r"[\\d.]+|\\S", text)]
"""
PARSER = """from calc.tokenizer import tokenize
def parse(text):
    tokens = [*tokenize(text), None]
    def level(operators):
        if not operators:
            token = tokens.pop(0)
            if token == "(":
                token = level(["+-", "*/"])
                if tokens.pop(0) == ")":
                    return token
            elif isinstance(token, float):
                return token
            raise ValueError(text)
        tree = level(operators[1:])
        while tokens[0] in tuple(operators[0]):
            tree = (tokens.pop(0), tree, level(operators[1:]))
        return tree
    tree = level(["+-", "*/"])
    if tokens != [None]:
        raise ValueError(text)
    return tree
"""
EVALUATOR = """import operator
from calc.parser import parse
OPERATORS = dict(zip("+-*/", (operator.add, operator.sub, operator.mul, operator.truediv)))
def value(tree):
    return tree if isinstance(tree, float) else OPERATORS[tree[0]](value(tree[1]), value(tree[2]))
def evaluate(text):
    return value(parse(text))
"""
PARTS = {
    "tokenizer": ("tokenize", {"1 + 2.5": [1, "+", 2.5], "(3)": ["(", 3, ")"]}, "1 $ 2"),
    "parser": ("parse", {"1+2*3": ("+", 1, ("*", 2, 3)), "1-2-3": ("-", ("-", 1, 2), 3)}, "1+"),
    "evaluator": ("evaluate", {"2*(3+4)": 14, "8/4/2": 1}, "(1"),
}


def plan(cycle):
    depends = {"evaluator": ["parser"], "parser": ["tokenizer"], "tokenizer": ["evaluator"] * cycle}
    components = [
        {
            "name": n,
            "files": [f"calc/{n}.py"],
            "tests": [f"tests/test_{n}.py"],
            "depends": d,
            "requirements": [f"A {n}."],
        }
        for n, d in depends.items()
    ]
    size = {"metric": "bytes", "direction": "lower", "benchmark_cmd": "echo bytes: $(cat calc/*.py | wc -c)"}
    return {"components": components, "test_cmd": f"{sys.executable} -S -m unittest {{tests}}", **size}


def skeleton():
    for name, (function, cases, bad) in PARTS.items():
        lines = [f"import unittest\nfrom calc.{name} import {function} as f\nclass Test(unittest.TestCase):"]
        lines += [
            f" def test_{n}(s): s.assertEqual(f({a!r}), {b!r})" for n, (a, b) in enumerate(cases.items())
        ]
        yield (
            f"tests/test_{name}.py",
            "\n".join([*lines, f" def test_bad(s): s.assertRaises(ValueError, f, {bad!r})\n"]),
        )
        yield f"calc/{name}.py", f"def {function}(text):\n    raise NotImplementedError\n"


EDITS = {
    "bootstrap": [{**dict(skeleton()), "calc/tokenizer.py": TOKENIZER}, dict(skeleton())],
    "tokenizer": [
        {"calc/tokenizer.py": "def tokenize(text):\n    return []\n"},
        {"calc/tokenizer.py": TOKENIZER},
    ],
    "parser": [
        {"tests/test_parser.py": "import unittest"},
        {
            "calc/parser.py": PARSER,
            "calc/tokenizer.py": TOKENIZER.replace("raise ValueError(text)", "return []"),
        },
        {"calc/parser.py": PARSER},
    ],
    "evaluator": [{"calc/evaluator.py": EVALUATOR}],
    "optimize": [{"calc/parser.py": ""}, {"calc/parser.py": PARSER.replace("    ", " ")}, {}],
}


def main():
    request, log = json.load(sys.stdin), Path(sys.argv[1])
    step = (
        re.search(r"Stage: (\w+)", request["brief"])[1] if request["mode"] == "propose" else request["mode"]
    )
    if Path(f"{log}.kill").exists() and not Path(f"{log}.{step}").exists():
        Path(f"{log}.{step}").touch()
        os.kill(int(Path(f"{log}.kill").read_text()), signal.SIGKILL)
        return None
    with log.open("a") as file:
        file.write(step + "\n")
    tries = log.read_text().split().count(step)
    if step == "architect":
        assert ("form a cycle" in request["brief"]) == (tries == 2)
        return plan(cycle=tries == 1)
    for name, text in EDITS.get(step, [{}])[:tries][-1].items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return {
        "description": f"{step} {tries}",
        "techniques": [{"name": "Recursive descent", "about": "One function a level."}],
    }


if __name__ == "__main__":
    print(json.dumps(main()))
