"""What may change: a `let`, and whatever lies inside it."""

from kavach.check import hints, models, tree
from kavach.check.context import Context
from kavach.check.types import UNKNOWN, Kind


def check_place(c: Context, place: tree.Expr) -> None:
    """Reports a `place` that cannot be assigned to, or be changed by a method."""
    root = place
    while isinstance(root, tree.Part | tree.Index):
        if c.solver.head(root.target.type).kind is Kind.BYTES:
            c.error("`Bytes` cannot change", root.span, "change `to_list()`, and make new `Bytes` of it")
            return
        root = root.target
    if isinstance(root, tree.LoadConstant):
        c.error(f"`{root.constant.name}` is a `const` and cannot change", place.span, "copy it into a `let`")
    elif not isinstance(root, tree.Load):
        if root.type != UNKNOWN:
            c.error("this is no variable, so a change to it would be lost", place.span, "put it in a `let` first")
    elif not root.local.mutable:
        _cannot_change(c, root.local, place)
    elif root.local in c.frame.captures:
        hint = "return the new value, use a `for` loop, or keep it in a `Shared`"
        c.warn(f"this changes only a copy of `{root.local.name}`, made afresh for each call", place.span, hint)


def _cannot_change(c: Context, local: tree.Local, place: tree.Expr) -> None:
    name = local.name
    if not name:
        c.error(
            "a value cannot change through `?.`", place.span, "copy it into a `let`, change that, and assign it back"
        )
    elif local in c.parameters:
        hint = "return a changed copy: `self with { … }`" if name == "self" else f"copy it first: `let {name} = {name}`"
        c.error(f"`{name}` is a parameter and cannot change", place.span, hint)
    else:
        declared = local in c.bound_values
        hint = f"declare it with `let {name}`" if declared else "it is a copy: change a `let`, and assign that back"
        c.error(f"`{name}` is a `const` and cannot change", place.span, hint)


def assignable(c: Context, place: tree.Expr, op: str | None) -> None:
    """Gives a map's entry the type that is stored in it, as reading it gives an optional."""
    if isinstance(place, tree.Index) and (map := c.solver.head(place.target.type)).kind is Kind.MAP:
        place.type = map.args[1]
        if op:
            code = hints.short(place.span.text)
            c.error("this key may be missing from the map", place.span, f"write `{code} = ({code} ?? …) {op} …`")
    check_place(c, place)


def assigned(c: Context, place: tree.Expr, op: str | None, value: tree.Expr) -> None:
    if isinstance(place, tree.Part) and (record := c.solver.head(place.target.type)).kind is Kind.RECORD:
        models.field_set(c, record, record.definition.variants[0].fields[place.index].name, place if op else value)
