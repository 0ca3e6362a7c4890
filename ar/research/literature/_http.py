"""One GET, bounded in bytes and time, to an address that was checked first."""

import http.client
import ipaddress
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from email.message import Message
from urllib.parse import quote, urlsplit, urlunsplit

from ar import cancel
from ar.errors import ArError

MAX_BYTES = 5_000_000
SECONDS = 30.0

_AGENT = "ar-autoresearch/0.1"
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Older Pythons call some of these global. 6to4 and Teredo can wrap a private IPv4 address.
_SPECIAL = [
    ipaddress.ip_network(block)
    for block in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")
]

Guard = Callable[[str, Sequence[str]], None]
"""Given a host and all its addresses, raises ArError unless we may connect."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Message
    body: bytes
    """At most MAX_BYTES."""
    cut: bool
    """Whether there was more."""


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _SPECIAL)


def require_public(host: str, addresses: Sequence[str]) -> None:
    if not all(map(is_public, addresses)):
        raise ArError(f"{host} is not a public address, and only public sources are read")


def get(url: str, headers: Mapping[str, str], *, deadline: float, guard: Guard | None) -> Response:
    """Follows no redirect. `deadline` is on the monotonic clock. No error quotes the query or a header."""
    cancel.check()
    answer: Future[Response] = Future()
    opened: list[socket.socket] = []

    def work() -> None:
        try:
            answer.set_result(_exchange(url, headers, deadline, guard, opened))
        except Exception as error:
            answer.set_exception(error)

    # A socket's timeout bounds neither a name lookup nor a server that drips bytes, so we wait from outside.
    threading.Thread(target=work, daemon=True).start()
    try:
        while not wait([answer], timeout=0.05).done:
            cancel.check()
            _left(deadline)
        return answer.result()
    except TimeoutError:
        raise ArError("no complete answer came in time") from None
    except OSError as error:
        raise ArError(f"the connection failed ({error.strerror or type(error).__name__})") from None
    except (ValueError, http.client.InvalidURL):
        raise ArError("the URL or a header is malformed") from None
    except http.client.HTTPException as error:
        raise ArError(f"the answer is not complete HTTP ({type(error).__name__})") from None
    finally:
        for sock in opened:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _exchange(
    url: str, headers: Mapping[str, str], deadline: float, guard: Guard | None, opened: list[socket.socket]
) -> Response:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ArError("it is not an http(s) URL")
    if parts.username is not None:
        raise ArError("a URL may not hold a user name or password")
    host, secure = parts.hostname.encode("idna").decode(), parts.scheme == "https"
    usual = 443 if secure else 80
    port = usual if parts.port is None else parts.port
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if guard:
        guard(host, addresses)
    connection = http.client.HTTPConnection(host, port)
    connection.default_port = usual
    target = quote(urlunsplit(("", "", parts.path or "/", parts.query, "")), safe="%/?&=+:;,@!$'()*[]")
    with ExitStack() as stack:
        sock = stack.enter_context(_connect(addresses, port, deadline))
        if secure:
            sock = stack.enter_context(ssl.create_default_context().wrap_socket(sock, server_hostname=host))
        opened.append(sock)
        sock.settimeout(_left(deadline))
        # With a socket in place, http.client does not look the name up again, to get another address.
        connection.sock = sock
        connection.request("GET", target, headers={"User-Agent": _AGENT, "Connection": "close", **headers})
        reply = stack.enter_context(closing(connection.getresponse()))
        body = reply.read(MAX_BYTES + 1)
        if len(body) <= MAX_BYTES and reply.length:
            raise http.client.IncompleteRead(b"")
        return Response(reply.status, reply.headers, body[:MAX_BYTES], len(body) > MAX_BYTES)


def _connect(addresses: Sequence[str], port: int, deadline: float) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), min(5, _left(deadline)))
    return socket.create_connection((addresses[-1], port), _left(deadline))
