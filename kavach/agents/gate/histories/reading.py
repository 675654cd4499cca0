"""Reads a stored value of a history in today's types, as far as the rules need it.

A field that no rule reads may be missing, as after an edit of its record, or masked, as a secret is. It is left `none`.
"""

from collections.abc import Callable
from functools import cache

from kavach.check.types import Field, Type, Variant
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.data.leaves import Reader
from kavach.data.misfits import Misfits
from kavach.interp.errors import SECRET
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value

_MISSING = object()


def read(type: Type, tree: Tree, parts: frozenset[Field]) -> Value:
    """`parts` are the fields that rules read. Raises `Mismatch`, or `Panic` from a default or an invariant."""
    return current_machine().local(_Readers).of(parts).decode(type, tree)


class _Readers:
    """Those of one machine."""

    def __init__(self) -> None:
        self.of = cache(_WithGaps)


class _WithGaps(codec.Stored):
    """The invariants of a record with a gap in it, at any depth, cannot be worked out, and are not."""

    def __init__(self, parts: frozenset[Field]) -> None:
        super().__init__()
        self._parts = parts
        self._has_gap = False  # in the record that is being read

    def _is_unread(self, variant: Variant, field: Field) -> bool:
        return field not in self._parts and not variant.owner.in_library

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]] | None:
        unread: dict[str, Tree] = {field.name: _MISSING for field in variant.fields if self._is_unread(variant, field)}
        check = super().tidier(owner, variant)
        return check and (lambda tree: check(unread | tree))

    def field_readers(self, owner: Type, variant: Variant) -> list[Reader]:
        readers = zip(variant.fields, super().field_readers(owner, variant), strict=True)
        return [self._or_gap(each, field, self._is_unread(variant, field)) for field, each in readers]

    def _or_gap(self, reader: Reader, field: Field, is_unread: bool) -> Reader:
        def read_field(tree: Tree) -> Value:
            try:
                if tree is not _MISSING and not (field.secret and tree == SECRET):
                    return reader(tree)
            except Misfits:
                if not is_unread:
                    raise
            self._has_gap = True
            return None

        return read_field if is_unread or field.secret else reader

    def _fields(self, owner: Type, variant: Variant) -> Reader:
        reader = super()._fields(owner, variant)

        def read_record(tree: Tree) -> Value:
            outer, self._has_gap = self._has_gap, False
            try:
                return reader(tree)
            finally:
                self._has_gap |= outer

        return read_record

    def broken_invariant(self, record: Record) -> str | None:
        return None if self._has_gap else super().broken_invariant(record)
