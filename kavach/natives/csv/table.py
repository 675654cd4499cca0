"""Finds the table in CSV text: its separator, its header and its rows.

The fields that the program wants make this certain, where statistics could only guess: the header is the line that
names them, and the separator is the one that makes it do so.

Spreadsheets and people pad cells, so cells are trimmed. But in a file that quotes only where it must, quotes mean
"exactly this": they keep spaces, and tell empty text from no value.
"""

import io
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from decimal import Decimal
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from kavach.check.types import Field
from kavach.data.json_text import MAX_BYTES, is_longer
from kavach.data.scalars import Names, fold
from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.values import Value

SEPARATORS = ",;\t|"
RULE = re.compile(r":?-{3,}:?")
TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)

_HEADER_WITHIN = 100  # lines from the top
_HEADER_HEIGHT = 20  # lines, since a name may be wrapped inside its cell
_LONGEST_NAME = 200
_QUOTING = 'put quotes around the whole cell, and write a quote inside it as `""`'


def _own_csv() -> Any:
    """A second instance of the module behind `csv`, whose limit on a cell's size is not the whole process's."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(MAX_BYTES)
    return module


csv = _own_csv()


class Exact(str):
    """A cell that was quoted on purpose."""

    __slots__ = ()


class Row(NamedTuple):
    """One row of a table, with its number as a spreadsheet shows it."""

    number: int
    cells: list[str]
    fault: str = ""  # why its cells cannot be trusted

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table(NamedTuple):
    """The header and rows of a CSV text, with the column of each wanted field."""

    separator: str
    names: list[str]
    columns: list[int | None]  # for each field
    rows: list[Row]


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    matches: list[int | None]  # for each name, its field

    @property
    def matched(self) -> set[int]:
        return {index for index in self.matches if index is not None}

    @property
    def width(self) -> int:
        return sum(1 for name in self.names if name)


def error(variant: str, *fields: Value) -> Value:
    return make(f"std.csv.CsvError.{variant}", *fields)


def read_table(text: str, fields: Sequence[Field]) -> Table:
    """Fails with a `CsvError` when the table as a whole cannot be read."""
    if is_longer(text, MAX_BYTES):
        raise Failure(error("TooLarge", MAX_BYTES))
    lines = io.StringIO(text.lstrip("\ufeff"), newline="").readlines()
    separators = SEPARATORS
    if lines and (stated := re.fullmatch(r'"?sep=([^"\r\n ])"?[\s,;]*', lines[0], re.IGNORECASE)):
        separators, lines = stated[1], lines[1:]  # a spreadsheet hides this line, so it has no row number
    header = _find_header(lines, separators, fields)
    columns = _columns(header, fields)
    _refuse_data_above(header, lines)
    top, *rows = _rows(lines, header.line, header.separator)
    if top.fault:
        raise Failure(error("BadRow", top.number, top.fault))
    rows = _without_markdown([row for row in rows if not _is_empty(row)], lines[: header.line])
    rows = list(_without_repeated_headers(rows, top))
    spare = {column for column, field in zip(columns, fields, strict=True) if not field.required}
    return Table(header.separator, header.names, columns, _fitted(rows, header, spare))


def _find_header(lines: list[str], separators: str, fields: Sequence[Field]) -> _Header:
    """The first line that names two fields, or all that are required. A title may do that too, by chance, so a line
    gives way to a better one right under it, and a lone cell gives way to any wider line that is as good."""
    known = Names(field.name for field in fields)
    required = {index for index, field in enumerate(fields) if field.required}
    found: _Header | None = None
    likeliest: _Header | None = None
    for line in range(min(len(lines), _HEADER_WITHIN)):
        header = max([_as_header(lines, line, separator, known) for separator in separators], key=_merit)
        if header.width and (likeliest is None or _merit(header) > _merit(likeliest)):
            likeliest = header
        enough = len(header.matched) > 1 or (header.matched and header.matched >= required)
        if enough and (found is None or _merit(header) > _merit(found)):
            found = header
        if found and found.width > 1 and line > found.line:
            break
    if likeliest is None:
        raise Failure(error("Empty"))
    return found or likeliest


def _merit(header: _Header) -> tuple[int, int]:
    """With no field named, the widest line is the likeliest header. Otherwise only a lone cell counts against it."""
    return len(header.matched), min(header.width, 2) if header.matched else header.width


def _as_header(lines: list[str], line: int, separator: str, known: Names) -> _Header:
    cells = next(csv.reader(lines[line : line + _HEADER_HEIGHT], delimiter=separator, skipinitialspace=True))
    names = [cell.strip()[:_LONGEST_NAME] for cell in cells]
    return _Header(line, separator, names, [known.find(name.rstrip(".:?*")) if name else None for name in names])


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


def _refuse_data_above(header: _Header, lines: list[str]) -> None:
    """Sorting a sheet can leave its header among the rows. A title, unlike a row, fills few of the columns."""
    for line in range(header.line):
        above = _as_header(lines, line, header.separator, Names([]))
        if len(above.names) == len(header.names) and above.width > max(2, header.width * 2 // 3):
            message = f"this looks like data, but the header is below it, in row {header.line + 1}; move or remove it"
            raise Failure(error("BadRow", line + 1, message))


def _rows(lines: list[str], first: int, separator: str) -> Iterator[Row]:
    """The header, then each row."""
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=True)
    number, quotes_count = first, True
    while (start := first + reader.line_num) < len(lines):
        number += 1
        try:
            cells = next(reader)
        except csv.Error:
            if first + reader.line_num > start + 1 or lines[start].count('"') % 2:  # where the next row starts is lost
                raise Failure(error("BadRow", number, f"a quote in this row is not closed; {_QUOTING}")) from None
            yield Row(number, [], f"a cell goes on after its closing quote; {_QUOTING}")
            continue
        if quotes_count and '"' in lines[start]:
            cells = _exact_where_quoted(cells, "".join(lines[start : first + reader.line_num]))
            quotes_count = start > first or any(cell and type(cell) is not Exact for cell in cells)
        if not quotes_count or '"' not in lines[start]:
            cells = [cell.strip() for cell in cells]
        yield Row(number, cells)


def _exact_where_quoted(cells: list[str], written: str) -> list[str]:
    """The `csv` module does not say which cells were quoted, but their lengths lead from each one to the next."""
    marked: list[str] = []
    at = 0
    for cell in cells:
        while written.startswith(" ", at):
            at += 1
        quoted = written.startswith('"', at)
        marked.append(Exact(cell) if quoted else cell.strip())
        at += len(cell) + 1 + (2 + cell.count('"') if quoted else 0)
    return marked


def _is_empty(row: Row) -> bool:
    return not row.fault and not any(row.cells) and Exact not in map(type, row.cells)


def _without_markdown(rows: list[Row], above: list[str]) -> list[Row]:
    """A table copied from a chat brings a rule under its header, or the end of its code fence."""
    if rows and any(rows[0].cells) and all(RULE.fullmatch(c) and type(c) is not Exact for c in rows[0].cells if c):
        rows = rows[1:]
    if any(line.startswith("```") for line in above) and rows and rows[-1].cells == ["```"]:
        return rows[:-1]
    return rows


def _without_repeated_headers(rows: list[Row], top: Row) -> Iterator[Row]:
    """Joined files and printed pages repeat the header. In a table of one column it may as well be a value."""
    names = [fold(cell) for cell in top.cells]
    known = set(names)
    for row in rows:
        cells = row.cells
        if len(cells) == len(names) > 1 and type(cells[0]) is type(top.cells[0]) and fold(cells[0]) in known:
            again = [fold(cell) for cell in cells]
            if again == names:
                continue
            if sorted(again) == sorted(names):
                message = "this is a header with the columns in another order; split the file here"
                raise Failure(error("BadRow", row.number, message))
        yield row


def _fitted(rows: list[Row], header: _Header, spare: set[int | None]) -> list[Row]:
    """Gives a fault to each row that does not fit the header. Only `spare` columns may be missing at its end."""
    names = header.names
    named = max((column + 1 for column, name in enumerate(names) if name), default=0)
    needed = [column for column in range(named) if names[column] and column not in spare]
    # A separator that ends every row is a habit. One more cell in just some rows means that a cell was split.
    most = max(len(names), min([len(row.cells) for row in rows if len(row.cells) >= named], default=0))
    fitted = []
    for number, cells, fault in rows:
        if not fault and (len(cells) > most or any(cells[named:])) and any(cells):
            separator = "a tab" if header.separator == "\t" else f"`{header.separator}`"
            fault = f"{_count(cells, named)}; put quotes around a cell that holds {separator}, or name the column"
        elif not fault and needed and len(cells) <= needed[-1]:
            absent = names[needed[bisect_left(needed, len(cells))]]
            fault = f"{_count(cells, named)}, so `{absent}` has no value; add the missing cells, or remove the row"
        fitted.append(Row(number, cells, fault))
    label = next((cell for cell in rows[-1].cells if cell), "") if len(rows) > 1 else ""
    if type(label) is not Exact and TOTAL.fullmatch(label):
        fitted[-1] = Row(rows[-1].number, [], f"`{label}` looks like a row of totals; remove it, or move it up if not")
    since = 0
    for at, row in enumerate(rows[:-1]):
        label = next((cell for cell in row.cells if cell), "")
        if type(label) is not Exact and TOTAL.fullmatch(label):
            if _adds_up(row, rows[since:at]):
                fitted[at] = Row(row.number, [], f"`{label}` looks like a row of totals; remove it")
            since = at + 1
    return fitted


def _adds_up(row: Row, above: list[Row]) -> bool:
    """Whether some cell is the sum of those above it. Otherwise `Total` may well be someone's name."""

    def figure(cells: list[str], column: int) -> Decimal:
        digits = (
            re.sub(r"[^0-9.-]", "", re.sub(r",(?=[0-9]{1,2}\D*$)", ".", cells[column][:40]))
            if column < len(cells)
            else ""
        )
        return Decimal(digits) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", digits) else Decimal(0)

    totals = {column: figure(row.cells, column) for column in range(len(row.cells))}
    return any(total and total == sum(figure(r.cells, column) for r in above) for column, total in totals.items())


def _count(cells: list[str], named: int) -> str:
    return f"the row has {len(cells)} cell{'s' * (len(cells) != 1)} and the header has {named}"
