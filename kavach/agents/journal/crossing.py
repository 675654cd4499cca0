"""Carries values between two versions of a program. They go as JSON, by the names of their fields, and lose nothing."""

from collections.abc import Iterator, Sequence

from kavach.agents.journal.outcomes import Unreadable, read_fields, restore
from kavach.check.types import Field, Type
from kavach.data import codec, json_text
from kavach.data.json_text import Tree
from kavach.interp.values import Value

_Object = dict[str, Tree]


def as_tree(value: Value) -> Tree:
    return codec.encode(value, for_store=True)


def as_object(fields: Sequence[Field], values: Sequence[Value]) -> _Object:
    return {field.name: as_tree(value) for field, value in zip(fields, values, strict=True)}


def read_whole(fields: Sequence[Field], given: _Object, written_for: Sequence[Field] = ()) -> list[Value]:
    """The values of these parameters. Raises `Unreadable` if `given` holds something that they have no place for.

    Leaving out `none` loses nothing. Nor does leaving out a default of the parameters that it was `written_for`.
    """
    refuse_replaced(fields, given)
    values = read_fields(fields, given)
    kept = as_object(fields, values)
    lost = first_lost(given, kept)
    if lost and not (written_for and _gives(written_for, kept, given)):
        raise Unreadable(f"`{lost}` would be lost")
    return values


def refuse_replaced(fields: Sequence[Field], given: _Object) -> None:
    """Raises `Unreadable` if a parameter is gone and another is new, since nothing tells whether that is a rename."""
    names = {field.name for field in fields}
    if (lost := given.keys() - names) and (gained := names - given.keys()):
        raise Unreadable(f"`{min(lost)}` is gone and `{min(gained)}` is new")


def has_other_names(then: Tree, now: Tree) -> bool:
    """Whether a field has taken the place of another, or two have changed places and so their values."""
    for _, old, new in _objects(then, now):
        if old.keys() - new.keys() and new.keys() - old.keys():
            return True
        kept = [[name for name in one if name in other] for one, other in ((old, new), (new, old))]
        if any(first != second and old[first] != new[first] for first, second in zip(*kept, strict=True)):
            return True
    return False


def _gives(fields: Sequence[Field], tree: _Object, wanted: _Object) -> bool:
    try:
        return bool(as_object(fields, read_fields(fields, tree)) == wanted)
    except Unreadable:
        return False


def first_lost(whole: Tree, kept: Tree) -> str | None:
    """A field that has a value in one tree, and no place in the other."""
    for path, larger, smaller in _objects(whole, kept):
        if names := [name for name, item in larger.items() if name not in smaller and item is not None]:
            return path + names[0]
    return None


def _objects(whole: Tree, kept: Tree) -> Iterator[tuple[str, _Object, _Object]]:
    """Each object of `whole` that `kept` has too, after the fields that lead to it."""
    pending: list[tuple[str, Tree, Tree]] = [("", whole, kept)]
    while pending:
        path, larger, smaller = pending.pop()
        if isinstance(larger, dict) and isinstance(smaller, dict):
            yield path, larger, smaller
            pending += [(f"{path}{name}.", item, smaller[name]) for name, item in larger.items() if name in smaller]
        elif isinstance(larger, list) and isinstance(smaller, list):
            pending += [(path, *pair) for pair in zip(larger, smaller, strict=False)]


class Extras:
    """The fields of results that an older handler has no place for. They go back on when it passes such a record on."""

    def __init__(self) -> None:
        self._records: dict[tuple[str, ...], dict[str, _Object | None]] = {}  # by the older's fields, and its JSON
        self._names: dict[tuple[str, ...], str] = {}  # of a field that the older lacks

    def keep(self, type: Type, stored: Tree, value: Value) -> None:
        """`value` is what the handler got of a result that is `stored`, and has this `type` today."""
        kept = as_tree(value)
        try:
            whole = as_tree(restore(type, stored))
        except Unreadable:  # it was stored before an edit, and today's type has nothing to add to it
            return
        if whole == kept or _gives_value(type, kept, whole):
            return
        for _, larger, smaller in _objects(whole, kept):
            if extra := [name for name in larger if name not in smaller]:
                records, text = self._records.setdefault(tuple(smaller), {}), json_text.write(smaller)
                records[text] = larger if records.get(text, larger) == larger else None
                self._names[tuple(smaller)] = extra[0]

    def put_back(self, tree: _Object, is_strict: bool = True) -> _Object:
        """Changes the tree. If it `is_strict`, a record whose extra fields are not known raises `Unreadable`."""
        pending: list[Tree] = [tree] if self._records else []
        while pending:
            holder = pending.pop()
            for place, item in enumerate(holder) if isinstance(holder, list) else holder.items():
                records = self._records.get(tuple(item)) if isinstance(item, dict) else None
                if records and (whole := records.get(json_text.write(item))):
                    holder[place] = whole
                elif records and is_strict:
                    raise Unreadable(f"it has no `{self._names[tuple(item)]}`, which an earlier result had")
                elif isinstance(item, list | dict):
                    pending.append(item)
        return tree


def _gives_value(type: Type, tree: Tree, wanted: Tree) -> bool:
    try:
        return bool(as_tree(restore(type, tree)) == wanted)
    except Unreadable:
        return False
