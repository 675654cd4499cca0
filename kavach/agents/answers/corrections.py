"""A reviewer's corrections to a value: how they are read, stored and applied.

The reviewer sees the value with its secrets masked, and so does whoever checks their answer outside the agent. So an
answer is not stored as a value. It is stored as a list of edits, and the event applies those to the real value. What
the reviewer did not change, a mask included, then stays exactly as it was.

An edit is `["keep"]`, `["set", JSON]`, `["fields", {name: edit}]` for an object, or `["items", [[place, edit], …]]`
for a list, where `place` is where the item was, or null for a new one.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping

from kavach.check import tree as checked
from kavach.check.types import FLOAT, Definition, Kind, Type, built_in, tuple_of
from kavach.data import codec, json_text, leaves
from kavach.data.json_text import Tree
from kavach.data.misfits import Misfits, Mismatch, joined, key_step
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.errors import SECRET
from kavach.interp.machine import current_machine
from kavach.interp.values import Value

KEEP = ["keep"]
MASK = re.escape(SECRET) + r"|<env \S+>"
ABSENT: Tree = object()  # what was shown at a place that is new

_Shape = Type | dict[str, Type] | None
"""What may stand at a place in JSON: a type, the fields of a variant, or with None anything."""


def read_correction(type: Type, shown: Tree, given: Tree) -> str:
    """The edits that turn the value that was `shown` into the one `given`, as text. Raises `Mismatch`.

    What was shown may itself break today's type, through a mask or because its event runs an earlier version of the
    program. Such a misfit is passed over here, and the event judges it with the real value.
    """
    edit = edit_between(type, shown, given)
    if edit == KEEP:
        return ""
    for mismatch in new_misfits(type, shown, edit):
        raise Mismatch(mismatch.path, mismatch.expected)
    return json_text.write(edit)


def edit_between(type: Type | None, shown: Tree, given: Tree) -> Tree:
    """The edit that turns one tree into the other. With no `type`, they are any JSON. Raises `Mismatch`."""
    return _edit(type, shown, given, "")


def new_misfits(type: Type, shown: Tree, edit: Tree) -> list[Mismatch]:
    """The places where the edited value breaks its type, in ways that the one `shown` did not."""
    excused = {_kind_of(each) for each in misfits_of(type, shown)}
    return [each for each in misfits_of(type, edited(shown, edit)) if _kind_of(each) not in excused]


def apply_correction(type: Type, value: Value, correction: str) -> Value:
    """The value with what `read_correction` gave. Raises `Mismatch`."""
    try:
        tree = edited(codec.encode(value, for_store=True), json_text.parse(correction, max_depth=2_000))
    except (LookupError, TypeError):
        raise Mismatch("", "a value of the form that was shown") from None
    return codec.restore(type, tree)


def type_named(program: checked.Program, name: Tree) -> Type | None:
    """From a qualified name and those of its arguments. None if the program uses no such type."""
    known = {each.qualified: each for each in _definitions(program)}

    def found(name: Tree) -> Type | None:
        args, definition = [found(arg) for arg in name[1:]], known.get(name[0])
        if definition is None or None in args:
            return None
        fits = definition.kind is Kind.TUPLE or len(args) == len(definition.params)
        return Type(definition, tuple(filter(None, args))) if fits else None

    return found(name)


def _definitions(program: checked.Program) -> set[Definition]:
    """Those of all the values that its code handles."""
    nodes = [node for body in program.bodies.values() for node in checked.walk(body)]
    pending = list({node.type for node in nodes if isinstance(node, checked.Expr)})
    found = {built_in(kind) for kind in Kind if not kind.value.islower()}
    for type in pending:
        pending += type.args
        if type.definition not in found:
            found.add(type.definition)
            pending += [field.type for variant in type.definition.variants for field in variant.fields]
    return found


def _edit(shape: _Shape, shown: Tree, given: Tree, path: str, is_whole: bool = False) -> Tree:
    """A record keeps the fields that are left out, unless it `is_whole`, as it is inside a list or a map."""
    if given == shown:
        return KEEP
    if isinstance(shape, Type) and shape.kind is Kind.OPTIONAL:
        shape = shape.args[0]
    if isinstance(given, dict):
        return _edit_object(shape, shown if isinstance(shown, dict) else {}, given, path, is_whole)
    if isinstance(given, list):
        return _edit_list(shape, shown if isinstance(shown, list) else [], given, path)
    _refuse_mask(given, path)
    if shape == FLOAT and isinstance(given, str):  # as a store writes NaN
        raise Mismatch(path, "a number")
    return ["set", given]


def _edit_object(shape: _Shape, shown: Tree, given: Tree, path: str, is_whole: bool) -> Tree:
    fields, edits = _fields_of(shape), {}
    is_record = fields is not None and not (isinstance(shape, Type) and shape.kind is Kind.UNION)
    if fields is not None and is_record and shown:  # its event may run a version of the program with other fields
        fields = {name: fields.get(name) for name in shown}
    values = shape.args[1] if isinstance(shape, Type) and shape.kind is Kind.MAP else None
    for name, item in given.items():
        if fields is not None and name not in fields:
            raise Mismatch(path, f"one of {', '.join([f'`{each}`' for each in fields])}, and not `{name}`")
        _refuse_mask(name, path)
        inner = joined(path, key_step(name))
        within = values if fields is None else fields[name]
        edits[name] = _edit(within, shown.get(name, ABSENT), item, inner, is_whole or fields is None)
    return ["fields", dict.fromkeys(shown, KEEP) | edits if is_record and not is_whole else edits]


def _fields_of(shape: _Shape) -> Mapping[str, _Shape] | None:
    """The names that a JSON object of this shape may have, if they are fixed."""
    if not isinstance(shape, Type):
        return shape
    if shape.kind not in (Kind.RECORD, Kind.UNION) or shape.definition.qualified in ("Json", DATE, DATE_TIME):
        return None
    variants = {
        variant.name: dict(zip([field.name for field in variant.fields], shape.field_types(variant), strict=True))
        for variant in shape.definition.variants
    }
    return variants if shape.kind is Kind.UNION else next(iter(variants.values()))


def _edit_list(shape: _Shape, shown: list[Tree], given: list[Tree], path: str) -> Tree:
    """An item keeps its secrets if it is as it was shown. One that is changed keeps them only if no item has moved."""
    places = defaultdict(list)
    for place, item in enumerate(shown):
        places[_spelled(item)].append(place)
    found = [places.get(_spelled(item), []) for item in given]
    is_in_place = len(given) == len(shown) and all(not each or at in each for at, each in enumerate(found))
    items: list[Tree] = []
    for at, (item, equal) in enumerate(zip(given, found, strict=True)):
        is_told_apart = len(equal) == 1 or (bool(equal) and not has_mask(item))
        was = at if is_in_place else equal[0] if is_told_apart else None
        before = ABSENT if was is None else shown[was]
        items.append([was, _edit(_item_of(shape, at), before, item, f"{path}[{at}]", is_whole=True)])
    return ["items", items]


def _item_of(shape: _Shape, place: int) -> Type | None:
    if not isinstance(shape, Type):
        return None
    if shape.kind is Kind.TUPLE:
        return shape.args[place] if place < len(shape.args) else None
    return tuple_of(*shape.args) if shape.kind is Kind.MAP else shape.args[0] if shape.args else None


def _spelled(tree: Tree) -> str:
    """The same for equal trees, whatever the order of their fields."""
    if isinstance(tree, dict):
        return repr(sorted([(name, _spelled(item)) for name, item in tree.items()]))
    return f"[{','.join(map(_spelled, tree))}]" if isinstance(tree, list) else repr(tree)


def has_mask(tree: Tree) -> bool:
    return re.search(MASK, json_text.write(tree)) is not None


def _refuse_mask(leaf: Tree, path: str) -> None:
    if isinstance(leaf, str) and re.search(MASK, leaf):
        raise Mismatch(path, "no mask here: leave what holds a secret where and as it was shown, or write it in full")


def edited(tree: Tree, edit: Tree) -> Tree:
    match edit:
        case ["set", new]:
            return new
        case ["fields", edits]:
            old = tree if isinstance(tree, dict) else {}
            return {name: old[name] if e == KEEP else edited(old.get(name), e) for name, e in edits.items()}
        case ["items", items]:
            return [edited(None if place is None else tree[int(str(place))], each) for place, each in items]
    return tree


class _Thorough(codec.Decoder):
    """Reads as a store is read, and finds every mismatch."""

    leaf_readers = leaves.STORED
    most_misfits = sys.maxsize


def misfits_of(type: Type, tree: Tree) -> list[Mismatch]:
    try:
        current_machine().local(_Thorough).reader(type)(tree)
    except Misfits as misfits:
        return misfits.items
    return []


def _kind_of(mismatch: Mismatch) -> tuple[str, str, bool]:
    """The same wherever in a list it is."""
    return re.sub(r"\[\d+\]", "[]", mismatch.path), mismatch.expected, bool(re.search(MASK, mismatch.found or ""))
