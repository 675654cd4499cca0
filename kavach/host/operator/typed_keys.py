"""Reads the value of a limit's `by` as a person types it, and gives the key under which its total is kept."""

import re
from itertools import product

from kavach.agents.gate.limit_keys import hidden_key, normal_key
from kavach.check.types import Kind, Type
from kavach.interp.printing import show_code, show_plainly
from kavach.interp.values import Char

_INT = re.compile(r"([+-]?)0*([0-9]+)")
_PIECE = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)'|.""")
_MOST_DEPTH = 8
_MOST_READINGS = 256


def keys_meant_by(typed: str, type: Type) -> set[str]:
    """`Ada` and `"ada"`, `1,000` and `1_000`, `gold` and `Tier.Gold`, `ada, 3` and `("ada", 3)` each mean one key.

    So does a key as it is listed, even if that is a hash.
    """
    return {typed.strip(), *readings_of(typed, type)}


def stored_keys(typed: str, type: Type) -> set[str]:
    """Those under which a total for it may be listed: each that it means, and the hash of each."""
    return {each for key in keys_meant_by(typed, type) for each in (key, hidden_key(key))}


def readings_of(typed: str, type: Type) -> list[str]:
    """The keys of this type that it spells. The most literal comes first."""
    return _readings(typed, type, _MOST_DEPTH)


def _readings(typed: str, type: Type, depth: int) -> list[str]:
    text = typed.strip()
    match type.kind:
        case Kind.STRING:
            return list(dict.fromkeys([normal_key(show_code(typed)), *_as_code(text)]))
        case Kind.INT:
            number = _INT.fullmatch(re.sub("[_,]", "", text))
            return ["-" * (number[1] == "-" and number[2] != "0") + number[2]] if number else []
        case Kind.BOOL:
            return [text.lower()]
        case Kind.CHAR:
            return [text, show_code(Char(text or typed))]
        case Kind.BYTES:
            return [text, show_plainly(typed.encode())]
        case _ if not depth:
            return []
        case Kind.OPTIONAL:
            return ["none"] * (text.lower() == "none") + _readings(typed, type.args[0], depth)
        case Kind.TUPLE:
            return _joined("(", _items(_inside(text, "(", ")")), [("", arg) for arg in type.args], ")", depth)
        case Kind.LIST:
            items = _items(_inside(text, "[", "]"))
            return _joined("[", items, [("", type.args[0])] * len(items), "]", depth)
    return _variants(text, type, depth)


def _as_code(text: str) -> list[str]:
    if len(text) < 2 or text[0] != '"' or not _PIECE.fullmatch(text):
        return []
    try:
        return [normal_key(text)]
    except (ValueError, OverflowError):  # an escape that names no character
        return []


def _variants(text: str, type: Type, depth: int) -> list[str]:
    """A record may be given by its values alone."""
    name, bracket, rest = text.partition("(")
    name, found = name.strip().lower().removeprefix(f"{type.definition.name.lower()}."), []
    for variant in type.definition.variants:
        is_named = name == variant.name.lower()
        fields = list(zip([field.name for field in variant.fields], type.field_types(variant), strict=True))
        if type.kind is Kind.UNION and not fields:
            found += [variant.name] * (is_named and not bracket)
        elif is_named or type.kind is Kind.RECORD:
            items = _items(_inside(bracket + rest if is_named and bracket else text, "(", ")"))
            found += _joined(f"{variant.name}(", items, fields, ")", depth)
    return found


def _joined(opening: str, items: list[str], parts: list[tuple[str, Type]], closing: str, depth: int) -> list[str]:
    """Each of `parts` is a field's name, if it has one, and a type."""
    if len(items) != len(parts):
        return []
    choices, count = [], 1
    for item, (name, type) in zip(items, parts, strict=True):
        label = f"{name}: " if name else ""
        value = re.sub(rf"^\s*{re.escape(name)}\s*:", "", item) if name else item
        readings = _readings(value, type, depth - 1)
        choices.append([label + each for each in (readings if count < _MOST_READINGS else readings[-1:])])
        count *= len(choices[-1])
    return [opening + ", ".join(chosen) + closing for chosen in product(*choices)]


def _inside(text: str, opening: str, closing: str) -> str:
    is_wrapped = text.startswith(opening) and text.endswith(closing) and len(_items(text)) == 1
    return text[1:-1] if is_wrapped else text


def _items(text: str) -> list[str]:
    """Splits at the commas that are outside quotes and brackets."""
    items: list[list[str]] = [[]]
    depth = 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece == "," and not depth:
            items.append([])
        else:
            items[-1].append(piece)
    return ["".join(item) for item in items] if text.strip() else []
