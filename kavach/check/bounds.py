"""Checks type arguments against their bounds.

An interface must be written as a bound. The built-in bounds need not be: a generic function that hands its `T` to
`ask` comes to need `Answer` of it, and so on up to the caller that names a real type, where any mistake is reported.
"""

from collections import deque

from kavach.check.symbols import Function
from kavach.check.types import NUMBERS, Definition, Kind, Type
from kavach.check.world import Demand, Facts, World

_NEED_THE_TYPE_AT_RUN_TIME = ("Number", "Decodable", "Answer", "Row")
_NUMBERS = set(NUMBERS)
_SCALARS = _NUMBERS | {Kind.BOOL, Kind.CHAR, Kind.STRING}
_DECLARED = {Kind.RECORD, Kind.UNION}
_STORABLE = _SCALARS | _DECLARED | {Kind.BYTES, Kind.LIST, Kind.MAP, Kind.SET, Kind.TUPLE, Kind.OPTIONAL}
_ORDERED_RECORDS = ("Duration", "std.time.Date", "std.time.DateTime")
_ALSO = {"Ordered": _ORDERED_RECORDS, "Cell": _ORDERED_RECORDS, "Number": ("Duration",)}
_ALSO["Bindable"] = ("std.time.Date", "std.time.DateTime", "Json", "std.sql.Param")
_KINDS = {
    "Ordered": _SCALARS | {Kind.TUPLE},
    "Number": _NUMBERS,
    "Factor": _NUMBERS,
    "Textual": {Kind.STRING, Kind.CHAR},
    "Data": _STORABLE | {Kind.RANGE, Kind.ERROR, Kind.INTERFACE},
    "Encodable": _STORABLE,
    "Decodable": _STORABLE,
    "Answer": _SCALARS | _DECLARED | {Kind.LIST, Kind.OPTIONAL},
    "Stored": _STORABLE,
    "Reportable": _STORABLE,
    "Key": _DECLARED | {Kind.INT, Kind.BOOL, Kind.CHAR, Kind.STRING, Kind.BYTES, Kind.LIST, Kind.TUPLE, Kind.OPTIONAL},
    "Row": {Kind.RECORD},
    "Bindable": _SCALARS | {Kind.BYTES, Kind.OPTIONAL, Kind.LIST, Kind.SET, Kind.UNION},
    "Servable": {Kind.AGENT},
    "Cell": _SCALARS | {Kind.OPTIONAL, Kind.UNION},
}
_KINDS["StateKey"] = _KINDS["Key"] | {Kind.DECIMAL}  # a state goes by a key's value, and not by how it prints
_WORDING = {
    "Ordered": ("cannot put `{}` in order", "numbers, text, `Bool`, durations, dates and tuples of them have an order"),
    "Number": ("needs numbers, not `{}`", None),
    "Factor": ("needs `Int`, `Float` or `Decimal`, not `{}`", None),
    "Textual": ("needs text, not `{}`", "turn each value into text first: `.map(x => String(x))`"),
    "Data": ("cannot compare `{}`", "only data can be compared, not functions, tasks or cells"),
    "Encodable": ("cannot write `{}` as JSON", None),
    "Decodable": ("cannot read `{}` from JSON", None),
    "Answer": ("cannot ask a model for `{}`", "use numbers, text, `Bool`, dates, optionals, lists, records and unions"),
    "Reportable": ("cannot give a model `{}`", "return data: text, numbers, records, lists and the like"),
    "Key": ("cannot use `{}` as a key", "use text, an `Int`, or a tuple of them: equal keys must be spelled alike"),
    "Bindable": ("cannot give a database `{}`", "pass numbers, text, `Bool`, dates, bytes, plain variants or `Json`"),
    "Servable": ("needs an agent, not `{}`", "pass what the agent's `start` gave"),
    "Row": ("cannot use `{}` as a CSV row", "a row is a record of numbers, text, `Bool`, dates and plain variants"),
}
_ONLY_IN_CODE = {
    "std.ai.Model": "a `Model` names where a key is sent",
    "std.mcp.McpServer": "an `McpServer` names a program to start and its sandbox",
    "std.mail.MailServer": "a `MailServer` names where mail and a password are sent",
    "std.sql.Database": "a `Database` names a file or a server to open",
    "std.sql.Statement": "a `Statement` holds SQL, which must be constant",
    "std.process.Sandbox": "a `Sandbox` says what a child process may do",
}
_MOST_TYPES = 20_000  # a generic type can hold ever larger forms of itself


def check_bounds(world: World) -> None:
    inferred: dict[tuple[Function, Definition], list[Definition]] = {}
    passing: dict[tuple[Function, Definition], list[tuple[Facts, Demand]]] = {}
    pending: deque[tuple[Facts, Demand, Definition]] = deque()
    verdicts: dict[tuple[Type, str], tuple[str | None, list[tuple[Definition, str]]]] = {}
    for declared, _, _ in world.functions:
        bounds = [b for param in declared.type_params for b in param.bounds if world.is_built_in_bound(b)]
        declared.reified = any(b.name in _NEED_THE_TYPE_AT_RUN_TIME for b in bounds)
    for facts in world.facts:
        for demand in facts.demands:
            pending += [(facts, demand, bound) for bound in demand.bounds]
            if demand.source:
                passing.setdefault(demand.source, []).append((facts, demand))
    while pending:
        facts, demand, bound = pending.popleft()
        if not world.is_built_in_bound(bound):
            _check_interface(world, demand, bound)
            continue
        key = demand.type, bound.name
        why, params = verdicts[key] = verdicts.get(key) or _examine(*key)
        if why is not None:
            message, hint = _WORDING[bound.name]
            world.error(f"{demand.what} {message.format(demand.type)}{why}", demand.span, hint)
        for param, name in params:
            needed, function = world.bounds[name], facts.owner
            if not isinstance(function, Function) or function in world.implementing:
                _check_written(world, demand, param, needed)
            elif needed not in param.bounds + inferred.setdefault((function, param), []):
                inferred[function, param].append(needed)
                function.reified |= name in _NEED_THE_TYPE_AT_RUN_TIME
                pending += [(caller, passed, needed) for caller, passed in passing.get((function, param), ())]


def _check_interface(world: World, demand: Demand, interface: Definition) -> None:
    if demand.type.kind is not Kind.NEVER and not world.implements(demand.type, interface):
        name = demand.type.definition.name
        is_param = demand.type.kind is Kind.PARAMETER
        hint = f"write `<{name}: {interface.name}>`" if is_param else f"add `extend {name}: {interface.name} {{ … }}`"
        message = f"{demand.what} needs a type that implements `{interface.name}`, and `{demand.type}` does not"
        world.error(message, demand.span, hint)


def _check_written(world: World, demand: Demand, param: Definition, bound: Definition) -> None:
    """No caller names the type for an interface's method, a default or an invariant, so nothing is inferred."""
    if bound.name in _NEED_THE_TYPE_AT_RUN_TIME:
        hint = "move this into a generic function, or into a method that no interface declares"
        world.error(
            f"{demand.what} needs to know `{param.name}`, which is not known here at run time", demand.span, hint
        )
    elif bound not in param.bounds:
        hint = f"write `<{param.name}: {bound.name}>` where it is declared"
        world.error(f"{demand.what} needs `{param.name}` to be `{bound.name}`", demand.span, hint)


def why_not(type: Type, bound: str) -> str | None:
    return _examine(type, bound)[0]


def _examine(root: Type, bound: str) -> tuple[str | None, list[tuple[Definition, str]]]:
    """Why `root` misses the bound, as the end of a sentence; and the bounds that its type parameters must meet."""
    params: list[tuple[Definition, str]] = []
    pending, seen = [(root, bound, "")], {root}
    while pending:
        type, wanted, field = pending.pop()
        name, kind = type.definition.qualified, type.kind
        if kind in (Kind.UNKNOWN, Kind.NEVER) or name in _ALSO.get(wanted, ()):
            continue
        if kind is Kind.PARAMETER and wanted != "Cell":
            params.append((type.definition, wanted))
            continue
        if name in _ONLY_IN_CODE and wanted in ("Decodable", "Answer"):
            return f": {_ONLY_IN_CODE[name]}, so it is made only in code", []
        if not _has_the_kind(type, wanted):
            return (
                "" if type is root else f": the field `{field}` holds `{type}`" if field else f": it holds `{type}`",
                [],
            )
        parts = [] if kind in _DECLARED else [(arg, field) for arg in type.args]
        for variant in type.definition.variants:
            for part, part_type in zip(variant.fields, type.field_types(variant), strict=True):
                if part.only_if_set:  # plain data, which is masked in text and JSON if it is secret
                    continue
                if part.secret and wanted in ("Encodable", "Answer", "Row", "Key", "StateKey"):
                    return f": the field `{variant.name}.{part.name}` is `secret`", []
                parts.append((part_type, f"{variant.name}.{part.name}"))
        for part_type, part_field in parts:
            if len(seen) > _MOST_TYPES or _size(part_type, 1_000) <= 0:
                return ": it holds ever larger forms of itself", []
            if part_type not in seen or wanted == "Row":
                seen.add(part_type)
                pending.append((part_type, "Cell" if wanted == "Row" else wanted, part_field))
    return None, params


def _has_the_kind(type: Type, bound: str) -> bool:
    if bound in ("Cell", "Bindable") and any(variant.fields for variant in type.definition.variants):
        return False
    return type.kind in _KINDS[bound] and (bound, type.definition.qualified) != ("Answer", "Json")


def _size(type: Type, budget: int) -> int:
    """What is left of `budget` after counting the parts of `type`."""
    for arg in type.args:
        if budget > 0:
            budget = _size(arg, budget)
    return budget - 1
