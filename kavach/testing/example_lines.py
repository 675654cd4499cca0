"""Writes a generated test's failing call as an `example` line, which fails until the function is mended."""

from decimal import Decimal

from kavach.check import tree
from kavach.check.symbols import Function
from kavach.check.types import UNIT, Definition, Kind
from kavach.interp.equality import from_key
from kavach.interp.printing import show_code
from kavach.interp.values import KeySet, Record, Value


def example_line(function: Function, body: tree.Body, args: list[Value], broken: tree.Contract | None) -> str:
    """The `ensure` that broke, with the values put in. Where that cannot be written, a line that just calls."""
    written = [_code(arg, function.module) for arg in args]
    if function.takes_self:
        call = f"{_operand(written[0])}.{function.name}({', '.join(written[1:])})"
    else:
        call = f"{function.title}({', '.join(written)})"
    stated = broken and _filled_in(broken.condition, body, args, written, call)
    return f"example {stated or (f'[{call}].len() == 1' if function.result == UNIT else f'{call} == {call}')}"


def _filled_in(condition: tree.Expr, body: tree.Body, args: list[Value], written: list[str], call: str) -> str | None:
    nodes, whole = list(tree.walk(condition)), condition.span
    receivers = [node.args[0] for node in nodes if isinstance(node, tree.Call) and node.args]
    loads = {node.span.start: node for node in nodes if isinstance(node, tree.Load)}
    if any(isinstance(node, tree.Lambda) for node in nodes) or all(n.local is not body.result for n in loads.values()):
        return None
    text = whole.text
    for _, load in sorted(loads.items(), reverse=True):
        if load.local is body.result:
            new = call
        elif load.local in body.params:
            index = body.params.index(load.local)
            is_bare_number = type(args[index]) is Decimal and load not in receivers
            if load.type.kind is Kind.OPTIONAL or not (is_bare_number or _tells_its_type(args[index])):
                return None
            new = _operand(written[index])
        else:
            continue
        text = text[: load.span.start - whole.start] + new + text[load.span.end - whole.start :]
    return None if "\n" in text else text


def _tells_its_type(value: Value) -> bool:
    """`[]`, `none` and `0.5` take their types from the place where they stand."""
    if isinstance(value, Record):
        return not value.variant.owner.params
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_tells_its_type, value))
    return isinstance(value, int | float | str | bytes)


def _operand(code: str) -> str:
    return f"({code})" if code.startswith("-") else code


def _code(value: Value, module: str) -> str:
    """As the source of `module` would spell it."""
    if isinstance(value, Record):
        variant, owner = value.variant, value.variant.owner
        if owner.qualified == "Duration":
            return f"{_operand(str(value[0]))}.ms"
        name = _name(owner, module) + (f".{variant.name}" if owner.kind is Kind.UNION else "")
        fields = ", ".join([f"{f.name}: {_code(item, module)}" for f, item in zip(variant.fields, value, strict=True)])
        return f"{name}({fields})" if fields or owner.kind is Kind.RECORD else name
    if isinstance(value, KeySet):
        return f"Set.of({', '.join([_code(from_key(key), module) for key in value])})"
    if isinstance(value, dict):
        pairs = [f"{_code(from_key(key), module)}: {_code(item, module)}" for key, item in value.items()]
        return f"[{', '.join(pairs) or ':'}]"
    if isinstance(value, list | tuple):
        items = ", ".join([_code(item, module) for item in value])
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    return f"Bytes({list(value)})" if isinstance(value, bytes) else show_code(value)


def _name(owner: Definition, module: str) -> str:
    return owner.name if owner.module in (module, "prelude") else f"{owner.module.rpartition('.')[2]}.{owner.name}"
