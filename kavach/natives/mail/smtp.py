"""Hands one message to a server with `smtplib`, and knows at each step whether the server may have taken it.

A server takes a message only once it has the line with a single dot that ends it. So that line is sent by itself: any
failure before it has sent nothing, and after it only the server's reply can tell.
"""

import re
import smtplib
import socket
import ssl
from base64 import b64encode
from contextlib import closing, suppress

from kavach.natives.mail.servers import Cord, Server

_QUIET_SECONDS = 60.0  # for one reply
_WHOLE_SECONDS = 600.0
_QUIT_SECONDS = 2
_CHUNK = 65_536


class NotSent(Exception):
    """The server has not taken the message. `code` is its reply, if it refused."""

    def __init__(self, message: str, code: int = 0, is_away: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.is_away = is_away  # so the same message may well go through later


class MaybeSent(Exception):
    """The server has the whole message, and did not say whether it took it."""


class _Client(smtplib.SMTP):
    def __init__(self, server: Server, cord: Cord) -> None:
        super().__init__(local_hostname="[127.0.0.1]", timeout=_QUIET_SECONDS)  # finding a name could block on DNS
        self._host, self._server, self._cord = server.host, server, cord

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        plain = socket.create_connection((host, port), timeout)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._cord.hold(plain)
        return self._server.tls().wrap_socket(plain, server_hostname=host) if self._server.begins_with_tls else plain


class Delivery:
    """One attempt. `run` blocks its thread, and `cord` ends it from another."""

    def __init__(self, server: Server, sender: str, recipients: list[str]) -> None:
        self._server, self._sender, self._recipients = server, sender, recipients
        self.cord = Cord()
        self._is_logged_in = self._has_begun = False  # to send the message itself
        self._client = _Client(server, self.cord)

    def run(self, message: bytes) -> None:
        """Raises `NotSent` or `MaybeSent`."""
        try:
            with closing(self._client), self.cord.within(_WHOLE_SECONDS):
                self._all_but_the_end(message)
                self._end()
                self._quit()
        finally:
            self.cord.cut()

    def _all_but_the_end(self, message: bytes) -> None:
        client = self._client
        try:
            self._expect("the connection", client.connect(self._server.host, self._server.port))
            self._secure()
            self._log_in()
            self._is_logged_in = True
            size = f" SIZE={len(message)}" * client.has_extn("size")
            self._expect("the message or its sender", client.docmd("MAIL", f"FROM:<{self._sender}>{size}"))
            for recipient in self._recipients:
                self._expect(f"the recipient {recipient}", client.docmd("RCPT", f"TO:<{recipient}>"))
            self._expect("the message", client.docmd("DATA"), 3)
            self._has_begun = True
            data = re.sub(rb"(?m)^\.", b"..", message) + b"\r\n" * (not message.endswith(b"\r\n"))
            for at in range(0, len(data), _CHUNK):
                client.send(data[at : at + _CHUNK])
        except (OSError, UnicodeError) as error:
            is_away = not (self._has_begun or isinstance(error, ssl.SSLCertVerificationError | UnicodeError))
            raise NotSent(self._why(error), is_away=is_away) from None

    def _secure(self) -> None:
        client, server = self._client, self._server
        self._expect("the greeting", client.ehlo())
        if server.begins_with_tls:
            return
        if client.has_extn("starttls"):
            client.starttls(context=server.tls())
            self._expect("the greeting", client.ehlo())
        elif not server.is_on_this_machine:
            raise NotSent("it does not offer STARTTLS, and mail leaves this machine only over TLS")

    def _log_in(self) -> None:
        """`smtplib`'s own takes only ASCII, and tries a wrong password once with each mechanism."""
        user, password = self._server.user, self._server.password
        if not password:
            return
        offered = self._client.esmtp_features.get("auth", "").upper().split()
        if "PLAIN" in offered:
            reply = self._client.docmd("AUTH", "PLAIN " + _base64(f"\0{user}\0{password}"))
        elif "LOGIN" in offered:
            self._expect("the login", self._client.docmd("AUTH", "LOGIN"), 3)
            self._expect("the login", self._client.docmd(_base64(user)), 3)
            reply = self._client.docmd(_base64(password))
        else:
            raise NotSent("it offers no login with a password")
        self._expect("the login", reply)

    def _end(self) -> None:
        try:
            self._client.send(b".\r\n")
            if self._client.sock:
                self._client.sock.settimeout(_WHOLE_SECONDS)  # it may scan the message first
            code, words = self._client.getreply()
        except OSError as error:
            raise MaybeSent(self._why(error)) from None
        if code // 100 not in (2, 4, 5):
            raise MaybeSent(f"it gave a reply that is none: {self._server.quoted(words)}")
        self._expect("the message", (code, words))

    def _quit(self) -> None:
        with suppress(OSError), self.cord.within(_QUIT_SECONDS):
            self._client.quit()

    def _expect(self, what: str, reply: tuple[int, bytes], first_digit: int = 2) -> None:
        code, words = reply
        if code // 100 != first_digit:
            is_away = code // 100 == 4 and (code == 421 or not self._is_logged_in)
            message = f"it refused {what}: {self._server.quoted(words)}"
            raise NotSent(message, code if code // 100 in (4, 5) else 0, is_away)

    def _why(self, error: Exception) -> str:
        return "timed out" if self.cord.has_timed_out else self._server.quoted(error)


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()
