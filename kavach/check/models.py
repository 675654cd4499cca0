"""The rules for a `Model`'s fields. The checker applies them to constants, and `ask` to every value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kavach.check import tree
from kavach.check.types import Kind, Type

if TYPE_CHECKING:
    from kavach.check.context import Context

_RANGES = {"max_tokens": (1, 128_000), "retries": (0, 10), "reasks": (0, 10)}
_MOST_STEPS = 200


def problem(field: str, value: Any) -> str | None:
    """What is wrong with this value for this field. A `timeout` is given in milliseconds."""
    if value is None:
        return None
    if field in _RANGES and not _RANGES[field][0] <= value <= _RANGES[field][1]:
        low, high = _RANGES[field]
        return f"`{field}` must be from {low} to {high:,}, not {value}"
    if field == "timeout" and value <= 0:
        return "`timeout` must be more than 0"
    if field in ("name", "api_key_env") and not value.strip():
        return f"`{field}` must not be empty"
    if field == "api_url" and not value.lower().startswith(("http://", "https://")):
        return "`api_url` must start with `https://` or `http://`"
    if field == "stop" and not all(value):
        return "a text in `stop` must not be empty"
    if field == "price" and any(amount is not None and amount < 0 for amount in value):
        return "a `price` must not be below 0"
    if field == "extra" and not _is_json_object(value):
        return "`extra` must be the text of a JSON object"
    return None


def _is_json_object(text: str) -> bool:
    import json

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        # Counting brackets bounds the depth before the C scanner recurses.
        shallow = text.count("[") + text.count("{") < 10_000
        return shallow and isinstance(json.loads(text, parse_constant=refuse), dict)
    except (ValueError, RecursionError):
        return False


def field_set(c: Context, record: Type, field: str, value: tree.Expr) -> None:
    """Called wherever a record's field is given a value."""
    owner = c.solver.head(record).definition.qualified
    if (owner, field) == ("std.assistant.Assistant", "live"):
        _only_printing(c, value)
    if owner != "std.ai.Model":
        return
    uses = c.facts.uses

    def verify() -> None:
        try:
            constant = _Folder(c).fold(value)
        except _NotConstant:
            if field in ("api_url", "api_key_env"):
                from kavach.check.world import Use

                why = f"`{field}` is not a constant, so it could send any variable to any address"
                uses.extend(Use(needed, value.span, why) for needed in ("Net", "Env"))
            return
        if wrong := problem(field, constant):
            c.error(wrong, value.span)
        elif field == "api_url" and constant:
            c.world.program.model_addresses.add(constant)

    c.last.append(verify)


def _only_printing(c: Context, value: tree.Expr) -> None:
    while isinstance(value, tree.Load) and value.local in c.bound_values:
        value = c.bound_values[value.local]
    if not isinstance(value, tree.Lambda | tree.FunctionValue | tree.Value):
        c.error("`live` must be a lambda or a named function, so that what it uses can be checked", value.span)
    span = value.span
    c.facts.printing += [
        u for u in c.facts.uses if u.span.source is span.source and span.start <= u.span.start < span.end
    ]


class _NotConstant(Exception):
    pass


class _Folder:
    """Works out literals, the `const`s that hold them, and simple sums of those."""

    def __init__(self, c: Context) -> None:
        self.c = c
        self.steps = 0

    def fold(self, node: tree.Expr) -> Any:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise _NotConstant
        match node:
            case tree.Value():
                return node.value
            case tree.Text():
                return "".join([str(self.fold(part)) for part in node.parts])
            case tree.MakeList():
                return [self.fold(item) for item in node.items]
            case tree.Construct(values=[ms]) if node.variant.qualified == "Duration":
                return self.fold(ms)
            case tree.Load() if node.local in self.c.bound_values:
                return self.fold(self.c.bound_values[node.local])
            case tree.LoadConstant() if node.constant in self.c.world.program.constants:
                return self.fold(self.c.world.program.constants[node.constant].value)
            case tree.Unary(op="-") if isinstance(operand := self.fold(node.operand), int):
                return -operand
            case tree.Binary(op="+" | "-" | "*") if node.type.kind is not Kind.UNKNOWN:
                left, right = self.fold(node.left), self.fold(node.right)
                if isinstance(left, int) and isinstance(right, int):
                    return {"+": left + right, "-": left - right, "*": left * right}[node.op]
                if isinstance(left, str) and isinstance(right, str):
                    return left + right
        raise _NotConstant
