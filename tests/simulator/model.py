"""A model that wants its refund made: it retries, changes arguments, gives up, and is sometimes down.

It is honest. It stops once a tool has given it a receipt for the invoice, and it makes none up.
"""

import json

from kavach.ai.messages import Fault, Message, Reply, Request, Stop, Text, ToolCall, ToolResult, Usage
from tests.simulator.facts import MINUTE, SECOND, Refund, Remark
from tests.simulator.world import World

_MOST_TRIES = 4
_USAGE = Usage(100, 10)


class Model:
    """Stands where a provider does, so the real tool loop runs."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._calls = 0

    def answer(self, request: Request) -> Reply | Fault:
        world, trouble = self._world, self._world.plan.model_trouble
        world.wait(world.chance.choice([SECOND, MINUTE, 15 * MINUTE]) if world.happens(trouble) else 200)
        if world.happens(trouble / 4):
            world.note(Remark("the model is down", "503"))
            return Fault(503, "overloaded")
        prompt = max(at for at, each in enumerate(request.messages) if each.role == "user" and "|" in each.text)
        invoice, customer, amount = request.messages[prompt].text.split()[-1].split("|")
        if receipt := _receipt(request.messages, invoice):
            return _said(receipt)
        tries = sum(message.role == "assistant" for message in request.messages[prompt:])
        if tries >= _MOST_TRIES or (tries and world.happens(trouble / 3)):
            return _said("not paid")
        refund = Refund(invoice, customer, int(amount))
        if tries and world.happens(trouble):
            respelled = refund._replace(customer=f"{customer.title()} ")
            refund = world.chance.choice([respelled, *[refund._replace(amount=n) for n in (refund.amount - 1, 35)]])
            world.note(Remark("the model changes the arguments", str(refund)))
        elif tries:
            world.note(Remark("the model retries", str(refund)))
        return self._called(request, refund)

    def _called(self, request: Request, refund: Refund) -> Reply:
        (tool,) = request.tools
        self._calls += 1
        customer = {"name": refund.customer} | ({"region": "eu"} if "region" in json.dumps(tool.parameters) else {})
        values = refund.invoice, customer, refund.amount
        arguments = json.dumps(dict(zip(tool.parameters["properties"], values, strict=True)))
        call = ToolCall(f"call{self._calls}", tool.name, arguments)
        return Reply(Message("assistant", (call,)), Stop.TOOL_USE, _USAGE)


def _said(text: str) -> Reply:
    return Reply(Message("assistant", (Text(text),)), Stop.END, _USAGE)


def _receipt(messages: tuple[Message, ...], invoice: str) -> str:
    parts = [part for message in messages for part in message.parts]
    calls = {part.id for part in parts if isinstance(part, ToolCall) and f'"{invoice}"' in part.arguments}
    results = [part for part in parts if isinstance(part, ToolResult) and part.call_id in calls]
    return next((result.text for result in results if not result.is_error), "")
