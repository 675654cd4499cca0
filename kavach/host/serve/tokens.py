"""Bearer tokens. Each is 256 random bits, so a plain hash of it is as hard to turn back as it is to guess."""

import json
import os
import secrets
from collections.abc import Sequence
from hashlib import sha256
from time import time_ns
from typing import NamedTuple

from kavach.agents.settings import Deployment
from kavach.host.serve.database import connect, naming

_SCHEMA = [
    "CREATE TABLE tokens (name TEXT PRIMARY KEY, roles TEXT NOT NULL, sends INTEGER NOT NULL,"
    " made INTEGER NOT NULL, hash TEXT NOT NULL UNIQUE)"
]


class Token(NamedTuple):
    name: str
    roles: tuple[str, ...]  # whose requests it may answer
    may_send: bool
    made: int  # in milliseconds


class Tokens:
    """A project's tokens. Every look-up reads the file, so a revoked one stops at once. Raises `StoreError`."""

    def __init__(self, deployment: Deployment) -> None:
        self._path = os.path.join(deployment.server_folder, "tokens.db")
        self._database = connect(self._path, _SCHEMA)

    def create(self, name: str, roles: Sequence[str] = (), may_send: bool = False) -> str | None:
        """The secret, which is not kept. None if the name is taken."""
        secret = f"kav_{secrets.token_urlsafe(32)}"
        row = name, json.dumps(sorted(set(roles))), may_send, time_ns() // 1_000_000, _hash(secret)
        with naming(self._path):
            added = self._database.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?)", row).rowcount
        return secret if added else None

    def all(self) -> list[Token]:
        return self._select("ORDER BY name")

    def find(self, secret: str) -> Token | None:
        return next(iter(self._select("WHERE hash = ?", _hash(secret))), None)

    def for_header(self, authorization: str) -> Token | None:
        """The token in an `Authorization` header."""
        scheme, _, secret = authorization.partition(" ")
        return self.find(secret.strip()) if scheme.lower() == "bearer" else None

    def revoke(self, name: str) -> bool:
        with naming(self._path):
            return self._database.execute("DELETE FROM tokens WHERE name = ?", (name,)).rowcount > 0

    def close(self) -> None:
        self._database.close()

    def _select(self, rest: str, *values: str) -> list[Token]:
        with naming(self._path):
            rows = self._database.execute(f"SELECT name, roles, sends, made FROM tokens {rest}", values).fetchall()
        return [Token(name, tuple(json.loads(roles)), bool(sends), made) for name, roles, sends, made in rows]


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
