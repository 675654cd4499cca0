"""The natives of `std.csv`. They turn a table's rows into records, and records into text that reads back equal."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from kavach.check.types import NUMBERS, Field, Kind, Type
from kavach.data.encoder import encode as to_tree
from kavach.data.scalars import DATE, DATE_TIME, fold
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Record, Value
from kavach.natives.csv import cells
from kavach.natives.csv.cells import FORMULA, BadCell, CellReader, is_shortened, unguarded
from kavach.natives.csv.dates import DateColumn
from kavach.natives.csv.numbers import NumberColumn
from kavach.natives.csv.table import RULE, SEPARATORS, TOTAL, Exact, Row, Table, error, read_table
from kavach.natives.registry import native

_LONGEST_VALUE = 80
_NO_VALUE = ("null", "none", "n/a", "na")
_READERS: dict[str, CellReader] = {
    "String": cells.read_text,
    "Char": cells.read_char,
    "Bool": cells.read_bool,
    "Duration": cells.read_duration,
}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(rf'[{SEPARATORS}"\r\n]|\A\s|\s\Z|\A\Z')


class _Column(NamedTuple):
    field: Field
    type: Type  # without its `?`
    optional: bool
    place: int | None
    read: CellReader


@native("std.csv.decode", typed=True)
def decode(types: tuple[Type, ...], text: str) -> list[Value]:
    records = []
    for record, problem in _outcomes(types[0], text):
        if problem is not None:
            raise Failure(problem)
        records.append(record)
    return records


@native("std.csv.decode_each", typed=True)
def decode_each(types: tuple[Type, ...], text: str) -> list[Value]:
    return [
        make("Outcome.Ok", record) if problem is None else make("Outcome.Err", problem)
        for record, problem in _outcomes(types[0], text)
    ]


def _outcomes(row_type: Type, text: str) -> list[tuple[Value, Value]]:
    """For each row, its record or its `CsvError`."""
    machine, variant = current_machine(), row_type.definition.variants[0]
    table = read_table(text, variant.fields)
    columns = list(_columns(row_type, table))
    required = [column.place for column in columns if column.field.required and column.place is not None]
    record_class = machine.record_class(variant)

    def outcome(row: Row) -> tuple[Value, Value]:
        if row.fault:
            return None, error("BadRow", row.number, row.fault)
        if len(required) > 1 and not any(row.cell(place) or type(row.cell(place)) is Exact for place in required):
            message = "every required cell is empty, as in a row of units or remarks; fill them in, or remove the row"
            return None, error("BadRow", row.number, message)
        record = record_class()
        for column in columns:
            if column.place is None:
                record.append(machine.default(column.field))
                continue
            cell = row.cell(column.place)
            try:
                record.append(_value(column, unguarded(cell)))
            except BadCell as bad:
                shown = str(cell) if len(cell) <= _LONGEST_VALUE else cell[:_LONGEST_VALUE] + "…"
                return None, error("BadCell", row.number, table.names[column.place], shown, str(bad))
        if variant.invariants and (broken := machine.broken_invariant(record)):
            return None, error("BadRow", row.number, f"expected a row where `{broken}`")
        return record, None

    return [outcome(row) for row in table.rows]


def _columns(row_type: Type, table: Table) -> Iterator[_Column]:
    variant = row_type.definition.variants[0]
    types = row_type.field_types(variant)
    bare = [_bare(type) for type in types]

    def texts_in(place: int | None) -> set[str]:
        return set() if place is None else {unguarded(row.cell(place)) for row in table.rows if not row.fault}

    numbers = {i: NumberColumn(t.kind, texts_in(table.columns[i])) for i, t in enumerate(bare) if t.kind in NUMBERS}
    # Where the comma is the decimal mark, spreadsheets separate cells with something else.
    points_expected = table.separator == "," and not any("," in column.marks for column in numbers.values())
    for index, (field, type, place) in enumerate(zip(variant.fields, bare, table.columns, strict=True)):
        name = type.definition.qualified
        read: CellReader
        if index in numbers:
            read = partial(numbers[index].read, points_expected=points_expected)
        elif name in (DATE, DATE_TIME):
            read = DateColumn(name == DATE_TIME, texts_in(place)).read
        else:
            read = _READERS.get(name) or cells.variant_reader(type.definition)
        yield _Column(field, type, types[index].kind is Kind.OPTIONAL, place, read)


def _bare(type: Type) -> Type:
    return type.args[0] if type.kind is Kind.OPTIONAL else type


def _value(column: _Column, cell: str) -> Value:
    if cell:
        try:
            return column.read(cell)
        except BadCell:
            if column.optional and cell.lower() in _NO_VALUE:
                return None
            raise
    is_text = column.type.kind is Kind.STRING
    if is_text and type(cell) is Exact:
        return ""
    if column.optional:
        return None
    if column.field.has_default:
        return current_machine().default(column.field)
    if is_text:
        return ""
    raise BadCell(f"the cell is empty; fill it in, or make the field optional: `{column.field.name}?: {column.type}`")


@native("std.csv.encode", typed=True)
def encode(types: tuple[Type, ...], rows: list[Record]) -> str:
    """The `csv` module's writer cannot quote one cell and not another, which is what keeps `""` apart from `none`."""
    variant = types[0].definition.variants[0]
    names = {fold(field.name) for field in variant.fields}
    is_text = [_bare(type).kind is Kind.STRING for type in types[0].field_types(variant)]
    # A row with no values would be passed over as empty, so it gets `""` in a place where that is not text.
    marked = [*is_text, False].index(False)
    no_values = ",".join(['""' if place == marked else "" for place in range(max(len(is_text), marked + 1))])
    lines = [",".join([field.name for field in variant.fields])]
    for row in rows:
        texts = [_cell(value) for value in row]
        if texts and fold(texts[0]) in names:  # it could pass for a repeated header
            texts[0] = f'"{texts[0]}"'
        lines.append(",".join(texts) if any(texts) else no_values)
    return "\n".join(lines) + "\n"


def _cell(value: Value) -> str:
    if value is None:
        return ""
    if type(value) is bool:
        return "true" if value else "false"
    is_duration = isinstance(value, Record) and value.variant.qualified == "Duration"
    text = f"{value[0]} ms" if is_duration else value if isinstance(value, str) else to_tree(value)
    if not isinstance(text, str):
        return str(text)  # a number
    if FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text) or is_shortened(text) or TOTAL.fullmatch(text) or RULE.fullmatch(text):
        return '"' + text.replace('"', '""') + '"'
    return str(text)
