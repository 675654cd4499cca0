"""`earlier(…)` and `tried(…)` in a rule: which calls they give, and the record that stands for each call.

Each becomes a parameter of the rule's bodies, which the gate fills in. So the evaluator knows nothing of histories.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from kavach.check import tree
from kavach.check.built_in import Journaled, traits_of
from kavach.check.call_names import call_name, capability_of
from kavach.check.history_items import WORDS
from kavach.check.symbols import Function
from kavach.check.totals import tokens_of_rule
from kavach.check.types import NEVER, UNIT, Definition, Field, Kind, Type, Variant, list_of
from kavach.check.written import Counts, on_one_line
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.check.rules import AgentRules

_Word = Literal["earlier", "tried"]


class Histories:
    """Those of one agent."""

    def __init__(self, owner: AgentRules) -> None:
        self._owner = owner
        self._world = owner.world
        self._made: dict[str, tree.History] = {}
        self._items: dict[tuple[str, str, bool], Type] = {}
        self.spans: dict[tree.History, Span] = {}  # where each is first written

    def parameters(self, rule: tree.Rule, nodes: list[ast.Node], own: list[str]) -> list[Field]:
        """Fills in `rule.histories`. `own` are the names of the agent's and the call's parameters."""
        for word, node in self._written(nodes, own):
            history = self._history(rule, word, node)
            self._world.history_calls[node] = history
            if history and history not in rule.histories:
                rule.histories.append(history)
        return [Field(history.text, list_of(history.item), self.spans[history]) for history in rule.histories]

    def _written(self, nodes: list[ast.Node], own: list[str]) -> list[tuple[_Word, ast.Call]]:
        """A name that the program declares comes first."""
        found: list[tuple[_Word, ast.Call]] = []
        hidden: set[ast.Node] = set()
        for node in nodes:
            match node:
                case ast.Call(callee=ast.Variable(name=name)) if name in WORDS and node not in hidden:
                    if name not in own and not self._world.lookup(self._owner.site.module, name):  # noqa: SIM102
                        if not any(_binds(outer, name) and node in ast.walk(outer) for outer in nodes):
                            found.append(("earlier" if name == "earlier" else "tried", node))
                            hidden.update(ast.walk(node))
        return found

    def _history(self, rule: tree.Rule, word: _Word, node: ast.Call) -> tree.History | None:
        path = _path(node.args[0].value) if node.args and node.args[0].name is None else None
        if path is None or node.type_args:
            hint = f"name it as a rule does, with no arguments: `{word}({rule.target})`"
            self._world.error(f"`{word}` takes a capability or one of its methods", node.span, hint)
            return None
        if (target := self._owner.target(path, word)) is None or (named := self._named(rule, word, node)) is None:
            return None
        if word == "earlier" and self._has_two_results(target, node.span):
            return None
        history = tree.History(target, word, self._item(word, target, bool(named), node.span), name=target)
        if len(methods := self._owner.shared(target)[0]) == 1:
            history.optional = [param for param in methods[0].call_params if not param.required]
        history.text = on_one_line(node.span.text)
        within = ""
        if named:
            if not self._add_key(history, rule, named["by"], named["within"]):
                return None
            within = repr(tokens_of_rule(named["within"], [], self._owner.agent))
        known = self._made.setdefault(f"{word} {history.name} {within}", history)
        if known is history:
            self.spans[history] = node.span
            self._owner.rules.histories.append(history)
            if named:
                self._owner.unless_kept("state", "this history", node.span)
        return known

    def _named(self, rule: tree.Rule, word: _Word, node: ast.Call) -> dict[str, ast.Expr] | None:
        """Both of `by` and `within`, or neither."""
        named: dict[str, ast.Expr] = {}
        for arg in node.args[1:]:
            if arg.name is None:
                hint = "for several, write a history for each and join the tests with `and`"
                if _path(arg.value) is None or arg.span.text.startswith("event."):
                    hint = "give the others their names, `by:` and `within:`"
                self._world.error(f"`{word}` takes one argument with no name", arg.span, hint)
                return None
            if arg.name.text not in ("by", "within"):
                self._world.error(
                    f"`{word}` has no parameter `{arg.name.text}`", arg.span, "it takes `by` and `within`"
                )
                return None
            if named.setdefault(arg.name.text, arg.value) is not arg.value:
                self._world.error(f"`{arg.name.text}` is given twice", arg.name.span, "remove one of them")
                return None
        if list(named) == ["by"]:
            self._world.error("`by` needs `within`, to say how far back to look", node.span, "add `within: 1.days`")
        elif list(named) == ["within"]:
            hint = 'add `by: "all"` for all events'
            if shared := self._owner.event_names([rule.target]):
                hint = f"add `by: event.{shared[0]}` for the events that have the same `{shared[0]}`, or {hint[4:]}"
            self._world.error("`within` needs `by`, to say which events' calls count", node.span, hint)
        return named if len(named) != 1 else None

    def _has_two_results(self, target: str, span: Span) -> bool:
        for method in self._owner.methods(target):
            for param in [param for param in method.params if param.name == "result"]:
                message = f"`{call_name(method)}` has a parameter `result`, and `earlier` gives that name to its result"
                self._world.error(message, span, Note("rename the parameter, or write `tried`", param.span))
                return True
        return False

    def _item(self, word: _Word, target: str, is_stored: bool, span: Span) -> Type:
        """A stored history has a type of its own, so that what rules read of it can be told apart."""
        if known := self._items.get((word, target, is_stored)):
            return known
        methods, shared = self._owner.shared(target)
        fields = [p for p in shared.values() if not _is_generic(p.type)]
        lacking = {
            p.name: f"not every call of `{target}` has the same `{p.name}`: write `{word}({call_name(method)})`"
            for method in reversed(methods)
            for p in method.call_params
            if p.name not in shared
        }
        if why := _why_no_result(word, target, methods):
            lacking["result"] = why
        else:
            fields.append(Field("result", methods[0].result, methods[0].span, "What the call gave."))
        record = Definition(Kind.RECORD, target, self._owner.site.module.name, span)
        fields = [Field(f.name, f.type, f.span, f.doc, f.secret) for f in fields]
        record.variants.append(Variant(record, target, fields))
        self._world.history_items[record] = lacking
        self._items[word, target, is_stored] = record.type
        return record.type

    def _add_key(self, history: tree.History, rule: tree.Rule, key: ast.Expr, within: ast.Expr) -> bool:
        owner, agent = self._owner, self._owner.agent
        _, of_call = owner.shared(rule.target)
        for node in ast.walk(key):
            if isinstance(node, ast.Variable) and node.name in of_call and node.name != "event":
                hint = f'write `by: "all"`, and pick the calls out: `.filter(c => c.{node.name} == {node.name})`'
                if all(f.name != node.name for f in history.item.definition.variants[0].fields):
                    hint = 'read a parameter of the event, or write `by: "all"` and pick the calls out with `.filter`'
                self._world.error(
                    f"`by` tells events apart, so it cannot read the call's `{node.name}`", node.span, hint
                )
                return False
        for node in ast.walk(within):
            if isinstance(node, ast.Variable) and (node.name == "event" or node.name in of_call):
                message = f"`within` is the same for every call, so it cannot read `{node.name}`"
                self._world.error(message, node.span, "use a constant, or a parameter of the agent")
                return False
        event = {
            node.name.text: owner.event_field([history.target, rule.target], node.name)
            for node in ast.walk(key)
            if isinstance(node, ast.Member) and isinstance(node.target, ast.Variable) and node.target.name == "event"
        }
        params = [*agent.params, owner.event_parameter("event", list(event.values()))]
        history.event = list(event)
        history.key = owner.formula("`by`", key, params, "Key")
        history.within = owner.formula("`within`", within, params, self._world.library_type("Duration").type)
        tokens = tokens_of_rule(key, [], agent)
        history.counts = Counts(f"by {' '.join(key.span.text.split())}", ["by", *tokens], str(history.key.value.type))
        history.name += " by " + _joined([token if isinstance(token, str) else token[1] for token in tokens])
        match history.within.value:
            case tree.Construct(values=[tree.Binary(op="*", left=tree.Value(value=int(units)))]) if units <= 0:
                self._world.error("no call is this recent", within.span, "write a longer time: `within: 1.days`")
        return True


def _why_no_result(word: _Word, target: str, methods: list[Function]) -> str | None:
    if word == "tried":
        return f"a call that was only tried may have no result: write `earlier({target})`"
    giving = [m for m in methods if m.result not in (UNIT, NEVER)]
    if not giving:
        return f"`{target}` gives no value"
    if any(method.result != giving[0].result for method in methods):
        return f"the calls of `{target}` give different types: write `earlier({call_name(giving[0])})`"
    if _is_generic(giving[0].result):
        return f"what `{target}` gives has no one type"
    if any(traits_of(capability_of(m) or "", m.name).journaled is Journaled.FRESH for m in methods):
        return f"what `{target}` gives may be a key, so it is never kept"
    return None


def _path(node: ast.Expr) -> list[ast.Name] | None:
    """The names of `Orders.find`."""
    if isinstance(node, ast.Variable):
        return [ast.Name(node.span, node.name)]
    if isinstance(node, ast.Member) and not node.optional and (before := _path(node.target)):
        return [*before, node.name]
    return None


def _binds(node: ast.Node, name: str) -> bool:
    if isinstance(node, ast.Lambda):
        return any(param.text == name for param, _ in node.params)
    return isinstance(node, ast.Block | ast.Match | ast.If) and any(
        isinstance(part, ast.NamePattern) and part.name == name for part in ast.walk(node)
    )


def _is_generic(type: Type) -> bool:
    return type.kind is Kind.PARAMETER or any(map(_is_generic, type.args))


def _joined(words: list[str]) -> str:
    """With a space only where two words would run together."""
    text = ""
    for word in words:
        text += " " * (text[-1:].isalnum() and word[0].isalnum()) + word
    return text
