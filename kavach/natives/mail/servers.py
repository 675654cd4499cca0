"""The address of a mail server with its login, and what sending and fetching share about a connection to it."""

import re
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote

from kavach.data.credentials import in_address
from kavach.interp.errors import SECRET
from kavach.natives.mail.plain import on_one_line

_PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}
# The login goes up to the last `@`, so a password may hold `@`, `/`, `?` and `#` as they are.
_URL = re.compile(r"(\w+)://(?:(.*)@)?([A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?(?:/([^?#]*))?")
_LONGEST_REPLY = 300


class BadAddress(Exception):
    """Its message quotes nothing of the address, any part of which could be the password."""


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    user: str
    password: str
    folder: str
    url: str

    def __repr__(self) -> str:
        return self.address

    @property
    def address(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def begins_with_tls(self) -> bool:
        return self.scheme in ("smtps", "imaps")

    @property
    def is_on_this_machine(self) -> bool:
        """By how it is written. What a name resolves to is for others to change."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def tls(self) -> ssl.SSLContext:
        """It checks the certificate, unless a plain connection would have done as well."""
        context = ssl.create_default_context()
        if self.is_on_this_machine and not self.begins_with_tls:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def quoted(self, words: object) -> str:
        """What the server or a library said, on one short line and without the password."""
        from base64 import b64encode

        text = words.decode(errors="replace") if isinstance(words, bytes) else str(words) or type(words).__name__
        if self.password:
            as_sent = [self.password.encode(), f"\0{self.user}\0{self.password}".encode()]
            forms = [self.password, repr(as_sent[0])[2:-1], *[b64encode(form).decode() for form in as_sent]]
            forms += [re.sub(r'(["\\])', r"\\\1", self.password), *in_address(self.url)]
            for form in sorted(filter(None, forms), key=len, reverse=True):
                text = text.replace(form, SECRET)
        return on_one_line(text)[:_LONGEST_REPLY]


def server_at(url: str, protocol: str) -> Server:
    """`protocol` is "smtp" or "imap". Raises `BadAddress`."""
    found = _URL.fullmatch(url.strip())
    scheme = found[1].lower() if found else ""
    if not found or scheme not in (protocol, protocol + "s") or not 0 < int(found[4] or 1) < 65536:
        form = f"{protocol}s://USER:PASSWORD@HOST{'/FOLDER' * (protocol == 'imap')}"
        raise BadAddress(f"the server's address must look like `{form}`, or begin with `{protocol}://` for STARTTLS")
    user, _, password = map(_unescaped, (found[2] or "").partition(":"))
    host, folder = found[3].strip("[]").lower(), _unescaped(found[5] or "").rstrip("/")
    if re.search(r"[\x00-\x1f]", user + password + folder):
        raise BadAddress("the server's address has a line break or a control character in it")
    return Server(scheme, host, int(found[4] or _PORTS[scheme]), user, password, folder, url)


def _unescaped(text: str) -> str:
    """A text with a `%` that is no escape was not escaped at all, and is taken as it is."""
    try:
        return text if re.search("%(?![0-9A-Fa-f]{2})", text) else unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text


class Cord:
    """Lets another thread, or a timer, cut a connection on which a thread is blocked."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self.is_cut = False
        self.has_timed_out = False

    def hold(self, connection: socket.socket) -> None:
        """It keeps a copy, which stays usable when TLS takes the socket over."""
        with self._lock:
            self._socket = socket.fromfd(connection.fileno(), connection.family, connection.type)
        if self.is_cut:
            self.cut()

    def cut(self) -> None:
        with self._lock:
            self.is_cut, held, self._socket = True, self._socket, None
        if held:
            with held, suppress(OSError):
                held.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """A socket's own timeout would start again with each byte."""

        def time_out() -> None:
            self.has_timed_out = True
            self.cut()

        timer = threading.Timer(seconds, time_out)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
