"""`mail.Fake`, which takes a test's messages in place of a server."""

from collections.abc import Callable

from kavach.check.built_in import SMTP
from kavach.interp.effects import Call, Handler
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Record, Value


class Outboxes(list[list[Record]]):
    """The messages that each `Fake` of a run has taken."""


class FakeMail:
    """A fake server. Its rule may fail a message."""

    def __init__(self, rule: Callable[[Record], None] | None) -> None:
        self.rule = rule


class FakedMail:
    """The effect handler that gives each message to a `Fake`, and keeps those that it takes."""

    def __init__(self, parent: Handler, fake: FakeMail) -> None:
        self._parent = parent
        self._rule = fake.rule
        self._sent: list[Record] = []
        current_machine().local(Outboxes).append(self._sent)

    def perform(self, call: Call) -> Value:
        if call.capability != SMTP:
            return self._parent.perform(call)
        message = make(
            "std.mail.Outgoing", *map(call.argument, ("to", "subject", "text", "attachments", "in_reply_to"))
        )
        if self._rule:
            self._rule(message)
        self._sent.append(message)
        return f"<{len(self._sent)}@fake.invalid>"
