"""The values that fit in one field of a form: how each is written there, and how it is read as a person types it."""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import NamedTuple

from kavach.agents.answers.listing import printable_json
from kavach.check.types import Kind, Type
from kavach.data import json_text, leaves, scalars
from kavach.data.json_text import Number, Tree
from kavach.data.misfits import Misfits
from kavach.host.ui.forms import numbers
from kavach.host.ui.forms.unfit import Unfit

_UNITS = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1_000, "ms": 1}
_SPELLED = {"day": "d", "hour": "h", "minute": "min", "second": "s", "sec": "s", "millisecond": "ms"}
_LINE_END = r"\r\n|\r|\n"
_MOST_MATCHED = 2_000  # lines, whose comparison takes the square of their number in time


class Leaf(NamedTuple):
    """One kind of field."""

    name: str
    write: Callable[[Tree], str | None]  # gives None for a tree of another type
    read: Callable[[str], Tree]  # raises `Unfit`


def leaf_of(type: Type) -> Leaf | None:
    """None for a type that holds others."""
    return _LEAVES.get(type.definition.qualified) if type.definition.in_library else None


def with_line_ends(typed: str, was: str) -> str:
    """A browser makes every line end `\\n`. Lines get back the ends that they had, and a new one the most usual."""
    ends, old, new = re.findall(_LINE_END, was), re.split(_LINE_END, was), re.split(_LINE_END, typed)
    chosen = [max(sorted(set(ends)), key=ends.count, default="\n")] * (len(new) - 1)
    for before, after in _same_lines(old, new) if len(set(ends)) > 1 else ():
        if before < len(ends) and after < len(chosen):
            chosen[after] = ends[before]
    return "".join([line + end for line, end in zip(new, [*chosen, ""], strict=True)])


def _same_lines(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of each line before and after. One that was edited where it stood is still the same."""
    if len(old) == len(new):
        return [(at, at) for at in range(len(old))]
    blocks = SequenceMatcher(None, old, new, autojunk=len(new) > _MOST_MATCHED).get_opcodes()
    return [pair for _, a, a_end, b, b_end in blocks for pair in zip(range(a, a_end), range(b, b_end), strict=False)]


def as_base64(text: str) -> str:
    return b2a_base64(text.encode(), newline=False).decode()


def _writer(kind: Kind) -> Callable[[Tree], str | None]:
    def write(tree: Tree) -> str | None:
        try:
            leaves.STORED[kind](tree)
        except Misfits:
            return None
        return tree if isinstance(tree, str) else json_text.write(tree)

    return write


def _read_bool(text: str) -> bool:
    if text not in ("true", "false"):
        raise Unfit("Choose yes or no.")
    return text == "true"


def _read_char(text: str) -> str:
    if len(text) != 1:
        raise Unfit("Write one character.")
    return text


def _read_bytes(text: str) -> str:
    try:
        return b2a_base64(a2b_base64("".join(text.split()), strict_mode=True), newline=False).decode()
    except ValueError:
        raise Unfit("This is not Base64.") from None


def _write_date(tree: Tree) -> str | None:
    return tree if isinstance(tree, str) and scalars.read_date(tree) else None


def _read_date(text: str) -> str:
    if scalars.read_date(text := text.strip()) is None:
        raise Unfit("Give a day that exists, such as 2026-11-04.")
    return text


def _write_moment(tree: Tree) -> str | None:
    return tree.removesuffix("Z") if isinstance(tree, str) and scalars.read_date_time(tree) else None


def _read_moment(text: str) -> str:
    if (fields := scalars.read_date_time(text.strip())) is None:
        raise Unfit("Give a day and a time that exist, such as 2026-11-04 09:30.")
    return scalars.iso(fields)


def _write_duration(tree: Tree) -> str | None:
    if not (isinstance(tree, dict) and isinstance(tree.get("ms"), Number)):
        return None
    if (ms := scalars.read_int(tree["ms"].digits)) is None:
        return None
    rest, parts = abs(ms), []
    for unit, size in _UNITS.items():
        count, rest = divmod(rest, size)
        parts += [f"{count} {unit}"] * bool(count)
    return "-" * (ms < 0) + (" ".join(parts) or "0 s")


def _read_duration(text: str) -> Tree:
    text, part = text.strip().lower(), r"([0-9]{1,20})\s*([a-z]+)\s*"
    found = re.findall(part, text) if re.fullmatch(f"-?(?:{part})+", text) else []
    sizes = [_UNITS.get(_SPELLED.get(unit.removesuffix("s"), unit)) for _, unit in found]
    if not sizes or None in sizes:
        raise Unfit("Write whole numbers with d, h, min, s or ms, such as 1 h 30 min.")
    ms = sum([int(count) * (size or 0) for (count, _), size in zip(found, sizes, strict=True)])
    return {"ms": numbers.read_int(str(-ms if text.startswith("-") else ms))}


def _read_json(text: str) -> Tree:
    try:
        return json_text.parse(text)
    except json_text.JsonError as error:
        raise Unfit(f"This is not JSON: {error}.") from None


_LEAVES = {
    "String": Leaf("text", _writer(Kind.STRING), str),
    "Char": Leaf("char", _writer(Kind.CHAR), _read_char),
    "Bytes": Leaf("bytes", _writer(Kind.BYTES), _read_bytes),
    "Bool": Leaf("bool", _writer(Kind.BOOL), _read_bool),
    "Int": Leaf("int", _writer(Kind.INT), numbers.read_int),
    "Float": Leaf("float", _writer(Kind.FLOAT), numbers.read_float),
    "Decimal": Leaf("decimal", _writer(Kind.DECIMAL), numbers.read_decimal),
    scalars.DATE: Leaf("date", _write_date, _read_date),
    scalars.DATE_TIME: Leaf("moment", _write_moment, _read_moment),
    "Duration": Leaf("duration", _write_duration, _read_duration),
    "Json": Leaf("json", printable_json, _read_json),
}
