import socketserver
import threading
from http.server import BaseHTTPRequestHandler

import pytest


class _Greeting(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def loopback():
    """A web server. `fetch` is a command that asks it for a page, and `visits` has the paths that it was asked for."""
    with socketserver.TCPServer(("127.0.0.1", 0), _Greeting) as server:
        port = server.server_address[1]
        server.visits, server.host = [], f"127.0.0.1:{port}"
        server.fetch = (
            f"""bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port} && printf "GET / HTTP/1.0\\n\\n" >&3 && grep 204 <&3'"""
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """It holds MCP tokens, and the files that a sandbox has set aside."""
    monkeypatch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
    return folder


@pytest.fixture
def no_bubblewrap(monkeypatch):
    monkeypatch.setattr("kavach.sandbox.system.PROGRAMS", ())
