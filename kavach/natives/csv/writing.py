"""Writes records as CSV text that reads back equal. It works a column at a time, and on each different text once.

The `csv` module's writer cannot quote one cell and not another, which is what keeps `""` apart from `none`.
"""

import re
from collections.abc import Callable
from itertools import filterfalse
from math import isfinite
from operator import itemgetter

from kavach.check.types import NUMBERS, Kind, Type
from kavach.data.encoder import NOT_FINITE
from kavach.data.scalars import DATE, DATE_TIME, fold, iso
from kavach.interp.values import Record, Value
from kavach.natives.csv.cells import FORMULA, is_shortened
from kavach.natives.csv.delimited import RULE, SEPARATORS
from kavach.natives.csv.rows import Exact
from kavach.natives.csv.table import bare, starts_of_no_name
from kavach.natives.csv.totals import quote_as_data

_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(rf'[{SEPARATORS}"\r\n]')
_USUAL = re.compile(rf'[^\W_][^{SEPARATORS}"\r\n+]*+(?<!\s)')  # a text that `_guarded` would leave as it is
_WRITERS: dict[str, Callable[[Value], str]] = {
    "String": str,
    "Char": str,
    "Int": str,
    "Float": lambda number: repr(number) if isfinite(number) else _guarded(NOT_FINITE[repr(number)]),
    "Decimal": "{:f}".format,
    "Bool": ("false", "true").__getitem__,
    "Duration": lambda duration: f"{duration[0]} ms",
    DATE: iso,
    DATE_TIME: iso,
}


def write_records(row_type: Type, rows: list[Record]) -> str:
    variant = row_type.definition.variants[0]
    types = [bare(type) for type in row_type.field_types(variant)]
    columns = [_cells(type, list(map(itemgetter(place), rows))) for place, type in enumerate(types)]
    quote_as_data(columns, [place for place, type in enumerate(types) if _has_words(type)])
    if columns:
        _quote_names(columns[0], {fold(field.name) for field in variant.fields})
    # A row with no values would be passed over as empty, so it gets `""` in a place where that is not text.
    marked = [*[type.kind is Kind.STRING for type in types], False].index(False)
    no_values = ",".join(['""' if place == marked else "" for place in range(max(len(types), marked + 1))])
    empty = "," * (len(types) - 1)
    lines = map(",".join, zip(*map(_written, columns), strict=True)) if columns else [""] * len(rows)
    header = ",".join([field.name for field in variant.fields])
    return "\n".join([header, *[no_values if line == empty else line for line in lines], ""])


def _cells(of_type: Type, values: list[Value]) -> list[str]:
    """An `Exact` one needs quotes."""
    write = _WRITERS.get(of_type.definition.qualified, _variant_name)
    cells = ["" if value is None else write(value) for value in values]
    if not _has_words(of_type):
        return cells
    guarded = {text: _guarded(text) for text in filterfalse(_USUAL.fullmatch, dict.fromkeys(cells))}
    if not guarded:
        return cells
    return [cell if value is None else guarded.get(cell, cell) for cell, value in zip(cells, values, strict=True)]


def _has_words(of_type: Type) -> bool:
    """The cells of any other type need no guard and no quotes, and label nothing."""
    return of_type.kind not in NUMBERS and of_type.definition.qualified not in ("Bool", DATE, DATE_TIME)


def _variant_name(value: Record) -> str:
    return value.variant.name


def _guarded(text: str) -> str:
    """The text so that a spreadsheet does not run it, and a reader does not take it for anything else."""
    if FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text) or not text or text != text.strip() or is_shortened(text) or RULE.fullmatch(text):
        return Exact(text)
    return text


def _quote_names(cells: list[str], names: set[str]) -> None:
    """A row that starts with the name of a field could pass for a repeated header."""
    other_starts = starts_of_no_name(names)
    if named := {cell for cell in {cell for cell in cells if cell[:1] not in other_starts} if fold(cell) in names}:
        cells[:] = [Exact(cell) if cell in named else cell for cell in cells]


def _written(cells: list[str]) -> list[str]:
    return ['"' + cell.replace('"', '""') + '"' if type(cell) is Exact else cell for cell in cells]
