from random import Random

import pytest

from ar.measure import metrics


def read(stdout, name="score", grep="", stderr=b"", rng=None):
    out, err = metrics.Reader([name], grep), metrics.Reader([name], grep)
    data = stdout.encode()
    while data:
        size = rng.randint(1, 9) if rng else len(data)
        out.feed(data[:size])
        data = data[size:]
    err.feed(stderr)
    return metrics.conclude(out, err, stdout)[name].value


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("score: 0", 0),
        ("---\nscore:          -1.5\nsteps: 9\n", -1.5),
        ("METRIC score=1e-3\r\n", 0.001),
        ("score: 12ms", 12),
        ("score: 92%", 92),
        ("score: 3.5 ops/s (median of 5)", 3.5),
        ("total_score: 1\nscore_2: 3\nscore: 2", 2),
        ("score: 2\nMETRIC score=2.0", 2),
        ("\ufeff\x1b[32mscore: 7\x1b[0m", 7),
        ("50%\r99%\rscore: 7", 7),
        ("score: computing\nscore: 7", 7),
    ],
)
def test_values_are_read_however_the_stream_is_cut(output, value):
    assert {read(output, rng=Random(seed)) for seed in range(20)} == {value}


@pytest.mark.parametrize(
    "text",
    [
        "N/A",
        "nan",
        "inf",
        "-inf",
        "1e999",
        "1,234",
        "1 234",
        "3/4",
        "1m30s",
        "2 min 30 s",
        "1 hour, 5 minutes",
        "1.2.3",
    ],
)
def test_what_is_not_a_plain_number_is_refused(text):
    with pytest.raises(metrics.MetricError, match="not a plain, finite number"):
        read(f"score: {text}")


def test_two_values_fail_unless_metric_grep_is_set():
    with pytest.raises(metrics.MetricError, match="`score: 1` and `score: 2`"):
        read("score: 1\nscore: 2")
    assert read("score: 1\nscore: 2\nscore_b: 3", grep="^score") == 2


def test_metric_grep_and_names_are_literal():
    name = "a * 1e6 + µ"
    assert read(f"METRIC a=1\nMETRIC {name}=5", name) == 5
    assert read(f"METRIC {name}=5", name, grep=f"^METRIC {name}=") == 5


def test_standard_error_is_the_second_choice():
    assert (read("score: 1", stderr=b"score: 2"), read("", stderr=b"score: 2")) == (1, 2)


def test_a_missing_metric_names_those_that_were_printed():
    with pytest.raises(metrics.MetricError, match=r"it printed Score, time"):
        read("Score: 1\nMETRIC time=2")
