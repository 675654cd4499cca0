"""Rows and cells, as CSV text and workbooks both give them. A cell is text, and its class says how to take it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kavach.interp.machine import make
from kavach.interp.values import Value


class Exact(str):
    """A cell that was quoted on purpose."""

    __slots__ = ()


class Stored(str):
    """A number that a workbook stores as one. Its digits have a point for their decimal mark, in any language."""

    __slots__ = ()


def stored_number(value: float) -> Stored:
    return Stored(repr(value).removesuffix(".0"))


class Formatted(Stored):
    """A stored number whose format says more than its digits do."""

    shown: str  # with the text that the format adds, as in `INV-0012`, or else empty
    currency: str


def formatted(number: str, shown: str, currency: str) -> Formatted:
    cell = Formatted(number)
    cell.shown, cell.currency = shown, currency
    return cell


class Unusable(str):
    """A cell of a workbook that has no value to read, such as `#N/A`. Each subclass says why."""

    __slots__ = ()
    why: str


class Row(NamedTuple):
    """One row of a table, with its number as a spreadsheet shows it."""

    number: int
    cells: list[str]
    fault: str = ""  # why its cells cannot be trusted

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


new_row: Callable[[tuple[int, list[str], str]], Row] = partial(tuple.__new__, Row)  # `Row(...)`, in half the time


def error(variant: str, *fields: Value) -> Value:
    return make(f"std.csv.CsvError.{variant}", *fields)
