"""The family of programs: a refund desk, in each edition that a team's edits can give it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import NamedTuple
from unittest.mock import patch

from kavach.cache import Cache
from kavach.check.tree import Program
from kavach.project import front_end
from kavach.project.front_end import FrontEnd
from kavach.syntax.source import Source
from tests.simulator.facts import Rules

_BANK = """\
use std.agents
use std.http
use std.time

type PayError = Failed(reason: String) | Denied(reason: String)
type Customer { name: StringFIELD }

capability Payments {
    /// Pays an invoice back, and gives the receipt.
    IDEMPOTENTfn refund(invoice: String, customer: Customer, AMOUNT: Int) -> String ! PayError
}

type Bank: Payments {
    fn refund(self, invoice: String, customer: Customer, AMOUNT: Int) -> String ! PayError uses Net {
        const body = "{invoice}|{customer.name}|{AMOUNT}".bytes()
        const reply = http.post("http://bank.invalid/refunds", body HEADERS) catch error => {
            fail PayError.Failed("{error}")
        }
        if reply.text() == "closed" { agents.nothing_happened() }
        if reply.status != 200 { fail PayError.Failed("status {reply.status}") }
        if not reply.text().starts_with("receipt") { fail PayError.Failed("the reply cannot be read") }
        reply.text()
    }
}

fn bank() -> Bank { Bank() }

fn insist(invoice: String, customer: String, amount: Int) -> String ! Error uses Payments, Clock {
    for _ in 0..3 {
        return Payments.refund(invoice, CUSTOMER, amount) catch _ => {
            time.sleep(2.seconds)
            continue
        }
    }
    try Payments.refund(invoice, CUSTOMER, amount)
}
"""

_PROMPT = '"VERB {invoice}|{customer}|{amount}"'
HANDLERS = {
    "plain": "try Payments.refund(invoice, CUSTOMER, amount)",
    "looping": "try insist(invoice, customer, amount)",
    "hurried": """\
for _ in 0..4 {
    return (spawn Payments.refund(invoice, CUSTOMER, amount) within 5.seconds).wait() catch _ => { continue }
}
try Payments.refund(invoice, CUSTOMER, amount)""",
    "split": """\
const first = spawn insist("{invoice}a", customer, amount)
const second = spawn insist("{invoice}b", customer, amount)
"{try first.wait()} {try second.wait()}\"""",
    "staged": """\
const first = try insist("{invoice}a", customer, amount)
time.sleep(3.hours)
"{first} {try insist("{invoice}b", customer, amount)}\"""",
    "asking": f"try ask<String>({_PROMPT}, tools: [Payments.refund])",
    "retrying": f"""\
const tool = Tool.of(Payments.refund) with {{ retries: 2, timeout: 20.seconds }}
try ask<String>({_PROMPT}, tools: [tool])""",
    "chatting": f"try ask<String>({_PROMPT}, tools: [Payments.refund], conversation: customer)",
}
"""The body of each kind of handler."""

FIELDS = {"none": "", "optional": ', region: String = "eu"', "required": ", region: String"}
"""What the record `Customer` may have besides a name."""

WITH_MODEL = ("asking", "retrying", "chatting")
IN_TWO_PARTS = ("split", "staged")
_SIGNATURE = "(id: Int, invoice: String, customer: String, amount: Int) -> String ! Error"


class Edition(NamedTuple):
    """One version of the program, and the parameters that it is started with."""

    kind: str  # of its handler
    is_keyed: bool  # whether the handler has `once by`
    is_idempotent: bool
    has_front: bool  # whether clients send to a second agent, which passes each claim on
    rules: Rules
    writes_threshold: bool = False  # in its text, and not as a parameter
    amount: str = "amount"  # the name of that parameter of the capability
    handler: str = "claim"
    agent: str = "Desk"
    verb: str = "Refund"  # with which its prompt begins
    field: str = "none"  # one of `FIELDS`
    is_reordered: bool = False  # whether its handler makes its calls in the other order
    has_ping: bool = False  # a second handler

    @property
    def parameters(self) -> list[int]:
        return [self.rules.threshold or 0, self.rules.limit.bound if self.rules.limit else 0]

    @property
    def source(self) -> str:
        headers = ', headers: ["Idempotency-Key": agents.call_key() ?? ""]' if self.is_idempotent else ""
        bank = _BANK.replace("IDEMPOTENT", "idempotent " * self.is_idempotent).replace(" HEADERS", headers)
        lines = [
            *["use std.assistant"] * (self.kind in WITH_MODEL),
            bank.replace("AMOUNT", self.amount),
            f"agent {self.agent}(threshold: Int, bound: Int) {{",
            '    settings AgentSettings(folder: "desk")',
            '    model Model(name: "ollama/scripted")',
            "    can Ai, Clock, Payments",
            *[f"    {rule}" for rule in self._rule_lines()],
            f"    on {self.handler}{_SIGNATURE}{' once by id' * self.is_keyed} {{",
            *[f"        {line}" for line in self._body().splitlines()],
            "    }",
            *['    on ping() -> String { "pong" }'] * self.has_ping,
            "}",
        ]
        if self.has_front:
            lines += [
                "\nagent Front {",
                '    settings AgentSettings(folder: "front")',
                f"    can {self.agent}",
                f"    on forward{_SIGNATURE} once by id {{",
                f"        try {self.agent}.{self.handler}(id, invoice, customer, amount)",
                "    }",
                "}",
            ]
        customer = 'Customer(name: customer, region: "eu")' if self.field == "required" else "Customer(name: customer)"
        return "\n".join([*lines, ""]).replace("FIELD", FIELDS[self.field]).replace("CUSTOMER", customer)

    def _body(self) -> str:
        body = HANDLERS[self.kind].replace("VERB", self.verb)
        if not self.is_reordered:
            return body
        if self.kind in IN_TWO_PARTS:
            return body.replace("}a", "}@").replace("}b", "}a").replace("}@", "}b")
        return f"time.sleep(1.ms)\n{body}"

    def _rule_lines(self) -> list[str]:
        threshold, limit, people, held = self.rules
        lines = [f"limit Payments.refund {{ held <= {held} }}"] if held else []
        if limit:
            measure = "count" if limit.counts_calls else f"sum({self.amount})"
            by = " by customer.name" * limit.is_by_customer
            lines.append(f"limit Payments.refund {{ {measure} <= bound per {limit.window}{by} }}")
        if threshold is not None:
            least = threshold if self.writes_threshold else "threshold"
            role = f"{people} of " * (people > 1) + '"finance"'
            lines.append(f"approve Payments.refund when {self.amount} > {least} by {role}")
        return lines


@cache
def _front_end() -> FrontEnd:
    return FrontEnd(Cache())


@lru_cache(maxsize=128)
def checked(source: str) -> Program:
    program, diagnostics = _front_end().check("main", lambda name: [Source("main.kav", source)] * (name == "main"))
    assert program is not None, "\n".join([source, *[f"{each.span.place}: {each.message}" for each in diagnostics]])
    return program


class _RememberingFrontEnd:
    """Checks each version that a store has kept only once, however many processes load it."""

    def __init__(self, _: Cache, shares_library: bool) -> None:
        pass

    def check_text(self, entry: str, sources: Callable[[str], list[Source]]) -> object:
        (source,) = sources(entry)
        return checked_as_kept(source.path, source.text)


@lru_cache(maxsize=128)
def checked_as_kept(path: str, source: str) -> object:
    """By a front end of its own, since a machine tells versions apart by their files, the library's too."""
    own = FrontEnd(Cache(), shares_library=False)
    own.parser = _front_end().parser
    return own.check_text("main", lambda name: [Source(path, source)] * (name == "main"))


def remembering_versions() -> AbstractContextManager[object]:
    return patch.object(front_end, "FrontEnd", _RememberingFrontEnd)
