"""What the browser needs to draw a form: the shapes of a type, and the value that the form starts with.

A start mirrors its shape. A single value is the text that its field holds, so no number passes through JavaScript's.
A record, a tuple or a list is a list, a map is a list of pairs, and a variant is `{"variant", "parts"}`. What cannot be
edited in place is `{"closed": why}`.
"""

import re
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from kavach.agents.answers.corrections import ABSENT, MASK
from kavach.check.types import NUMBERS, Kind, Type, Variant, tuple_of
from kavach.data.encoder import is_object_key
from kavach.data.json_text import Number, Tree
from kavach.host.ui.forms.typed import Leaf, leaf_of

LONGEST_EDITED = 50_000  # characters; a field with many more freezes a phone


class Closed(StrEnum):
    """Why a part of the value is not in a field."""

    SECRET = "secret"  # it can be replaced
    MASKED = "masked"  # a text with a secret in it, and so can this
    LONG = "long"  # and this
    MISFIT = "misfit"  # it is not of today's type
    ABSENT = "absent"  # today's type has this field, and the value does not


class Part(NamedTuple):
    """A field of a record or a variant, or an item of a tuple."""

    name: str
    type: Type
    doc: str = ""
    is_secret: bool = False


def parts_of(type: Type, variant: Variant | None = None) -> list[Part]:
    if type.kind is Kind.TUPLE:
        return [Part(str(at), item) for at, item in enumerate(type.args)]
    variant = variant or type.definition.variants[0]
    pairs = zip(variant.fields, type.field_types(variant), strict=True)
    return [Part(field.name, its_type, field.doc, field.secret) for field, its_type in pairs]


def item_of(type: Type) -> Type:
    """That of a list or a set. A map's items are pairs."""
    return tuple_of(*type.args) if type.kind is Kind.MAP else type.args[0]


def items_in(type: Type, tree: Tree) -> list[Tree]:
    """Those of a list, a set or a map."""
    if isinstance(tree, list):
        return tree
    key = type.args[0].args[0] if type.args[0].kind is Kind.OPTIONAL else type.args[0]
    return [[Number(name) if key.kind in NUMBERS else name, item] for name, item in tree.items()]


def variant_in(type: Type, tree: Tree) -> tuple[Variant, dict[str, Tree]] | None:
    """The variant that a union's tree is, with its fields."""
    for variant in type.definition.variants:
        if not variant.fields and tree == variant.name:
            return variant, {}
        if variant.fields and isinstance(tree, dict) and list(tree) == [variant.name]:
            return (variant, tree[variant.name]) if isinstance(tree[variant.name], dict) else None
    return None


def why_closed(type: Type, tree: Tree) -> Closed | None:
    """It looks only at the top of the tree."""
    if tree is ABSENT:
        return Closed.ABSENT
    if isinstance(tree, str) and re.search(MASK, tree):
        return Closed.SECRET if re.fullmatch(MASK, tree) else Closed.MASKED
    if type.kind is Kind.OPTIONAL:
        return None if tree is None else why_closed(type.args[0], tree)
    if leaf := leaf_of(type):
        return _why_not_typed(leaf, tree)
    return None if _has_the_form(type, tree) else Closed.MISFIT


def _why_not_typed(leaf: Leaf, tree: Tree) -> Closed | None:
    text = leaf.write(tree)
    return Closed.MISFIT if text is None else Closed.LONG if len(text) > LONGEST_EDITED else None


def _has_the_form(type: Type, tree: Tree) -> bool:
    match type.kind:
        case Kind.RECORD:
            return isinstance(tree, dict)
        case Kind.UNION:
            return variant_in(type, tree) is not None
        case Kind.TUPLE:
            return isinstance(tree, list) and len(tree) == len(type.args) if type.args else tree is None
        case Kind.MAP:
            return isinstance(tree, dict) or (isinstance(tree, list) and not is_object_key(type.args[0].definition))
    return type.kind in (Kind.LIST, Kind.SET) and isinstance(tree, list)


def shapes_of(root: Type) -> list[Tree]:
    """The root's shape, then those of the types in it. They name each other by place, so a type may hold itself."""
    types = [root]

    @cache
    def place(type: Type) -> int:
        if type not in types:
            types.append(type)
        return types.index(type)

    def described(parts: list[Part]) -> list[Tree]:
        return [{"name": p.name, "shape": place(p.type), "doc": p.doc, "is_secret": p.is_secret} for p in parts]

    def shape(type: Type) -> dict[str, Tree]:
        if leaf := leaf_of(type):
            return {"kind": leaf.name}
        match type.kind:
            case Kind.OPTIONAL:
                return {"kind": "optional", "of": place(type.args[0])}
            case Kind.LIST | Kind.SET | Kind.MAP:
                return {"kind": "map" if type.kind is Kind.MAP else "list", "of": place(item_of(type))}
            case Kind.RECORD | Kind.TUPLE:
                return {"kind": type.kind.name.lower(), "parts": described(parts_of(type))}
        variants = type.definition.variants
        options = [{"name": each.name, "doc": each.doc, "parts": described(parts_of(type, each))} for each in variants]
        return {"kind": "union", "variants": options}

    return [shape(type) for type in types]  # which grows meanwhile


class Start:
    """The `value` that a form starts with, and whether it `fits` today's type."""

    def __init__(self, type: Type, shown: Tree) -> None:
        self.fits = True
        self.value = self._of(type, shown)

    def _of(self, type: Type, tree: Tree) -> Tree:
        if closed := why_closed(type, tree):
            self.fits &= closed not in (Closed.MISFIT, Closed.ABSENT)
            return {"closed": closed.value}
        if type.kind is Kind.OPTIONAL:
            return None if tree is None else self._of(type.args[0], tree)
        if leaf := leaf_of(type):
            return leaf.write(tree)
        match type.kind:
            case Kind.RECORD:
                return self._fields(parts_of(type), tree)
            case Kind.TUPLE:
                return [self._of(*pair) for pair in zip(type.args, tree or [], strict=True)]
            case Kind.UNION:
                found = variant_in(type, tree)
                assert found is not None
                return {"variant": found[0].name, "parts": self._fields(parts_of(type, found[0]), found[1])}
        return [self._of(item_of(type), item) for item in items_in(type, tree)]

    def _fields(self, parts: list[Part], tree: dict[str, Tree]) -> list[Tree]:
        self.fits &= len(parts) == len(tree)
        return [self._of(part.type, tree.get(part.name, ABSENT)) for part in parts]
