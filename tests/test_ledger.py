import sqlite3
from contextlib import closing

import pytest
from projects import attempt


def tamper(project, script):
    with closing(sqlite3.connect(project.state / "ledger.db")) as db:
        db.executescript("DROP TRIGGER no_update; DROP TRIGGER no_delete;" + script)


def test_records_cannot_be_changed_by_accident(project):
    project.setup()
    with closing(sqlite3.connect(project.state / "ledger.db")) as db:
        for statement in ("DELETE FROM records", "UPDATE records SET author = 'x'"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                db.execute(statement)


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (
            "UPDATE records SET data = replace(data, '100', '99') WHERE seq = 5",
            "Record 5 (Evaluation) was altered",
        ),
        (
            "UPDATE records SET signature = 'x' WHERE seq = 6",
            "Record 6 (Evaluation) was altered: its signature",
        ),
        ("DELETE FROM records WHERE seq = 7", "Record 7 is missing"),
        ("DELETE FROM records WHERE seq > 14", "Record 15 is missing"),
        (
            "UPDATE records SET seq = -seq WHERE seq IN (5, 6); UPDATE records SET seq = 11 + seq WHERE seq < 0",
            "Record 5 (Evaluation) is out of order",
        ),
    ],
)
def test_verify_names_the_first_bad_record(project, script, problem):
    experiment = project.setup()
    attempt(experiment, 90)
    assert experiment.verify().ok
    tamper(project, script)
    assert problem in project.run("verify", status=1).stderr


def test_a_lost_key_stops_nothing_and_verify_says_what_it_could_not_check(project, home):
    signed = project.setup().verify().records
    key = home / ".config/autoresearch/signing.key"
    assert key.stat().st_mode & 0o077 == 0
    key.unlink()
    assert project.json("run", "--model-cmd", project.bridge("put(1); answer()"))["outcome"] == "accepted"
    result = project.json("verify")
    assert result["ok"] and result["unchecked"] == [[1, signed]] and result["records"] > signed


def test_a_newer_format_is_refused(project):
    project.setup()
    tamper(project, "PRAGMA user_version = 99")
    assert "Upgrade ar" in project.run("status", "x", status=1).stderr


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: b"junk" * 999, lambda data: data[:9000]])
def test_a_damaged_ledger_gets_a_message_and_is_not_overwritten(project, damage):
    project.setup().close()
    ledger = project.state / "ledger.db"
    ledger.write_bytes(damaged := damage(ledger.read_bytes()))
    assert "is damaged" in project.run("next", status=1).stderr
    assert ledger.read_bytes() == damaged
