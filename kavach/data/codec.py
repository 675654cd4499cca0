"""Converts Kavach values to and from JSON trees.

Each type is compiled once a machine into a closure that checks a tree and builds the value in the same pass. The
readers of a variant's fields are compiled when the first such value arrives, which is also what ends the recursion
in a recursive type. Only Python calls Python here, so defaults and invariants may run, and depth costs no C stack.
"""

import re
from collections.abc import Callable, Iterable
from itertools import repeat

from kavach.check.types import NUMBERS, Kind, Type, Variant, tuple_of
from kavach.data import leaves
from kavach.data.encoder import encode, is_object_key
from kavach.data.json_text import NUMBER, Number, Tree
from kavach.data.leaves import Reader
from kavach.data.misfits import Misfits, Mismatch, key_step, misfit
from kavach.data.scalars import DATE, DATE_TIME, Names, one_of
from kavach.interp.equality import to_key
from kavach.interp.machine import current_machine
from kavach.interp.values import KeySet, Record, Value

__all__ = ["Decoder", "Mismatch", "decode", "encode", "restore", "to_json"]


def decode(type: Type, tree: Tree) -> Value:
    """The value of `type` in `tree`, or a `Mismatch`. Nothing is converted."""
    return current_machine().local(Decoder).decode(type, tree)


def restore(type: Type, tree: Tree) -> Value:
    """Strict `decode` for what `encode` wrote, so it also reads a `Float` that is not finite. Not for outside data."""
    return current_machine().local(Stored).decode(type, tree)


def to_json(tree: Tree) -> Record:
    """A tree of any depth as a `Json` value. It may hold `int`s too, as a schema does."""
    machine = current_machine()
    make = {variant.name: machine.record_class(variant) for variant in machine.program.library_types["Json"].variants}
    root = [tree]
    pending: list[Tree] = [root]
    while pending:
        holder = pending.pop()
        for place, item in enumerate(holder) if type(holder) is list else holder.items():
            if type(item) is str:
                holder[place] = make["Text"]((item,))
            elif type(item) is list or type(item) is dict:
                pending.append(item.copy())
                holder[place] = make["Array" if type(item) is list else "Object"]((pending[-1],))
            elif type(item) is bool:
                holder[place] = make["Boolean"]((item,))
            else:
                holder[place] = make["Null"]() if item is None else make["Number"]((str(item),))
    json: Record = root[0]
    return json


class Decoder:
    """A machine's strict readers. The other ways of reading are subclasses, so that each has readers of its own."""

    lenient = False
    leaf_readers = leaves.STRICT
    most_misfits = 1

    def __init__(self) -> None:
        self.machine = current_machine()
        self.readers: dict[Type, Reader] = {}

    def decode(self, type: Type, tree: Tree) -> Value:
        try:
            return self.reader(type)(tree)
        except Misfits as misfits:
            first, *others = misfits.items[: self.most_misfits]
            raise Mismatch(first.path, first.expected, first.found if self.lenient else None, others) from None

    def reader(self, type: Type) -> Reader:
        if type not in self.readers:
            self.readers[type] = self.compile(type)
        return self.readers[type]

    def compile(self, type: Type) -> Reader:
        name, variants = type.definition.qualified, type.definition.variants
        match type.kind:
            case Kind.OPTIONAL:
                present = self.reader(type.args[0])
                return lambda tree: None if tree is None else present(tree)
            case Kind.LIST:
                return self._list(type.args[0])
            case Kind.SET:
                items = self._list(type.args[0])
                return lambda tree: KeySet({to_key(item): None for item in items(tree)})
            case Kind.TUPLE:
                return self._tuple(type)
            case Kind.MAP:
                return self._map(*type.args)
            case Kind.UNION:
                return to_json if name == "Json" else self._union(type)
            case Kind.RECORD if name in (DATE, DATE_TIME):
                return leaves.date_reader(self.machine.record_class(variants[0]), name == DATE_TIME, self.lenient)
            case Kind.RECORD:
                return self._fields(type, variants[0])
        return self.leaf_readers[type.kind]

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]] | None:
        """What a subclass does to an object before the variant's fields are read from it."""
        return None

    def field_readers(self, owner: Type, variant: Variant) -> list[Reader]:
        return [self.reader(part) for part in owner.field_types(variant)]

    def broken_invariant(self, record: Record) -> str | None:
        return self.machine.broken_invariant(record)

    def _note(self, found: list[Mismatch], more: Iterable[Mismatch]) -> None:
        """Adds to a container's mismatches, and stops the reading once there are enough."""
        found += more
        if len(found) >= self.most_misfits:
            raise Misfits(found)

    def _each(self, readers: Iterable[Reader], trees: list[Tree]) -> list[Value]:
        values = []
        found: list[Mismatch] = []
        for read, tree in zip(readers, trees, strict=False):
            try:
                values.append(read(tree))
            except Misfits as misfits:
                self._note(found, misfits.under(f"[{len(values)}]"))
                values.append(None)
        if found:
            raise Misfits(found)
        return values

    def _list(self, item_type: Type) -> Reader:
        readers = repeat(self.reader(item_type))

        def read(tree: Tree) -> Value:
            if type(tree) is not list:
                raise misfit("a list", tree)
            return self._each(readers, tree)

        return read

    def _tuple(self, tuple_type: Type) -> Reader:
        readers = [self.reader(item) for item in tuple_type.args]

        def read(tree: Tree) -> Value:
            if type(tree) is not list or len(tree) != len(readers):
                raise misfit(f"a list of {len(readers)} items", tree)
            return tuple(self._each(readers, tree))

        def read_nothing(tree: Tree) -> None:
            if tree is not None:
                raise misfit("`null`", tree)

        return read if readers else read_nothing

    def _map(self, key_type: Type, value_type: Type) -> Reader:
        """`encode` sees keys and not their type, so `{}` is any empty map, and optional keys come in both forms."""
        bare = key_type.args[0] if key_type.kind is Kind.OPTIONAL else key_type
        takes_object = is_object_key(bare.definition)
        takes_pairs = not is_object_key(key_type.definition)
        read_pairs = self._list(tuple_of(key_type, value_type))
        read_key, read_value = self.reader(bare), self.reader(value_type)
        numeric = bare.kind in NUMBERS

        def from_object(tree: dict[str, Tree]) -> list[tuple[Value, Value]]:
            pairs = []
            found: list[Mismatch] = []
            for name, item in tree.items():
                try:
                    try:
                        key = read_key(Number(name) if numeric and re.fullmatch(NUMBER, name) else name)
                    except Misfits as misfits:
                        raise misfit(f"a key that is {misfits.items[0].expected}", name) from None
                    pairs.append((key, read_value(item)))
                except Misfits as misfits:
                    self._note(found, misfits.under(key_step(name)))
            if found:
                raise Misfits(found)
            return pairs

        def read(tree: Tree) -> Value:
            if type(tree) is dict and (takes_object or not tree):
                pairs = from_object(tree)
            elif type(tree) is list and takes_pairs:
                pairs = read_pairs(tree)
            else:
                raise misfit("an object" if takes_object else "a list of `[key, value]` pairs", tree)
            table = {to_key(key): value for key, value in pairs}
            if len(table) < len(pairs):
                raise misfit("keys that all differ", tree)
            return table

        return read

    def _union(self, union: Type) -> Reader:
        variants = union.definition.variants
        readers = [self._fields(union, variant) for variant in variants]
        names = [variant.name for variant in variants]
        exact, loose = {name: index for index, name in enumerate(names)}, Names(names)
        expected = one_of([f'{{"{v.name}": {{…}}}}' if v.fields else v.name for v in variants])
        prefix, lenient = union.definition.name + ".", self.lenient

        def find(name: str) -> int | None:
            return loose.find(name.removeprefix(prefix)) if lenient else exact.get(name)

        def read(tree: Tree) -> Value:
            if type(tree) is str and (index := find(tree)) is not None:
                fields = variants[index].fields
                if not fields or (lenient and not any(field.required for field in fields)):
                    return readers[index]({})
            elif type(tree) is dict and len(tree) == 1:
                [(name, inner)] = tree.items()
                if (index := find(name)) is not None:
                    if variants[index].fields:
                        try:
                            return readers[index](inner)
                        except Misfits as misfits:
                            raise Misfits(misfits.under(names[index])) from None
                    if lenient and inner in (None, {}):
                        return readers[index]({})
            raise misfit(expected, tree)

        return read

    def _fields(self, owner: Type, variant: Variant) -> Reader:
        machine, fields, tidy = self.machine, variant.fields, self.tidier(owner, variant)
        make = machine.record_class(variant)
        readers: list[Reader] = []

        def read(tree: Tree) -> Value:
            if type(tree) is not dict:
                raise misfit("an object", tree)
            if tidy:
                tree = tidy(tree)
            if not readers:
                readers.extend(self.field_readers(owner, variant))
            record = make()
            found: list[Mismatch] = []
            for field, read_field in zip(fields, readers, strict=True):
                if field.name in tree:
                    try:
                        record.append(read_field(tree[field.name]))
                    except Misfits as misfits:
                        self._note(found, misfits.under(field.name))
                elif field.required:
                    self._note(found, [Mismatch("", f"a field `{field.name}`")])
                else:
                    record.append(machine.default(field) if field.has_default else None)
            if not found and variant.invariants and (broken := self.broken_invariant(record)):
                found.append(Mismatch("", f"a value where `{broken}`", invariant=broken))
            if found:
                raise Misfits(found)
            return record

        return read


class Stored(Decoder):
    """The readers of `restore`."""

    leaf_readers = leaves.STORED

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]] | None:
        """A record that has both lost and gained a field may have had one renamed, which its default would falsify."""
        names = {field.name for field in variant.fields}

        def check(tree: dict[str, Tree]) -> dict[str, Tree]:
            if (lost := tree.keys() - names) and (gained := names - tree.keys()):
                raise Misfits([Mismatch("", f"a field `{min(gained)}` where it has `{min(lost)}`")])
            return tree

        return None if owner.definition.in_library else check
