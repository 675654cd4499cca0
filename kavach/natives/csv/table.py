"""Finds the table in CSV text or in a sheet of a workbook: its separator, its header and its rows.

The fields that the program wants make this certain, where statistics could only guess: the header is the line that
names them, and the separator is the one that makes it do so.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import ascii_letters, digits
from typing import NamedTuple, Protocol

from kavach.check.types import Field, Kind, Type
from kavach.data.scalars import Names, fold
from kavach.interp.errors import Failure
from kavach.natives.csv.rows import Row, error
from kavach.natives.csv.totals import mark_totals

_HEADER_WITHIN = 100  # lines from the top
_LONGEST_NAME = 200
_PLAIN_STARTS = frozenset(ascii_letters + digits)
_UNNAMED = "the row has a value to the right of the header's last name; name that column, or remove the value"


class Source(Protocol):
    """CSV text or a sheet."""

    height: int  # the number of lines

    def separators(self, index: int) -> Sequence[str]:
        """Those that are worth a try on this line. A sheet has one, which is empty."""

    def line(self, index: int, separator: str) -> Row:
        """The row that would start at this line."""

    def rows(self, first: int, separator: str) -> list[Row]:
        """The row that starts at the line `first`, and each one below it that is not empty."""

    def address(self, row: int, column: int) -> str:
        """What a sheet calls the cell in this column of the row with this number. Empty for text."""


class Table(NamedTuple):
    """A header and its rows, with the column of each wanted field."""

    source: Source
    separator: str
    names: list[str]
    columns: list[int | None]  # for each field
    rows: list[Row]


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    matches: list[int | None]  # for each name, its field
    matched: set[int]  # the fields that it names
    width: int  # the names that are not empty


def bare(type: Type) -> Type:
    """A type without its `?`."""
    return type.args[0] if type.kind is Kind.OPTIONAL else type


def has_header(source: Source, fields: Sequence[Field]) -> bool:
    """Whether the table is meant for these fields, though it may lack some."""
    header = _find_header(source, fields)
    return header is not None and _is_enough(header, fields)


def read_table(source: Source, fields: Sequence[Field]) -> Table:
    """Fails with a `CsvError` when the table as a whole cannot be read."""
    header = _find_header(source, fields)
    if header is None:
        raise Failure(error("Empty"))
    columns = _columns(header, fields)
    top, *rows = source.rows(header.line, header.separator)
    _refuse_data_above(source, header, top.number)
    if top.fault:
        raise Failure(error("BadRow", top.number, top.fault))
    read = [column for column in columns if column is not None]
    if not header.separator and len(read) > 1 and rows and all(rows[0].cells[c] == top.cells[c] for c in read):
        del rows[0]  # the lower half of a header whose cells are merged down two rows
    rows = _without_repeated_headers(rows, top)
    _refuse_second_header([top, *rows[:_HEADER_WITHIN]], header, fields)
    _mark_misfits(rows, header, {column for column, field in zip(columns, fields, strict=True) if not field.required})
    kinds = [bare(field.type).kind for field in fields]
    mark_totals(rows, {c for c, kind in zip(columns, kinds, strict=True) if c is not None and kind is Kind.STRING})
    return Table(source, header.separator, header.names, columns, rows)


def _find_header(source: Source, fields: Sequence[Field]) -> _Header | None:
    """The first line that names enough fields, or else the likeliest. A title may name them too, by chance, so a line
    gives way to a better one if nothing between them could be data. A lone cell gives way to any that is as good."""
    known = Names(field.name for field in fields)
    found: _Header | None = None
    likeliest: _Header | None = None
    for line in range(min(source.height, _HEADER_WITHIN)):
        headers = [_as_header(source.line(line, each), line, each, known) for each in source.separators(line)]
        header = max(headers, key=_merit)
        if header.width and (likeliest is None or _merit(header) > _merit(likeliest)):
            likeliest = header
        if found is None:
            found = header if _is_enough(header, fields) else None
        elif _could_replace(header, found, fields) and _rank(header) > _rank(found):
            found = header
        elif found.width > 1 and header.width > 1 and not _is_form(header.names):
            break
        if found and found.width > 1 and len(found.matched) == len(fields) and not _is_form(found.names):
            break
    return found or likeliest


def _is_form(cells: list[str]) -> bool:
    """Whether a line has labels and their values by turns, as `Name:,Ada,Date:,1 March` does."""
    is_label = [cell.rstrip().endswith((":", "\uff1a")) for cell in cells if cell.strip()]
    return len(is_label) > 1 and all(is_label[::2]) and not any(is_label[1::2])


def _could_replace(other: _Header, header: _Header, fields: Sequence[Field]) -> bool:
    """A row whose values happen to be names of fields is no header if it leaves out a required one."""
    return _is_enough(other, fields) and not any(fields[index].required for index in header.matched - other.matched)


def _rank(header: _Header) -> tuple[bool, tuple[int, int]]:
    """Among lines that name enough fields. A line of a form, whose values name none, comes last."""
    values = [match for name, match in zip(header.names, header.matches, strict=True) if name][1::2]
    return not (_is_form(header.names) and set(values) == {None}), _merit(header)


def _is_enough(header: _Header, fields: Sequence[Field]) -> bool:
    """Whether it names two fields, or all that are required."""
    matched = header.matched
    return len(matched) > 1 or (bool(matched) and all(i in matched for i, f in enumerate(fields) if f.required))


def _merit(header: _Header) -> tuple[int, int]:
    """With no field named, the widest line is the likeliest header. Otherwise only a lone cell counts against it."""
    return len(header.matched), min(header.width, 2) if header.matched else header.width


def _as_header(row: Row, line: int, separator: str, known: Names) -> _Header:
    names = [cell.strip()[:_LONGEST_NAME] for cell in row.cells]
    matches = [known.find(name.rstrip(".:?*")) if name else None for name in names]
    matched = {index for index in matches if index is not None}
    return _Header(line, separator, names, matches, matched, len(names) - names.count(""))


def _columns(header: _Header, fields: Sequence[Field]) -> list[int | None]:
    columns: list[int | None] = [None] * len(fields)
    for column, index in enumerate(header.matches):
        if index is not None:
            if columns[index] is not None:
                raise Failure(error("RepeatedColumn", header.names[column]))
            columns[index] = column
    # `Weight (kg)` is not the field `weight`, but to leave that field out in silence would lose the column.
    near = {fold(re.split(r"[(\[]", name)[0]) for name in header.names if name.endswith((")", "]"))}
    for field, place in zip(fields, columns, strict=True):
        if place is None and (field.required or not header.matched or fold(field.name) in near):
            raise Failure(error("MissingColumn", field.name, [name for name in header.names if name]))
    return columns


def _refuse_data_above(source: Source, header: _Header, number: int) -> None:
    """Sorting a sheet can leave its header among the rows. A title, unlike a row, fills few of the columns."""
    for line in range(header.line):
        above = source.line(line, header.separator)
        width = sum(1 for cell in above.cells if cell.strip())
        if (
            len(above.cells) == len(header.names)
            and width > max(2, header.width * 2 // 3)
            and not _is_form(above.cells)
        ):
            message = f"this looks like data, but the header is below it, in row {number}; move or remove it"
            raise Failure(error("BadRow", above.number, message))


def _refuse_second_header(rows: list[Row], header: _Header, fields: Sequence[Field]) -> None:
    """A later row that names the fields as well leaves it open whether the rows above it are a preamble or data.
    One name alone may be a value, unless an empty row sets it apart."""
    named = len(header.matched)
    if named == len(fields) == header.width:
        return
    known = Names(field.name for field in fields)
    for above, row in pairwise(rows):
        other = _as_header(row, 0, header.separator, known)
        is_likely = len(other.matched) > 1 or (other.width > 1 and row.number > above.number + 1)
        if is_likely and len(other.matched) >= named and _could_replace(other, header, fields):
            message = f"the header could be this row or row {rows[0].number}; remove the rows that are not the table's"
            raise Failure(error("BadRow", row.number, message))


def starts_of_no_name(names: Iterable[str]) -> frozenset[str]:
    """A cell that starts with one of these is none of the folded names, which spares most cells the folding."""
    return _PLAIN_STARTS - {start for name in names for start in (name[:1], name[:1].upper())}


def _without_repeated_headers(rows: list[Row], top: Row) -> list[Row]:
    """Joined files and printed pages repeat the header. In a table of one column it may as well be a value."""
    names = [fold(cell) for cell in top.cells]
    known, other_starts, width = set(names), starts_of_no_name(names), len(names)
    likely = [row for row in rows if len(row.cells) == width > 1 and row.cells[0][:1] not in other_starts]
    repeats = set()
    for number, cells, _ in likely:
        if cells[-1][:1] not in other_starts and type(cells[0]) is type(top.cells[0]) and fold(cells[0]) in known:
            again = [fold(cell) for cell in cells]
            if again == names:
                repeats.add(number)
            elif sorted(again) == sorted(names):
                message = "this is a header with the columns in another order; split the file here"
                raise Failure(error("BadRow", number, message))
    return [row for row in rows if row.number not in repeats] if repeats else rows


def _mark_misfits(rows: list[Row], header: _Header, spare: set[int | None]) -> None:
    """Gives a fault to each row that does not fit the header. Only `spare` columns may be missing at its end."""
    names = header.names
    named = max((column + 1 for column, name in enumerate(names) if name), default=0)
    needed = [column for column in range(named) if names[column] and column not in spare]
    # A separator that ends every row is a habit. One more cell in just some rows means that a cell was split.
    widths = {len(row.cells) for row in rows}
    most = max(len(names), min([width for width in widths if width >= named], default=0))
    for at, (number, cells, fault) in enumerate(rows if widths != {named} else ()):
        if fault or len(cells) == named:
            continue
        if (len(cells) > most or any(cells[named:])) and any(cells):
            separator = "a tab" if header.separator == "\t" else f"`{header.separator}`"
            fault = f"{_count(cells, named)}; put quotes around a cell that holds {separator}, or name the column"
            rows[at] = Row(number, cells, fault if header.separator else _UNNAMED)
        elif needed and len(cells) <= needed[-1]:
            absent = names[needed[bisect_left(needed, len(cells))]]
            fault = f"{_count(cells, named)}, so `{absent}` has no value; add the missing cells, or remove the row"
            rows[at] = Row(number, cells, fault)


def _count(cells: list[str], named: int) -> str:
    return f"the row has {len(cells)} cell{'s' * (len(cells) != 1)} and the header has {named}"
