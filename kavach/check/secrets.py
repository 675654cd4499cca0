"""Follows secrets through the checked tree, and reports each one that reaches a place that is not `secret`.

A variable is secret if anything secret is ever put in it, and a function's result if any way out gives one. Those
marks only ever grow, so a body is walked until it adds none, and walked again when a function that it names gains one.
A parameter is secret only when it says so, which is why one function never has to be looked at for each caller.
"""

from collections import deque

from kavach.check import tree
from kavach.check.secret_entries import mark_secret_entries
from kavach.check.secret_literals import hide_secret_literals
from kavach.check.symbols import Constant, Dispatch, Function
from kavach.check.types import NEVER, UNIT, Field, Kind
from kavach.check.world import Facts, Reporter, World

_SHOWING = ("print", "debug", "panic", "Error.new")
_CELLS = ("Shared", "Sender")
_REVEAL = "if it is meant to leave, write `reveal(…)`"
Source = Function | Constant | Field


def check_secrets(world: World) -> None:
    bodies = [f for f in world.facts if f.body and not (isinstance(f.owner, Function) and f.owner.in_library)]
    if not any(facts.reads_secret for facts in bodies):
        return
    stands_for = {i: [m] for m, found in world.implementers.items() if m.dispatch is Dispatch.INTERFACE for i in found}
    stands_for |= {handler: [sent] for handler, sent in world.as_capability.items()}
    secret: set[Source] = set()
    readers: dict[Source, dict[Facts, None]] = {}
    findings: dict[Facts, _Flow] = {}
    pending = deque(bodies)
    while pending:
        facts = pending.popleft()
        flow = findings[facts] = _Flow.settled(facts, secret)
        for source in flow.read:
            readers.setdefault(source, {})[facts] = None
        owner = facts.owner
        if flow.gives_secret and owner is not None and owner not in secret:
            gained: list[Source] = [owner, *stands_for.get(owner, [])] if isinstance(owner, Function) else [owner]
            secret.update(gained)
            pending += [reader for source in gained for reader in readers.get(source, ())]
    for facts, flow in findings.items():
        world.diagnostics += flow.diagnostics
        owner = facts.owner
        if flow.gives_secret and facts.is_shown and facts.body:
            world.error(
                f"{facts.is_shown} is stored and shown, so it cannot be a secret", facts.body.value.span, _REVEAL
            )
        if flow.gives_secret and isinstance(owner, Field) and not owner.secret:
            world.error(f"the default of `{owner.name}` is a secret", owner.span, f"write `secret {owner.name}`")
        if flow.gives_secret and isinstance(owner, Function) and owner in world.program.displays.values():
            world.error("`display` would print a secret", owner.span, _REVEAL)
    mark_secret_entries(world, [facts.body for facts in bodies if facts.body])
    hide_secret_literals(world.program)


class _Flow(Reporter):
    """One walk over one body."""

    def __init__(self, secret: set[Source]) -> None:
        super().__init__()
        self.secret = secret
        self.read: set[Source] = set()
        self.changed = False
        self.returns: list[bool] = []
        self.gives_secret = False

    @classmethod
    def settled(cls, facts: Facts, secret: set[Source]) -> "_Flow":
        assert facts.body is not None
        while True:
            flow = cls(secret)
            flow.gives_secret = flow.body(facts.body)
            if not flow.changed:
                return flow

    def mark(self, local: tree.Local | None, secret: bool) -> None:
        if local and secret and not local.secret:
            local.secret = self.changed = True

    def gives(self, source: Source) -> bool:
        self.read.add(source)
        return source in self.secret

    def body(self, body: tree.Body) -> bool:
        self.returns.append(False)
        result = self.of(body.value)
        result |= self.returns.pop()
        self.mark(body.result, result)
        for contract in body.requires + body.ensures:
            self.of(contract.condition)
        return result

    def any(self, nodes: list[tree.Expr]) -> bool:
        return True in [self.of(node) for node in nodes]

    def refuse(self, node: tree.Expr | None, where: str, hint: str = _REVEAL) -> None:
        if node is not None and self.of(node):
            self.error(f"a secret cannot {where}", node.span, hint)

    def into(self, value: tree.Expr, field: Field, what: str, editable: bool = True) -> None:
        if self.of(value) and not field.secret:
            hint = (
                f"declare it `secret {field.name}`, or write `reveal(…)`"
                if editable and field.name != "self"
                else _REVEAL
            )
            self.error(f"a secret cannot go to the {what} `{field.name}`, which is not `secret`", value.span, hint)

    def of(self, node: tree.Expr) -> bool:
        """Whether the value is secret. Reports on the way."""
        node.secret = self._of(node)
        return node.secret and node.type != UNIT

    def _of(self, node: tree.Expr) -> bool:
        match node:
            case tree.Load():
                return node.local.secret
            case tree.LoadConstant():
                return self.gives(node.constant)
            case tree.FunctionValue():
                return self.gives(node.function)
            case tree.Part():
                field = _field(node)
                return self.of(node.target) or (field is not None and field.secret)
            case tree.Text():
                for part in node.parts:
                    self.refuse(part, "be put in text", "join it with `+`, which keeps it secret, or write `reveal(…)`")
            case tree.Construct() if node.variant.owner.qualified in ("Outcome", "Duration"):
                return self.any(node.values)
            case tree.Construct() if node.variant.owner.qualified == "Json":
                for value in node.values:
                    self.refuse(value, "be put in JSON")
            case tree.Construct():
                for value, field in zip(node.values, node.variant.fields, strict=True):
                    self.into(value, field, "field", not node.variant.owner.in_library)
            case tree.With():
                for index, value in zip(node.indexes, node.values, strict=True):
                    self.into(value, node.type.definition.variants[0].fields[index], "field")
                return self.of(node.target)
            case tree.Compare():
                self.any(node.operands)
            case tree.IfPresent():
                self.mark(node.local, self.of(node.value))
                return self.of(node.then)
            case tree.Call():
                return (
                    self.library_call(node)
                    if node.function.in_library and node.function.dispatch is not Dispatch.INTERFACE
                    else self.call(node)
                )
            case tree.CallValue():
                for arg in node.args:
                    self.refuse(arg, "go to a function value", "call a function with a `secret` parameter by its name")
                return self.of(node.callee)
            case tree.Lambda():
                for outer, inner in node.captures:
                    self.mark(inner, outer.secret)
                return self.body(node.body)
            case tree.Spawn():
                self.refuse(node.within, "be a deadline")
                return self.of(node.work)
            case tree.Timeout():
                self.refuse(node.limit, "be a deadline")
                return self.of(node.call)
            case tree.Start():
                for value, param in zip(node.args, node.agent.params, strict=True):
                    self.into(value, param, "parameter")
                for value in node.implementations:
                    self.refuse(value, "be an implementation")
            case tree.Context():
                self.refuse(node.text, "be put in an error")
                return self.of(node.operand)
            case tree.Fail():
                self.refuse(node.error, "be put in an error")
            case tree.Return():
                result = self.of(node.value)
                self.returns[-1] |= result
            case tree.Block():
                self.any(node.items[:-1])
                return self.any(node.items[-1:])
            case tree.If():
                self.of(node.condition)
                return self.any([node.then, node.otherwise] if node.otherwise else [node.then])
            case tree.Match():
                subject = self.of(node.subject)
                for arm in node.arms:
                    self.bind(arm.pattern, subject)
                    self.any([arm.guard] if arm.guard else [])
                return self.any([arm.value for arm in node.arms])
            case tree.Let():
                self.bind(node.target, self.of(node.value))
            case tree.For():
                self.bind(node.target, self.of(node.items))
                self.of(node.body)
            case tree.Assign():
                held = self.of(node.target)
                if self.of(node.value) or _has_secret_index(node.target):
                    self.store(node.target, node.value)
                return held or node.value.secret
            case tree.Assert():
                self.of(node.condition)
                self.refuse(node.message, "be printed")
            case _:
                return self.any([child for child in tree.children(node) if isinstance(child, tree.Expr)])
        return False

    def bind(self, pattern: tree.Node, secret: bool) -> None:
        if isinstance(pattern, tree.Bind):
            self.mark(pattern.local, secret)
        elif isinstance(pattern, tree.IsVariant):
            is_error = pattern.variant.qualified == "Outcome.Err"  # no error holds a secret in the open
            for part, field in zip(pattern.fields, pattern.variant.fields, strict=True):
                self.bind(part, (secret and not is_error) or field.secret)
        else:
            for child in tree.children(pattern):
                self.bind(child, secret)

    def store(self, place: tree.Expr, value: tree.Expr) -> None:
        """Something secret is put in `place`."""
        open_field = None
        while isinstance(place, tree.Part | tree.Index):
            field = _field(place) if isinstance(place, tree.Part) else None
            if field and field.secret:
                return
            open_field, place = open_field or field, place.target
        if isinstance(place, tree.Load) and open_field and not place.local.secret:
            message = f"a secret cannot go to the field `{open_field.name}`, which is not `secret`"
            self.error(message, value.span, f"declare it `secret {open_field.name}`, or write `reveal(…)`")
        elif isinstance(place, tree.Load):
            self.mark(place.local, True)

    def call(self, node: tree.Call) -> bool:
        for arg, param in zip(node.args, node.function.params, strict=True):
            self.into(arg, param, "parameter")
        return self.gives(node.function)

    def library_call(self, node: tree.Call) -> bool:
        """The library's pure functions compute one secret from another. The others could show it."""
        function = node.function
        given = [
            arg for arg, param in zip(node.args, function.params, strict=True) if self.of(arg) and not param.secret
        ]
        if not given:
            return False
        is_handle = function.takes_self and function.params[0].type.kind is Kind.OPAQUE
        leaving = [arg for arg in given if not (is_handle and arg is node.args[0])]
        if where := _shows(function):
            for arg in leaving:
                self.error(f"a secret cannot {where}", arg.span, _REVEAL)
            return len(leaving) < len(given)
        for arg, param in zip(node.args, function.params, strict=True):
            if param.type.kind is Kind.FUNCTION:
                feeds_itself = any(taken == param.type.args[-2] for taken in param.type.args[:-2])
                if feeds_itself or given != [arg]:
                    self.callback(arg)
        changed = [arg for arg in given if arg is not node.args[0]]
        if function.changes_self and (changed or _has_secret_index(node.args[0])):
            self.store(node.args[0], given[-1])
        return True

    def callback(self, function: tree.Expr) -> None:
        """`function` is going to be called with secrets."""
        if isinstance(function, tree.Lambda):
            for param in function.body.params:
                self.mark(param, True)
        elif not isinstance(function, tree.FunctionValue) or not all(p.secret for p in function.function.params):
            hint = "write a lambda here, or mark the function's parameter `secret`"
            self.error("a secret cannot go to this function, whose parameter is not `secret`", function.span, hint)


def _field(part: tree.Part) -> Field | None:
    record = part.target.type
    return record.definition.variants[0].fields[part.index] if record.kind is Kind.RECORD else None


def _has_secret_index(place: tree.Expr) -> bool:
    while isinstance(place, tree.Part | tree.Index):
        if isinstance(place, tree.Index) and place.index.secret:
            return True
        place = place.target
    return False


def _shows(function: Function) -> str | None:
    """How a library function would let a secret out, as the end of "a secret cannot …"."""
    title = function.qualified.removeprefix("std.").removesuffix(".new")
    bounds = {bound.name for param in function.type_params for bound in param.bounds}
    if function.qualified in ("ask", "std.ai.stream"):
        return "be put in a prompt"
    if function.qualified in _SHOWING:
        return "be printed" if function.name in ("print", "debug") else "be put in an error"
    if function.module == "std.log":
        return "be put in a log"
    if function.qualified == "std.agents.signal":
        return "be put in a signal, which is stored and shown"
    if function.owner and function.owner.qualified == "State":
        return "be put in a state, which is stored and shown"
    if "Encodable" in bounds:
        return "be put in JSON"
    if function.uses or "Row" in bounds or function.module in ("std.cli", "std.term"):
        return f"go to `{title}`"
    if function.owner and function.owner.qualified in _CELLS:
        return f"go to `{title}`, where it could not be followed"
    if function.error != NEVER and function.error.kind is not Kind.PARAMETER:
        return f"go to `{title}`, whose error could show it"
    return None
