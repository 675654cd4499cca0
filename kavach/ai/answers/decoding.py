"""Turns the JSON that a model wrote into a value: an answer, or the arguments of a tool.

Packaging that has exactly one reading is taken off. Nothing is rounded or guessed, and nothing that may have been
meant for a field is dropped.
"""

from collections.abc import Callable
from typing import Any

from kavach.ai.answers import loose_json
from kavach.check.types import Kind, Type, Variant
from kavach.data import codec, leaves
from kavach.data.json_text import Number, Tree, write
from kavach.data.leaves import Reader
from kavach.data.misfits import Misfits, Mismatch, misfit
from kavach.data.scalars import DATE, DATE_TIME, Names, fold, one_of

_HOLDERS = (Kind.LIST, Kind.SET, Kind.TUPLE, Kind.MAP, Kind.UNION)
_SHORTEST_STEM = 3  # letters of a name that is looked for inside another
_MOST_NAMED = 10


class Answers(codec.Decoder):
    """Reads a model's answers."""

    lenient = True
    leaf_readers = leaves.LENIENT
    most_misfits = 5
    words_for_nothing = frozenset(["null", "nil", "undefined", "none", "n/a"])

    def compile(self, type: Type) -> Reader:
        read = super().compile(type)
        if type.kind is Kind.OPTIONAL and type.args[0].kind is Kind.STRING:
            return lambda tree: None if tree is None else read(self.meant_text(tree))
        if is_object(type) or (type.kind in _HOLDERS and not _is_json(type)):
            return lambda tree: read(unpacked(tree) if isinstance(tree, str) else tree)
        return read

    @classmethod
    def is_word_for_nothing(cls, tree: Tree) -> bool:
        return type(tree) is str and len(tree) < 20 and tree.strip().lower() in cls.words_for_nothing

    @classmethod
    def meant_text(cls, tree: Tree) -> Tree:
        """What stands where optional text is wanted. Raises `Misfits` for text that may mean that there is none."""
        if cls.is_word_for_nothing(tree):
            raise misfit(f"`null` without quotes for no value, or {write({'text': tree})} for that very text", tree)
        is_meant = type(tree) is dict and tree.keys() == {"text"} and cls.is_word_for_nothing(tree["text"])
        return tree["text"] if is_meant else tree

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]]:
        names = frozenset(field.name for field in variant.fields)
        loose = Names(field.name for field in variant.fields)

        def tidy(tree: dict[str, Tree]) -> dict[str, Tree]:
            """Were `orderId` ignored as unknown, `order_id` would silently be `none`."""
            if names.issuperset(tree):
                return tree
            known: dict[str, Tree] = {}
            unknown: dict[str, Tree] = {}
            for key, item in tree.items():
                if (index := loose.find(key)) is None:
                    unknown[key] = item
                elif known.setdefault(name := variant.fields[index].name, item) != item:
                    raise misfit(f"the field `{name}` only once", tree)
            if unknown:
                self.judge_unknown(owner, variant, known, unknown)
            return known

        return tidy

    def judge_unknown(self, owner: Type, variant: Variant, known: dict[str, Tree], unknown: dict[str, Tree]) -> None:
        """Raises unless the keys that name no field can be ignored."""
        fields = variant.fields
        if not known and not any(field.required for field in fields):  # some other object, not an empty answer
            raise misfit(f"an object with {one_of([field.name for field in fields])} as a field", unknown)
        if any(field.required and field.name not in known for field in fields):
            return
        for field, part in zip(fields, owner.field_types(variant), strict=True):
            # Beside a `null` that was written, any remark would fit text, so only a date or a record counts.
            is_missing = field.name not in known or any(each.kind is Kind.RECORD for each in part.args)
            for key, item in unknown.items() if known.get(field.name) is None else ():
                if item in (None, "", [], {}) or _is_of_another_kind(part, item):
                    continue
                if _stands_for(field.name, key, item) or (is_missing and self._could_be(part, item)):
                    wanted = f"only the fields of the form; a value for `{field.name}` goes under that very name"
                    raise Misfits([Mismatch("", wanted, f"the unknown key {write(key[:40])}")])

    def _could_be(self, type: Type, tree: Tree) -> bool:
        """Lists and objects are judged by their outside, as trying each in full would take exponential time."""
        if type.kind is Kind.OPTIONAL:
            return self._could_be(type.args[0], tree)
        if isinstance(tree, list) and type.kind in (Kind.LIST, Kind.SET, Kind.TUPLE) and type.args:
            return not tree or tree[0] is None or self._could_be(type.args[0], tree[0])
        if isinstance(tree, dict) and (is_object(type) or type.kind is Kind.UNION) and not _is_json(type):
            variants = type.definition.variants
            parts: list[Any] = variants[0].fields if is_object(type) else variants
            return not {fold(part.name) for part in parts}.isdisjoint(map(fold, tree))
        if isinstance(tree, dict | list):
            return type.kind is Kind.MAP or _is_json(type)
        try:
            self.reader(type)(tree)
        except Misfits:
            return False
        return True


class Changed(Answers):
    """Reads a tool's arguments as the program has changed them. Each must be one that the tool has."""

    words_for_nothing = frozenset()

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]]:
        respell = super().tidier(owner, variant)
        parts = zip(variant.fields, owner.field_types(variant), strict=True)
        defaulted = {
            f.name for f, part in parts if f.has_default and part.kind is not Kind.OPTIONAL and not _is_json(part)
        }

        def tidy(tree: dict[str, Tree]) -> dict[str, Tree]:
            given = respell(tree)
            for name in defaulted.intersection(given):
                if given[name] == "null" and self.words_for_nothing:
                    raise Misfits([quoted_null(name)])
            return {name: item for name, item in given.items() if item is not None or name not in defaulted}

        return tidy if defaulted else respell

    def judge_unknown(self, owner: Type, variant: Variant, known: dict[str, Tree], unknown: dict[str, Tree]) -> None:
        raise Misfits([unknown_names(list(unknown), [field.name for field in variant.fields])])


class Arguments(Changed):
    """Reads a tool's arguments as a model wrote them. A small `none` is a usual value for an option."""

    words_for_nothing = frozenset(["null", "nil", "undefined"])

    @classmethod
    def is_word_for_nothing(cls, tree: Tree) -> bool:
        return tree == "None" or super().is_word_for_nothing(tree)


def unknown_names(unknown: list[str], known: list[str], path: str = "") -> Mismatch:
    wanted = f"only {', '.join([f'`{name}`' for name in known])}" if known else "no arguments"
    return Mismatch(path, wanted, f"the unknown {', '.join([f'`{name[:60]}`' for name in unknown[:_MOST_NAMED]])}")


def quoted_null(path: str) -> Mismatch:
    return Mismatch(path, "a value, or `null` without quotes for the default", '"null"')


def unpacked(text: str) -> Tree:
    """The list or object that a text holds and nothing else, however often it was encoded. Otherwise the text."""
    tree: Tree = text
    while type(tree) is str and tree.lstrip().startswith(("[", "{", '"')):
        try:
            inner, end = loose_json.read_plain(tree, 0) or loose_json.read(tree, 0)
        except loose_json.Broken:
            return text
        tree = None if tree[end:].strip() else inner
    return tree if type(tree) in (list, dict) else text


def is_object(type: Type) -> bool:
    """Whether the type's JSON is always an object of its fields."""
    return type.kind is Kind.RECORD and type.definition.qualified not in (DATE, DATE_TIME)


def _is_json(type: Type) -> bool:
    return type.definition.qualified == "Json"


def _is_of_another_kind(type: Type, item: Tree) -> bool:
    """A flag such as `email_verified`, or a fraction such as a `confidence`, was not meant for a text."""
    bare = type.args[0] if type.kind is Kind.OPTIONAL else type
    is_fraction = isinstance(item, Number) and "." in item.digits
    return bare.kind is Kind.STRING and (isinstance(item, bool) or is_fraction)


def _stands_for(field: str, key: str, item: Tree) -> bool:
    """Whether an unknown key is named like the field, as `due_date` is like `due`, or holds it one level down."""
    short, long = sorted([fold(field), fold(key)], key=len)
    is_inside = type(item) is dict and any(fold(inner) == fold(field) for inner in item)
    return is_inside or (len(short) >= _SHORTEST_STEM and (long.startswith(short) or long.endswith(short)))
