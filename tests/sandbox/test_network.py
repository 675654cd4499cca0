"""What a confined command can reach. Every server is the test's own, on loopback, and names have a fake resolver."""

import os
import shutil
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kavach.sandbox import proxy
from kavach.sandbox.proxy import Proxy
from tests.sandbox.sites import PYTHON, Done

pytestmark = pytest.mark.sandbox


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append(f"{self.headers['Host']}{self.path}")
        self.send_response(200)
        self.send_header("Content-Length", str(len(body or b"{}")))
        self.end_headers()
        self.wfile.write(body or b"{}")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.heard, server.port = [], server.server_port
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def looked_up(monkeypatch):
    """The names that were resolved, each to the loopback."""
    names = []

    def resolve(host, port, *_, **__):
        names.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def connect(address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    return f'''{PYTHON} -c "import _socket as s; s.socket(s.{family}).connect({address!r})"'''


def only(*admitted):
    return lambda host, port: (host, port) in admitted


@pytest.mark.parametrize("network", [False, only()])
def test_no_socket_of_the_host_is_reached(site, server, network, monkeypatch):
    monkeypatch.chdir(site.root)
    abstract = f"\0kavach-test-{os.getpid()}"
    with ExitStack() as listeners:
        for address in (abstract, "socket"):
            listeners.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        for address in (("127.0.0.1", server.port), abstract, "socket"):
            site.refuses(connect(address), network=network)


def test_its_own_sockets_work_again_after_a_call_that_left_one(site):
    site.write(
        "own.py",
        """import _socket as s
for family, address in ((s.AF_INET, ("127.0.0.1", 0)), (s.AF_UNIX, "own")):
    listener = s.socket(family); listener.bind(address); listener.listen()
    s.socket(family).connect(listener.getsockname())""",
    )
    assert [site.run(f"rm -f own && {PYTHON} own.py") for _ in range(2)] == [Done(0, "")] * 2


def test_all_of_the_network_comes_with_its_resolver(site, server):
    script = f"{connect(('localhost', server.port))} && cat /etc/resolv.conf | cksum"
    assert site.run(script, network=True) == Done(0, site.free(script))


def test_a_named_port_of_the_loopback_is_reached_and_no_other(site, server):
    with serving() as other:
        policy = {"network": only(("127.0.0.1", server.port)), "ports": (server.port, other.port)}
        assert site.run(connect(("127.0.0.1", server.port)), **policy) == Done(0, "")
        site.refuses(connect(("127.0.0.1", other.port)), **policy)


@pytest.mark.parametrize(
    ("program", "script"),
    [
        ("curl", "curl -s {}"),
        ("git", "git ls-remote {}"),
        ("npm", "npm ping --no-update-notifier --fetch-retries 0 --registry {}"),
        ("python", PYTHON + """ -c 'import urllib.request as r; r.urlopen("{}")'"""),
    ],
)
def test_tools_use_the_proxy(site, server, looked_up, program, script):
    if not shutil.which(program):
        pytest.skip(f"`{program}` is not installed")
    site.run(script.format(f"http://good.test:{server.port}/"), network=only(("good.test", server.port)))
    assert server.heard[0].startswith(f"good.test:{server.port}/")


def test_a_tunnel_carries_tls_to_named_hosts_only(site, authority, looked_up):
    if not shutil.which("curl"):
        pytest.skip("`curl` is not installed")
    site.write("ca.pem", authority[0].read_text()), site.write("large", "x" * 1_000_000)
    with serving(authority[1]) as server:
        curl = f"curl -sS --noproxy '' --cacert ca.pem -H Expect: -d @large https://%s:{server.port}"
        done = site.run(f"{curl % '127.0.0.1'} | wc -c; {curl % 'evil.test'}", network=only(("127.0.0.1", server.port)))
    assert done.output.startswith("1000000\n") and "403" in done.output
    assert looked_up == ["127.0.0.1"]
    assert "kavach-proxy" not in [thread.name for thread in threading.enumerate()]


@contextmanager
def proxying(admits):
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(Proxy(admits, {listener: 0})):
        yield listener.getsockname()


def send(address, request):
    client = socket.socket()
    client.connect(address)
    client.sendall(request.encode())
    return client


def answer(address, request):
    with send(address, request) as client, client.makefile("rb") as response:
        return response.read().decode()


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("GET http://evil.test:{0}/ HTTP/1.1\r\nHost: good.test:{0}", "403"),
        ("GET http://good.test/ HTTP/1.1", "403"),
        ("CONNECT good.test:22 HTTP/1.1", "403"),
        ("GET http://good.test:{0}@evil.test:{0}/ HTTP/1.1", "400"),
        ("GET http://good.test:{0}\\.evil.test/ HTTP/1.1", "400"),
        ("GET / HTTP/1.1\r\nHost: good.test:{0}", "400"),
        ("GET http://good.test:{0}/ HTTP/1.1\r\nA: b\nHost: evil.test", "400"),
        pytest.param("GET http://good.test:{0}/ HTTP/1.1\r\nA: " + "b" * 300_000, "400", id="endless"),
    ],
)
def test_the_proxy_refuses_before_it_looks_a_name_up(server, looked_up, head, status):
    with proxying(only(("good.test", server.port))) as address:
        assert answer(address, head.format(server.port) + "\r\n\r\n").split()[1] == status
    assert looked_up == []


def test_a_request_names_the_host_that_was_admitted(server, looked_up):
    with proxying(only(("good.test", server.port))) as address:
        answer(address, f"GET http://good.test:{server.port}?q HTTP/1.1\r\nHost: evil.test\r\n\r\n")
    assert server.heard == [f"good.test:{server.port}/?q"]


def test_connections_past_the_limit_wait_their_turn(monkeypatch):
    monkeypatch.setattr(proxy, "_MOST_CONNECTIONS", 1)
    with proxying(only()) as address, send(address, "") as first, send(address, "?\r\n\r\n") as second:
        second.settimeout(0.05)
        with pytest.raises(TimeoutError):
            second.recv(1)
        first.close()
        second.settimeout(None)
        assert second.recv(12) == b"HTTP/1.1 400"


def test_it_goes_through_the_machines_own_proxy(server, looked_up, monkeypatch):
    good = only(("good.test", server.port))
    monkeypatch.setattr(proxy, "proxy_bypass_environment", lambda *_: bool(looked_up))  # or it would ask itself
    with proxying(good) as outer, proxying(good) as address:
        monkeypatch.setenv("http_proxy", f"http://user:word@outer.test:{outer[1]}")
        assert answer(address, f"GET http://good.test:{server.port}/ HTTP/1.1\r\n\r\n").endswith("{}")
    assert looked_up == ["outer.test", "good.test"]
