"""The settings of an MCP server, as plain Python values."""

from __future__ import annotations

from ipaddress import ip_address
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from kavach.interp.values import Record
from kavach.natives.child_policy import Sandbox

MOST_MESSAGE_BYTES = 32_000_000


class Fault(Exception):
    """The error for a request to an MCP server. `kind` names a variant of `McpError`."""

    def __init__(self, kind: Literal["Unavailable", "Failed", "Unknown"], message: str) -> None:
        self.kind = kind
        self.message = message


class OAuthClient(NamedTuple):
    """An OAuth client that was registered beforehand."""

    issuer: str
    id: str
    redirect_uri: str  # empty for a client that signs in as itself
    password: str | None


class OAuth(NamedTuple):
    """How to sign in to a server."""

    scopes: tuple[str, ...] | None
    client: OAuthClient | None


class Server(NamedTuple):
    """How to start or reach an MCP server. Equal ones share a session."""

    name: str
    seconds: float
    transport: str
    target: str  # a command or a URL
    args: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    cwd: str | None = None
    token: str | None = None
    oauth: OAuth | None = None
    headers: tuple[tuple[str, str], ...] = ()
    sandbox: Sandbox | None = None

    @classmethod
    def of(cls, record: Record) -> Server:
        name, timeout, transport, target, args, env, cwd, token, oauth, headers, sandbox = record
        if oauth is not None:
            scopes, client = oauth
            oauth = OAuth(None if scopes is None else tuple(scopes), client and OAuthClient(*client))
        token = (token or "").strip() or None
        seconds, headers = timeout[0] / 1000, tuple([(header, value.strip()) for header, value in headers.items()])
        env, sandbox = tuple(env.items()), sandbox and Sandbox.of(sandbox)
        return cls(name, seconds, transport, target, tuple(args), env, cwd, token, oauth, headers, sandbox)

    @property
    def needs_person(self) -> bool:
        """Whether signing in may wait for someone at a browser."""
        return self.oauth is not None and (self.oauth.client is None or self.oauth.client.redirect_uri != "")

    @property
    def is_local(self) -> bool:
        try:
            host = "localhost" if self.transport == "stdio" else urlsplit(self.target).hostname or ""
            return host == "localhost" or ip_address(host).is_loopback
        except ValueError:
            return False
