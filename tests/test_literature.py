"""Every connection here goes to a loopback server that the test started."""

import json
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from ar import cancel
from ar.errors import ArError
from ar.research.literature import Found, Paper, _http, _search, read, search
from ar.research.literature._markup import text_of
from ar.research.literature._papers import merged


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.seen.append(self)
        replies = self.server.replies
        status, headers, body = replies.pop(0) if len(replies) > 1 else replies[0]
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body.encode()] if isinstance(body, str) else body:
                self.wfile.write(chunk)

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    """Starts a server that gives its replies in order, and repeats the last."""
    servers = []

    def start(*replies, tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.replies, server.seen = list(replies), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def services(home, serve, monkeypatch):
    found = {"arxiv": serve(arxiv()), "openalex": serve(openalex()), "crossref": serve(crossref())}
    for name, server in found.items():
        monkeypatch.setenv(f"AR_{name.upper()}_URL", server.url)
    for name in ("OPENALEX_API_KEY", "CROSSREF_API_KEY", "CROSSREF_MAILTO"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(_search, "_not_before", {})
    return found


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr(_http, "is_public", lambda address: address == "127.0.0.1")


def arxiv(entries="", status=200):
    return status, {}, f'<feed xmlns="http://www.w3.org/2005/Atom"><id>{"x" * 300}</id>{entries}</feed>'


def openalex(*works):
    return 200, {}, json.dumps({"results": works})


def crossref(*works):
    return 200, {}, json.dumps({"message": {"items": works}})


def dated(title, *parts):
    return {"title": [title], "issued": {"date-parts": [parts]}}


def page(body, kind="text/html"):
    return 200, {"Content-Type": kind}, body


def drip():
    while True:
        time.sleep(0.02)
        yield b"x"


def titles(found):
    return [paper.title for paper in found.papers]


def test_three_records_of_one_work_become_one_paper(services):
    entry = """<entry><id>http://arxiv.org/abs/2001.00001v2</id><title>Fast\n sorting</title>
    <published>2020-01-05T10:00:00Z</published><author><name>A. Roe</name></author></entry>"""
    services["arxiv"].replies = [arxiv(entry)]
    work = {
        "title": "Sorting, faster",
        "doi": "https://doi.org/10.1/ABC",
        "publication_date": None,
        "primary_location": {"landing_page_url": "https://arxiv.org/pdf/2001.00001"},
        "abstract_inverted_index": {"sort": [1, 3], "We": [0], "and": [2]},
    }
    services["openalex"].replies = [openalex(work, {"title": None})]
    authors = [{"given": "Ann", "family": "Roe"}, {"name": "A Group"}]
    services["crossref"].replies = [crossref(dated("Third", 2021) | {"DOI": "10.1/abc", "author": authors})]
    paper = Paper(
        "Fast sorting",
        ("Ann Roe", "A Group"),
        "2020-01-05",
        "10.1/abc",
        "http://arxiv.org/abs/2001.00001v2",
        "We sort and sort",
        ("arxiv", "crossref", "openalex"),
    )
    assert search("sorting") == Found((paper,), ())


def test_titles_merge_unless_the_authors_differ_and_a_record_can_join_two():
    papers = [Paper("Gödel: a Life", ("A. Roe",)), Paper("godel a life.", ("Roe, Ann",))]
    assert len(merged(papers)) == 1
    assert len(merged([*papers, Paper("Gödel: a Life", ("A. Poe",))])) == 2
    assert len(merged([Paper("One"), Paper("Two", doi="10.1/a"), Paper("One", doi="10.1/a")])) == 1
    assert len(merged([Paper("排序"), Paper("搜索"), Paper("?"), Paper("!")])) == 4


def test_the_cut_off_passes_only_what_is_certainly_earlier(services):
    dates = [(2019,), (2020,), (2020, 5), (2020, 6), (2020, 6, 14), (2020, 6, 15), (None,), (2019, 13)]
    services["crossref"].replies = [crossref(*(dated(f"p{n}", *parts) for n, parts in enumerate(dates)))]
    services["openalex"].replies = [openalex({"title": "year only", "publication_date": "2020-01-01"})]
    assert titles(search('the "fast" OR sort:', before=date(2020, 6, 15))) == ["p0", "p2", "p4"]
    asked = {name: server.seen[0].query for name, server in services.items()}
    assert asked["arxiv"]["search_query"] == (
        "all:fast AND all:sort AND submittedDate:[190001010000 TO 202006142359]"
    )
    assert asked["openalex"]["filter"] == "to_publication_date:2020-06-14"
    assert asked["crossref"]["filter"] == "until-pub-date:2020-06-14"
    assert len(search("sort").papers) == 9


def test_paging_refills_after_the_cut_off_and_a_later_failure_keeps_earlier_pages(services):
    pages = [crossref(dated("a", None), dated("b", None)), crossref(dated("c", 2001), dated("d", None))]
    services["crossref"].replies = [*pages, (400, {}, "")]
    found = search("x", before=date(2020, 1, 1), limit=2)
    assert (titles(found), found.failures) == (["c"], ("crossref: HTTP 400",))
    assert [request.query["offset"] for request in services["crossref"].seen] == ["0", "2", "4"]


ERROR = "<entry><id>http://arxiv.org/api/errors#bad</id><summary>bad start</summary></entry>"


@pytest.mark.parametrize(
    ("name", "reply", "said"),
    [
        ("arxiv", arxiv(ERROR), "bad start"),
        ("arxiv", arxiv(ERROR, 400), "HTTP 400 (bad start)"),
        ("arxiv", page("<html>Down</html>"), "documented format"),
        ("openalex", page('{"results": [3]}'), "documented format"),
        ("openalex", (429, {"Retry-After": "0"}, ""), "set OPENALEX_API_KEY"),
        ("crossref", (302, {"Location": "/elsewhere"}, ""), "HTTP 302"),
        ("crossref", (200, {"Content-Length": "99"}, "{"), "not complete"),
    ],
)
def test_a_failure_is_reported(services, name, reply, said):
    services[name].replies = [reply]
    (failure,) = search("x").failures
    assert failure.startswith(name) and said in failure
    assert all(server.seen for server in services.values())


def test_a_short_wait_is_retried_and_a_long_one_is_remembered(services):
    services["crossref"].replies = [(503, {"Retry-After": "0"}, ""), crossref(dated("a", 2001))]
    services["openalex"].replies = [(429, {"Retry-After": "3600"}, "")]
    assert titles(search("x")) == ["a"]
    assert "try again in" in search("x").failures[0]
    assert len(services["openalex"].seen) == 1


def test_requests_to_a_service_are_paced(services, monkeypatch):
    provider = replace(_search.PROVIDERS[0], default_url=services["arxiv"].url)
    monkeypatch.setattr(_search, "PROVIDERS", (provider,))
    waits = []
    monkeypatch.setattr(cancel, "sleep", waits.append)
    search("x")
    search("y")
    assert waits[0] <= 0 and 2 < waits[1] <= 3


def test_keys_reach_their_own_service_and_no_message(services, monkeypatch):
    monkeypatch.setenv("OPENALEX_API_KEY", "sesame/1")
    monkeypatch.setenv("CROSSREF_API_KEY", "sesame2")
    services["openalex"].replies = [(401, {}, "bad sesame/1 in ?api_key=sesame%2F1")]
    services["crossref"].replies = [(401, {}, "x" * 243 + "sesame2" * 3)]
    failures = search("x").failures
    assert len(failures) == 2 and "sesame" not in str(failures)
    assert services["openalex"].seen[0].query["api_key"] == "sesame/1"
    assert services["crossref"].seen[0].headers["Crossref-Plus-API-Token"] == "Bearer sesame2"
    assert "sesame" not in services["arxiv"].seen[0].path + str(services["arxiv"].seen[0].headers)
    monkeypatch.setenv("CROSSREF_API_KEY", "sesame\n2")
    assert "sesame" not in str(search("x").failures)


@pytest.mark.parametrize(("query", "limit"), [(" ?", 1), ("x", 0), ("x", 201)])
def test_a_bad_search_is_refused(query, limit):
    with pytest.raises(ArError):
        search(query, limit=limit)


def test_which_address_values_are_public():
    private = """0.0.0.0 127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.8 224.0.0.1
    255.255.255.255 :: ::1 fe80::1%lo fec0::1 fd00::1 ff0e::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""
    assert not list(filter(_http.is_public, private.split()))
    _http.require_public("host", ["93.184.216.34", "2606:2800:220:1::1"])
    with pytest.raises(ArError, match="not a public"):
        _http.require_public("host", ["93.184.216.34", "10.0.0.1"])


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("http://127.0.0.1", "not a public"),
        ("http://2130706433", "not a public|connection failed"),
        ("ftp://127.0.0.1", "not an http"),
        ("http://me:sesame@127.0.0.1", "password"),
        ("http://[127.0.0.1", "malformed"),
    ],
)
def test_a_refused_source_gets_no_request(serve, start, said):
    server = serve(page("private"))
    with pytest.raises(ArError, match=said) as error:
        read(f"{start}:{server.server_port}/?key=sesame")
    assert not server.seen and "sesame" not in str(error.value)


def test_each_redirect_is_checked(serve, monkeypatch):
    inner = serve(page("private"))
    outer = serve((302, {"Location": inner.url}, ""))
    verdicts = iter([True, False])
    monkeypatch.setattr(_http, "is_public", lambda address: next(verdicts))
    with pytest.raises(ArError, match="not a public"):
        read(outer.url)
    assert outer.seen and not inner.seen


def test_html_and_plain_text_are_read(serve, loopback_is_public):
    markup = "<script>a<b</script><!-- <p>no --><h1>Title</h1><p>1 < 2 &amp;\n<b>so</b>\x1b[31m on</p>"
    server = serve(
        (301, {"Location": "/é x"}, ""), page(markup), page([b"caf\xe9 <b>"], "text/plain; charset=latin-1")
    )
    assert read(server.url) == "Title\n1 < 2 & so on"
    assert read(server.url) == "café <b>"
    assert read(server.url, limit=3) == "ca…"


def test_broken_markup_takes_linear_time():
    started = time.monotonic()
    for piece in ("<a ", "<!--", "<", "<script>"):
        text_of(piece * 100_000)
    text_of("<" + "a" * 100_000 + "&#" + "9" * 5000)
    assert time.monotonic() - started < 3


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (page("%PDF-1.7"), "application/pdf"),
        (page("a\0b", "text/plain"), "binary"),
        (page("<script>go()</script>"), "no text"),
        ((404, {}, "gone"), "HTTP 404"),
        ((302, {"Location": "/again"}, ""), "more than 5"),
    ],
)
def test_an_unreadable_source_says_why(serve, loopback_is_public, reply, said):
    with pytest.raises(ArError, match=said):
        read(serve(reply).url)


def test_reading_is_bounded_and_can_be_cancelled(serve, loopback_is_public, monkeypatch):
    monkeypatch.setattr(_http, "MAX_BYTES", 1000)
    assert read(serve(page(iter(lambda: b"x" * 100, None))).url) == "x" * 1000 + "…"
    server = serve(page(drip()))
    with pytest.raises(cancel.Cancelled), cancel.when(lambda: "stop" if server.seen else ""):
        read(server.url)
    monkeypatch.setattr(_http, "SECONDS", 0.2)
    with pytest.raises(ArError, match="in time"):
        read(serve(page(drip())).url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_goes_to_the_checked_address_and_verifies_the_name(
    serve, loopback_is_public, monkeypatch, tmp_path
):
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert "
        "-subj /CN=papers.test -addext subjectAltName=DNS:papers.test"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server = serve(page("hello"), tls=tls)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    names, resolve = [], socket.getaddrinfo

    def to_our_server(host, port, *args, **options):
        names.append(host)
        return resolve("127.0.0.1", server.server_port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_our_server)
    assert read("https://papers.test/") == "hello"
    assert names == ["papers.test", "127.0.0.1"]
    assert server.seen[0].headers["Host"] == "papers.test"
    with pytest.raises(ArError, match="CERTIFICATE_VERIFY_FAILED"):
        read("https://other.test/")
