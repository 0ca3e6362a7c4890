"""Real vault processes, on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ar.errors import ArError
from ar.research import vault

TOKEN = "a-token-for-the-tests"
SCORE = 'echo ran >> "$AR_SEALED.runs"; echo "score: $(($(cat "$AR_SEALED") + $(cat sub/guess)))"'
GUESS = {"sub/guess": "2"}


@pytest.fixture
def start(project, monkeypatch):
    monkeypatch.setenv("AR_VAULT_TOKEN", TOKEN)
    project.write({"sealed": "4000\n"})
    servers = []

    def start(command=SCORE):
        servers.append(project.start("vault", "sealed", "--eval", command, "--json"))
        return json.loads(next(line for line in servers[-1].stdout if line.startswith("{")))["url"]

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def test_refusals_spend_nothing(start):
    url = start()
    with pytest.raises(ArError, match="Wrong token"):
        vault.ask(url, "wrong", {"big": "x" * (4 << 20)}, "score")
    for files in ({"../out": ""}, {"a//b": ""}, {"a\0": ""}, {"a": "", "a/b": ""}, {"a": 1}):
        with pytest.raises(ArError, match="plain relative path"):
            vault.ask(url, TOKEN, files, "score")
    with pytest.raises(ArError, match="at most"):
        vault.ask(url, TOKEN, dict.fromkeys(map(str, range(vault.MAX_FILES + 1)), ""), "score")
    with pytest.raises(ArError, match="limit"):
        vault.ask(url, TOKEN, {"big": "x" * vault.MAX_BYTES}, "score")
    assert vault.ask(url, TOKEN, GUESS, "score") == 4002


def test_one_use_among_racing_clients_and_servers(start, project):
    def ask(url):
        try:
            return vault.ask(url, TOKEN, GUESS, "score")
        except ArError as error:
            assert "already spent" in str(error)

    with ThreadPoolExecutor(8) as pool:
        assert list(filter(None, pool.map(ask, [start(), start()] * 4))) == [4002]
    assert project.read("sealed.runs") == "ran\n"


def test_a_crash_spends_the_use_for_good_and_shows_nothing(start):
    url = start('echo "leaked $(cat "$AR_SEALED")"; exit 9')
    with pytest.raises(ArError, match="use is spent") as failure:
        vault.ask(url, TOKEN, {}, "score")
    assert "leaked" not in str(failure.value)
    with pytest.raises(ArError, match="already spent"):
        vault.ask(start(), TOKEN, GUESS, "score")


def test_the_command_does_not_get_the_token(start):
    assert vault.ask(start('echo "length: ${#AR_VAULT_TOKEN}"'), TOKEN, {}, "length") == 0


def test_bad_settings_are_explained(project):
    assert "AR_VAULT_TOKEN" in project.run("vault", "value.txt", "--eval", "true", status=1).stderr
    with pytest.raises(ArError, match="http"):
        vault.ask("value.txt", TOKEN, {}, "score")
