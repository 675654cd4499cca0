"""A webhook receiver and a mail server on loopback, which a test can take down."""

import json
import socket
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

SECRET = "s3cr3t-t0ken"


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, and only while `is_awake` is set. `got` has each message that it accepted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.status, self.tries, self.got = 200, 0, []
        self.is_awake = threading.Event()
        self.is_awake.set()
        self.address = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """The sender may have been killed."""

    def close(self):
        self.is_awake.set()
        self.shutdown()
        self.server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, sent = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := hook.status) == 200:
            hook.got.append(f"{sent['title']}\n{sent['message']}")
        hook.tries += 1
        hook.is_awake.wait()
        self.send_response(status)
        self.send_header("Location", "/login")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mail:
    """Its port refuses connections until `start`. It knows everyone but `gone@example.com`."""

    def __init__(self):
        self.got, self.recipients, self._server = [], [], None
        self._held = socket.socket()
        self._held.bind(("127.0.0.1", 0))
        self._port = self._held.getsockname()[1]
        self.address = f"mailto://127.0.0.1:{self._port}?from=desk@example.com&to=finance@example.com"

    def start(self):
        self._held.close()
        self._server = Controller(self, hostname="127.0.0.1", port=self._port, server_hostname="mail", ready_timeout=60)
        self._server.start()

    def close(self):
        self._held.close()
        if self._server:
            self._server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address == "gone@example.com":
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.recipients += envelope.rcpt_tos
        self.got.append("\n".join([message["Subject"], *message.get_content().splitlines()]))
        return "250 OK"
