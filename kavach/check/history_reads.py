"""Which fields of a history's calls the rules can read, so that the gate keeps no more, and whether it may keep those.

The record for a call has no name, so only a rule's own code can read a field of it. Any other code gets it through a
type parameter, and can then at most compare or print it as a whole. That counts as reading every field.

The records inside a call do have names. A field of one counts as read if any code that a rule can run reads that field,
or uses such a record as a whole. An edit of the other fields does not make stored calls unreadable.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.bounds import why_not
from kavach.check.call_names import call_name
from kavach.check.symbols import Function
from kavach.check.types import Definition, Field, Kind, Type
from kavach.check.world import World
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.check.rules import AgentRules

_NEVER_STORED = "leave out `by` and `within` to read it within one event, or compare something that is not secret"


def note_reads(owner: AgentRules, rule: tree.Rule) -> None:
    """Adds what this rule reads to the `fields` of its histories, and says which of them each body reads."""
    for body in rule.bodies():
        loaded = {node.local.name for node in tree.walk(body) if isinstance(node, tree.Load)}
        body.histories = tuple([history for history in rule.histories if history.text in loaded])
    for history in rule.histories:
        fields = history.item.definition.variants[0].fields
        bodies = [body for body in rule.bodies() if history in body.histories]
        read: dict[Field, Span] = {}
        for node, wholes in _uses(owner.world, bodies, {history.item.definition}):
            if isinstance(node, tree.Part) and node.target.type == history.item:
                read.setdefault(fields[node.index], node.span)
            for whole in wholes:
                read = dict.fromkeys(fields, whole.span) | read
        history.fields = [field.name for field in fields if field in read or field.name in history.fields]
        history.parts |= _parts_read(owner.world, rule, bodies, [field.type for field in read])
        for field, span in read.items():
            _check_siblings(owner, history, field, span)
            if history.key:
                _check_stored(owner.world, rule, history, field, span)


def _parts_read(world: World, rule: tree.Rule, bodies: list[tree.Body], types: list[Type]) -> set[Field]:
    """The fields inside values of these types that the bodies can read. In doubt, a field is among them."""
    inside = _types_in(types)
    wholes = [type.args[0] for type in inside if type.kind in (Kind.SET, Kind.MAP)]  # keys are told apart as wholes
    read: set[Field] = set()
    given = _given(bodies, len(rule.histories))
    for node, _ in _uses(world, bodies, set()):
        wholes += [value.type for value in _wholes(world.program, node)]
        match node:
            case tree.Part(target=target) if target.type.definition.variants:
                read.add(target.type.definition.variants[0].fields[node.index])
            case tree.IsVariant(variant=variant):
                pairs = zip(variant.fields, node.fields, strict=True)
                read.update([field for field, pattern in pairs if not isinstance(pattern, tree.Anything)])
            case tree.Construct() | tree.With() if any(each.invariants for each in node.type.definition.variants):
                wholes.append(node.type)
            case tree.Assign(target=tree.Part() | tree.Index() as place):  # which checks the invariants on its way
                wholes += [each.type for each in tree.walk(place) if isinstance(each, tree.Load)]
            case tree.Load() | tree.Default() if isinstance(node, tree.Default) or node.local in given:
                if any(type.kind is Kind.FUNCTION for type in _types_in([node.type])):  # whose code is not followed
                    wholes += types
            case tree.Call() | tree.FunctionValue() if not node.function.in_library:
                wholes += node.type_args  # its body may use a type parameter as a whole
    used = _types_in(wholes)
    if any(type.kind in (Kind.INTERFACE, Kind.ERROR) for type in used):  # which may hold any record
        used = inside
    return read.union(_fields_of(used)).intersection(_fields_of(inside))


def _types_in(types: Iterable[Type]) -> list[Type]:
    """These, their arguments and the types of their fields, at any depth."""
    found, seen = list(types), set()
    for type in found:
        found += type.args
        if type.definition not in seen:
            seen.add(type.definition)
            found += [field.type for field in _fields_of([type])]
    return found


def _fields_of(types: Iterable[Type]) -> list[Field]:
    return [field for type in types for variant in type.definition.variants for field in variant.fields]


def _check_siblings(owner: AgentRules, history: tree.History, field: Field, span: Span) -> None:
    if field.name != "result":
        owner.readable_in_siblings(history.target, field.name, span, history.word)
        return
    for handler in owner.agent.handlers.values():
        for call in [call for call in owner.reach.bound_from(handler, history.target) if call.result != field.type]:
            message = (
                f"`earlier({history.target})` also gives the calls of `{call_name(call)}`, which handler "
                f"`{handler.name}` can make, and whose result is not `{field.type}`"
            )
            owner.world.error(message, span, "read only the parameters, or make just one of the two calls")
            return


def _check_stored(world: World, rule: tree.Rule, history: tree.History, field: Field, span: Span) -> None:
    if field.secret:
        world.error(f"`{field.name}` is a secret, and a history with `by` is stored", span, _NEVER_STORED)
        return
    if (why := why_not(field.type, "Stored")) is not None:
        message = f"a history with `by` is stored, and a store cannot hold `{field.name}`, of type `{field.type}`{why}"
        world.error(message, span, "leave out `by` and `within`, or read only plain data")
        return
    if not (holders := _holding_secrets(field.type)):
        return
    bodies = [body for body in rule.bodies() if history in body.histories]
    given = _given(bodies, len(rule.histories))
    for node, wholes in _uses(world, bodies, {*holders, history.item.definition}):
        found = [(whole.span, _secret_in(whole.type, holders)) for whole in wholes if not _is_in(whole, given)]
        match node:
            case tree.Part(target=target) if target.type.definition in holders and not _is_in(node, given):
                part = target.type.definition.variants[0].fields[node.index]
                found += [(node.span, part.name)] * part.secret
            case tree.IsVariant(variant=variant) if variant.owner in holders:
                pairs = zip(variant.fields, node.fields, strict=True)
                found += [(span, f.name) for f, pattern in pairs if f.secret and not isinstance(pattern, tree.Anything)]
        for at, name in found:
            message = f"this reads the secret `{name}` in `{field.name}`, and a history with `by` is stored without it"
            world.error(message, at, _NEVER_STORED)
            return


def _uses(
    world: World, bodies: list[tree.Body], watched: set[Definition]
) -> Iterator[tuple[tree.Node, list[tree.Expr]]]:
    """Each node that these bodies can come to run, with the values of `watched` types that it uses as a whole."""
    pending = [(body, frozenset(watched)) for body in bodies]
    seen = set(pending)
    for body, types in pending:
        for node in tree.walk(body):
            yield node, [value for value in _wholes(world.program, node) if any(map(value.type.mentions, types))]
            if isinstance(node, tree.LoadConstant):
                reached = [(world.program.constants.get(node.constant), frozenset(watched))]
            elif isinstance(node, tree.Call | tree.FunctionValue):
                pairs = zip(node.function.type_params, node.type_args, strict=False)
                inside = frozenset([*watched, *[param for param, arg in pairs if any(map(arg.mentions, types))]])
                callees = [node.function, *world.implementers.get(node.function, ())]
                reached = [(world.program.bodies.get(callee), inside) for callee in callees]
            else:
                continue
            for step in [(code, known) for code, known in reached if code and (code, known) not in seen]:
                seen.add(step)
                pending.append(step)


def _wholes(program: tree.Program, node: tree.Node) -> list[tree.Expr]:
    """The values that this node compares, hashes or prints."""
    match node:
        case tree.Compare() if not any(isinstance(each, tree.Value) for each in node.operands):  # as in `== none`
            return node.operands
        case tree.Text():
            return node.parts
        case tree.MakeMap():
            return node.items[::2]
        case tree.Construct(variant=variant) if variant.owner.params and variant.owner in program.methods:
            return node.values  # its methods can be reached through an interface, where the type argument is not known
        case tree.Index():
            return [node.index]
        case tree.Call(function=function) | tree.FunctionValue(function=function) if function.in_library:
            pairs = zip(function.type_params, node.type_args, strict=False)
            return [tree.Value(node.span, arg, None) for param, arg in pairs if _looks_into(function, param)]
    return []


def _looks_into(function: Function, param: Definition) -> bool:
    """The methods of lists and maps only move their items about, unless a bound says more."""
    is_container = function.owner is not None and function.owner.kind in (Kind.LIST, Kind.MAP, Kind.OPTIONAL)
    return bool(param.bounds) or not is_container


def _holding_secrets(type: Type) -> dict[Definition, str]:
    """The records and unions in this type that have a secret field at any depth, each with the name of one."""
    inside = {each.definition: _fields_of([each]) for each in _types_in([type])}
    holders = {owner: field.name for owner, fields in inside.items() for field in fields if field.secret}
    while more := {
        owner: name
        for owner, fields in inside.items()
        for field in fields
        if owner not in holders and (name := _secret_in(field.type, holders, ""))
    }:
        holders |= more
    return holders


def _secret_in(type: Type, holders: dict[Definition, str], otherwise: str | None = None) -> str:
    fallback = next(iter(holders.values())) if otherwise is None else otherwise
    return next((name for holder, name in holders.items() if type.mentions(holder)), fallback)


def _given(bodies: list[tree.Body], histories: int) -> set[tree.Local]:
    """The variables that hold the agent's, the call's and the event's parameters, which come from no history."""
    given = {local for body in bodies for local in body.params[:-histories]}
    for made in [node for body in bodies for node in tree.walk(body) if isinstance(node, tree.Lambda)]:
        given.update([inner for outer, inner in made.captures if outer in given])
    return given


def _is_in(value: tree.Expr, given: set[tree.Local]) -> bool:
    while isinstance(value, tree.Part | tree.Index):
        value = value.target
    return isinstance(value, tree.Load) and value.local in given
