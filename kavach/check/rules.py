"""An agent's `model`, `settings`, `limit`s, `approve`s, and the clauses of its handlers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeVar

from kavach.check import hints, tree
from kavach.check.annotations import find_definition, is_built_in_capability
from kavach.check.bounds import why_not
from kavach.check.call_names import call_name, capability_of
from kavach.check.context import Context
from kavach.check.history_items import WORDS
from kavach.check.once_keys import written_key
from kavach.check.passes import Build, pure
from kavach.check.reach import REVIEW_FUNCTION, Reach, is_under
from kavach.check.siblings import instead_of
from kavach.check.symbols import Agent, Function
from kavach.check.totals import name_total
from kavach.check.types import BOOL, DECIMAL, FLOAT, INT, NEVER, STRING, UNKNOWN, Definition, Field, Kind, Type, Variant
from kavach.check.world import Module, Site, World
from kavach.check.written import on_one_line
from kavach.syntax import ast
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.check.histories import Histories

WINDOWS = ("minute", "hour", "day", "week", "month", "event")
R = TypeVar("R", bound=tree.Rule)
Check = Callable[[Site, str, Span, Build], tree.Body]
Measure = Literal["count", "sum", "tokens", "cost", "held"]


class AgentRules:
    def __init__(self, world: World, agent: Agent, reach: Reach, check: Check) -> None:
        self.world = world
        self.agent = agent
        self.node, self.site = world.agent_nodes[agent]
        self.reach = reach
        self.check = check
        self.rules = world.program.rules[agent] = tree.Rules()
        self._histories: Histories | None = None

    def run(self) -> None:
        node, rules, library_type = self.node, self.rules, self.world.library_type
        rules.reach = {name: self.reach.calls_from(handler) for name, handler in self.agent.handlers.items()}
        if node.model is not None:
            model = self.formula("an agent's `model`", node.model, [], library_type("std.ai.Model").type)
            self.world.program.models[self.agent] = model
        if node.settings is not None:
            rules.settings = self.formula("`settings`", node.settings, [], library_type("std.ai.AgentSettings").type)
        for limit in node.limits:
            if target := self.target(limit.target):
                for rule in limit.rules:
                    self.limit(target, rule)
        for approval in node.approvals:
            if not (target := self.target(approval.target)):
                continue
            if any(method.qualified == REVIEW_FUNCTION for method in self.methods(target)):
                hint = "remove this rule, and call `agents.review` again for a second opinion"
                self.world.error("a review already asks a person", approval.span, hint)
            else:
                self.approval(target, approval)
        for ruling in [each for each in [*rules.limits, *rules.approvals] if each.histories]:
            from kavach.check.history_reads import note_reads
            from kavach.check.history_warnings import warn_of_misses

            note_reads(self, ruling)
            warn_of_misses(self, ruling)
        for state in self.agent.states.values():
            self.unless_kept("state", f"the state `{state.name}`", state.span)
        for written in node.handlers:
            handler = self.agent.handlers[written.name.text]
            if written.once_by is not None:
                self.once(handler, written.once_by, written.once_within)
            if written.turn_by is not None:
                self.turn(handler, written.turn_by)
            if written.schedule is not None:
                self.schedule(handler, written.schedule, written.zone)

    def turn(self, handler: Function, key: ast.Expr) -> None:
        params, own = self.agent.params, handler.params[1:]
        body = self.rules.turns[handler] = self.formula("`in turn by`", key, params + own, "Key")
        self.rules.turns_written[handler] = written_key(key, body.value.type, params, own)

    def schedule(self, handler: Function, cron: ast.Expr, zone: ast.Expr | None) -> None:
        from kavach.check.schedules import schedule_of

        params = self.agent.params + handler.params[1:]
        text = self.formula("a schedule", cron, params, STRING).value
        name = self.formula("a schedule's zone", zone, params, STRING).value if zone else None
        if schedule := schedule_of(self.world, self.rules, handler, text, name):
            self.rules.schedules[handler] = schedule

    def once(self, handler: Function, key: ast.Expr, within: ast.Expr | None) -> None:
        rules, params, own = self.rules, self.agent.params, handler.params[1:]
        body = rules.once[handler] = self.formula("`once by`", key, params + own, "Key")
        rules.once_written[handler] = written_key(key, body.value.type, params, own)
        self.unless_kept("journal", "`once by`", key.span)
        if within is None:
            return
        names = {param.name for param in own}
        if read := [node for node in ast.walk(within) if isinstance(node, ast.Variable) and node.name in names]:
            message = f"`within` is the same for every send, so it cannot read `{read[0].name}`"
            self.world.error(message, read[0].span, "use a constant, or a parameter of the agent")
        else:
            duration = self.world.library_type("Duration").type
            rules.once_within[handler] = self.formula("`within`", within, params, duration)

    def formula(self, what: str, node: ast.Expr, params: list[Field], wanted: Type | str) -> tree.Body:
        """`wanted` is a type, or the name of a bound."""

        def build(c: Context) -> tree.Body:
            c.states = self.agent.states
            locals = [c.parameter(field.name, field.type, field.span, field.secret) for field in params]
            with pure(c, what):
                value = c.value(node) if isinstance(wanted, str) else c.check(node, wanted)
            if isinstance(wanted, str):
                c.demand(value.type, wanted, node.span, what)
            c.facts.is_shown = what if wanted != BOOL else None
            return tree.Body(what, locals, value, c.frame.size)

        body = self.check(self.site, what, node.span, build)
        refuse_nan = self.world.program.library_functions["refuse_nan"]
        for compare in [n for n in tree.walk(body) if isinstance(n, tree.Compare)]:
            compare.operands = [
                tree.Call(o.span, FLOAT, refuse_nan, [], [o]) if o.type == FLOAT else o for o in compare.operands
            ]
        return body

    def unless_kept(self, setting: str, what: str, span: Span) -> None:
        hint = Note(f'add a `kavach.toml`, or write `settings AgentSettings(folder: "…")`, and leave `{setting}` on')
        message = f"{what} starts afresh each run, as agent `{self.agent.name}` keeps no {setting}"
        self.rules.if_not_kept.append((setting, Diagnostic(message, span, (), hint, "warning")))

    def target(self, path: list[ast.Name], word: str = "") -> str | None:
        """The name of what a rule is on, if a rule may be. With the `word` of a history, the same for that."""
        world, span, first = self.world, path[0].span.to(path[-1].span), path[0].text
        is_built_in = is_built_in_capability(world, self.site, first)
        length = 2 if isinstance(world.lookup(self.site.module, first), Module) and not is_built_in else 1
        if not is_built_in:
            if (definition := find_definition(world, self.site, path[:length], "capability")) is None:
                return None
            first = definition.name
            if path[length:]:
                world.follows(path[length].span, definition)
        target = ".".join([first, *[name.text for name in path[length:]]])
        methods = [f for f in self.reach.gated if is_under(f, target)]
        if word and first == "Ai":
            total = "to bound them, write `limit Ai { count <= 10 per event }`"
            world.error(f"`{word}` cannot give model requests, which no history keeps", span, total)
        elif word and first == "Random":
            world.error(f"`{word}` cannot give readings of chance, which no history keeps", span, "remove this history")
        elif not methods:
            known = [call_name(f) for f in self.reach.gated if is_under(f, first)]
            hint = hints.did_you_mean(target, known) or (f"there is {hints.listed(known)}" if known else None)
            world.error(f"`{target}` names no call that a rule can be on", span, hint)
        elif not (allowed := self.methods(target)):
            fix = Note("add it to `can`, or remove this rule", world.can_spans[self.agent])
            what = f"reads the calls of `{target}`" if word else f"is on `{target}`"
            world.error(f"this rule {what}, which agent `{self.agent.name}` may not use", span, fix)
        elif not word and all(method.error == NEVER for method in allowed):
            world.error(f"a call of `{target}` cannot fail, so no rule can refuse it", span, "remove this rule")
        else:
            if call_name(allowed[0]) == target:
                world.means(path[-1].span, allowed[0])
            return target
        return None

    def methods(self, target: str) -> list[Function]:
        return [
            f
            for f in self.reach.gated
            if is_under(f, target)
            and any(g.covers(capability_of(f) or "") or g.name == call_name(f) for g in self.agent.can)
        ]

    def shared(self, target: str) -> tuple[list[Function], dict[str, Field]]:
        """The calls under `target`, and the parameters that all of them have. One is secret if it is in any."""
        methods = self.methods(target)
        reached = {call for calls in self.rules.reach.values() for call in calls}
        # A test's `use std.ai` brings in more calls, which must not take `prompt` from a rule on `Ai`.
        first, *others = methods = [f for f in methods if f.module != "std.ai" or f in reached] or methods
        secret = {p.name for method in methods for p in method.params if p.secret}
        return methods, {
            p.name: Field(p.name, p.type, p.span, p.doc, p.name in secret)
            for p in first.call_params
            if all(_has(method, p) for method in others)
        }

    def scope(self, rule: tree.Rule, parts: list[ast.Expr | None]) -> list[Field]:
        """The parameters of a rule's bodies. Fills in its `params`, `event` and `histories`."""
        methods, shared = self.shared(rule.target)
        own = ["count", "sum", "tokens", "cost", "held", "event", *[p.name for p in self.agent.params]]
        params: dict[str, Field] = {}
        event: dict[str, Field] = {}
        nodes = [node for part in parts if part for node in ast.walk(part)]
        histories = []
        if any(isinstance(node, ast.Variable) and node.name in WORDS for node in nodes):
            from kavach.check.histories import Histories

            self._histories = self._histories or Histories(self)
            histories = self._histories.parameters(rule, nodes, [*shared, *[p.name for p in self.agent.params]])
        in_history = {inner for node in nodes if node in self.world.history_calls for inner in ast.walk(node)}
        for node in [node for node in nodes if node not in in_history]:
            match node:
                case ast.Member(target=ast.Variable(name="event")) if "event" not in shared:
                    event.setdefault(node.name.text, self.event_field([rule.target], node.name))
                case ast.Variable(name="sandbox") if self.has_own_sandbox(rule.target):
                    pass
                case ast.Variable(name=name) if name in shared:
                    params[name] = Field(name, shared[name].type, node.span, secret=shared[name].secret)
                    self.readable_in_siblings(rule.target, name, node.span)
                case ast.Variable(name=name) if having := [
                    m for m in methods if any(p.name == name for p in m.call_params)
                ]:
                    hint = f"put the rule on one call, such as `{call_name(having[0])}`"
                    self.world.error(f"not every call of `{rule.target}` has the same `{name}`", node.span, hint)
                    params[name] = Field(name, UNKNOWN, node.span)
                case ast.Variable(name=name) if name not in own and not self.world.lookup(self.site.module, name):
                    for near in [p for p in shared.values() if hints.did_you_mean(name, [p.name])]:
                        params.setdefault(near.name, near)  # so that the error for a misspelling can suggest it
        rule.params, rule.event = list(params), list(event)
        whole = self.event_parameter("event" if "event" not in shared else "_", list(event.values()))
        return [*self.agent.params, *params.values(), whole, *histories]

    def event_parameter(self, name: str, fields: list[Field]) -> Field:
        record = Definition(Kind.RECORD, "event", self.site.module.name)
        record.variants.append(Variant(record, "event", fields))
        return Field(name, record.type, self.node.span)

    def has_own_sandbox(self, target: str) -> bool:
        """Whether the program has something named `sandbox`, which comes before the parameter of `Process.run`."""
        is_own = any(p.name == "sandbox" for p in self.agent.params) or self.world.lookup(self.site.module, "sandbox")
        return bool(is_own) and target.partition(".")[0] == "Process"

    def readable_in_siblings(self, target: str, name: str, span: Span, word: str = "") -> None:
        """`word` is that of the history whose calls are read, if it is not the rule's own call."""
        for handler in self.agent.handlers.values():
            for call in map(call_name, self.reach.calls_from(handler)):
                instead = instead_of(target, name, call)
                if instead and call in map(call_name, self.reach.bound_from(handler, target)):
                    what = f"`{word}({target})` also gives" if word else f"a rule on `{target}` also holds for"
                    message = (
                        f"{what} `{call}`, which handler `{handler.name}` can call, but cannot read `{name}` there"
                    )
                    fix = f"write `{word}({instead[0]})`" if word else f"put this rule on `{instead[0]}`"
                    held = "statements" if instead[1] == "statements" else "bytes"
                    self.world.error(message, span, f"{fix} and read `{instead[1]}`, which holds the {held} of either")
                    return

    def reaching(self, targets: list[str]) -> list[Function]:
        """The handlers that can make a call for which one of these holds."""
        return [h for h in self.agent.handlers.values() if any(self.reach.bound_from(h, each) for each in targets)]

    def event_names(self, targets: list[str]) -> list[str]:
        """The parameters that all those handlers have, and that could be a `by`."""
        handlers = self.reaching(targets)
        shared = [p for first in handlers[:1] for p in first.params[1:] if all(_has(h, p) for h in handlers)]
        return [p.name for p in shared if not p.secret and why_not(p.type, "Key") is None]

    def event_field(self, targets: list[str], name: ast.Name) -> Field:
        handlers, reaching = list(self.agent.handlers.values()), self.reaching(targets)
        found = [p for h in reaching or handlers for p in h.params[1:] if p.name == name.text]
        lacking = [h for h in reaching if not found or not _has(h, found[0])]
        if lacking:
            has = f"no parameter `{name.text}`" + (f" of type `{found[0].type}`" if found else "")
            hint = Note("give it one, or keep that call out of it", lacking[0].span)
            target = next(each for each in targets if self.reach.bound_from(lacking[0], each))
            calls = self.reach.bound_from(lacking[0], target)
            call = target if any(is_under(each, target) for each in calls) else call_name(calls[0])
            self.world.error(f"handler `{lacking[0].name}` can call `{call}`, but has {has}", name.span, hint)
        elif not found:
            self.world.error(f"no handler has a parameter `{name.text}`", name.span)
        return Field(name.text, found[0].type if found else UNKNOWN, name.span, secret=any(p.secret for p in found))

    def limit(self, target: str, node: ast.Rule) -> None:
        limit = tree.Limit(target, on_one_line(node.span.text), [], [])
        params = self.scope(limit, [node.condition, node.key])
        measured = _measured(node.condition, target.partition(".")[0] == "Ai")
        named = {p.name for p in params}
        if measured and node.window is None and node.key is None:  # a name that the program declares comes first
            measured = None if measured[0] in named or self.world.lookup(self.site.module, measured[0]) else measured
        if measured and measured[0] == "held":
            self.held(limit, node, measured[1], params)
        elif node.window is not None:
            if self.total(limit, node, measured, params) is None:
                return
        elif measured:
            self.world.error(f"`{measured[0]}` needs a window", node.span, "add `per day`, or `per event`")
            return
        else:
            limit.value = self.formula("a limit", node.condition, params, BOOL)
            if node.key:
                hint = "remove it, or write a total, such as `count <= 3 per day by customer`"
                self.world.error("a condition holds for each call, so it has no `by`", node.key.span, hint)
        self.rules.limits.append(limit)

    def held(self, limit: tree.Limit, node: ast.Rule, compare: ast.Compare, params: list[Field]) -> None:
        """A bound on the calls that are in flight at once."""
        if node.window is not None:
            hint = "remove it, or write `count` to bound the calls in a window"
            self.world.error("`held` counts the calls in flight, so it has no window", node.window.span, hint)
        limit.measure, limit.strict = "held", compare.ops == ["<"]
        limit.bound = self.formula("a limit's bound", compare.operands[1], params, INT)
        limit.key = self.formula("`by`", node.key, params, "Key") if node.key else None
        limit.total = f"{limit.target} held" + (f" by {''.join(node.key.span.text.split())}" if node.key else "")
        if _is_below(limit.bound, 1 + limit.strict):
            hint = "write `held <= 1` for one call at a time"
            self.world.error("this leaves no room for any call", compare.span, hint)

    def total(
        self, limit: tree.Limit, node: ast.Rule, measured: tuple[Measure, ast.Compare] | None, params: list[Field]
    ) -> tree.Limit | None:
        assert node.window is not None
        if (window := node.window.text) not in WINDOWS:
            hint = hints.did_you_mean(window, WINDOWS) or f"write {hints.listed(WINDOWS, 'or')}"
            self.world.error(f"`{window}` is not a window", node.window.span, hint)
            return None
        if measured is None:
            forms = "`count <= N` or `sum(amount) <= N`, and in `limit Ai` also `tokens <= N` or `cost <= N`"
            self.world.error("only a total has a window", node.condition.span, f"write {forms}")
            return None
        limit.measure, compare = measured
        left, bound = compare.operands
        type = DECIMAL if limit.measure == "cost" else INT
        if isinstance(left, ast.Call):
            limit.value = self.formula("`sum`", left.args[0].value, params, "Number")
            type = limit.value.value.type
            type = type if why_not(type, "Number") is None else UNKNOWN
        limit.bound = self.formula("a limit's bound", bound, params, type)
        limit.key = self.formula("`by`", node.key, params, "Key") if node.key else None
        limit.strict, limit.window = compare.ops == ["<"], window
        limit.total = name_total(limit, left, node.key, self.methods(limit.target), self.agent)
        if window not in ("minute", "event"):
            self.unless_kept("state", f"this total per {window}", node.span)
        return limit

    def approval(self, target: str, node: ast.Approve) -> None:
        text = on_one_line(node.condition.span.text) if node.condition else ""
        approval = tree.Approval(target, text, [], [])
        approval.written = on_one_line(node.span._replace(start=node.target[-1].span.end).text)
        params = self.scope(approval, [node.condition, node.count, node.role, node.limit])
        approval.role = self.formula("a role", node.role, params, STRING)
        if node.count:
            approval.count = self.formula("the number of approvers", node.count, params, INT)
            if _is_below(approval.count, 1):
                hint = "to ask only for some calls, write `when` and a condition"
                self.world.error("at least 1 person must approve", node.count.span, hint)
        if node.condition:
            approval.condition = self.formula("`when`", node.condition, params, BOOL)
        if node.limit:
            approval.within = self.formula("`within`", node.limit, params, self.world.library_type("Duration").type)
        self.rules.approvals.append(approval)


def _has(function: Function, param: Field) -> bool:
    return any(p.name == param.name and p.type == param.type for p in function.params)


def _is_below(body: tree.Body, least: int) -> bool:
    """Whether it is a number as written, and less than this."""
    return isinstance(body.value, tree.Value) and type(body.value.value) is int and body.value.value < least


def _measured(node: ast.Expr, is_ai: bool) -> tuple[Measure, ast.Compare] | None:
    if isinstance(node, ast.Compare) and node.ops in (["<="], ["<"]):
        match node.operands[0]:
            case ast.Variable(name="count" | "held" as name):
                return "count" if name == "count" else "held", node
            case ast.Variable(name="tokens" | "cost" as name) if is_ai:
                return "tokens" if name == "tokens" else "cost", node
            case ast.Call(callee=ast.Variable(name="sum"), args=[ast.Argument(name=None)]):
                return "sum", node
    return None
