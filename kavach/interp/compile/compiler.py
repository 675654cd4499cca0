"""Compiles one body of the checked tree to closures, once. The rule for each kind of node is in another module.

All that the tree settles is decided here and not again at run time: which slot a variable has, which operator a type
needs, and whether a statement can jump. A `reified` function is walked once for each set of type arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from kavach.check import tree
from kavach.check.symbols import Grant, State
from kavach.check.types import NEVER, UNIT, Definition, Type, substitute
from kavach.interp.compile import assertions, bodies, calls, control, failures, operators, parts, patterns, places
from kavach.interp.compile.code import Code, Frame, Signal, catching, throwing
from kavach.interp.errors import Site
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.interp.compile.linker import Linker

# The rules for nodes whose value may be that of a child. They are told whether the body ends with the node.
_BRANCHING: dict[type, Callable[[Compiler, Any, bool], Code]] = {
    tree.Binary: operators.binary,
    tree.Block: control.block,
    tree.If: control.if_,
    tree.Return: control.return_,
    tree.Match: patterns.match,
    tree.IfPresent: patterns.if_present,
    tree.Catch: failures.catch,
}
_PLAIN: dict[type, Callable[[Compiler, Any], Code]] = {
    tree.Value: parts.value,
    tree.Load: parts.load,
    tree.LoadConstant: parts.load_constant,
    tree.LoadState: parts.load_state,
    tree.Default: parts.default,
    tree.Text: parts.text,
    tree.MakeList: parts.make_list,
    tree.MakeTuple: parts.make_tuple,
    tree.MakeMap: parts.make_map,
    tree.Construct: parts.construct,
    tree.With: parts.with_,
    tree.Part: parts.part,
    tree.Index: parts.index,
    tree.Unary: operators.unary,
    tree.Compare: operators.compare,
    tree.Call: calls.call,
    tree.FunctionValue: calls.function_value,
    tree.CallValue: calls.call_value,
    tree.Timeout: calls.timeout,
    tree.Start: calls.start,
    tree.Lambda: bodies.lambda_,
    tree.Spawn: bodies.spawn,
    tree.Try: failures.try_,
    tree.Context: failures.context,
    tree.Fail: failures.fail,
    tree.Jump: control.jump,
    tree.For: control.for_,
    tree.While: control.while_,
    tree.Let: patterns.let,
    tree.Assign: places.assign,
    tree.Assert: assertions.assert_,
    tree.AssertFails: assertions.assert_fails,
}


class Compiler:
    """The state of compiling one body. Each rule is given it, and calls it to compile the node's children."""

    def __init__(
        self,
        linker: Linker,
        body: tree.Body,
        known: Mapping[Definition, Type],
        in_library: bool,
        confined: tuple[Grant, ...] = (),
    ) -> None:
        self.linker = linker
        self.body = body
        self.known = known  # the type arguments
        self.in_library = in_library
        self.confined = body.confined or confined
        self.signals: list[Signal] = []  # one for each jump compiled so far that no loop has taken
        self.loops: dict[int, dict[str, Signal]] = {}  # those around the node in hand, by label
        self.catches = 0  # how many have the node in hand in their operand
        self.spawns = False  # whether the body, or a lambda in it, does
        self.reaches_out = False  # whether the body, or a lambda in it, names a function that needs a capability
        self.state: State | None = None  # one that the body, or a lambda in it, uses
        self.aliases: set[tree.Local] = set()  # see `aliases`
        self._throws = 0
        self._height = 0

    def run(self) -> Code:
        return bodies.body(self)

    def inner(self, body: tree.Body) -> Compiler:
        """For a lambda written in this body."""
        compiler = Compiler(self.linker, body, self.known, self.in_library, self.confined)
        compiler._height = self._height
        return compiler

    def branch(self, node: tree.Expr, last: bool = False) -> Code:
        """Code that gives the node's value, or a `Signal`. With `last`, that value is the body's."""
        throws = self._throws
        self._height += 1
        self.linker.stack.fit(self._height)
        rule = _PLAIN.get(type(node))
        code = rule(self, node) if rule else _BRANCHING[type(node)](self, node, last)
        self._height -= 1
        if self._throws > throws:
            self._throws = throws
            return catching(code)
        return code

    def jumping(self, node: tree.Expr) -> tuple[Code, bool]:
        """`branch`, and whether the code can give a `Signal`."""
        before = len(self.signals)
        return self.branch(node), len(self.signals) > before

    def statement(self, node: tree.Expr, last: bool = False) -> Code:
        """Code that gives None, or a `Signal`."""
        if node.type in (UNIT, NEVER):
            return self.branch(node, last)
        code = self.branch(node)

        def run(f: Frame) -> Signal | None:
            value = code(f)
            return value if type(value) is Signal else None

        return run

    def value(self, node: tree.Expr) -> Code:
        """Code for an operand: it gives only values."""
        code, jumps = self.jumping(node)
        return self.operand(code) if jumps else code

    def operand(self, code: Code) -> Code:
        """Makes code that can give a `Signal` fit to be an operand of the node in hand."""
        self._throws += 1
        return throwing(code)

    def values(self, nodes: list[tree.Expr]) -> list[Code]:
        return [self.value(node) for node in nodes]

    def resolve(self, type: Type) -> Type:
        return substitute(type, self.known) if self.known else type

    def site(self, span: Span) -> Site | None:
        return None if self.in_library else Site(span, self.body.name)
