"""A scripted Messages API on loopback, good enough for the real Claude Code client and the real SDK."""

import json
import sys
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-ant-dummy-0123456789abcdef"
USAGE = {"input_tokens": 1000, "output_tokens": 100}

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Turn:
    content: list = field(default_factory=list)
    stop_reason: str = "end_turn"
    status: int = 200
    error: dict | None = None
    headers: dict = field(default_factory=dict)
    fault: str = ""


def say(text):
    return Turn([{"type": "text", "text": text}])


def call(tool_name, /, **input):
    block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool_name, "input": input}
    return Turn([block], "tool_use")


def fail(status, message="scripted failure", headers=None):
    """An error. With status 200 it arrives inside the stream, as an overload can."""
    error = {"type": _ERROR_TYPES.get(529 if status == 200 else status, "api_error"), "message": message}
    return Turn(status=status, error=error, headers=headers or {})


def truncated(text='{"description": "cut sh'):
    return Turn(say(text).content, "max_tokens")


def refusal():
    return Turn(say("I cannot help with that.").content, "refusal")


def hang():
    """No answer until the server closes."""
    return Turn(fault="hang")


def drop():
    """The connection closes in the middle of the answer."""
    return Turn(say("{").content, fault="drop")


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content):
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def texts(body):
    """All system and user text of a request."""
    said = [message["content"] for message in body["messages"] if message["role"] != "assistant"]
    return "\n".join(map(_text, [body.get("system"), *said]))


def tool_results(body):
    """The text of every tool result so far, oldest first."""
    blocks = [block for message in body["messages"] for block in _blocks(message["content"])]
    return [_text(block.get("content")) for block in blocks if block["type"] == "tool_result"]


def _events(message):
    start = {**message, "content": [], "stop_reason": None, "usage": {**USAGE, "output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": end, "usage": {"output_tokens": USAGE["output_tokens"]}}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self._send(fail(404), b"{}")
        self.server.requests.append(body)
        try:
            turn = self.server.script(body)
        except Exception as error:
            self.server.mistakes.append(error)
            turn = fail(400, f"the script raised {error!r}")
        if turn.fault == "hang":
            return self.server.closing.wait()
        if turn.error:
            whole = {"type": "error", "error": turn.error}
        else:
            whole = {
                "id": f"msg_{uuid.uuid4().hex}",
                "type": "message",
                "role": "assistant",
                "model": body["model"],
                "content": turn.content,
                "stop_reason": turn.stop_reason,
                "stop_sequence": None,
                "usage": USAGE,
            }
        if turn.status != 200 or not body.get("stream"):
            return self._send(turn, json.dumps(whole).encode())
        events = [whole] if turn.error else _events(whole)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self._send(turn, stream.encode(), "text/event-stream")

    def _send(self, turn, payload, kind="application/json"):
        self.send_response(turn.status)
        for name, value in {"Content-Type": kind, "Content-Length": len(payload), **turn.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload[: len(payload) // 2] if turn.fault == "drop" else payload)


class MessagesServer(ThreadingHTTPServer):
    """`script(body)` returns each turn. An exception in it is raised again when the `with` block ends."""

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.mistakes = script, [], []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        if self.mistakes:
            raise self.mistakes[0]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)
