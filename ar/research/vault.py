"""An evaluator in a process of its own, which alone holds sealed data and answers once, with one number."""

import hmac
import http.client
import json
import math
import os
import re
import socketserver
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

from ar import process, text
from ar.errors import ArError
from ar.measure import jobs

TOKEN_VARIABLE = "AR_VAULT_TOKEN"
MAX_BYTES = 16 << 20
MAX_FILES = 1000
TIMEOUT = 3600.0
"""For the command, in seconds."""


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class _Vault:
    data: Path
    command: str
    state: Path

    def evaluate(self, files: Mapping[str, str], metric: str) -> float:
        with tempfile.TemporaryDirectory(prefix="ar-vault-", ignore_cleanup_errors=True) as folder:
            _unpack(files, Path(folder))
            self._spend()
            env = process.environment() | {"AR_SEALED": str(self.data)}
            env.pop(TOKEN_VARIABLE, None)
            result = jobs.execute(jobs.Job(self.command, Path(folder), env, TIMEOUT, [metric]))
        if result.error or not math.isfinite(result.values.get(metric, math.nan)):
            # Not even the exit status: the submitted code could spell the data with it.
            message = f"The evaluation failed or did not print {metric}. The single use is spent."
            raise _Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, message)
        return result.values[metric]

    def _spend(self) -> None:
        """Of any number of threads and processes, one creates the file. It is on disk before anything runs."""
        try:
            marker = os.open(self.state, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise _Refusal(HTTPStatus.GONE, "Its single use is already spent. Seal new data.") from None
        for descriptor in (marker, os.open(self.state.parent, os.O_RDONLY)):
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def serve(
    data: Path,
    command: str,
    state: Path,
    token: str,
    host: str = "127.0.0.1",
    port: int = 0,
    announce: Callable[[str], None] = lambda url: None,
) -> None:
    """Serve until interrupted. `state` is a file that exists once the use is spent; `announce` gets the URL."""
    _check_token(token)
    if not data.exists():
        raise ArError(f"{data} does not exist. Name the file or folder to seal.")
    if not command.strip():
        raise ArError("The vault's command is empty. Give one that prints the metric.")
    if state.is_dir():
        raise ArError(f"{state} is a folder. Name a file in which the vault can record its use.")
    vault = _Vault(data.resolve(), command, state.absolute())
    try:
        state.parent.mkdir(parents=True, exist_ok=True)
        server = _Server((host, port), vault, token)
    except (OSError, OverflowError) as error:
        raise ArError(
            f"The vault cannot start on {host}:{port}: {error}. Check the port and paths."
        ) from None
    with server:
        announce(f"http://{host}:{server.server_address[1]}")
        server.serve_forever()


def ask(url: str, token: str, files: Mapping[str, str], metric: str) -> float:
    """One request. It follows no redirect and uses no proxy, either of which would get the token."""
    _check_token(token)
    body = json.dumps({"files": dict(files), "metric": metric}).encode()
    if len(body) > MAX_BYTES:
        raise ArError(f"The files exceed the vault's limit of {MAX_BYTES >> 20} MB. Send fewer.")
    connection, path = _connect(url)
    try:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        reply = json.loads(response.read(1 << 16))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ArError(f"The vault at {url} gave no usable answer ({error}). Its use may be spent.") from None
    finally:
        connection.close()
    match reply:
        case {"value": float(value)} if response.status == HTTPStatus.OK and math.isfinite(value):
            return value
        case {"error": str(message)}:
            raise ArError(f"The vault at {url} says: {text.one_line(message, 300)}")
    raise ArError(f"{url} did not answer as a vault does. Check the URL.")


def _connect(url: str) -> tuple[http.client.HTTPConnection, str]:
    kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
    try:
        parts = urlsplit(url)
        if parts.scheme not in kinds or not parts.hostname:
            raise ValueError("not an http(s) URL")
        connection = kinds[parts.scheme](parts.hostname, parts.port, timeout=30)
        connection.connect()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ArError(
            f"The vault at {url} cannot be reached ({error}). Check the URL and that it runs."
        ) from None
    connection.sock.settimeout(TIMEOUT + 60)
    return connection, parts.path or "/"


def _check_token(token: str) -> None:
    if not re.fullmatch(r"[!-~]{1,1000}", token):
        raise ArError(f"Set {TOKEN_VARIABLE} to the vault's token: a long random word of ASCII characters.")


def _unpack(files: Mapping[str, str], folder: Path) -> None:
    if len(files) > MAX_FILES:
        raise _Refusal(HTTPStatus.BAD_REQUEST, f"Send at most {MAX_FILES} files. Nothing was spent.")
    for name, content in files.items():
        problem = (
            f"{text.one_line(name, 80)!r} is not a text file with a plain relative path. Nothing was spent."
        )
        if not isinstance(content, str) or {"", ".", "..", ".git"} & set(name.lower().split("/")):
            raise _Refusal(HTTPStatus.BAD_REQUEST, problem)
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode())
        except (OSError, ValueError, RecursionError):
            raise _Refusal(HTTPStatus.BAD_REQUEST, problem) from None


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: tuple[str, int], vault: _Vault, token: str) -> None:
        self.vault, self.token = vault, token
        super().__init__(address, _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_POST(self) -> None:
        reply: dict[str, float | str]
        try:
            status, reply = HTTPStatus.OK, {"value": float(self.server.vault.evaluate(*self._read()))}
        except _Refusal as refusal:
            status, reply = refusal.status, {"error": str(refusal)}
        except OSError as error:
            status, reply = HTTPStatus.INTERNAL_SERVER_ERROR, {"error": f"It failed: {error.strerror}."}
        body = json.dumps(reply).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def _read(self) -> tuple[dict[str, str], str]:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,12}", length) or int(length) > MAX_BYTES:
            raise _Refusal(HTTPStatus.BAD_REQUEST, f"Send a Content-Length of at most {MAX_BYTES} bytes.")
        offered = self.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {self.server.token}".encode()):
            # Closing with the body unread would reset the connection before the client sees why.
            left = int(length)
            while left and (chunk := self.rfile.read(min(left, 1 << 16))):
                left -= len(chunk)
            raise _Refusal(
                HTTPStatus.UNAUTHORIZED, f"Wrong token. Check {TOKEN_VARIABLE}. Nothing was spent."
            )
        with suppress(ValueError, RecursionError):
            match json.loads(self.rfile.read(int(length))):
                case {"files": dict(files), "metric": str(metric)} if metric.strip() and len(metric) <= 200:
                    return files, metric
        raise _Refusal(HTTPStatus.BAD_REQUEST, "Send JSON with `files` and `metric`. Nothing was spent.")

    def log_message(self, format: str, *args: object) -> None:
        """Quiet: a request line is a stranger's text."""
