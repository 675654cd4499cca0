"""Who is at the page.

A login gives a session key, which the page sends in a header. It is no cookie, because a browser sends a cookie to
every port of a host, and along with requests that other sites cause.
"""

import secrets
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import NamedTuple, Protocol

from kavach.agents.stores.rows import ApprovalRow
from kavach.host.serve.tokens import Token

MOST_SESSIONS = 1_000


class Person(NamedTuple):
    """Someone who has logged in, with their rights."""

    name: str
    roles: Collection[str] | None  # None for the project's owner, who has them all
    may_send: bool = False
    watches: bool = False  # whether they see every event, request and limit

    @property
    def approves(self) -> bool:
        return self.roles is None or bool(self.roles)

    def may_answer(self, request: ApprovalRow) -> bool:
        return self.roles is None or request.role in self.roles

    def sees(self, request: ApprovalRow) -> bool:
        return self.watches or self.may_answer(request)


Identity = Callable[[], Person | None]
"""It is asked at each request, and gives None once the right has been taken away."""


class Door(Protocol):
    takes_tokens: bool

    def admit(self, secret: str) -> Identity | None: ...


class OneTimeLogin:
    takes_tokens = False

    def __init__(self, name: str) -> None:
        self.code = secrets.token_urlsafe(24)
        self._owner = Person(name, None, watches=True)
        self._is_used = False

    def admit(self, secret: str) -> Identity | None:
        if self._is_used or _hash(secret) != _hash(self.code):
            return None
        self._is_used = True
        return lambda: self._owner


class TokenLogin:
    takes_tokens = True

    def __init__(self, find: Callable[[str], Token | None]) -> None:
        self._find = find

    def admit(self, secret: str) -> Identity | None:
        def identity() -> Person | None:
            token = self._find(secret)
            return Person(token.name, token.roles, token.may_send, token.watches) if token else None

        return identity if identity() else None


class Sessions:
    """They last until logout, or until the process ends. Past the most, the longest unused goes."""

    def __init__(self) -> None:
        self._open: dict[bytes, Identity] = {}

    def begin(self, identity: Identity) -> str:
        if len(self._open) >= MOST_SESSIONS:
            del self._open[next(iter(self._open))]
        key = secrets.token_urlsafe(32)
        self._open[_hash(key)] = identity
        return key

    def find(self, key: str) -> Identity | None:
        if identity := self._open.pop(_hash(key), None):
            self._open[_hash(key)] = identity
        return identity

    def end(self, key: str) -> None:
        self._open.pop(_hash(key), None)


def _hash(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
