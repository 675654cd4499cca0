"""The webhooks and mailboxes that `agents.serve` was given, each with the handler that it sends to."""

from typing import NamedTuple

from kavach.agents.started import Started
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
    handlers = agent.config.declared.handlers
    for name in by_handler:
        if name not in handlers:
            raise Panic(f"a {kind} is given for `{name}`, but agent `{agent.config.name}` has no such handler")
        if len(handlers[name].params) != 2:
            raise Panic(f"`{handlers[name].title}` needs exactly one parameter, for what its {kind} brings")
    return [Trigger(agent, handlers[name], settings) for name, settings in by_handler.items()]
