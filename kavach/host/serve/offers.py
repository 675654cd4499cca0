"""The handlers that a server offers."""

from typing import NamedTuple

from kavach.agents.started import Started
from kavach.check.bounds import why_not
from kavach.check.symbols import Function
from kavach.check.types import NEVER, UNIT, Definition, Kind, Type, Variant


class Offer(NamedTuple):
    agent: Started
    handler: Function
    arguments: Type  # a record with a field for each parameter

    @property
    def name(self) -> str:
        """For an operation or a tool. Models' providers take no dot there, and no Kavach name has a hyphen."""
        return f"{self.agent.config.name}-{self.handler.name}"


def offer(agent: Started, handler: Function) -> Offer:
    record = Definition(Kind.RECORD, handler.title, handler.module)
    record.variants.append(Variant(record, record.name, handler.params[1:]))
    return Offer(agent, handler, record.type)


def why_not_offered(handler: Function) -> str | None:
    for param in handler.params[1:]:
        if why_not(param.type, "Decodable") is not None:
            return f"its parameter `{param.name}` cannot be read from JSON"
    if handler.result not in (UNIT, NEVER) and why_not(handler.result, "Encodable") is not None:
        return "its result cannot be written as JSON"
    return None
