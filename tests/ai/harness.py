"""Checks and runs Kavach source in this process."""

import io
from functools import cache

from kavach.check.checker import check
from kavach.interp.console import Console
from kavach.interp.machine import Machine, RunOptions
from kavach.natives.registry import StandardLibrary
from kavach.project.loader import Loader
from kavach.syntax.source import Source
from tests.command import ROOT

TYPES = """
use std.time

type Category = Billing | Bug | Question | Other
type Ticket { category: Category, urgent: Bool, summary: String, order_id?: Int }
type Line {
    item: String
    quantity: Int
    invariant quantity > 0
}
type Invoice { vendor: String, total: Decimal, lines: [Line] }
type Action = Refund(amount: Decimal) | Escalate(team: String) | Close
type Risk = None | Low | High
type Contact { name?: String, phone?: String }
type Person { name: String, city: String }
type Column { kind: String, title?: String }
type Reading { value: Int, unit?: String }
type Bill { total: Decimal, tax: Decimal = 0, due?: Date, po?: String, tags: [String] = [], payer?: Person }
type Sums { amounts: [Decimal] }
type Fork { left?: Fork, right?: Fork, n: Int }
type Slot { value?: Int }
type Node { label: String, children: [Node] }
"""


@cache
def _parser():
    return Loader().front_end.parser


def _parsed(path, text):
    file, mistakes = _parser().parse(Source(path, text))
    assert not mistakes, [mistake.message for mistake in mistakes]
    return file


@cache
def _library(name):
    folder = ROOT / "stdlib" / name.removeprefix("std.")
    return [_parsed(str(path), path.read_text()) for path in sorted(folder.glob("*.kav"))]


@cache
def checked(source):
    program, mistakes = check(
        "main", lambda name: [_parsed("main.kav", source)] if name == "main" else _library(name), []
    )
    assert not mistakes, [mistake.message for mistake in mistakes]
    return program


def run(source, handler=None, **options):
    """What the program prints."""
    out = io.StringIO()
    machine = Machine(checked(source), StandardLibrary(), RunOptions(**options), Console(out, out))
    machine.run(lambda: machine.evaluate(machine.program.main), handler)
    return out.getvalue().removesuffix("\n")


def outcome(call, before="", **options):
    """The value or the error of a call that can fail, as it prints."""
    return run(f'{before}\nprint(match {call} {{ ok(value) => "{{value}}", err(error) => "{{error}}" }})', **options)


class Types:
    """Declarations, and types written in terms of them, for calling `kavach.ai` directly."""

    def __init__(self, names, declarations=TYPES):
        names = list(names)
        params = ", ".join(f"_p{index}: {name}" for index, name in enumerate(names))
        program = checked(f"{declarations}\nfn holder({params}) {{ }}")
        [holder] = [function for function in program.bodies if function.name == "holder"]
        self._types = {name: param.type for name, param in zip(names, holder.params, strict=True)}
        self._machine = Machine(program, StandardLibrary())

    def apply(self, name, work):
        return self._machine.run(lambda: work(self._types[name]))
