"""The real SDK and the real Claude Code client, against a scripted server."""

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from claude_client import client_bin
from messages_server import (
    KEY,
    MessagesServer,
    call,
    drop,
    fail,
    hang,
    refusal,
    say,
    texts,
    tool_results,
    truncated,
)
from projects import write

from ar import cancel
from ar.errors import ArError
from ar.models import ModelError, Request, Trouble, prices
from ar.models.api import MAX_TURNS, Api
from ar.models.claude import Claude
from ar.strategy.brief import schema

SCHEMA = schema(
    {"description": {"type": "string"}, "hypothesis": {"type": "string"}, "predict": {"type": "number"}}
)

MODEL = "claude-opus-5-6"
TURN_USD = 0.006
ANSWER = {"description": "smaller", "hypothesis": "less is less", "predict": 5}

both = pytest.mark.parametrize("kind", [Api, Claude])


def answer(kind):
    return call("StructuredOutput", **ANSWER) if kind is Claude else say(json.dumps(ANSWER))


def put(kind, path):
    if kind is Claude:
        return call("Write", file_path=str(path), content="new\n")
    return call("write", path=str(path), content="new\n")


@pytest.fixture
def work(tmp_path):
    write(
        tmp_path, {"work/value.txt": "100\n", "work/other.txt": "needle\n", "outside/file.txt": "private\n"}
    )
    return tmp_path / "work"


@pytest.fixture
def ask(work, home, monkeypatch):
    """Plays the turns in order and repeats the last. `ask.requests` is what the server was sent."""

    def ask(kind, *turns, model=MODEL, env=None, **changes):
        path = ["/usr/bin", "/bin"]
        if kind is Claude:
            path = [str(client_bin()), str(Path(shutil.which("node") or "/bin/node").parent), *path]
        request = Request("propose", "the brief", SCHEMA, work, 30, "the rules", ("value.txt",))
        server = MessagesServer(lambda _: turns[min(len(server.requests), len(turns)) - 1])
        ask.requests = server.requests
        with server, monkeypatch.context() as patch:
            for name in list(os.environ):
                patch.delenv(name)
            own = {"PATH": os.pathsep.join(path), "HOME": str(home), "CLAUDE_CODE_MAX_RETRIES": "0"}
            for name, value in {**own, **server.env, **(env or {})}.items():
                if value:
                    patch.setenv(name, value)
            try:
                return kind(model).ask(replace(request, **changes))
            except ModelError as error:
                return error

    return ask


@both
def test_reads_searches_edits_and_answers(kind, ask, work):
    value = str(work / "value.txt")
    turns = [
        call("read", path=value),
        call("search", text="NEEDLE"),
        call("edit", path=value, old="100", new="90"),
    ]
    if kind is Claude:
        edit = call("Edit", file_path=value, old_string="100", new_string="90")
        turns = [call("Read", file_path=value), call("Grep", pattern="needle"), edit]
    reply = ask(kind, *turns, answer(kind), env={"CLAUDECODE": "1"})
    assert (reply.data, reply.cost_usd) == (ANSWER, pytest.approx(4 * TURN_USD))
    assert (work / "value.txt").read_text() == "90\n"
    read, found, _ = tool_results(ask.requests[-1])
    assert "100" in read and "other.txt" in found
    assert "the brief" in texts(ask.requests[0]) and "the rules" in texts(ask.requests[0])
    assert "cache_control" in json.dumps(ask.requests[-1]["messages"])


@both
@pytest.mark.parametrize(
    ("editable", "allowed", "denied"),
    [
        (("a.py", "src"), ["a.py", "src/deep/b.py"], ["b.py", "lib/a.py", "src2/b.py", "src/link/c.py"]),
        ((".",), ["a.py", "lib/b.py"], ["../outside/a.py", "src/link/c.py", ".git/hooks/x"]),
        (
            ("[id] (a, b).py", "*.txt", "a).py"),
            ["[id] (a, b).py", "*.txt", "a).py"],
            ["i (a, b).py", "b.txt"],
        ),
    ],
)
def test_only_targets_can_be_written(kind, editable, allowed, denied, ask, work):
    write(work, {"src/old.py": "", ".claude/settings.json": '{"permissions": {"allow": ["Edit", "Write"]}}'})
    (work / "src/link").symlink_to(work.parent / "outside")
    names = allowed + denied
    reply = ask(kind, *(put(kind, work / name) for name in names), answer(kind), editable=editable)
    assert reply.data == ANSWER
    assert [name for name in names if (work / name).exists()] == allowed


@both
def test_nothing_outside_the_worktree_can_be_read(kind, ask, work):
    (work / "link.txt").symlink_to(work.parent / "outside/file.txt")
    paths = [str(work / "link.txt"), str(work / "../outside/file.txt")]
    turns = [call("Read", file_path=path) if kind is Claude else call("read", path=path) for path in paths]
    search = (
        call("Grep", pattern="priv", output_mode="content") if kind is Claude else call("search", text="priv")
    )
    ask(kind, *turns, search, answer(kind))
    assert not any("private\n" in f"{result}\n" for result in tool_results(ask.requests[-1]))


@both
def test_without_targets_there_are_no_tools(kind, ask, work):
    assert ask(kind, put(kind, work / "a.py"), answer(kind), editable=()).data == ANSWER
    offered = {tool["name"] for tool in ask.requests[0].get("tools", [])}
    assert offered <= {"StructuredOutput", "DeferredToolPlaceholder"}
    assert not (work / "a.py").exists()


@both
@pytest.mark.parametrize(
    ("turn", "trouble", "words", "paid"),
    [
        (fail(401, f"invalid x-api-key {KEY}"), Trouble.FATAL, "ANTHROPIC_API_KEY", False),
        (fail(404), Trouble.FATAL, "--model", False),
        (fail(400, "Your credit balance is too low"), Trouble.FATAL, "Add credit", False),
        (fail(429), Trouble.TRANSIENT, "429", False),
        (fail(529), Trouble.TRANSIENT, "529", False),
        (fail(200), Trouble.TRANSIENT, "200", False),
        (truncated(), Trouble.BROKEN, "cut off", True),
        (refusal(), Trouble.BROKEN, "refused", True),
        (say(f"I think {KEY} is nice."), Trouble.BROKEN, "prose", True),
    ],
)
def test_failures(kind, turn, trouble, words, paid, ask):
    error = ask(kind, turn)
    assert (error.trouble, error.cost_usd > 0) == (trouble, paid)
    assert words in str(error) and KEY not in str(error)


@both
def test_a_dropped_connection_is_waited_out(kind, ask):
    assert ask(kind, drop()).trouble == Trouble.TRANSIENT


@both
def test_a_bad_key_of_any_shape_stops_at_once_and_is_not_shown(kind, ask):
    env = {"ANTHROPIC_API_KEY": "gateway-secret", "CLAUDE_CODE_MAX_RETRIES": ""}
    error = ask(kind, fail(401, "who is gateway-secret?"), env=env)
    assert error.trouble == Trouble.FATAL and "gateway-secret" not in str(error)
    assert len(ask.requests) <= 3


@both
def test_a_timeout_carries_what_was_spent(kind, ask, work):
    error = ask(kind, put(kind, work / "a.py"), hang(), timeout=3 if kind is Claude else 1)
    assert error.trouble == Trouble.BROKEN and "timed out" in str(error)
    assert 0 < error.cost_usd <= TURN_USD


@both
def test_stop_is_heard_while_waiting(kind, ask):
    with pytest.raises(cancel.Cancelled), cancel.when(lambda: "stop" * len(ask.requests)):
        ask(kind, hang())


@both
def test_the_budget_ends_a_conversation(kind, ask, work):
    error = ask(kind, put(kind, work / "a.py"), max_usd=1.5 * TURN_USD)
    assert "budget" in str(error) and error.cost_usd == pytest.approx(2 * TURN_USD)


@both
def test_an_unknown_price_is_not_zero(kind, ask):
    assert ask(kind, answer(kind), model="llama").cost_usd is None


def test_a_usage_limit_tells_when_it_ends(ask):
    reset = int(time.time()) + 3600
    limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    env = {
        "ANTHROPIC_API_KEY": "",
        "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy",
        "CLAUDE_CODE_MAX_RETRIES": "",
    }
    error = ask(Claude, fail(429, headers=headers), env=env)
    assert (error.trouble, error.retry_at) == (Trouble.LIMIT, reset)
    assert ask(Api, fail(429, headers={"retry-after": 3600})).retry_at == pytest.approx(reset, abs=30)


def test_what_is_missing_is_named(ask, work):
    for env, remedy in [({"ANTHROPIC_API_KEY": ""}, "/login"), ({"PATH": str(work)}, "npm install")]:
        error = ask(Claude, answer(Claude), env=env)
        assert error.trouble == Trouble.FATAL and remedy in str(error)
    assert ask(Api, answer(Api), env={"ANTHROPIC_BASE_URL": "no scheme"}).trouble == Trouble.FATAL


def test_billing_names_who_pays(monkeypatch):
    assert (
        "login" in Claude().billing and "unknown" in Api("llama").billing and "unknown" not in Api().billing
    )
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert "API key" in Claude().billing


def test_the_api_loop_survives_slips(ask, work):
    slips = [call("edit", path="value.txt", old="0", new="1"), call("write", path="value.txt", content=5)]
    slips += [call("read"), call("bash"), call("read", path="a\0b"), fail(529), say("Done!")]
    assert ask(Api, *slips, say(f"```json\n{json.dumps(ANSWER)}\n```")).data == ANSWER
    assert (work / "value.txt").read_text() == "100\n"
    echoed = [block for sent in ask.requests[-1]["messages"] for block in sent["content"] if "text" in block]
    assert all(set(block) <= {"type", "text", "cache_control"} for block in echoed)


def test_the_api_loop_is_bounded(ask):
    assert ask(Api, call("read", path=".")).trouble == Trouble.BROKEN
    assert len(ask.requests) == MAX_TURNS and ask.requests[-1]["tool_choice"] == {"type": "none"}


def test_users_extend_the_prices(ask):
    write(prices.own_table().parent, {"prices.yaml": "llama: {input: 1, output: 10}"})
    assert ask(Api, answer(Api), model="llama").cost_usd == pytest.approx(0.002)
    prices.own_table().write_text("llama: {input: -1, output: 10}")
    with pytest.raises(ArError, match="not a price table"):
        prices.price_of("llama")
