"""A bank and a model on one loopback server, and a program that pays through them."""

import asyncio
import json
import re

from tests.ai.fake_server import anthropic_reply

PROGRAM = """
use std.assistant
use std.http

type PayError = Failed(status: Int) | Unknown(reason: String) | Denied(reason: String)

capability Payments {
    /// Refunds an amount.
    IDEMPOTENT fn refund(amount: Decimal) -> String ! PayError
}

type Remote: Payments {
    fn refund(self, amount: Decimal) -> String ! PayError {
        const headers = ["idempotency-key": KEY]
        const response = http.post_json("ADDRESS/pay", amount, headers) catch e => { fail PayError.Unknown("{e}") }
        if response.status != 200 { fail PayError.Failed(response.status) }
        if response.text() == "garbled" { fail PayError.Failed(0) }
        response.text()
    }
}

agent Desk(cap: Decimal) {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Ai, Clock, Net, Payments
    RULES
    on job(id: String) -> String ! Error ONCE {
        BODY
    }
}

fn main() ! Error {
    const desk = Desk.start(cap: 1000, Payments: Remote())
    for id in cli.args() { print(desk.job(id) catch e => "failed: {e}") }
}
"""


class Bank:
    """A step of a `FakeServer`. Each payment takes the next of `replies`, and after those all goes well.

    A reply is a status, or "lost", "garbled", "slow", "hangs" or "moved". Only a 4xx pays nothing. The model calls the
    tool with each of `amounts` in turn until one succeeds, or with `goes_on` with all of them. At a `None` it fails.
    """

    def __init__(self):
        self.replies = []
        self.amounts = [100] * 4
        self.goes_on = False
        self.paid = []
        self.keys = []
        self.told = []
        self.address = ""
        self._receipts = {}

    def program(self, body, rules="", once="once by id", idempotent=False):
        parts = {"BODY": body, "RULES": rules, "ONCE": once, "ADDRESS": self.address}
        parts |= {"IDEMPOTENT ": "idempotent " * idempotent, "KEY": 'agents.call_key() ?? ""' if idempotent else '""'}
        return re.sub("|".join(parts), lambda found: parts[found[0]], PROGRAM).replace("ADDRESS", self.address)

    async def __call__(self, exchange):
        if exchange.path[1:].isdigit():
            return exchange.send(int(exchange.path[1:]))
        if exchange.path != "/pay" and self.amounts[:1] == [None]:
            del self.amounts[0]
            return exchange.send(400)
        if exchange.path != "/pay":
            return exchange.send(200, self._say(exchange.json["messages"]))
        reply, key = self.replies.pop(0) if self.replies else 200, exchange.headers.get("idempotency-key")
        self.keys.append(key)
        if reply in (402, 409):
            return exchange.send(reply)
        if not key or key not in self._receipts:
            self.paid.append(json.loads(exchange.body))
            self._receipts[key] = f"r{len(self.paid)}"
        if reply == "slow":
            reply = await asyncio.sleep(0.3, 200)
        if reply == "moved":
            exchange.send(303, headers={"location": "/404"})
        elif reply == "hangs":
            await exchange.reader.read()
        elif reply == "lost":
            exchange.writer.close()
        else:
            exchange.send(*((200, reply) if reply == "garbled" else (reply, self._receipts[key])))

    def _say(self, messages):
        last = messages[-1]["content"]
        result = last[0] if isinstance(last, list) and last[0]["type"] == "tool_result" else None
        self.told += [str(result["content"])] if result else []
        if (result and not result.get("is_error") and not self.goes_on) or not self.amounts:
            return anthropic_reply(self.told[-1] if result and not result.get("is_error") else "sorry")
        call = {"type": "tool_use", "id": f"t{len(messages)}", "name": "Payments_refund"}
        return anthropic_reply("", "tool_use") | {"content": [call | {"input": {"amount": self.amounts.pop(0)}}]}
