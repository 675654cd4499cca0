"""Who is at the page.

A login gives a session key, which the page sends in a header. It is no cookie, because a browser sends a cookie to
every port of a host, and along with requests that other sites cause.
"""

import secrets
from collections.abc import Callable, Collection
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple, Protocol

from kavach.agents.stores.rows import OPERATOR
from kavach.host.serve.problems import Problem
from kavach.host.serve.tokens import Token

MOST_SESSIONS = 1_000


class ForRole(Protocol):
    """A request, whether it waits or is over."""

    @property
    def role(self) -> str: ...


class Person(NamedTuple):
    """Someone who has logged in, with their rights."""

    name: str
    roles: Collection[str] | None  # None for the project's owner, who has them all
    may_send: bool = False
    watches: bool = False  # whether they see every event, request and limit

    @property
    def approves(self) -> bool:
        return self.roles is None or bool(self.roles)

    @property
    def operates(self) -> bool:
        """Whether they may pause, resume and cancel."""
        return self.roles is None or OPERATOR in self.roles

    def may_answer(self, request: ForRole) -> bool:
        return self.roles is None or request.role in self.roles

    def sees(self, request: ForRole) -> bool:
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


class Ending(StrEnum):
    """Why a browser has no session."""

    NEVER_BEGUN = "never_begun"
    LOGGED_OUT = "logged_out"
    REVOKED = "revoked"
    RESTARTED = "restarted"
    CROWDED_OUT = "crowded_out"


_WHY_ENDED = {
    Ending.NEVER_BEGUN: "log in first",
    Ending.LOGGED_OUT: "you have logged out",
    Ending.REVOKED: "your session ended because its token was revoked",
    Ending.RESTARTED: "your session ended because Kavach was restarted, or another server took over",
    Ending.CROWDED_OUT: f"your session ended because {MOST_SESSIONS:,} others were used since",
}


class Sessions:
    """Those who are logged in. A session lasts until logout, or until the process ends.

    Past the most, the longest unused goes. A key begins with a mark of the process that gave it out.
    """

    def __init__(self) -> None:
        self._mark = secrets.token_hex(4)
        self._sessions: dict[bytes, Identity | Ending] = {}  # the longest unused first

    def begin(self, identity: Identity) -> str:
        key = f"{self._mark}.{secrets.token_urlsafe(32)}"
        self._keep(key, identity)
        return key

    def person(self, key: str) -> Person:
        """Raises a `Problem` that says why, if the session has ended."""
        session = self._sessions.get(_hash(key))
        if session is None:
            is_ours = key.startswith(self._mark)
            raise _refusal(Ending.CROWDED_OUT if is_ours else Ending.RESTARTED if key else Ending.NEVER_BEGUN)
        if isinstance(session, Ending):
            raise _refusal(session)
        person = session()
        self._keep(key, session if person else Ending.REVOKED)
        if person is None:
            raise _refusal(Ending.REVOKED)
        return person

    def end(self, key: str) -> None:
        if _hash(key) in self._sessions:
            self._sessions[_hash(key)] = Ending.LOGGED_OUT

    def _keep(self, key: str, session: Identity | Ending) -> None:
        self._sessions.pop(_hash(key), None)
        self._sessions[_hash(key)] = session
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]


def _refusal(ending: Ending) -> Problem:
    return Problem(401, _WHY_ENDED[ending], ending=ending.value)


def _hash(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
