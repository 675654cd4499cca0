"""Splits CSV text into rows.

Spreadsheets and people pad cells, so cells are trimmed. But in a file that quotes only where it must, quotes mean
"exactly this": they keep spaces, and tell empty text from no value.
"""

import io
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec, module_from_spec
from typing import Any

from kavach.data.json_text import MAX_BYTES, is_longer
from kavach.interp.errors import Failure
from kavach.natives.csv.rows import Exact, Row, error, new_row

SEPARATORS = ",;\t|"
RULE = re.compile(r":?-{3,}:?")

_HEADER_HEIGHT = 20  # lines, since a name may be wrapped inside its cell
_QUOTING = 'put quotes around the whole cell, and write a quote inside it as `""`'


def _own_csv() -> Any:
    """A second instance of the module behind `csv`, whose limit on a cell's size is not the whole process's."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(MAX_BYTES)
    return module


csv = _own_csv()


class Delimited:
    """CSV text, as the `Source` of a table."""

    def __init__(self, text: str) -> None:
        if is_longer(text, MAX_BYTES):
            raise Failure(error("TooLarge", MAX_BYTES))
        lines = io.StringIO(text.lstrip("\ufeff"), newline="").readlines()
        self._separators = SEPARATORS
        if lines and (stated := re.fullmatch(r'"?sep=([^"\r\n ])"?[\s,;]*', lines[0], re.IGNORECASE)):
            self._separators, lines = stated[1], lines[1:]  # a spreadsheet hides this line, so it has no row number
        self._lines = lines
        self.height = len(lines)

    def separators(self, index: int) -> Sequence[str]:
        line, usual, others = self._lines[index], self._separators[0], self._separators[1:]
        return [usual, *[each for each in others if each in line or '"' in line]]  # a quote may hold a line break

    def line(self, index: int, separator: str) -> Row:
        lines = self._lines[index : index + _HEADER_HEIGHT]
        return Row(index + 1, next(csv.reader(lines, delimiter=separator, skipinitialspace=True)))

    def rows(self, first: int, separator: str) -> list[Row]:
        top, *rows = _rows(self._lines, first, separator)
        return [top, *_without_markdown(rows, self._lines[:first])]

    def address(self, row: int, column: int) -> str:
        return ""


def _rows(lines: list[str], first: int, separator: str) -> Iterator[Row]:
    """The header, then each row that is not empty."""
    lines = lines[first:]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, start, quotes_count, strip = first, 0, True, str.strip
    while start < len(lines):
        try:
            for cells in reader:
                number += 1
                if has_exact := quotes_count and '"' in lines[start]:
                    cells = _exact_where_quoted(cells, "".join(lines[start : reader.line_num]))
                    has_exact = quotes_count = start > 0 or any(cell and type(cell) is not Exact for cell in cells)
                if not has_exact:
                    cells = [*map(strip, cells)]
                if any(cells) or start == 0 or Exact in map(type, cells):
                    yield new_row((number, cells, ""))
                start = reader.line_num
        except csv.Error:
            number += 1
            if reader.line_num > start + 1 or lines[start].count('"') % 2:  # where the next row starts is lost
                raise Failure(error("BadRow", number, f"a quote in this row is not closed; {_QUOTING}")) from None
            yield Row(number, [], f"a cell goes on after its closing quote; {_QUOTING}")
            start = reader.line_num


def _exact_where_quoted(cells: list[str], written: str) -> list[str]:
    """The `csv` module does not say which cells were quoted, but their lengths lead from each one to the next."""
    marked: list[str] = []
    at = 0
    for cell in cells:
        while (start := written[at : at + 1]) == " ":
            at += 1
        if start == '"':
            marked.append(Exact(cell))
            at += len(cell) + 3 + cell.count('"')
        else:
            marked.append(cell.strip())
            at += len(cell) + 1
    return marked


def _without_markdown(rows: list[Row], above: list[str]) -> list[Row]:
    """A table copied from a chat brings a rule under its header, or the end of its code fence."""
    if rows and any(rows[0].cells) and all(RULE.fullmatch(c) and type(c) is not Exact for c in rows[0].cells if c):
        rows = rows[1:]
    if any(line.startswith("```") for line in above) and rows and rows[-1].cells == ["```"]:
        return rows[:-1]
    return rows
