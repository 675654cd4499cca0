"""What the tests of `std.sql` share: a program that runs statements, and a proxy that can lose a reply."""

import json
import socket
import sqlite3
import threading
from contextlib import closing, suppress

_UNCHECKED = """
use std.cli
use std.json
use std.sql

const args = cli.args()
const timeout = (try Int(args[1])).ms
for text in try json.decode<[String]>(args[2]) {
    print("{Database(args[0]).query_unchecked<Json>(text, timeout: timeout)}" catch error => "{error}")
}
"""


def unchecked(kavach, address, texts, ms=30_000):
    """What `query_unchecked` comes to for each text, as it prints."""
    code, out, err = kavach.run(_UNCHECKED, "--", address, ms, json.dumps(list(texts)))
    assert (code, err) == (0, "")
    return dict(zip(texts, out.splitlines(), strict=True))


def printed(kavach, address, body):
    """The lines that some statements print, in which `db` is the database."""
    code, out, err = kavach.run(f'use std.sql\nuse std.time\nconst db = Database("{address}")\n{body}')
    assert (code, err) == (0, "")
    return out.splitlines()


def in_sqlite(path, script=None, query="select 1"):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script or "")
        return database.execute(query).fetchall()


class Proxy:
    """Stands before a server on loopback. It passes on the next message that holds `cut_after`, and drops the reply."""

    def __init__(self, port):
        self._server = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.cut_after = self.silent_after = None
        self.is_down = False
        self.has_swallowed = threading.Event()
        self._open = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in [self._listener, *self._open]:
            _hang_up(each)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._open.append(client)
                if self.is_down:
                    _hang_up(client)
                    continue
                self._open.append(server := socket.create_connection(("127.0.0.1", self._server)))
                fate = []
                threading.Thread(target=self._ask, args=(client, server, fate), daemon=True).start()
                threading.Thread(target=self._answer, args=(client, server, fate), daemon=True).start()

    def _ask(self, client, server, fate):
        with suppress(OSError):
            while data := client.recv(65536):
                if self.cut_after and self.cut_after in data:
                    self.cut_after, fate[:] = None, ["cut"]
                if self.silent_after and self.silent_after in data:
                    self.silent_after, fate[:] = None, ["silent"]
                server.sendall(data)
        _hang_up(server)

    def _answer(self, client, server, fate):
        with suppress(OSError):
            while (data := server.recv(65536)) and fate != ["cut"]:
                self.has_swallowed.set() if fate else client.sendall(data)
        _hang_up(client)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
