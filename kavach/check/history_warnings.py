"""Warnings for rules that forbid a call by a history which can miss the call that matters.

A rule forbids by a history when one more call in it can only make the rule stricter, as in `tried(X).is_empty()`.
`_Forbidding` finds those places by following, down the tree, whether a larger value lets the call through.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from kavach.check import tree
from kavach.check.symbols import Function
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.check.rules import AgentRules

# The methods whose value grows with their list, and those whose value shrinks. `none` is less than any value.
_GROWING = {
    f"List.{name}" for name in ("any", "count", "sum", "len", "contains", "filter", "map", "flat_map", "unique")
}
_GROWING |= {f"List.{name}" for name in ("find", "first", "last", "index_of", "max", "reverse", "sort", "sort_by")}
_GROWING |= {"Set.new", "Set.len", "Set.contains"}
_SHRINKING = {"List.all", "List.is_empty", "Set.is_empty"}
_TESTING = {"List.any", "List.all", "List.count", "List.filter", "List.find"}  # they grow with what their lambda gives
_MOST_STEPS = 10_000


class _Use(NamedTuple):
    history: tree.History
    span: Span
    needs_result: bool


class _Bound(NamedTuple):
    """What a variable was given, and the variables that this can read."""

    value: tree.Expr
    scope: Mapping[tree.Local, _Bound]


def warn_of_misses(owner: AgentRules, rule: tree.Rule) -> None:
    forbidding = _Forbidding(owner.world.program, rule)
    if isinstance(rule, tree.Limit):
        parts = [(rule.value, rule.measure is None), (rule.bound, True)]
    else:
        assert isinstance(rule, tree.Approval)
        parts = [(rule.condition, False), (rule.count, False)]
    for body, more_allows in parts:
        if body:
            forbidding.follow(body.value, more_allows, {}, False)
    for use in forbidding.found:
        history, span, needs_result = use
        if history.word == "earlier" and not needs_result:
            message = "this forbids by `earlier`, which leaves out a call that is in flight, or that failed partway"
            owner.world.warn(message, span, f"write `tried{history.text.removeprefix('earlier')}`")
        if history.key is None and (kept := _conversation(owner, rule.target)):
            _warn_of_conversation(owner, rule, use, *kept)


def _warn_of_conversation(
    owner: AgentRules, rule: tree.Rule, use: _Use, handler: Function, what: str, id: tree.Expr
) -> None:
    history = use.history
    name = id.local.name if isinstance(id, tree.Load) and id.local.span in [p.span for p in handler.params] else ""
    by = f"event.{name}" if name in owner.event_names([rule.target, history.target]) else '"all"'
    message = (
        f"this sees only the calls of one event, but handler `{handler.name}` keeps {what}, "
        "so the model still has what earlier events read"
    )
    text = history.text if use.needs_result else "tried" + history.text.removeprefix(history.word)
    owner.world.warn(message, use.span, f"write `{text[:-1].rstrip(', ')}, by: {by}, within: 30.days)`")


def _conversation(owner: AgentRules, target: str) -> tuple[Function, str, tree.Expr] | None:
    """A handler that can make this call and keeps a conversation or a model's notes: which, and under what id."""
    bodies = owner.world.program.bodies
    for handler in owner.reaching([target]):
        callers = [handler, *[use.target for use in owner.reach.uses_from(handler) if isinstance(use.target, Function)]]
        for node in [node for caller in callers if caller in bodies for node in tree.walk(bodies[caller])]:
            if isinstance(node, tree.Call) and node.function.qualified == "std.plugins.memory":
                return handler, "the model's notes", node.args[0]
            if isinstance(node, tree.Call) and node.function.module == "std.assistant":
                for param, arg in zip(node.function.params, node.args, strict=True):
                    is_none = isinstance(arg, tree.Default) or (isinstance(arg, tree.Value) and arg.value is None)
                    if param.name == "conversation" and not is_none:
                        return handler, "a conversation", arg
    return None


class _Forbidding:
    def __init__(self, program: tree.Program, rule: tree.Rule) -> None:
        self._bodies = program.bodies
        self._histories = {history.text: history for history in rule.histories}
        self._items = {history.item for history in rule.histories}
        self._following: set[Function] = set()
        self._steps = 0
        self.found: list[_Use] = []

    def follow(self, node: tree.Expr, allows: bool, scope: Mapping[tree.Local, _Bound], needs_result: bool) -> None:
        """`allows` says that a larger value, a longer list or `true` lets the call through."""

        def on(part: tree.Expr, same: bool = True) -> None:
            self.follow(part, allows == same, scope, needs_result)

        self._steps += 1
        match node if self._steps < _MOST_STEPS else None:
            case tree.Load(local=local) if local in scope:
                self.follow(scope[local].value, allows, scope[local].scope, needs_result)
            case tree.Load(local=local) if local.name in self._histories and not allows:
                self.found.append(_Use(self._histories[local.name], node.span, needs_result))
            case tree.Unary(operand=operand):
                on(operand, False)
            case tree.Binary(op="and" | "or" | "+" | "-" | "??" as sign, left=left, right=right):
                on(left)
                on(right, sign != "-")
            case tree.Compare(operands=operands, ops=ops):
                for left, op, right in zip(operands, ops, operands[1:], strict=False):
                    for side, other, grows in ((left, right, op[0] == ">"), (right, left, op[0] == "<")):
                        if op not in ("==", "!="):
                            on(side, grows)
                        elif isinstance(other, tree.Value) and (other.value is True or not other.value):
                            on(side, (op == "==") == bool(other.value))
                        elif isinstance(other, tree.MakeList) and not other.items:
                            on(side, op == "!=")
            case tree.If(condition=condition, then=then, otherwise=otherwise):
                if isinstance(then, tree.Block) and len(then.items) == 1:
                    then = then.items[0]
                if isinstance(then, tree.Value) and isinstance(then.value, bool):
                    on(condition, then.value)
                for branch in filter(None, [then, otherwise]):
                    on(branch)
            case tree.Match(arms=arms):
                for arm in arms:
                    on(arm.value)
            case tree.Block(items=[*before, last]):
                for item in before:
                    if isinstance(item, tree.Let) and isinstance(item.target, tree.Bind):
                        scope = {**scope, item.target.local: _Bound(item.value, scope)}
                on(last)
            case tree.Call() as call:
                self._call(call, allows, scope, needs_result)

    def _call(self, node: tree.Call, allows: bool, scope: Mapping[tree.Local, _Bound], needs_result: bool) -> None:
        function, name = node.function, node.function.qualified
        if name in _GROWING | _SHRINKING and node.args:
            reads = needs_result or any(map(self._reads_result, node.args[1:]))
            self.follow(node.args[0], allows == (name in _GROWING), scope, reads)
            if name in _TESTING and isinstance(test := node.args[-1], tree.Lambda):
                captured = {inner: scope[outer] for outer, inner in test.captures if outer in scope}
                self.follow(test.body.value, allows, captured, needs_result or self._reads_result(test))
        elif name == "refuse_nan":
            self.follow(node.args[0], allows, scope, needs_result)
        elif not function.in_library and function in self._bodies and function not in self._following:
            body = self._bodies[function]
            given = {param: _Bound(arg, scope) for param, arg in zip(body.params, node.args, strict=True)}
            self._following.add(function)
            self.follow(body.value, allows, given, needs_result or any(map(self._reads_result, node.args)))
            self._following.remove(function)

    def _reads_result(self, code: tree.Expr) -> bool:
        return any(
            isinstance(node, tree.Part)
            and node.target.type in self._items
            and node.target.type.definition.variants[0].fields[node.index].name == "result"
            for node in tree.walk(code)
        )
