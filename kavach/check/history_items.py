"""The calls in a history as values, and how they reach a function whose parameter has a written type.

The record that stands for a call has no name that a program could write. So it fits any record of the program's own
whose fields it has, by name and type. That is the one fit that needs a conversion, which is put in the tree here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kavach.check import hints, tree
from kavach.check.types import NEVER, UNIT, Definition, Field, Kind, Type, built_in, function_of, list_of, optional

if TYPE_CHECKING:
    from kavach.check.context import Context

WORDS = ("earlier", "tried")


class Word(NamedTuple):
    """`earlier` or `tried`, as an editor shows it. `history` is what it gives where it is written."""

    name: str
    history: tree.History | None = None


def converted(c: Context, value: tree.Expr, expected: Type) -> tree.Expr | None:
    """`value` as an `expected`, if it is a call, a list of calls, an optional call or a function of one."""
    actual, wanted, span = c.solver.head(value.type), c.solver.present(expected), value.span
    if actual.kind is wanted.kind is Kind.FUNCTION:
        return _taking_calls(c, value, wanted) if isinstance(value, tree.FunctionValue) else None
    if actual.kind is Kind.LIST and wanted.kind is Kind.LIST:
        call = tree.Local("", 0, c.solver.head(actual.args[0]), span)
        if (record := as_record(c, tree.Load(span, call.type, call), wanted.args[0])) is None:
            return None
        each = tree.Lambda(span, function_of([call.type], record.type, NEVER), [], tree.Body("", [call], record, 1))
        mapping = c.world.methods[built_in(Kind.LIST)]["map"]
        library = next(function for function in mapping if function.in_library)
        return tree.Call(span, list_of(record.type), library, [call.type, record.type, NEVER], [value, each])
    if actual.kind is Kind.OPTIONAL and c.solver.head(expected).kind is not Kind.OPTIONAL:
        return None
    call = c.temporary(c.solver.present(actual), span)
    if (record := as_record(c, tree.Load(span, call.type, call), wanted)) is None:
        return None
    if actual.kind is Kind.OPTIONAL:
        return tree.IfPresent(span, optional(record.type), value, call, record)
    return tree.Block(span, record.type, [tree.Let(span, UNIT, tree.Bind(call), value), record])


def as_record(c: Context, call: tree.Load, expected: Type) -> tree.Expr | None:
    item, wanted = c.solver.head(call.type), c.solver.head(expected)
    if item.definition not in c.world.history_items or not _is_declared(c, wanted) or _unfit(c, item, wanted):
        return None
    own, record = item.definition.variants[0].fields, wanted.definition.variants[0]
    values: list[tree.Expr] = []
    for field, type in zip(record.fields, wanted.field_types(record), strict=True):
        at = [f.name for f in own].index(field.name)
        c.solver.fits(own[at].type, type)
        c.facts.reads_secret |= own[at].secret
        values.append(tree.Part(call.span, own[at].type, call, at))
    return tree.Construct(call.span, wanted, record, values)


def _taking_calls(c: Context, function: tree.FunctionValue, wanted: Type) -> tree.Expr | None:
    """As in `earlier(Orders.find).any(is_paid)`."""
    type, span = c.solver.head(function.type), function.span
    if len(type.args) != 3 or len(wanted.args) != 3:
        return None
    call = tree.Local("", 0, c.solver.head(wanted.args[0]), span)
    if (record := as_record(c, tree.Load(span, call.type, call), type.args[0])) is None:
        return None
    applied = tree.Call(span, type.args[1], function.function, function.type_args, [record])
    made = tree.Lambda(span, function_of([call.type], *type.args[1:]), [], tree.Body("", [call], applied, 1))
    return made if c.solver.fits(made.type, wanted) else None


def _is_declared(c: Context, type: Type) -> bool:
    definition = type.definition
    return type.kind is Kind.RECORD and not definition.in_library and definition not in c.world.history_items


def _unfit(c: Context, item: Type, record: Type) -> str | None:
    """Why a call does not fit this record."""
    own = {field.name: field for field in item.definition.variants[0].fields}
    variant, name = record.definition.variants[0], record.definition.name
    for field, type in zip(variant.fields, record.field_types(variant), strict=True):
        if field.name not in own:
            why = c.world.history_items[item.definition].get(field.name)
            return f"`{name}` has `{field.name}`, " + (f"but {why}" if why else "which these calls lack")
        if not c.solver.could_fit(own[field.name].type, type):
            return f"`{field.name}` is `{own[field.name].type}` in these calls, and `{c.show(type)}` in `{name}`"
        if not field.public and record.definition.module != c.site.module.name:
            return f"the field `{field.name}` of `{name}` is private to module `{record.definition.module}`"
    return None


def mismatch_hint(c: Context, actual: Type, expected: Type) -> str | None:
    """How to write the type that a function takes calls as. Both types are resolved."""
    if actual.kind is expected.kind is Kind.FUNCTION:
        actual, expected = expected.args[0], actual.args[0]
    while actual.kind is expected.kind and actual.kind in (Kind.LIST, Kind.OPTIONAL):
        actual, expected = actual.args[0], expected.args[0]
    if actual.definition not in c.world.history_items or expected.kind in (Kind.BOOL, Kind.LIST):
        return None
    if any(field.name == "result" and field.type == expected for field in actual.definition.variants[0].fields):
        return "for what the calls gave, write `.map(.result)`, or `.result` after one call"
    why = _unfit(c, actual, expected) if _is_declared(c, expected) else None
    return f"{why}. " * bool(why) + record_hint(actual.definition.variants[0].fields, capital=bool(why))


def record_hint(fields: list[Field], capital: bool = False) -> str:
    written = ", ".join([f"{'secret ' * field.secret}{field.name}: {field.type}" for field in fields])
    return f"{'A' if capital else 'a'} call fits a record with some or all of its fields: `type Seen {{ {written} }}`"


def field_hint(c: Context, record: Definition, name: str) -> str | None:
    """For a field that a history's calls do not have."""
    names = [field.name for field in record.variants[0].fields]
    inner = [
        f for f in record.variants[0].fields if f.name == "result" and c.solver.present(f.type).kind is Kind.RECORD
    ]
    for result in inner:
        if any(field.name == name for field in c.solver.present(result.type).definition.variants[0].fields):
            return f"it is in the call's result: write `.result{'?' * (result.type.kind is Kind.OPTIONAL)}.{name}`"
    return (
        c.world.history_items[record].get(name)
        or hints.did_you_mean(name, names)
        or (f"it has {hints.listed(names)}" if names else "these calls share no parameter")
    )
