"""Turns a table's rows into records. It reads a column at a time.

The usual cells of a column, such as `12` or `2026-11-04`, are read first and in bulk. Only the others meet every rule.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from kavach.check.types import NUMBERS, Field, Kind, Type
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value
from kavach.natives.csv import cells
from kavach.natives.csv.cells import BadCell, CellReader, unguarded
from kavach.natives.csv.dates import DateColumn, usual_dates
from kavach.natives.csv.numbers import NumberColumn, Priced, stored_digits, usual_numbers
from kavach.natives.csv.rows import Exact, Formatted, Row, Stored, Unusable, error
from kavach.natives.csv.table import Source, Table, bare, read_table

_LONGEST_VALUE = 80
_NO_VALUE = ("null", "none", "n/a", "na")
_ALL_EMPTY = "every required cell is empty, as in a row of units or remarks; fill them in, or remove the row"
_READERS: dict[str, CellReader] = {
    "String": lambda cell: stored_digits(cell) if type(cell) is Stored else cells.read_text(cell),
    "Char": cells.read_char,
    "Bool": cells.read_bool,
    "Duration": cells.read_duration,
}


class Problem(NamedTuple):
    """What stands in the place of a row that cannot be read."""

    error: Value  # a `CsvError`


class _Refusal(NamedTuple):
    """What stands in the place of a cell that cannot be read."""

    message: str


class _Column:
    """One field's cells, in the rows that have no fault."""

    def __init__(self, field: Field, field_type: Type, place: int, rows: list[list[str]], mark: str | None) -> None:
        self.field, self.place = field, place
        self.type = bare(field_type)
        self.optional = field_type.kind is Kind.OPTIONAL
        self.cells = [row[place] if place < len(row) else "" for row in rows]
        self.currencies: set[str] = set()
        if Formatted in set(map(type, self.cells)):
            self.cells = [self._unformatted(cell) if type(cell) is Formatted else cell for cell in self.cells]
        self._values = self._usual_values(mark)
        self._unread = [at for at, value in enumerate(self._values) if value is None]
        unread = [self.cells[at] for at in self._unread]
        # Cells of two classes may be equal as text, and differ in value. Unlike a set, a dict keeps them in their order
        # in memory, which makes a long column quicker to read.
        classes = set(map(type, unread))
        self._distinct = {each: dict.fromkeys([cell for cell in unread if type(cell) is each]) for each in classes}
        self.has_refusals = False

    def _usual_values(self, mark: str | None) -> list[Value]:
        name = self.type.definition.qualified
        if self.type.kind in NUMBERS:
            return usual_numbers(self.type.kind, mark, self.cells)
        if name in (DATE, DATE_TIME):
            return usual_dates(name == DATE_TIME, self.cells)
        if name == "Bool":
            return cells.usual_truths(self.cells)
        return cells.usual_texts(self.cells) if name == "String" else [None] * len(self.cells)

    def _unformatted(self, cell: Formatted) -> str:
        """Text takes what the sheet shows, and a number takes the value."""
        if cell.shown and self.type.kind is Kind.STRING:
            return cell.shown if isinstance(cell.shown, Unusable) else Exact(cell.shown)
        if cell.currency and self.type.kind in NUMBERS:
            self.currencies.add(cell.currency)
            return Priced(cell)
        return Stored(cell)

    def texts(self) -> list[str]:
        """What people have typed, as a reader gets it, but for the usual cells."""
        typed = [*self._distinct.get(str, ()), *self._distinct.get(Exact, ())]
        return typed + [unguarded(cell) for cell in typed if cell.startswith(("'", "="))]

    def usual_cells(self) -> Iterator[str]:
        return (cell for cell, value in zip(self.cells, self._values, strict=True) if value is not None)

    def values(self, read: CellReader) -> list[Value]:
        """Each cell's value, or its `_Refusal`. Each different cell is read once."""
        found = {each: {cell: self._value(cell, read) for cell in own} for each, own in self._distinct.items()}
        for at in self._unread:
            self._values[at] = found[type(cell := self.cells[at])][cell]
        return self._values

    def _value(self, cell: str, read: CellReader) -> Value:
        try:
            if isinstance(cell, Unusable):
                raise BadCell(cell.why)
            cell = unguarded(cell)
            return read(cell) if cell else self._empty(cell)
        except BadCell as bad:
            if self.optional and cell.lower() in _NO_VALUE:
                return None
            self.has_refusals = True
            return _Refusal(str(bad))

    def _empty(self, cell: str) -> Value:
        is_text = self.type.kind is Kind.STRING
        if is_text and type(cell) is Exact:
            return ""
        if self.optional:
            return None
        if self.field.has_default:
            return current_machine().default(self.field)
        if is_text:
            return ""
        raise BadCell(f"the cell is empty; fill it in, or make the field optional: `{self.field.name}?: {self.type}`")


def read_records(row_type: Type, source: Source, date_order: Record | None, mark: Record | None) -> list[Value]:
    """For each row, its record or its `Problem`."""
    machine, variant = current_machine(), row_type.definition.variants[0]
    table = read_table(source, variant.fields)
    rows = [row for row in table.rows if not row.fault]
    cells_by_row = [row.cells for row in rows]
    columns = [
        _Column(field, type, place, cells_by_row, _name(mark))
        for field, type, place in zip(variant.fields, row_type.field_types(variant), table.columns, strict=True)
        if place is not None
    ]
    read = _values(columns, table.separator, _name(date_order), _name(mark))
    values = dict(zip([column.field for column in columns], read, strict=True))
    by_field = [values[f] if f in values else [machine.default(f)] * len(rows) for f in variant.fields]
    records: list[Value] = list(map(machine.record_class(variant), zip(*by_field, strict=True)))
    for column in reversed(columns):  # so that a row is left with its first bad cell
        for at, value in enumerate(values[column.field] if column.has_refusals else ()):
            if type(value) is _Refusal:
                records[at] = _bad_cell(table, rows[at], column.place, value.message)
    required = [column.cells for column in columns if column.field.required]
    may_be_empty = len(required) > 1 and not any(map(all, required))
    for at, own in enumerate(zip(*required, strict=True) if may_be_empty else ()):
        if not any(own) and all(type(cell) is str for cell in own):
            records[at] = _bad_row(rows[at], _ALL_EMPTY)
    for at, record in enumerate(records if variant.invariants else ()):
        if type(record) is not Problem and (broken := machine.broken_invariant(record)):
            records[at] = _bad_row(rows[at], f"expected a row where `{broken}`")
    in_order = iter(records)
    return [_bad_row(row, row.fault) if row.fault else next(in_order) for row in table.rows]


def _name(option: Record | None) -> str | None:
    return None if option is None else option.variant.name


def _values(columns: list[_Column], separator: str, order: str | None, mark: str | None) -> Iterator[list[Value]]:
    numbers = {
        c: NumberColumn(c.type.kind, c.texts(), c.usual_cells(), mark, c.currencies)
        for c in columns
        if c.type.kind in NUMBERS
    }
    # Where the comma is the decimal mark, spreadsheets separate cells with something else.
    points_expected = separator == "," and not any("," in column.marks for column in numbers.values())
    for column in columns:
        name = column.type.definition.qualified
        if number := numbers.get(column):
            yield column.values(partial(number.read, points_expected=points_expected))
        elif name in (DATE, DATE_TIME):
            yield column.values(DateColumn(name == DATE_TIME, column.texts(), order).read)
        else:
            yield column.values(_READERS.get(name) or cells.variant_reader(column.type.definition))


def _bad_row(row: Row, message: str) -> Problem:
    return Problem(error("BadRow", row.number, message))


def _bad_cell(table: Table, row: Row, place: int, message: str) -> Problem:
    cell = row.cell(place)
    shown = str(cell) if len(cell) <= _LONGEST_VALUE else cell[:_LONGEST_VALUE] + "…"
    if address := table.source.address(row.number, place):
        message = f"{message} ({address})"
    return Problem(error("BadCell", row.number, table.names[place], shown, message))
