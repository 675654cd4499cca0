"""Which event a task works for, asked so that a program with no agent need not import events and their gate."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kavach.interp.running import current

if TYPE_CHECKING:
    from kavach.agents.events.event import Event


def current_event() -> Event | None:
    if (group := current().group) is None:
        return None
    from kavach.agents.events.event import Event

    return group if isinstance(group, Event) else None
