"""What fetches events for a server, as from a mailbox. It starts and stops with the server."""

from importlib.util import find_spec
from typing import Protocol

from kavach.agents.triggers import Trigger
from kavach.extras import needs_extra
from kavach.host.serve.service import Service
from kavach.interp.errors import NotDone


class Poller(Protocol):
    """Its methods are called in the root task, but `is_up` is read between tasks."""

    trigger: Trigger

    @property
    def is_up(self) -> bool:
        """Whether it reached its source at the last try."""

    def start(self) -> None:
        """Begins to poll in a task of its own, and does not wait."""

    def stop(self) -> None:
        """Waits until it makes no more events. The agents are still open."""


def pollers_of(service: Service) -> list[Poller]:
    """Raises `NotDone` for settings that cannot work, before the server takes a client."""
    if not service.context.mailboxes:
        return []
    if not find_spec("imapclient"):
        raise NotDone(needs_extra("a `Mailbox`", "mail"))
    from kavach.natives.mail.poller import pollers_for

    return [*pollers_for(service.context.mailboxes, service.has_room)]
