"""The host patterns of `Net("api.example.com", "*.example.org")`: how one is read, and which hosts it admits.

A host is compared in one spelling: ASCII, in lower case, with no dot at its end. Callers give the host that their
client connects to. Any text that another parser might read in another way, such as `127.1`, is admitted by no pattern.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

USUAL_PORTS = {"http": 80, "https": 443}

_EXAMPLE = "api.example.com"
_NAME = r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
_ENDS_IN_NUMBER = r"(?:.*\.)?(?:[0-9]+|0x[0-9a-f]*)"  # which clients read as an IPv4 address
_REGISTRY = r"[^.]+|(?:ac|co|com|edu|go|gov|ne|net|or|org)\.[a-z]{2}"  # such as `com` and `co.uk`


class HostPattern(NamedTuple):
    """One host that a `Net(…)` names, or with `is_wildcard` all the names below one."""

    name: str  # an IPv6 address has no brackets
    port: int | None = None  # None admits the `USUAL_PORTS`
    is_wildcard: bool = False

    def __str__(self) -> str:
        return "*." * self.is_wildcard + written(self.name, self.port)


class BadPattern(ValueError):
    """A text that is no host pattern. `instead` is one that is, as near to it as can be told."""

    def __init__(self, message: str, instead: str = _EXAMPLE) -> None:
        super().__init__(message)
        self.message, self.instead = message, instead


def admits(patterns: Iterable[HostPattern], host: str, port: int) -> bool:
    """Whether any of the patterns admits a connection to this host, given in ASCII."""
    name = _plain(host)
    return name is not None and any(
        (name.endswith(f".{each.name}") if each.is_wildcard else name == each.name)
        and (port in USUAL_PORTS.values() if each.port is None else port == each.port)
        for each in patterns
    )


def written(host: str, port: int | None) -> str:
    """A host and its port, as an address has them."""
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def parse_pattern(text: str) -> HostPattern:
    """Raises `BadPattern`."""
    if not text:
        raise BadPattern("a host cannot be empty")
    if (bare := text.strip()) != text or "," in text:
        raise _bad("each host is a text of its own, with no spaces", bare.partition(",")[0])
    if re.search(r"[/\\?#@]", text):
        authority = re.split(r"[/\\?#]", re.sub(r"^(?:[^/]*:)?//", "", text))[0]
        raise _bad("a host is written without a scheme, a user name or a path", authority.rpartition("@")[2])
    if not text.startswith("[") and text.count(":") > 1:
        raise _bad("an IPv6 address is written in brackets", f"[{text}]")
    host, colon, port = text.rpartition(":") if ":" in text.rpartition("]")[2] else (text, "", "")
    if colon and not (re.fullmatch("[1-9][0-9]{0,4}", port) and int(port) < 2**16):
        raise _bad("a port is a number from 1 to 65535", host)
    is_wildcard, host = host.startswith("*."), host.removeprefix("*.")
    if "*" in host:
        below = host.rpartition("*")[2]
        below = below if "." not in below.partition(".")[2] else below.partition(".")[2]
        raise _bad("a `*` stands only for the start of a name, before a dot", f"*.{below.lstrip('.')}{colon}{port}")
    if (name := _plain(_in_ascii(host))) is None:
        is_number = re.fullmatch(_ENDS_IN_NUMBER, host.lower())
        if is_number and not is_wildcard:
            raise BadPattern("an IPv4 address is written as four numbers from 0 to 255", "192.0.2.1")
        raise BadPattern("this is neither the name of a host nor an IP address")
    if is_wildcard and (":" in name or re.fullmatch(_IPV4, name)):
        raise _bad("an IP address has no names below it", f"{host}{colon}{port}")
    if is_wildcard and re.fullmatch(_REGISTRY, name):
        raise BadPattern(f"anyone may own a name below `{name}`", f"*.example.{name}{colon}{port}")
    return HostPattern(name, int(port) if colon else None, is_wildcard)


def _bad(message: str, nearer: str) -> BadPattern:
    """`nearer` lacks this mistake, but may have another."""
    try:
        parse_pattern(nearer)
    except BadPattern as further:
        return BadPattern(message, further.instead)
    return BadPattern(message, nearer)


def _in_ascii(host: str) -> str:
    """An international name as clients send it. One that they would not send is left as it is."""
    if host.isascii():
        return host
    import idna

    try:
        return idna.encode(host, uts46=True).decode()
    except UnicodeError:
        return host


def _plain(host: str) -> str | None:
    """The spelling in which hosts are compared. None for all but a plain name and a plain IP address."""
    if not host.isascii():
        return None
    if ":" in host:
        return _ipv6(host[1:-1] if host.startswith("[") and host.endswith("]") else host)
    name = host.lower().removesuffix(".")
    is_plain = re.fullmatch(_IPV4 if re.fullmatch(_ENDS_IN_NUMBER, name) else _NAME, name)
    return name if is_plain and len(name) < 254 else None


def _ipv6(text: str) -> str | None:
    from ipaddress import IPv6Address

    try:
        return None if "%" in text else IPv6Address(text).compressed
    except ValueError:
        return None
