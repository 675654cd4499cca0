"""Readers for the JSON values that hold no others: strict ones, and lenient ones for a model's answer.

A lenient reader takes off packaging that has exactly one reading, and leaves the judgement to the strict one.
"""

import re
from collections.abc import Callable
from math import isfinite
from operator import attrgetter

from kavach.check.types import Kind
from kavach.data import scalars
from kavach.data.encoder import NOT_FINITE
from kavach.data.json_text import NUMBER, Number, Tree, compiled
from kavach.data.misfits import misfit
from kavach.interp.arithmetic import DECIMAL_DIGITS
from kavach.interp.values import INT_MAX, INT_MIN, Char, Value

Reader = Callable[[Tree], Value]

GROUPED_OR_DECIMAL = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
"""Matches a number such as `1.200`, which is twelve hundred in much of the world."""

_UNGROUPED = "a bare JSON number, with no quotes or words around it and no mark between thousands"
_WHOLE = "a whole number that fits `Int`"
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def _number(read: Callable[[str], Value], expected: str) -> Reader:
    def number(tree: Tree) -> Value:
        if type(tree) is bytes:
            value = read(tree.decode())
        elif type(tree) is Number:
            value = read(tree.digits)
        else:
            raise misfit("a number", tree)
        if value is None:
            raise misfit(expected, tree)
        return value

    return number


def _bool(tree: Tree) -> Value:
    if type(tree) is not bool:
        raise misfit("`true` or `false`", tree)
    return tree


def _string(tree: Tree) -> Value:
    if type(tree) is not str:
        raise misfit("text", tree)
    return tree


def _char(tree: Tree) -> Value:
    if type(tree) is not str or len(tree) != 1:
        raise misfit("text of one character", tree)
    return Char(tree)


def _bytes(tree: Tree) -> Value:
    from binascii import a2b_base64

    try:
        return a2b_base64(str.encode(tree), strict_mode=True)
    except (TypeError, ValueError):
        raise misfit("base64 text", tree) from None


def _never(tree: Tree) -> Value:
    raise misfit("nothing, as `Never` has no values", tree)


_int = _number(scalars.read_int, _WHOLE)
_float = _number(scalars.read_float, "a number that fits `Float`")
_decimal = _number(scalars.read_decimal, f"a number of at most {DECIMAL_DIGITS:,} digits")

STRICT: dict[Kind, Reader] = {
    Kind.INT: _int,
    Kind.FLOAT: _float,
    Kind.DECIMAL: _decimal,
    Kind.BOOL: _bool,
    Kind.STRING: _string,
    Kind.CHAR: _char,
    Kind.BYTES: _bytes,
    Kind.NEVER: _never,
}


def all_numbers(kind: Kind, trees: list[Tree]) -> list[Value] | None:
    """A list of `Int`s or `Float`s, converted at once. None leaves it to the readers, which can say what is wrong."""
    if kind not in (Kind.INT, Kind.FLOAT) or (kinds := set(map(type, trees))) not in ({bytes}, {Number}):
        return None
    digits = trees if bytes in kinds else map(attrgetter("digits"), trees)
    try:
        values: list[Value] = list(map(int if kind is Kind.INT else float, digits))
    except ValueError:
        return None
    all_fit = min(values) >= INT_MIN and max(values) <= INT_MAX if kind is Kind.INT else isfinite(sum(values))
    return values if all_fit else None


def _stored_float(tree: Tree) -> Value:
    return float(tree) if type(tree) is str and tree in NOT_FINITE.values() else _float(tree)


STORED = STRICT | {Kind.FLOAT: _stored_float}


def _unquoted(tree: Tree) -> Tree:
    quoted = re.fullmatch(rf"\s*+(?:\+(?!-))?({NUMBER})\s*", tree) if type(tree) is str else None
    if quoted and re.fullmatch(GROUPED_OR_DECIMAL, quoted[1]):
        raise misfit(_UNGROUPED, tree)
    return Number(quoted[1]) if quoted else tree


def _lenient_int(tree: Tree) -> Value:
    if type(tree) is Number and (plain := scalars.read_int(tree.digits)) is not None:
        return plain
    if type(tree) is Number and "." in tree.digits and re.fullmatch(GROUPED_OR_DECIMAL, tree.digits):
        raise misfit(f"{_WHOLE}, with no mark between thousands", tree)
    return _whole(_unquoted(tree))


def _lenient_bool(tree: Tree) -> Value:
    return _bool(_TRUTHS.get(tree.strip().lower(), tree) if type(tree) is str else tree)


_whole = _number(scalars.read_whole, _WHOLE)

LENIENT = STRICT | {
    Kind.INT: _lenient_int,
    Kind.FLOAT: lambda tree: _float(tree if type(tree) is Number else _unquoted(tree)),
    Kind.DECIMAL: lambda tree: _decimal(tree if type(tree) is Number else _unquoted(tree)),
    Kind.BOOL: _lenient_bool,
    Kind.STRING: lambda tree: tree if type(tree) is str else tree.digits if type(tree) is Number else _string(tree),
    Kind.CHAR: lambda tree: _char(tree.digits if type(tree) is Number else tree),
}


def date_reader(make: Callable[[tuple[int, ...]], Value], with_time: bool, lenient: bool) -> Reader:
    read = scalars.read_date_time if with_time else scalars.read_date
    expected = "a date and time such as `2026-11-04T09:30:00Z`" if with_time else "a date such as `2026-11-04`"

    def date(tree: Tree) -> Value:
        fields = read(_bare_date(tree, with_time) if lenient else tree) if type(tree) is str else None
        if fields is None:
            raise misfit(expected, tree)
        return make(fields)

    return date


def _bare_date(text: str, with_time: bool) -> str:
    """Midnight adds nothing to a date. Digits past the millisecond would be lost, so they spoil the text."""
    if with_time:
        return "" if "." in text and compiled(r"\.[0-9]{3}0*+[1-9]").search(text) else text.strip()
    bare: str = compiled(r"[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?$").sub("", text.strip())
    return bare
