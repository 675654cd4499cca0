"""Bearer tokens. Each is 256 random bits, so a plain hash of it is as hard to turn back as it is to guess."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from time import time_ns
from typing import NamedTuple

from kavach.agents.settings import Deployment
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import ApprovalRow
from kavach.agents.stores.sqlite_file import connect, format_of, make_private

_STEPS = (  # from each format to the next
    "CREATE TABLE tokens (name TEXT PRIMARY KEY, roles TEXT NOT NULL, sends INTEGER NOT NULL,"
    " made INTEGER NOT NULL, hash TEXT NOT NULL UNIQUE)",
    "ALTER TABLE tokens ADD COLUMN watches INTEGER NOT NULL DEFAULT 0",
)
FORMAT = len(_STEPS)


class Token(NamedTuple):
    """A client's rights. The events that it sends and its idempotency keys belong to its name."""

    name: str
    roles: tuple[str, ...] = ()  # whose requests it may answer
    may_send: bool = False
    watches: bool = False  # whether it may read every event, request and limit
    made: int = 0  # in milliseconds. One from the environment has none

    def sees(self, request: ApprovalRow) -> bool:
        return self.watches or request.role in self.roles


class Tokens:
    """A project's tokens. Every look-up reads the file, so a revoked one stops at once. Raises `StoreError`."""

    def __init__(self, deployment: Deployment, given: Mapping[str, Token] = {}) -> None:
        """Those `given` are by their hashes, and take the place of stored ones with their names."""
        self._given, self._given_names = given, {token.name for token in given.values()}
        self._path = os.path.join(deployment.server_folder, "tokens.db")
        with self._naming(), ExitStack() as on_failure:
            os.makedirs(deployment.server_folder, mode=0o700, exist_ok=True)
            make_private(self._path)
            self._database = connect(self._path, "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON")
            on_failure.callback(self._database.close)
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                for step in _STEPS[format_of(self._database, self._path, FORMAT) :]:
                    self._database.execute(step)
                    self._database.execute(f"PRAGMA user_version = {FORMAT}")
            on_failure.pop_all()

    def create(self, name: str, roles: Sequence[str] = (), may_send: bool = False, watches: bool = False) -> str | None:
        """The secret, which is not kept. None if the name is taken."""
        if name in self._given_names:
            return None
        secret = new_secret()
        row = name, json.dumps(sorted(set(roles))), may_send, time_ns() // 1_000_000, hash_of(secret), watches
        with self._naming():
            added = self._database.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?, ?)", row).rowcount
        return secret if added else None

    def all(self) -> list[Token]:
        return sorted([*self._given.values(), *self._select("")])

    def find(self, secret: str) -> Token | None:
        hash = hash_of(secret)
        return self._given.get(hash) or next(iter(self._select("WHERE hash = ?", hash)), None)

    def for_header(self, authorization: str) -> Token | None:
        """The token in an `Authorization` header."""
        scheme, _, secret = authorization.partition(" ")
        return self.find(secret.strip()) if scheme.lower() == "bearer" else None

    def revoke(self, name: str) -> bool:
        with self._naming():
            return self._database.execute("DELETE FROM tokens WHERE name = ?", (name,)).rowcount > 0

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{self._path} can't be used: {getattr(error, 'strerror', None) or error}") from None

    def _select(self, rest: str, *values: str) -> list[Token]:
        with self._naming():
            rows = self._database.execute(
                f"SELECT name, roles, sends, watches, made FROM tokens {rest}", values
            ).fetchall()
        return [
            Token(name, tuple(json.loads(roles)), bool(sends), bool(watches), made)
            for name, roles, sends, watches, made in rows
            if name not in self._given_names
        ]


def new_secret() -> str:
    return f"kav_{secrets.token_urlsafe(32)}"


def hash_of(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
