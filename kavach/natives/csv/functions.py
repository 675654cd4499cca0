"""The natives of `std.csv`. They read a table's rows as records, and write records as text that reads back equal."""

from kavach.check.types import Type
from kavach.data.bulk import in_bulk
from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.values import Record, Value
from kavach.natives.csv.delimited import Delimited
from kavach.natives.csv.records import Problem, read_records
from kavach.natives.csv.table import Source
from kavach.natives.registry import native


@native("std.csv.decode", typed=True)
def decode(types: tuple[Type, ...], text: str, date_order: Value = None, decimal_mark: Value = None) -> list[Value]:
    return _all(_read_text(types[0], text, date_order, decimal_mark))


@native("std.csv.decode_each", typed=True)
def decode_each(
    types: tuple[Type, ...], text: str, date_order: Value = None, decimal_mark: Value = None
) -> list[Value]:
    return _each(_read_text(types[0], text, date_order, decimal_mark))


@native("std.csv.rows_in", typed=True)
def rows_in(types: tuple[Type, ...], *arguments: Value) -> list[Value]:
    return _all(_read_file(types[0], *arguments))


@native("std.csv.outcomes_in", typed=True)
def outcomes_in(types: tuple[Type, ...], *arguments: Value) -> list[Value]:
    return _each(_read_file(types[0], *arguments))


def _read_text(row_type: Type, text: str, order: Value, mark: Value) -> list[Value]:
    return in_bulk(text, lambda: read_records(row_type, Delimited(text), order, mark))


def _read_file(
    row_type: Type, path: str, data: bytes, order: Value, mark: Value, sheet: str | None, encoding: str | None
) -> list[Value]:
    return in_bulk(data, lambda: read_records(row_type, _source(row_type, path, data, sheet, encoding), order, mark))


def _source(row_type: Type, path: str, data: bytes, sheet: str | None, encoding: str | None) -> Source:
    """A file's bytes say what it is, whatever its name."""
    from kavach.natives.fs.formats import WORKBOOK, format_of
    from kavach.natives.fs.paths import failed
    from kavach.natives.fs.text import as_text

    format = format_of(data)
    if format is WORKBOOK:
        from kavach.natives.csv.workbook import open_sheet

        return open_sheet(path, data, sheet, row_type.definition.variants[0].fields)
    if format:
        raise failed(path, f"it is {format.name}, and no table can be read from it: {format.advice}")
    if sheet is not None:
        raise failed(path, "it is text, not a workbook, so it has no sheets: leave out `sheet:`")
    return Delimited(as_text(path, data, encoding))


def _all(rows: list[Value]) -> list[Value]:
    for row in rows:
        if type(row) is Problem:
            raise Failure(row.error)
    return rows


def _each(rows: list[Value]) -> list[Value]:
    return [make("Outcome.Err", row.error) if type(row) is Problem else make("Outcome.Ok", row) for row in rows]


@native("std.csv.encode", typed=True)
def encode(types: tuple[Type, ...], rows: list[Record]) -> str:
    from kavach.natives.csv.writing import write_records

    return write_records(types[0], rows)
