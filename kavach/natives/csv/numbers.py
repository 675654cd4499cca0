"""Reads numbers in CSV cells, as each part of the world writes them.

A cell is read twice: with a point as its decimal mark, and with a comma. Most cells have one reading, or two equal
ones. `1.234` and `1,234` have two, and take the mark that the program states, or else the one that the rest
of their column shows.
"""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from kavach.check.types import Kind
from kavach.data import scalars
from kavach.interp.arithmetic import DECIMAL_DIGITS
from kavach.interp.values import Value
from kavach.natives.csv.cells import BadCell, CellReader, refuse_shortened
from kavach.natives.csv.rows import Exact, Stored

_TYPED = str.maketrans(
    "\u2212\u2013\uff0d\u00a0\u202f\u2009\u2019\uff0e\uff0c" + "".join([chr(0xFF10 + digit) for digit in range(10)]),
    "---   '.,0123456789",
)
_SWAPPED = str.maketrans(".,", ",.")
_UNGROUPED = str.maketrans("", "", ", '")
_GROUPED = r"[1-9][0-9]{0,2}(?:(?:,[0-9]{3})++|(?: [0-9]{3})++|(?:'[0-9]{3})++)|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WITH_A_POINT = re.compile(rf"(?:(?:[0-9]*+|{_GROUPED})\.[0-9]++|[0-9]++|{_GROUPED})(?:[eE][+-]?[0-9]++)?")
MONEY = re.compile(r"[$\u00a3\u00a5\u20a0-\u20c0]")
_SIGNED = re.compile(
    r"(?P<open>\()?(?P<sign>[+-])? *+(?P<digits>[0-9.,](?:[0-9.,']|[eE][+-]?| (?=[0-9]))*+)(?P<trailing>-)?(?(open)\))"
)
# The usual cells. Each has one reading, which fits its type, so Python's own constructors can read them.
_WHOLE = re.compile(r"(?!-0)-?[0-9]{1,15}")
_TYPED_PLAINLY = {  # by the mark that the program gave
    mark: re.compile(rf"(?!-0)-?[0-9]{{1,15}}(?:[{signs}](?:[0-9]{{1,2}}|[0-9]{{4,15}}))?")
    for mark, signs in [(None, ".,"), ("Point", "."), ("Comma", ",")]
}
_STORED_PLAINLY = re.compile(r"(?!-0)-?(?!.{16})[0-9]+(?:\.[0-9]+)?")
_CONSTRUCTORS: dict[Kind, CellReader] = {Kind.INT: int, Kind.FLOAT: float, Kind.DECIMAL: Decimal}
_KEPT_DIGITS = 15  # of a number in a spreadsheet
_READERS: dict[Kind, tuple[CellReader, str]] = {
    Kind.INT: (scalars.read_whole, "a whole number that fits `Int`"),
    Kind.FLOAT: (scalars.read_float, "a number that fits `Float`"),
    Kind.DECIMAL: (scalars.read_decimal, f"a number of at most {DECIMAL_DIGITS:,} digits"),
}


class Priced(Stored):
    """A stored number whose format has a currency."""

    __slots__ = ()


class _Readings(NamedTuple):
    """A cell's plain digits if the decimal mark is a point, and if it is a comma."""

    point: str | None = None
    comma: str | None = None
    currency: str = ""


def _readings(cell: str) -> _Readings:
    text, currency = cell.translate(_TYPED).strip(), ""
    if symbol := MONEY.search(text):  # it may stand on either side of the digits, inside the sign or outside
        before, currency, after = text[: symbol.start()].rstrip(), symbol[0], text[symbol.end() :].lstrip()
        if before.strip("(+-") and after.strip(")-"):
            return _Readings()
        text = "0" if before + after == "-" else before + after  # the accounting format shows zero as a dash
    parts = _SIGNED.fullmatch(text)
    signs = [sign for sign in parts.group("open", "sign", "trailing") if sign] if parts else []
    if parts is None or len(signs) > 1:
        return _Readings()
    sign = "-" if signs and signs != ["+"] else ""
    point, comma = [
        sign + digits.translate(_UNGROUPED) if _WITH_A_POINT.fullmatch(digits) else None
        for digits in (parts["digits"], parts["digits"].translate(_SWAPPED))
    ]
    return _Readings(point, comma, currency)


def figure(cell: str) -> tuple[Decimal | None, Decimal | None]:
    """The number in any cell, with a point as the decimal mark and with a comma."""
    point, comma, _ = _Readings(_rounded(cell), _rounded(cell)) if isinstance(cell, Stored) else _readings(cell)
    return scalars.read_decimal(point) if point else None, scalars.read_decimal(comma) if comma else None


def stored_digits(cell: str) -> str:
    """A workbook's number as a spreadsheet shows it in full: 0.1 + 0.2 is `0.3`, with no binary noise."""
    digits = _rounded(cell)
    if len(digits) > _KEPT_DIGITS and len(digits.lstrip("-0").partition(".")[0]) > _KEPT_DIGITS:
        raise BadCell(
            f"a spreadsheet keeps {_KEPT_DIGITS} digits of a number, so this one may have lost some; "
            "format the column as text and enter it again"
        )
    return digits


def _rounded(cell: str) -> str:
    if len(cell) <= _KEPT_DIGITS and "e" not in cell:
        return str(cell)
    return format(Decimal(f"{float(cell):.{_KEPT_DIGITS}g}"), "f")


def usual_numbers(kind: Kind, mark: str | None, cells: list[str]) -> list[Value]:
    """The value of each usual cell, and None for any other."""
    typed = _WHOLE if kind is Kind.INT else _TYPED_PLAINLY[mark]
    stored = _WHOLE if kind is Kind.INT else _STORED_PLAINLY
    tests, read = {str: typed.fullmatch, Exact: typed.fullmatch, Stored: stored.fullmatch}, _CONSTRUCTORS[kind]
    return [read(cell.replace(",", ".")) if (fits := tests.get(type(cell))) and fits(cell) else None for cell in cells]


class NumberColumn:
    """The reader of the numbers in one column that are not `usual_numbers`.

    `cells` are those that were typed as text, and `usual` are the column's others. `mark` is the variant of
    `DecimalMark` that the program gave. `currencies` are those of the stored numbers' formats.
    """

    def __init__(
        self, kind: Kind, cells: list[str], usual: Iterable[str], mark: str | None, currencies: set[str]
    ) -> None:
        self._kind, self._mark = kind, mark
        self._readings = {cell: _readings(cell) for cell in cells}
        found = self._readings.values()
        self._currencies = sorted(currencies | {readings.currency for readings in found if readings.currency})
        self.marks = {"." if point else "," for point, comma, _ in found if bool(point) != bool(comma)}
        typed = "" if kind is Kind.INT else "".join([cell for cell in usual if type(cell) is not Stored])
        self.marks |= {sign for sign in ".," if sign in typed}

    def read(self, cell: str, points_expected: bool) -> Value:
        """`points_expected` says that the file's separator is a comma and that no column shows decimal commas."""
        if isinstance(cell, Stored):
            if type(cell) is Priced:
                self._refuse_mixed_currencies()
            return self._convert(cell if self._kind is Kind.FLOAT else stored_digits(cell))
        point, comma, currency = self._readings[cell]
        if self._kind is not Kind.FLOAT:
            refuse_shortened(cell)
        if currency:
            self._refuse_mixed_currencies()
        digits = point or comma
        if digits is None:
            raise BadCell("expected a number, such as `1234.5`, with no unit or other text")
        if self._mark:
            digits = point if self._mark == "Point" else comma
        elif point and comma and point != comma:
            if len(self.marks) == 1:
                digits = point if "." in self.marks else comma
            elif not (points_expected and ("." in point) != (self._kind is Kind.INT)):
                whole, fraction = (comma, point) if "." in point else (point, comma)
                raise BadCell(
                    f"this could be {whole} or {fraction}; write `{whole}` or `{fraction}0`, or pass "
                    f"`decimal_mark: DecimalMark.Point` for {point} or `decimal_mark: DecimalMark.Comma` for {comma}"
                )
        if digits is None:
            raise BadCell(f"this number does not fit `decimal_mark: DecimalMark.{self._mark}`")
        return self._convert(digits)

    def _refuse_mixed_currencies(self) -> None:
        if len(self._currencies) > 1:
            raise BadCell(f"the column mixes {' and '.join(self._currencies)}; give the currency a column of its own")

    def _convert(self, digits: str) -> Value:
        read, expected = _READERS[self._kind]
        value = read(digits)
        if value is None:
            raise BadCell(f"expected {expected}")
        return value
