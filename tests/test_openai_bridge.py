"""The example bridge, against an OpenAI-compatible server on loopback."""

import json
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from projects import ROOT

from ar.models import ModelError, Request, Trouble
from ar.models.command import Command
from ar.strategy.brief import schema

SCHEMA = schema({"description": {"type": "string"}})


@pytest.fixture
def ask(tmp_path, monkeypatch):
    (tmp_path / "value.txt").write_text("100\n")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def ask(content, status=200, mode="propose"):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                ask.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status if self.path == "/v1/chat/completions" else 404)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            bridge = [sys.executable, "-S", str(ROOT / "examples/bridges/openai_compatible.py")]
            line = shlex.join([*bridge, "--base-url", f"http://127.0.0.1:{server.server_port}/v1"])
            return Command(line).ask(
                Request(mode, "the brief", SCHEMA, tmp_path, 30, "rules", ("value.txt",))
            )

    return ask


def proposal(path="value.txt", old="100"):
    return json.dumps({"description": "smaller", "edits": [{"path": path, "old": old, "new": "90"}]})


def test_a_proposal_is_applied(ask, tmp_path):
    reply = ask(proposal())
    assert (reply.data, reply.cost_usd) == ({"description": "smaller"}, None)
    assert (tmp_path / "value.txt").read_text() == "90\n"
    assert "=== value.txt ===\n100" in ask.body["messages"][1]["content"]


def test_other_modes_pass_through(ask):
    assert ask('```json\n{"score": 3}\n```', mode="judge").data == {"score": 3}
    assert ask.body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert ask.body["messages"][1]["content"] == "the brief"


@pytest.mark.parametrize(
    ("content", "status", "trouble"),
    [
        ("bad key dummy-secret", 401, Trouble.FATAL),
        ("loading", 503, Trouble.TRANSIENT),
        ("prose", 200, Trouble.BROKEN),
        (proposal(old="absent"), 200, Trouble.BROKEN),
        (proposal("other.txt", ""), 200, Trouble.BROKEN),
    ],
)
def test_failures(content, status, trouble, ask, tmp_path):
    with pytest.raises(ModelError) as caught:
        ask(content, status)
    assert caught.value.trouble == trouble and "dummy-secret" not in str(caught.value)
    assert not (tmp_path / "other.txt").exists()
