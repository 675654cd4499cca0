"""One connection to a folder on an IMAP server, through IMAPClient. It only reads, so it changes no flag."""

from collections.abc import Callable
from time import sleep
from typing import Any, NamedTuple, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from kavach.interp.tasks.tasks import in_thread
from kavach.natives.mail.servers import Cord, Server

T = TypeVar("T")

_COMMAND_SECONDS = 600
_POLL_SECONDS = 5  # with IDLE too, which can miss news that comes just as it begins
_MOST_FOUND = 50_000  # by one search, whose answer is one line
_START_BYTES = 8_192


class Trouble(Exception):
    """The server is away, silent or unwilling, and the connection is of no more use."""

    def __init__(self, message: str, is_login: bool = False) -> None:
        super().__init__(message)
        self.is_login = is_login


class Folder(NamedTuple):
    """A folder at one moment."""

    validity: int  # its UIDVALIDITY. While that stays the same, a UID stands for one message, and a new one is higher
    highest: int  # no message has a higher UID
    messages: int


class Listed(NamedTuple):
    """A message that has not been downloaded."""

    uid: int
    arrived: int
    size: int
    start: bytes  # its first bytes


class Session:
    """Its methods wait in a task, and raise `Trouble`. `close` ends it from any task, at once."""

    def __init__(
        self, server: Server, run: Callable[[Callable[[], Any]], Any] = in_thread, quiet_seconds: float = 30
    ) -> None:
        """`run` does what blocks. The server must never be silent for `quiet_seconds` when it is asked something."""
        self._run, self._quiet_seconds = run, quiet_seconds
        self._server = server
        self._cord = Cord()
        self._client: Any = None

    def open(self) -> None:
        self._do(self._open)

    def close(self) -> None:
        self._cord.cut()

    def folder(self) -> Folder:
        def examine() -> Folder:
            found = self._client.select_folder(self._server.folder or "INBOX", readonly=True)
            after = found.get(b"UIDNEXT") or max(self._client.search("ALL"), default=0) + 1
            return Folder(int(found[b"UIDVALIDITY"]), int(after) - 1, int(found[b"EXISTS"]))

        return self._do(examine)

    def uids(self, folder: Folder, after: int) -> tuple[list[int], int]:
        """Those above `after` in order, and the UID up to which that is all of them."""
        until = folder.highest if folder.messages <= _MOST_FOUND else min(folder.highest, after + _MOST_FOUND)
        found = self._do(lambda: self._client.search(["UID", f"{after + 1}:{until}"]))
        return sorted([uid for uid in found if after < uid <= until]), until

    def listed(self, uids: list[int]) -> list[Listed]:
        """Without those that have been moved or deleted since."""

        def fetch() -> list[Listed]:
            found = self._fetch(uids, _START_BYTES, "INTERNALDATE", "RFC822.SIZE")
            return [
                Listed(uid, int(each[b"INTERNALDATE"].timestamp()) * 1000, int(each[b"RFC822.SIZE"]), start)
                for uid, each, start in found
            ]

        return self._do(fetch)

    def content(self, message: Listed, most: int) -> bytes | None:
        """None if it has gone. It stops one byte after `most`, whatever size the server had given."""
        if len(message.start) < _START_BYTES and len(message.start) == message.size:
            return message.start
        return self._do(lambda: next((data for _, _, data in self._fetch([message.uid], most + 1)), None))

    def wait_for_news(self) -> None:
        """Until the folder may have changed, or for a while."""

        def idle() -> None:
            if not self._client.has_capability("IDLE"):
                return sleep(_POLL_SECONDS)
            self._client.idle()
            self._client.idle_check(_POLL_SECONDS)
            self._client.idle_done()

        self._do(idle)

    def _open(self) -> None:
        server = self._server
        client = IMAPClient(
            server.host, server.port, ssl=server.begins_with_tls, ssl_context=server.tls(), timeout=self._quiet_seconds
        )
        self._cord.hold(client.socket())
        self._client, client.normalise_times = client, False
        if not server.begins_with_tls and client.has_capability("STARTTLS"):
            client.starttls(server.tls())
        elif not server.begins_with_tls and not server.is_on_this_machine:
            raise Trouble("it does not offer STARTTLS, and a password leaves this machine only over TLS")
        log_in = client.login if (server.user + server.password).isascii() else client.plain_login
        log_in(server.user, server.password)

    def _fetch(self, uids: list[int], most: int, *more: str) -> list[tuple[int, dict[bytes, Any], bytes]]:
        """A message that gives no content is passed over only if the server then says that it has gone."""
        found = self._client.fetch(uids, [f"BODY.PEEK[]<0.{most}>", *more])
        bodies = {uid: each.get(b"BODY[]<0>", each.get(b"BODY[]")) for uid, each in found.items()}
        if missing := [uid for uid in uids if not bodies.get(uid)]:
            self._client.noop()
            there = self._client.search(["UID", ",".join(map(str, missing))])
            if any(bodies.get(uid) is None for uid in there):
                raise Trouble("it gives no content for a message that it lists")
            uids = [uid for uid in uids if uid in there or uid not in missing]
        return [(uid, found[uid], bodies[uid]) for uid in uids]

    def _do(self, work: Callable[[], T]) -> T:
        def guarded() -> T:
            try:
                with self._cord.within(_COMMAND_SECONDS):
                    return work()
            except Trouble:
                raise
            except LoginError as error:
                raise Trouble(f"it refused the login: {self._server.quoted(error)}", is_login=True) from None
            except Exception as error:  # IMAPClient lets several built-in ones through for an answer that is odd
                raise Trouble("timed out" if self._cord.has_timed_out else self._server.quoted(error)) from None

        result: T = self._run(guarded)
        return result
