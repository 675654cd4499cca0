"""The words of a notice. It is given only ids, names and times, so no argument can get into one."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote

from kavach.agents.wording import when

MOST_LISTED = 10  # of each kind
_LONGEST_NAME = 80


class Kind(StrEnum):
    """What a notice is about, the most pressing first."""

    DOUBT = "doubt"
    STOPPED = "stopped"
    FAILED = "failed"  # with nobody waiting for it
    UNREAD = "unread"  # a message in a mailbox that made no event
    REMINDER = "reminder"
    REQUEST = "request"


OF_EVENTS = {Kind.STOPPED, Kind.FAILED}


class Item(NamedTuple):
    """One request, doubt or event."""

    id: str
    name: str  # of the method, or of an event's handler
    until: int | None = None
    is_set_aside: bool = False


class Group(NamedTuple):
    """All that an address has yet to hear of one kind."""

    kind: Kind
    total: int
    first: list[Item]


class Message(NamedTuple):
    """A notice, as plain text."""

    title: str
    body: str
    is_urgent: bool


_TITLES = {
    Kind.DOUBT: ("{name} may have happened", "{total} calls may have happened"),
    Kind.STOPPED: ("an event has stopped", "{total} events have stopped"),
    Kind.FAILED: ("{name} has failed", "{total} events have failed"),
    Kind.UNREAD: ("a message for {name} was not handled", "{total} messages were not handled"),
    Kind.REMINDER: ("the request for {name} expires soon", "{total} requests expire soon"),
    Kind.REQUEST: ("{name} waits for {role}", "{total} requests wait for {role}"),
}


def message_of(groups: Sequence[Group], agent: str, role: str, page: str | None, is_paused: bool, room: int) -> Message:
    """One message for them all. It lists as many as fit in `room` characters, and counts the rest."""
    titles = [
        _TITLES[kind][total > 1].format(name=_plain(first[0].name), total=f"{total:,}", role=role)
        for kind, total, first in groups
    ]
    title, kinds = f"{agent}: {', and '.join(titles)}", {group.kind for group in groups}
    ending = [f"{agent} is paused, and its deadlines stand still."] * is_paused
    is_single = sum([group.total for group in groups]) == 1
    only = f"/{quote(groups[0].first[0].id)}" if is_single else ""
    if kinds - OF_EVENTS - {Kind.UNREAD}:
        ending.append(f"Answer at {page}#inbox{only}" if page else "See `kavach approvals`.")
    if page and kinds & OF_EVENTS:
        ending.append(f"See why at {page}#events{only}")
    elif Kind.STOPPED in kinds:
        ending.append("See why with `kavach events`.")
    if Kind.FAILED in kinds:
        ending.append("The log says why. `kavach events retry ID` tries an event again.")
    if Kind.UNREAD in kinds:
        ending.append("`kavach events` says which messages, and why. They are still in their mailbox.")
    linked = None if is_single else page  # one link is enough
    for most in range(MOST_LISTED, -1, -1):
        lines = [line for group in groups for line in _lines(group, most, role, is_paused, linked)] if most else []
        if len(body := "\n".join([*lines, *ending])) + len(title) + 2 <= room:
            break
    return Message(title, body, kinds != {Kind.REQUEST})


def as_markdown(body: str) -> str:
    """Apprise's own escaping would put backslashes into the link."""

    def marked(found: re.Match[str]) -> str:
        if not found["link"]:
            return "\n\n" if found[0] == "\n" else f"\\{found[0]}"
        link = quote(found["link"], safe=":/?#&=%+,;@")
        return f"[{link}]({link})"

    return re.sub(r"(?P<link>https?://\S+)|[\n\\*_\[\]<>&~]", marked, body)


def _lines(group: Group, most: int, role: str, is_paused: bool, page: str | None) -> list[str]:
    lines, view = [], "events" if group.kind in OF_EVENTS else "inbox"
    for item in group.first[:most]:
        happens = {
            Kind.DOUBT: "may have happened",
            Kind.STOPPED: "is set aside" if item.is_set_aside else "has stopped",
            Kind.FAILED: "has failed",
            Kind.UNREAD: "did not get this message",
            Kind.REMINDER: f"still waits for {role}",
            Kind.REQUEST: f"waits for {role}",
        }[group.kind]
        deadline = "" if item.until is None or is_paused else f". Answer by {when(item.until)}"
        link = f" {page}#{view}/{quote(item.id)}" if page and group.kind is not Kind.UNREAD else ""
        lines.append(f"{item.id}: {_plain(item.name)} {happens}{deadline}.{link}")
    return lines + [f"And {group.total - len(lines):,} more."] * (group.total > len(lines))


def _plain(name: str) -> str:
    """A tool's name may come from another's server, and a chat would read `<!channel>` or `@all` as an order."""
    return re.sub(r"[^\w.-]", "_", name[:_LONGEST_NAME]) or "a call"
