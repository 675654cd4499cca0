"""Converts Kavach values to and from JSON trees.

Each type is compiled once a machine into a closure that checks a tree and builds the value in the same pass. The
readers of a variant's fields are compiled when the first such value arrives, which is also what ends the recursion
in a recursive type. Only Python calls Python here, so defaults and invariants may run, and depth costs no C stack.
"""

from collections.abc import Callable, Iterable

from kavach.check.types import NUMBERS, Field, Kind, Type, Variant, tuple_of
from kavach.data import leaves
from kavach.data.encoder import encode, is_object_key, stringify
from kavach.data.json_text import NUMBER, Number, Tree, compiled
from kavach.data.leaves import Reader
from kavach.data.misfits import Misfits, Mismatch, key_step, misfit
from kavach.data.scalars import DATE, DATE_TIME, Names, one_of
from kavach.interp.equality import to_key
from kavach.interp.machine import current_machine
from kavach.interp.values import KeySet, Record, Value

__all__ = ["Decoder", "Mismatch", "decode", "encode", "restore", "stringify", "to_json"]

_FEW = 8


def decode(type: Type, tree: Tree) -> Value:
    """The value of `type` in `tree`, or a `Mismatch`. Nothing is converted."""
    return current_machine().local(Decoder).decode(type, tree)


def restore(type: Type, tree: Tree) -> Value:
    """Strict `decode` for what `encode` wrote, so it also reads a `Float` that is not finite. Not for outside data."""
    return current_machine().local(Stored).decode(type, tree)


def to_json(tree: Tree, made: dict[int, Record] | None = None) -> Record:
    """A tree of any depth as a `Json` value. It may hold `int`s too, as a schema does.

    For trees that share parts, `made` keeps the values of the last tree's lists and objects, by their `id`.
    """
    null, boolean, number, text, array, object = current_machine().local(_JsonClasses)
    earlier = made.copy() if made else {}
    if made:
        made.clear()
    root = [tree]
    pending: list[Tree] = [root]
    for holder in pending:
        for place, item in enumerate(holder) if type(holder) is list else holder.items():
            kind = type(item)
            if kind is str:
                holder[place] = text((item,))
            elif kind is bytes:
                holder[place] = number((item.decode(),))
            elif kind is dict or kind is list:
                if earlier and id(item) in earlier:
                    holder[place] = earlier[id(item)]
                else:
                    pending.append(copy := item.copy())
                    holder[place] = object((copy,)) if kind is dict else array((copy,))
                if made is not None:
                    made[id(item)] = holder[place]
            elif kind is bool:
                holder[place] = boolean((item,))
            else:
                holder[place] = null() if item is None else number((str(item),))
    json: Record = root[0]
    return json


class _JsonClasses(list[type[Record]]):
    """A machine's classes for the variants of `Json`."""

    def __init__(self) -> None:
        names = "Null", "Boolean", "Number", "Text", "Array", "Object"
        super().__init__([current_machine().library_class(f"Json.{name}") for name in names])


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

    def _list(self, item_type: Type) -> Reader:
        read_item = self.reader(item_type)

        def read(tree: Tree) -> Value:
            if type(tree) is not list:
                raise misfit("a list", tree)
            if len(tree) > _FEW and (numbers := leaves.all_numbers(item_type.kind, tree)):
                return numbers
            values = []
            found: list[Mismatch] = []
            for item in tree:
                try:
                    values.append(read_item(item))
                except Misfits as misfits:
                    self._note(found, misfits.under(f"[{len(values)}]"))
                    values.append(None)
            if found:
                raise Misfits(found)
            return values

        return read

    def _tuple(self, tuple_type: Type) -> Reader:
        readers = [self.reader(item) for item in tuple_type.args]

        def read(tree: Tree) -> Value:
            if type(tree) is not list or len(tree) != len(readers):
                raise misfit(f"a list of {len(readers)} items", tree)
            values = []
            found: list[Mismatch] = []
            for index, read_item in enumerate(readers):
                try:
                    values.append(read_item(tree[index]))
                except Misfits as misfits:
                    self._note(found, misfits.under(f"[{index}]"))
            if found:
                raise Misfits(found)
            return tuple(values)

        return read if readers else _nothing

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
                        key = read_key(Number(name) if numeric and compiled(NUMBER).fullmatch(name) else name)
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
        words = {v.name: self.machine.record_class(v) for v in variants if not v.fields and not v.invariants}
        prefix, lenient = union.definition.name + ".", self.lenient

        def find(name: str) -> int | None:
            return loose.find(name.removeprefix(prefix)) if lenient else exact.get(name)

        def read(tree: Tree) -> Value:
            if type(tree) is str and tree in words:
                return words[tree]()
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
        steps: list[tuple[str, Reader, Field]] = []

        def read(tree: Tree) -> Value:
            if type(tree) is not dict:
                raise misfit("an object", tree)
            if tidy:
                tree = tidy(tree)
            if not steps and fields:
                steps.extend(zip(make.indexes, self.field_readers(owner, variant), fields, strict=True))
            record = make()
            found: list[Mismatch] = []
            for name, read_field, field in steps:
                if name in tree:
                    try:
                        record.append(read_field(tree[name]))
                    except Misfits as misfits:
                        self._note(found, misfits.under(name))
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


def _nothing(tree: Tree) -> None:
    if tree is not None:
        raise misfit("`null`", tree)


class Stored(Decoder):
    """The readers of `restore`."""

    leaf_readers = leaves.STORED

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]] | None:
        """A record that has both lost and gained a field may have had one renamed, which its default would falsify."""
        names = {field.name for field in variant.fields}

        def check(tree: dict[str, Tree]) -> dict[str, Tree]:
            if not names.issuperset(tree) and (gained := names - tree.keys()):
                lost = tree.keys() - names
                raise Misfits([Mismatch("", f"a field `{min(gained)}` where it has `{min(lost)}`")])
            return tree

        return None if owner.definition.in_library else check
