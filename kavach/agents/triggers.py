"""The webhooks and mailboxes that `agents.serve` was given, each with the handler that it sends to."""

from typing import NamedTuple

from kavach.agents.started import Started
from kavach.check.served import why_no_trigger
from kavach.check.symbols import Function
from kavach.interp.errors import Panic
from kavach.interp.values import Record


class Trigger(NamedTuple):
    """Something outside that makes events of one handler, which has one parameter."""

    agent: Started
    handler: Function
    settings: Record  # a `Webhook` or a `Mailbox`

    @property
    def names(self) -> tuple[str, str]:
        """Those of the agent and the handler."""
        return self.agent.config.name, self.handler.name


def triggers_of(agent: Started, kind: str, by_handler: dict[str, Record]) -> list[Trigger]:
    """`kind` is "webhook" or "mailbox"."""
    declared = agent.config.declared
    for name in by_handler:
        if why := why_no_trigger(declared, name, kind):
            raise Panic(why[0], hint=why[1])
    return [Trigger(agent, declared.handlers[name], settings) for name, settings in by_handler.items()]
