"""Turns a query's rows into values. It reads a column at a time, and takes one that needs no change as it is."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from kavach.check.sql_text import Dialect
from kavach.check.types import Kind, Type
from kavach.data import codec, json_text, scalars
from kavach.data.json_text import Number, Tree
from kavach.data.scalars import DATE, DATE_TIME, Names, fold, one_of
from kavach.interp.machine import current_machine
from kavach.interp.values import INT_MAX, INT_MIN, Char, Value
from kavach.natives.sql.sqlite_numbers import KEPT, SAFE_DIGITS, decimal_in
from kavach.natives.sql.work import JsonText, Row, Table, Trouble

_ROWS_AT_ONCE = 10_000
_AS_IT_IS = {Kind.INT: int, Kind.FLOAT: float, Kind.STRING: str, Kind.BOOL: bool, Kind.BYTES: bytes}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_PLAIN_NUMBERS = re.compile(r"(?:(?!-0*+\.?0*+\n)-?[0-9]{1,40}+(?:\.[0-9]{1,40}+)?+\n)*+")
_MIDNIGHT = re.compile(r"[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00(?::00)?)?$")
_FOUND = {int: "a whole number", float: "a float", Decimal: "a number", str: "text", bool: "a truth value"}
_FOUND |= {bytes: "bytes", list: "an array", JsonText: "JSON"}


class _Unfit(Exception):
    """A cell that is no value of the type. Its text, if it has one, says why."""


def _present(type: Type) -> Type:
    return type.args[0] if type.kind is Kind.OPTIONAL else type


def _is_record(type: Type) -> bool:
    return type.kind is Kind.RECORD and type.definition.qualified not in (DATE, DATE_TIME)


def amounts_in(row: Type) -> frozenset[str] | None:
    """The folded names of its `Decimal` fields, with "" for a `Decimal` itself. None if it has none."""
    if not _is_record(row):
        return frozenset([""]) if _present(row).kind is Kind.DECIMAL else None
    variant = row.definition.variants[0]
    fields = zip(variant.fields, row.field_types(variant), strict=True)
    return frozenset([fold(field.name) for field, type in fields if _present(type).kind is Kind.DECIMAL]) or None


class _Slice(NamedTuple):
    """Some rows of a table. `first` is the number of the first, counted from 1."""

    columns: list[str]
    dialect: Dialect
    rows: list[Row]
    first: int


def values_of(table: Table, row: Type, give_way: Callable[[], None] = lambda: None) -> list[Value]:
    """Raises `Trouble`. `give_way` is called now and then, if there are many rows."""
    values: list[Value] = []
    for start in range(0, len(table.rows) or 1, _ROWS_AT_ONCE):
        if start:
            give_way()
        values += _values(
            _Slice(table.columns, table.dialect, table.rows[start : start + _ROWS_AT_ONCE], start + 1), row
        )
    return values


def _values(table: _Slice, row: Type) -> list[Value]:
    if row.definition.qualified == "Json":
        return _objects(table)
    if _is_record(row):
        return _records(table, row)
    if len(table.columns) != 1:
        raise _mismatch(f"`{row}` takes one column, and the statement gives {len(table.columns)}")
    return list(_column(table, 0, row))


def _mismatch(message: str) -> Trouble:
    return Trouble("Mismatch", message)


def _objects(table: _Slice) -> list[Value]:
    for name in [name for at, name in enumerate(table.columns) if name in table.columns[:at]]:
        raise _mismatch(f"two columns are named `{name}`: rename one with `as`")
    try:
        trees = [dict(zip(table.columns, map(_tree, row), strict=True)) for row in table.rows]
    except _Unfit as why:
        raise _mismatch(f"a column {why}") from None
    objects: list[Value] = codec.to_json(trees)[0]
    return objects


@lru_cache(maxsize=256)
def _places(fields: tuple[str, ...], columns: tuple[str, ...]) -> dict[int, int]:
    """For the index of each field that a column fills, that of the column."""
    names, places = Names(list(fields)), dict[int, int]()
    for place, name in enumerate(columns):
        if (index := names.find(name)) is not None and places.setdefault(index, place) != place:
            both = f"columns {places[index] + 1} and {place + 1} are both named `{fields[index]}`"
            raise _mismatch(f"{both}: rename one with `as`")
    return places


def _records(table: _Slice, row: Type) -> list[Value]:
    machine, variant = current_machine(), row.definition.variants[0]
    places = _places(tuple([field.name for field in variant.fields]), tuple(table.columns))
    columns: list[Any] = []
    for index, (each, type) in enumerate(zip(variant.fields, row.field_types(variant), strict=True)):
        if index in places:
            columns.append(_column(table, places[index], type))
        elif each.has_default:
            columns.append(repeat(machine.default(each), len(table.rows)))
        else:  # also for an optional one, or a misspelt name would read as NULL
            given = ", ".join([f"`{name}`" for name in table.columns])
            raise _mismatch(f"no column fills the field `{each.name}` of `{row}`; the columns are {given}")
    cells = zip(*columns, strict=True) if columns else repeat((), len(table.rows))
    records: list[Value] = list(map(machine.record_class(variant), cells))
    for number, record in enumerate(records if variant.invariants else (), table.first):
        if broken := machine.broken_invariant(record):
            raise _mismatch(f"row {number} breaks an invariant of `{row}`: `{broken}`")
    return records


def _column(table: _Slice, place: int, wanted: Type) -> Sequence[Value]:
    cells, present = [row[place] for row in table.rows], _present(wanted)
    classes, where = set(map(type, cells)), f"column `{table.columns[place]}`"
    if type(None) in classes and present is wanted and wanted.definition.qualified != "Json":
        raise _mismatch(f"row {cells.index(None) + table.first}, {where}: it is NULL, which only `{wanted}?` can take")
    if classes <= {_AS_IT_IS.get(present.kind), type(None)} and present.kind in _AS_IT_IS:
        return cells
    if present.kind is Kind.DECIMAL and (texts := _plain_numbers(cells, classes, table.dialect)):
        return list(map(Decimal, texts))
    read, values = _reader(present, table.dialect), list[Value]()
    seen: dict[Any, Value] = {} if present is wanted else {None: None}
    is_shared = classes <= {str, int, float, type(None)} and present.kind not in (Kind.STRING, Kind.UNION)
    is_shared |= classes <= {str, type(None)}
    try:
        for cell in cells:
            if is_shared or cell is None:
                if cell not in seen:
                    seen[cell] = read(cell)
                values.append(seen[cell])
            else:
                values.append(read(cell))
    except _Unfit as unfit:
        why = str(unfit) or f"holds {_FOUND[type(cell)]}, which does not fit `{present}`"
        raise _mismatch(f"row {len(values) + table.first}, {where}: it {why}") from None
    return values


def _plain_numbers(cells: list[Any], classes: set[type], dialect: Dialect) -> list[str] | None:
    """Their digits, if all are so plain that none needs a look of its own."""
    if classes == {str}:
        joined = "\n".join(cells) + "\n"
    elif classes <= {int, float} and dialect is Dialect.SQLITE:
        texts = list(map(repr, cells))
        if max(map(len, texts), default=0) > SAFE_DIGITS + 1:
            return None
        joined = ("\n".join(texts) + "\n").replace(".0\n", "\n")
    else:
        return None
    return joined.split() if joined.count("\n") == len(cells) and _PLAIN_NUMBERS.fullmatch(joined) else None


def _reader(wanted: Type, dialect: Dialect) -> Callable[[Any], Value]:
    """No error quotes a cell, which may be for a `secret` field."""
    name, variants = wanted.definition.qualified, wanted.definition.variants
    match wanted.kind:
        case Kind.DECIMAL:
            return _decimal if dialect is Dialect.SQLITE else _decimal_but_no_float
        case Kind.INT:
            return _int
        case Kind.FLOAT:
            return lambda cell: cell if type(cell) is float else float(_decimal(cell))
        case Kind.BOOL:
            return lambda cell: bool(cell) if type(cell) in (int, bool) and cell in (0, 1) else _refuse()
        case Kind.STRING:
            return _string
        case Kind.CHAR:
            return lambda cell: Char(cell) if type(cell) is str and len(cell) == 1 else _refuse()
        case Kind.BYTES:
            return lambda cell: cell if type(cell) is bytes else _refuse()
        case Kind.RECORD if name in (DATE, DATE_TIME):
            return _moment_reader(wanted)
        case Kind.UNION if not any(variant.fields for variant in variants):
            return _variant_reader(wanted)
    return lambda cell: _from_json(wanted, cell, dialect)


def _refuse(why: str = "") -> Value:
    raise _Unfit(why)


def _decimal(cell: Any) -> Decimal:
    if type(cell) is float:
        if (number := decimal_in(cell)) is None:
            raise _Unfit(f"holds a float of more than {KEPT}, which is no exact amount; use `round`")
        return number if number and abs(cell) < 1e15 else Decimal(int(number))
    if type(cell) is int:
        return Decimal(cell)
    is_number = type(cell) in (str, Decimal) and _NUMBER.fullmatch(str(cell))
    if not is_number or (number := scalars.read_decimal(str(cell))) is None:
        raise _Unfit
    return number


def _decimal_but_no_float(cell: Any) -> Decimal:
    if type(cell) is float:
        raise _Unfit("holds a float, which is no exact amount; cast it to `numeric`")
    return _decimal(cell)


def _int(cell: Any) -> int:
    number = _decimal(cell)
    if not INT_MIN <= number <= INT_MAX or number != int(number):
        raise _Unfit
    return int(number)


def _string(cell: Any) -> Value:
    if type(cell) is JsonText:
        return cell.text
    return str(cell) if type(cell) in (str, int) else _refuse()


def _moment_reader(wanted: Type) -> Callable[[Any], Value]:
    make, is_day = current_machine().record_class(wanted.definition.variants[0]), wanted.definition.qualified == DATE

    def read(cell: Any) -> Value:
        if type(cell) is not str:
            raise _Unfit
        if is_day:
            fields = scalars.read_date(_MIDNIGHT.sub("", cell))
        else:
            fields = scalars.read_date_time(cell if len(cell) > len("2026-11-04") else f"{cell} 00:00")
        return make(fields) if fields else _refuse(f"is not written as 2026-11-04{'' if is_day else ' 09:30:00'}")

    return read


def _variant_reader(wanted: Type) -> Callable[[Any], Value]:
    variants, machine = wanted.definition.variants, current_machine()
    names = Names([variant.name for variant in variants])

    def read(cell: Any) -> Value:
        if type(cell) is not str or (index := names.find(cell)) is None:
            raise _Unfit(f"is not {one_of([variant.name for variant in variants])}")
        return machine.record_class(variants[index])()

    return read


def _from_json(wanted: Type, cell: Any, dialect: Dialect) -> Value:
    """SQLite keeps JSON as text."""
    try:
        return codec.decode(wanted, _tree(JsonText(cell) if type(cell) is str and dialect is Dialect.SQLITE else cell))
    except codec.Mismatch as mismatch:
        where = f" at `{mismatch.path}`" if mismatch.path else ""
        raise _Unfit(f"is no `{wanted}`: expected {mismatch.expected}{where}") from None


def _tree(cell: Any) -> Tree:
    if type(cell) is JsonText:
        try:
            return json_text.parse(cell.text)
        except json_text.JsonError:
            raise _Unfit("holds text that cannot be read as JSON") from None
    if type(cell) is list:
        return list(map(_tree, cell))
    if type(cell) is Decimal:
        return Number(f"{cell:f}") if cell.is_finite() else str(cell)
    return codec.encode(cell)
