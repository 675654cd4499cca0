"""Who is at the page.

A login gives a session key, which the page sends in a header. It is no cookie, because a browser sends a cookie to
every port of a host, and along with requests that other sites cause.
"""

import secrets
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import NamedTuple, Protocol

from kavach.host.serve.tokens import Token

MOST_SESSIONS = 1_000


class Person(NamedTuple):
    name: str
    roles: Collection[str] | None  # None for the project's owner, who has them all
    may_send: bool = False
    sent: Collection[str] = ()  # the events that this session sent

    @property
    def oversees(self) -> bool:
        return not self.may_send and (self.roles is None or bool(self.roles))

    def may_answer(self, role: str) -> bool:
        return self.oversees and (self.roles is None or role in self.roles)

    def may_see(self, event: str) -> bool:
        return self.oversees or event in self.sent


Identity = Callable[[], Person | None]
"""It is asked at each request, and gives None once the right has been taken away."""


class Door(Protocol):
    takes_tokens: bool

    def admit(self, secret: str) -> Identity | None: ...


class OneTimeLogin:
    takes_tokens = False

    def __init__(self, name: str) -> None:
        self.code = secrets.token_urlsafe(24)
        self._owner = Person(name, None)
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
            return Person(token.name, token.roles, token.may_send) if token else None

        return identity if identity() else None


class Session(NamedTuple):
    identity: Identity
    sent: dict[str, None]


class Sessions:
    """They last until logout, or until the process ends. Past the most, the longest unused goes."""

    def __init__(self) -> None:
        self._open: dict[bytes, Session] = {}

    def begin(self, identity: Identity) -> str:
        if len(self._open) >= MOST_SESSIONS:
            del self._open[next(iter(self._open))]
        key = secrets.token_urlsafe(32)
        self._open[_hash(key)] = Session(identity, {})
        return key

    def find(self, key: str) -> Session | None:
        if session := self._open.pop(_hash(key), None):
            self._open[_hash(key)] = session
        return session

    def end(self, key: str) -> None:
        self._open.pop(_hash(key), None)


def _hash(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
