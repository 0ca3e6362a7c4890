"""Reading other tools' logs."""

import json
from pathlib import Path

import pytest

from ar.errors import ArError
from ar.records import Direction, Outcome
from ar.store.logs import read_log

LOWER, HIGHER = Direction.LOWER, Direction.HIGHER


@pytest.fixture
def tsv(tmp_path):
    def write(*lines: str, separator: str = "\t") -> Path:
        path = tmp_path / "results.tsv"
        path.write_text("\n".join(lines).replace("|", separator), encoding="utf-8")
        return path

    return write


@pytest.fixture
def jsonl(tmp_path):
    def write(*records: object) -> Path:
        path = tmp_path / "log.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        return path

    return write


def values(log):
    return [row.value for segment in log.segments for row in segment.rows]


def summary(log):
    return [(s.metric, s.direction, s.best and s.best.value) for s in log.segments]


@pytest.mark.parametrize("separator", ["\t", "\\t", ",", ";", " | ", "   "])
def test_zeros_that_fill_a_cell_never_win(tsv, separator):
    lines = [
        "commit|val_bpb|memory_gb|status|description",
        "0012e45|1.5|4.0|keep|baseline",
        "b|0.000000|0.0|crash|too wide",
        "c|0.000000|0.0|discard|too slow",
        "d|1.25|4.0|KEEP|deeper, narrower",
        "e|1.2|4.0|discard|better but ugly",
    ]
    log = read_log(tsv(*lines, separator=separator))
    assert summary(log) == [("val_bpb", LOWER, 1.25)]
    assert values(log) == [1.5, None, None, 1.25, 1.2]
    rows = log.segments[0].rows
    assert [row.is_baseline for row in rows] == [True, False, False, False, False]
    assert (rows[0].commit, rows[3].status, rows[3].description) == ("0012e45", "keep", "deeper, narrower")
    assert not log.skipped and "Inferred that lower" in log.notes[0]


def test_a_real_zero_wins(tsv):
    path = tsv("errors|status", "4|keep", "0|keep", "0|discard")
    assert values(read_log(path)) == [4, 0, 0]
    assert values(read_log(tsv("errors|status", "4|keep", "0|discard"))) == [4, None]
    assert values(read_log(tsv("passed|status", "0|keep", "3|keep"))) == [0, 3]


@pytest.mark.parametrize("rows", [[], ["a|N/A|crash|broke"]])
def test_the_config_beside_a_log_names_its_metric(tsv, tmp_path, rows):
    (tmp_path / "config.cfg").write_text("metric: pass rate\nmetric_grep: ^x:\nmetric_direction: higher\n")
    assert summary(read_log(tsv("commit|metric|status|description", *rows))) == [("pass rate", HIGHER, None)]


def test_comments_state_the_direction(tsv):
    path = tsv("# metric_direction: higher_is_better", "run|metric|status", "0|-9%|baseline", "1|-9%|no-op")
    assert summary(read_log(path)) == [("metric", HIGHER, -9)]


def test_ambiguity_names_its_flag(tsv):
    path = tsv("status|alpha|beta", "keep|1|2")
    with pytest.raises(ArError, match="alpha, beta. Pass --metric NAME"):
        read_log(path)
    with pytest.raises(ArError, match="no column gamma"):
        read_log(path, metric="gamma")
    with pytest.raises(ArError, match=r"--direction lower\|higher"):
        read_log(path, metric="beta")
    assert summary(read_log(path, metric="beta", direction=HIGHER)) == [("beta", HIGHER, 2)]
    with pytest.raises(ArError, match="--direction"):
        read_log(tsv("loss|status", "1|keep", "2|keep"))


def test_a_new_metric_starts_a_segment_and_a_repeated_header_does_not(tsv):
    path = tsv("loss|status", "3|keep", "loss|status", "2|keep", "status|accuracy", "keep|0.5", "keep|0.7")
    assert summary(read_log(path)) == [("loss", LOWER, 2), ("accuracy", HIGHER, 0.7)]
    path = tsv("metric_name|value|status", "loss|3|keep", "accuracy|0.5|keep")
    assert summary(read_log(path)) == [("loss", LOWER, 3), ("accuracy", HIGHER, 0.5)]


def test_rows_that_do_not_fit_are_counted(tsv):
    rows = ["9ms|keep|a", "fast|keep|b", "1s|keep|c", "2ms|maybe|d", "3ms", "4ms|keep|e5ms|keep|f"]
    log = read_log(tsv("time|status|description", *rows))
    assert values(log) == [9]
    assert [why.split(":")[0] for why in log.skipped] == [f"line {number}" for number in range(3, 8)]
    with pytest.raises(ArError, match="line 2: unknown status"):
        read_log(tsv("time|status", "1|maybe"))


def test_a_stray_quote_swallows_no_rows(tsv):
    rows = ['3|keep|"open', '2|keep|a 5"', '1|keep|"two', 'lines"']
    [segment] = read_log(tsv("loss|status|description", *rows)).segments
    assert [row.description for row in segment.rows] == ['"open', 'a 5"', "two\nlines"]


def test_commas_in_numbers(tsv):
    assert values(read_log(tsv("loss|status", "1,234|keep", "0,9|keep"))) == [1.234, 0.9]
    assert values(read_log(tsv("loss|status", "1,234|keep", "999.5|keep"))) == [1234, 999.5]
    with pytest.raises(ArError, match="line 2: the comma in '1,234'"):
        read_log(tsv("loss|status", "1,234|keep"))


def test_pi_config_lines_start_segments(jsonl):
    path = jsonl(
        {"type": "config", "metricName": "µs", "bestDirection": "lower"},
        {"metric": 40, "status": "keep", "metrics": {"bytes": 7}},
        {"metric": 0, "status": "crash"},
        ["not a run"],
        {"type": "config", "metricName": "score", "bestDirection": "higher"},
        {"metric": 4e-7, "status": "keep", "metrics": {"bytes": 5}},
    )
    log = read_log(path)
    assert summary(log) == [("µs", LOWER, 40), ("score", HIGHER, 4e-7)]
    assert log.skipped == ("line 4: not a JSON object on one line",)
    assert values(read_log(path, metric="bytes")) == [7, None, 5]


def test_autohand_takes_its_metric_from_the_file_beside_it(jsonl, tmp_path):
    (tmp_path / "config.json").write_text('{"metricName": "total", "direction": "higher"}')
    path = jsonl(
        {"metric": 2, "status": "kept", "hypothesis": "cache", "learned": "it helps"},
        {"metric": 0, "status": "checks_failed"},
        {"metric": 9, "status": "pending"},
    )
    log = read_log(path)
    assert summary(log) == [("total", HIGHER, 2)]
    kept, failed, pending = log.segments[0].rows
    assert (kept.hypothesis, kept.learned) == ("cache", "it helps")
    assert (failed.outcome, failed.value, pending.outcome) == (
        Outcome.CHECKS_FAILED,
        None,
        Outcome.INCONCLUSIVE,
    )


def test_what_is_not_a_log(tsv, tmp_path):
    with pytest.raises(ArError, match="not a file"):
        read_log(tmp_path)
    with pytest.raises(ArError, match="is empty"):
        read_log(tsv(""))
    with pytest.raises(ArError, match="no header"):
        read_log(tsv("a|1.5|keep|baseline"))
