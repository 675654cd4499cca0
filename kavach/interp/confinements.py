"""The folders and hosts to which running code is confined, by an agent's `can` and by each `uses` around it.

Each effect handler that confines adds its own to a call that passes through it. An event has its sender's in its row.
"""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from kavach.check.built_in import CONFINEMENTS
from kavach.check.hosts import USUAL_PORTS, HostPattern, admits, written
from kavach.check.symbols import Grant, file_grants, hosts_of
from kavach.interp.effects import Call, perform


class Confinement(NamedTuple):
    """An agent's whole `can`, or the items of a `uses` that confine. A call must keep within each one around it."""

    grants: tuple[Grant, ...]
    agent: str = ""  # whose `can` it is

    @property
    def files(self) -> tuple[Grant, ...]:
        return file_grants(self.grants)

    @property
    def hosts(self) -> tuple[HostPattern, ...] | None:
        """None if it does not confine hosts."""
        return hosts_of(self.grants)


def confinements() -> tuple[Confinement, ...]:
    """All that bind the running code. The innermost is first."""
    question = Call(CONFINEMENTS, "all", run=lambda: None)
    perform(question)
    return question.confinements


def uses_around() -> tuple[Confinement, ...]:
    """Those of the functions that are running. In a handler, that leaves out its agent's and its sender's."""
    return tuple(takewhile(lambda each: not each.agent, confinements()))


def host_refusal(around: Iterable[Confinement], host: str, port: int, called: str = "") -> str | None:
    """Why a host is refused, or None if every confinement admits it. `called` is said in place of its name."""
    for each in around:
        if (hosts := each.hosts) is not None and not admits(hosts, host, port):
            place = called or written(host, None if port in USUAL_PORTS.values() else port)
            whose = f"agent `{each.agent}` may reach" if each.agent else "`uses` allows"
            return f"{place} is not among the hosts that {whose}: {', '.join(map(str, hosts))}"
    return None
