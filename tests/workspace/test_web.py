"""No test here can reach another machine, whatever the guard does: `Wired` connects only to the test's own server."""

import asyncio
import gzip
import io
import shutil
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from kavach.interp.console import Console
from kavach.interp.machine import Machine, RunOptions
from kavach.natives.registry import StandardLibrary
from kavach.net.client import Client
from kavach.net.http import NoResponse, TooLarge
from kavach.net.public_web import NotPublic, PublicOnly
from tests.ai.fake_server import FakeServer, sends
from tests.ai.harness import checked
from tests.workspace.driving import drive

PUBLIC = "93.184.216.34"
LIMIT = 10_000
PRIVATE = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192 168.63.129.16
    198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::ffff:0:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fe80::1 fec0::1 fd00:ec2::254 ff0e::1
""".split()  # noqa: SIM905


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        packed = {"content-encoding": "gzip"}
        status, headers, body = {
            "/moved": (302, {"location": "http://inner.test/"}, b""),
            "/odd": (200, {"x-name": "é", "X-Tag": "a", "x-tag": "b"}, b""),
            "/packed": (200, packed, gzip.compress(b"unpacked")),
            "/swells": (200, packed, gzip.compress(b"x" * (LIMIT + 1))),
            "/cut": (200, packed, gzip.compress(b"unpacked")[:-9]),
            "/large": (200, {}, b"x" * (LIMIT + 1)),
            "/short": (200, {"content-length": "99"}, b"x"),
        }.get(self.path, (200, {}, self.headers["host"].encode()))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)
            if self.path == "/stalls":
                self.rfile.read(1)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def port():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


class Wired(PublicOnly):
    """Each look-up takes the next answer. `PUBLIC` leads to the test's server, and any other address nowhere."""

    def __init__(self, port, *answers):
        self.port, self.answers, self.tried = port, list(answers), []

    async def resolve(self, host):
        return self.answers.pop(0)

    async def connect(self, request):
        self.tried.append((request.url.host, request.url.port or 80))
        if request.url.host != PUBLIC:
            raise httpx.ConnectError("refused by the test")
        request.url = request.url.copy_with(host="127.0.0.1", port=self.port)
        return await super().connect(request)

    def get(self, url, seconds=20):
        return asyncio.run(Client(self).send("GET", url, {}, b"", seconds * 1000, LIMIT))


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_refused_as_written_or_behind_a_name(port, address):
    network = Wired(port, [address], [PUBLIC, address])
    for host in (f"[{address}]" if ":" in address else address, "only.test", "also.test"):
        with pytest.raises(NotPublic):
            network.get(f"http://{host}/")
    assert network.tried == []


@pytest.mark.parametrize(
    "host",
    [
        *[
            "2130706433",
            "0x7f000001",
            "0x7F.1",
            "017700000001",
            "0177.0.0.1",
            "127.1",
            "0",
            "127.0.0.1.",
            "%31%30.0.0.1",
        ],
        *["LocalHost.", "a.localhost", "127\u30020\u30020\u30021", "[fe80::1%25eth0]", "public.test@127.0.0.1"],
    ],
)
def test_an_odd_spelling_is_refused(port, host):
    network = Wired(port, [PUBLIC])
    with pytest.raises((NotPublic, NoResponse)):
        network.get(f"http://{host}/")
    assert network.tried == []


def test_the_address_that_was_checked_is_the_one_used(port, monkeypatch):
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{port}")
    network = Wired(port, ["2606:2800:220:1::1", PUBLIC], ["127.0.0.1"])
    assert network.get("http://site.test:81/").body == b"site.test:81"
    with pytest.raises(NotPublic):
        network.get("http://site.test:81/")
    assert network.tried == [("2606:2800:220:1::1", 81), (PUBLIC, 81)]


def test_a_program_resolves_and_checks_each_redirect(port):
    program = checked("""
        use std.workspace
        for _ in 0..2 { print(workspace.fetch_text("http://site.test/moved") catch error => "{error}") }
    """)
    out, wired = io.StringIO(), Wired(port, [PUBLIC], [PUBLIC], [PUBLIC], ["10.0.0.1"])
    machine = Machine(program, StandardLibrary(), RunOptions(), Console(out, out))
    network = machine.local(PublicOnly)
    network.resolve, network.connect = wired.resolve, wired.connect
    machine.run(lambda: machine.evaluate(program.main), None)
    assert out.getvalue().splitlines() == [
        "inner.test",
        "cannot follow http://site.test/moved to http://inner.test/: "
        "inner.test is not a public address, and only those are fetched",
    ]
    assert wired.tried == [(PUBLIC, 80)] * 3


@pytest.mark.skipif(not shutil.which("openssl"), reason="the `openssl` program is needed to make a certificate")
def test_a_certificate_must_be_trusted_and_match_the_name(tmp_path, monkeypatch):
    command = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=site"
    command += " -keyout key.pem -out site.pem -addext subjectAltName=DNS:site.test"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem", tmp_path / "key.pem")
    with FakeServer(sends(200, "safe"), tls=context) as server:
        with pytest.raises(NoResponse, match="certificate"):
            Wired(server.port, [PUBLIC]).get("https://site.test/")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.pem"))
        assert Wired(server.port, [PUBLIC]).get("https://site.test/").body == b"safe"
        with pytest.raises(NoResponse, match="certificate"):
            Wired(server.port, [PUBLIC]).get("https://other.test/")


def test_bodies_are_bounded_and_whole(port):
    def get(path, seconds=20):
        return Wired(port).get(f"http://{PUBLIC}{path}", seconds)

    assert get("/packed").body == b"unpacked"
    assert [get("/odd").headers[name] for name in ("x-name", "x-tag")] == ["\ufffd", "b"]
    for path, error in {"/large": TooLarge, "/swells": TooLarge, "/cut": NoResponse, "/short": NoResponse}.items():
        with pytest.raises(error):
            get(path)
    with pytest.raises(NoResponse, match=r"in 0\.2 seconds"):
        get("/stalls", 0.2)
    with pytest.raises(NoResponse, match="no address was found"):
        Wired(port, []).get("http://site.test/")


WEB = """request => {
    const rest = request.url.split("site.test/").last() ?? ""
    const article = "<p>{"Tea is brewed from the leaves of a shrub. ".repeat(9)}See <a href='/more'>more</a>.</p>"
    const page = "<html><title>Tea</title><script>track()</script><nav>Menu</nav><article>{article}</article></html>"
    const (status, headers, body) = match rest {
        "page" => (200, ["content-type": "text/html"], page)
        "bit" => (200, ["content-type": "text/html; charset=utf-8"], "<p>Café</p>")
        "empty" => (200, ["content-type": "text/html"], "")
        "data" => (200, ["content-type": "application/json"], "[1]")
        "image" => (200, ["content-type": "image/png"], "PNG")
        "near" => (301, ["location": "/data"], "")
        "far" => (302, ["location": "https://other.test/"], "")
        "inner" => (307, ["location": "http://0x7f.1/"], "")
        "file" => (302, ["location": "file:///etc/hosts"], "")
        "ruled" => (302, ["location": "/forbidden"], "")
        "circle" => (302, ["location": "/circle"], "")
        _ => (404, ["content-type": "text/plain"], "no")
    }
    Response(status: status, headers: headers, body: body.bytes())
}"""


def test_the_tool_reads_pages_and_checks_each_redirect(kavach):
    cases = {
        "https://www.SITE.test/page#part": "See [more](https://www.site.test/more).",
        "https://site.test/bit": "Café",
        "https://site.test/empty": "no readable text",
        "https://site.test/near": "[1]",
        "https://site.test/image": "it is image/png",
        "https://site.test/none": "status 404",
        "https://site.test/far": "other.test is not among the sites",
        "https://site.test/inner": "0x7f.1 is not a public address",
        "https://site.test/file": "starts with `https://` or `http://`",
        "https://site.test/ruled": "limit broken",
        "https://site.test/circle": "more than 10 times",
        "https://notsite.test/data": "not among the sites",
        "https://site.test.other.test/": "not among the sites",
        "https://site.test@other.test/": "a user name",
    }
    told = drive(
        kavach,
        'tools: [workspace.web_tool(allow: ["site.test"])]',
        *[("fetch_webpage", {"url": url}) for url in cases],
        rules='can Ai, Net\nlimit Net.get { not url.contains("forbidden") }',
        net=WEB,
    )
    assert [(text, part) for text, part in zip(told, cases.values(), strict=True) if part not in text] == []
    assert told[0].startswith("# Tea\n\nTea is brewed") and "Menu" not in told[0] and "track" not in told[0]
