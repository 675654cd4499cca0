"""The forms that calls have had in earlier versions of a program, by which a call is known again after an edit.

A call is the same as one of an earlier form if each field and parameter that has been added since holds the default
that it was added with, even if it has none today. A default that has changed since then says something that nobody
has seen.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache

from kavach.agents.digests import Digests, hash_of_value, shape_of, shape_of_fields, variants_in
from kavach.agents.masking import Shown
from kavach.check.symbols import Function
from kavach.check.types import Field, Variant
from kavach.interp.effects import Call
from kavach.interp.equality import from_key, to_key
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value
from kavach.named_tuple import NamedTuple

Layout = dict[str, list[str]]
"""The names of the fields of some records and variants, by the qualified name of each."""

_PARAMETERS = ""  # names a method's in its layout


class Forms(NamedTuple):
    """What an agent's store remembers of the methods that it calls."""

    layouts: Mapping[str, Layout] = {}  # by shape, the oldest first
    defaults: Mapping[str, str] = {}  # a hash of the first one that each of today's fields and parameters had

    def with_todays(self, methods: Iterable[Function]) -> "Forms":
        layouts, defaults = dict(self.layouts), {}
        for method in sorted(methods, key=lambda method: method.title):
            layouts[shape_of_fields(_params_of(method))] = _layout_of(method)
            for name, field in _fields_of(method).items():
                if first := self.defaults.get(name) or ("" if field.required else _hash_of_default(field)):
                    defaults[name] = first
        return Forms(layouts, defaults)

    def added_since(self, shape: str, method: Function) -> dict[Field, str] | None:
        """What it has gained since it had that shape, with the first defaults. None if it has changed in other ways."""
        if (layout := self.layouts.get(shape)) is None:
            return None
        added = _added(method, layout)
        if any(field.required and name not in self.defaults for name, field in added.items()):
            return None
        if shape_of_fields(_params_of(method), added.values()) != shape:
            return None
        return {field: self.defaults.get(name, "") for name, field in added.items()}


class Likeness:
    """One call as each version of the program would have known it."""

    def __init__(self, forms: Forms, call: Call, given: Shown, as_written: Call, written: Shown) -> None:
        """The last two are as its handler made it, and differ from the others if that is of an earlier version."""
        self._forms, self._call, self._given = forms, call, given
        self._as_written, self._written = as_written, written

    @cached_property
    def _of_given(self) -> dict[str, Digests]:
        if (method := self._call.function) is None:
            return {"": self._given.digests}
        found = {shape_of(method): self._given.digests}
        for shape, layout in self._forms.layouts.items() if len(method.params) == len(self._call.arguments) else ():
            if added := self._forms.added_since(shape, method):
                with suppress(NotInLayout):
                    found[shape] = self._without(method, added, layout)
        return found

    def _without(self, method: Function, added: dict[Field, str], layout: Layout) -> Digests:
        def is_default(field: Field, value: Value) -> bool:
            return hash_of_value(value) == added.get(field)

        given = dict(zip(method.params, self._call.arguments, strict=True))
        if not all(is_default(param, given.pop(param)) for param in method.params if param in added):
            raise NotInLayout
        return Digests(self._call.name, list(given), laid_out(list(given.values()), layout, is_default), str)

    @property
    def earliest(self) -> Digests | None:
        """As the first version knew it that can be compared. None if that is today's."""
        if len(self._forms.layouts) < 2 or len(self._of_given) < 2:
            return None
        first = next(self._of_given[shape] for shape in self._forms.layouts if shape in self._of_given)
        return None if first is self._given.digests else first

    def has_shape(self, shape: str) -> bool:
        """Whether it can be compared with a call of that shape."""
        written = self._as_written.function
        return shape in self._of_given or (written is not None and shape == shape_of(written))

    @property
    def digests(self) -> list[Digests]:
        return [self._written.digests, *self._of_given.values()]

    def is_approved_as(self, same: str) -> bool:
        """Whether an approval of the call with this digest holds for what the implementation is to get."""
        if any(each.same == same for each in self._of_given.values()):
            return True
        today, then = self._call.function, self._as_written.function
        if same != self._written.digests.same or today is None or then is None:
            return False
        added = _added(today, _layout_of(then))
        return all(self._forms.defaults.get(name) == _hash_of_default(field) for name, field in added.items())


def _params_of(method: Function) -> list[Field]:
    return [param for param in method.params if param.name != "self"]


def _holders(method: Function) -> Iterator[tuple[str, list[Field]]]:
    yield _PARAMETERS, _params_of(method)
    for variant in variants_in(_params_of(method)):
        yield variant.qualified, list(variant.fields)


def _layout_of(method: Function) -> Layout:
    return {holder: [field.name for field in fields] for holder, fields in _holders(method)}


def _fields_of(method: Function) -> dict[str, Field]:
    return _added(method, {holder: [] for holder, _ in _holders(method)})


def _added(method: Function, layout: Layout) -> dict[str, Field]:
    """By names such as `Invoice.currency` and `Bank.pay.memo`."""
    return {
        f"{holder or method.title}.{field.name}": field
        for holder, fields in _holders(method)
        for field in fields
        if holder in layout and field.name not in layout[holder]
    }


def _hash_of_default(field: Field) -> str:
    try:
        return hash_of_value(current_machine().default(field))
    except Panic:  # as will a call that needs it
        return ""


class NotInLayout(Exception):
    """A record holds something that it had no place for then, or lacks a field that it had."""


def laid_out(value: Value, layout: Layout, is_default: Callable[[Field, Value], bool]) -> Value:
    """As an earlier version of the program would have held it, without the fields that have been added since."""

    def again(item: Value) -> Value:
        return laid_out(item, layout, is_default)

    if isinstance(value, Record):
        if value.variant.owner.in_library:
            return value
        variant = value.variant
        fields = {field.name: field for field in variant.fields}
        names = layout.get(variant.qualified, list(fields))
        added = [field for name, field in fields.items() if name not in names]
        if set(names) - set(fields) or not all(is_default(field, value.get(field.name)) for field in added):
            raise NotInLayout
        return _earlier_class(variant, tuple(names))([again(value.get(name)) for name in names])
    if isinstance(value, dict):
        return type(value)({to_key(again(from_key(key))): again(item) for key, item in value.items()})
    return type(value)(map(again, value)) if isinstance(value, list | tuple) else value


@lru_cache(maxsize=256)
def _earlier_class(today: Variant, names: tuple[str, ...]) -> type[Record]:
    """That of a record with only these fields, which is hashed and never run."""
    variant, fields = copy(today), {field.name: field for field in today.fields}
    variant.fields = [fields[name] for name in names]
    indexes = {name: index for index, name in enumerate(names)}
    return type(variant.name, (Record,), {"__slots__": (), "variant": variant, "indexes": indexes})
