"""A bridge that stands in for a model: it answers each kind of session with actions written in advance.

The checks, runs and verdicts are real. Pass --proposer claude to let a model choose instead.
"""

import json
import sys

HALVING = """(declare-const lo (_ BitVec 32)) (declare-const hi (_ BitVec 32))
(assert (bvsle #x00000000 lo)) (assert (bvsle lo hi))
(assert (not (bvsle lo {middle})))"""


def act(action, **arguments):
    return {"action": action, "arguments": arguments}


def predicts(value, tolerance):
    return {"metric": "comparisons", "value": value, "tolerance": tolerance}


SESSIONS = {
    "Work on the question": [
        act(
            "claim",
            text="On sorted input it makes n(n-1)/2 comparisons.",
            checker="sympy",
            source="assume n positive integer\nSum(k - 1, (k, 1, n)) == n*(n - 1)/2",
        ),
        act(
            "claim",
            text="A middle pivot at (lo + hi) / 2 is never below lo in 32 bits.",
            checker="z3",
            source=HALVING.format(middle="(bvsdiv (bvadd lo hi) #x00000002)"),
        ),
        act(
            "claim",
            text="A middle pivot at lo + (hi - lo) / 2 is never below lo.",
            checker="cvc5",
            source=HALVING.format(middle="(bvadd lo (bvashr (bvsub hi lo) #x00000001))"),
        ),
        act(
            "claim",
            text="On random input it makes 2 n ln n comparisons.",
            predicts=predicts(13816, 300),
            assumes=["The input is in random order."],
        ),
        act(
            "define",
            name="per_n_log_n",
            expression="comparisons / (n * log(n))",
            cases=[{"inputs": {"comparisons": 0, "n": 10}, "output": 0}],
        ),
        act(
            "experiment",
            text="1,000 shuffled items.",
            command="python3 quicksort.py 1000",
            inputs=["quicksort.py"],
            about=["C4"],
        ),
    ],
    "disagree in": [
        act("explain", text="The next term, about -2.85 n, still matters at this size.", about=["N2"]),
        act("explain", text="The leading constant is not 2 but about 1.6.", about=["N2"]),
    ],
    "are rivals": [
        act(
            "claim",
            text="It makes 2 n ln n - 2.85 n comparisons.",
            predicts=predicts(121_000, 2000),
            about=["N3"],
        ),
        act(
            "experiment",
            text="8,000 shuffled items; a constant of 1.6 would give 115,000.",
            command="python3 quicksort.py 8000",
            about=["N3", "N4", "C5"],
        ),
    ],
    "is untested": [
        act(
            "experiment",
            text="1,000 sorted items.",
            command="python3 quicksort.py 1000 sorted",
            seeds=1,
            about=["N1"],
        )
    ],
    "agree in": [
        act(
            "compress",
            text="Shuffled input costs 2 n ln n - 2.85 n comparisons; sorted, n(n-1)/2.",
            about=["N5", "C1"],
        )
    ],
}

task = json.load(sys.stdin)["brief"].split("\n\n")[1]
print(
    json.dumps(
        {
            "actions": next((each for cue, each in SESSIONS.items() if cue in task), []),
            "done": True,
            "cost_usd": 0,
        }
    )
)
