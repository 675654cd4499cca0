"""Reads the CSV cells that need no look at their column, and holds what all readers of cells share."""

import re
from collections.abc import Callable

from kavach.check.types import Definition
from kavach.data.scalars import Names, one_of, read_int
from kavach.interp.machine import current_machine, make
from kavach.interp.values import INT_MAX, INT_MIN, Char, Value
from kavach.natives.csv.rows import Exact

CellReader = Callable[[str], Value]

# Apostrophes in front count too, so that taking one off always undoes putting one on.
FORMULA = re.compile(r"'*+(?:[\t\r\n]|[\s\x00-\x1f]*+[=+\-@\uff1d\uff0b\uff0d\uff20])")
_SHORTENED = re.compile(r"-?[0-9](?:[.,]([0-9]+))?E\+([0-9]{2})")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_TRUTHS = dict.fromkeys(["true", "yes", "y", "t", "1"], True) | dict.fromkeys(["false", "no", "n", "f", "0"], False)
_CLOCK = re.compile(r"(-?)([0-9]{1,9}):([0-5][0-9]):([0-5][0-9])(?:\.([0-9]{1,9}))?")
_ISO_SPAN = re.compile(r"(-?)PT([0-9]{1,9})H([0-9]{1,9})M([0-9]{1,9})(?:\.([0-9]{1,20}))?S")  # as ods files keep one
_UNITS = {"ms": 1, "s": 1000, "second": 1000, "min": 60_000, "minute": 60_000}
_UNITS |= {"h": 3_600_000, "hour": 3_600_000, "d": 86_400_000, "day": 86_400_000}


class BadCell(Exception):
    """The error for a cell that cannot be read. It says what is wrong, and how to mend it."""


def unguarded(cell: str) -> str:
    """A cell without what kept a spreadsheet from changing it: the `'` of `'=1+1`, or the wrapping of `="007"`."""
    if cell.startswith("'") and FORMULA.match(cell):
        return Exact(cell[1:])
    kept = _KEPT_AS_TEXT.fullmatch(cell) if cell.startswith("=") else None
    return Exact(kept[1]) if kept else cell


def is_shortened(cell: str) -> bool:
    """A spreadsheet saves a number of twelve digits or more as `1.23E+15`, and the other digits are gone."""
    found = _SHORTENED.fullmatch(cell)
    return found is not None and int(found[2]) > max(10, len(found[1] or ""))


def refuse_shortened(cell: str) -> None:
    if "E+" in cell and is_shortened(cell):
        raise BadCell(
            "a spreadsheet has shortened this number and lost digits; format the column as text and enter it again"
        )


def read_text(cell: str) -> str:
    if type(cell) is not Exact:
        refuse_shortened(cell)
    return str(cell)


def usual_texts(cells: list[str]) -> list[Value]:
    """Each cell that `unguarded` and `read_text` would plainly leave as it is, and None for any other."""
    return [cell if type(cell) is str and cell and cell[0] not in "'=" and "E+" not in cell else None for cell in cells]


def read_char(cell: str) -> Char:
    if len(cell) != 1:
        raise BadCell("expected one character")
    return Char(cell)


def usual_truths(cells: list[str]) -> list[Value]:
    """The value of each cell that is a truth in one of its usual spellings, and None for any other."""
    spellings = {spell(word): truth for word, truth in _TRUTHS.items() for spell in (str, str.upper, str.title)}
    return list(map(spellings.get, cells))


def read_bool(cell: str) -> bool:
    truth = _TRUTHS.get(cell.strip().lower())
    if truth is None:
        raise BadCell("expected `true` or `false`, or `yes` or `no`")
    return truth


def read_duration(cell: str) -> Value:
    ms = None
    if clock := _CLOCK.fullmatch(cell.strip()) or _ISO_SPAN.fullmatch(cell):
        sign, hours, minutes, seconds, fraction = clock.groups("0")
        ms = ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 1000 + round(float(f"0.{fraction}") * 1000)
        ms = -ms if sign else ms
    elif counted := re.fullmatch(r"(-?[0-9]+) ?(ms|s|min|h|d|(?:second|minute|hour|day)(?=s?$))s?", cell.strip()):
        count = read_int(counted[1])
        ms = None if count is None else count * _UNITS[counted[2]]
    if ms is None or not INT_MIN <= ms <= INT_MAX:
        raise BadCell(
            "expected a length of time, such as `1:30:00` or a whole number with `ms`, `s`, `min`, `h` or `d`"
        )
    return make("Duration", ms)


def variant_reader(union: Definition) -> CellReader:
    classes = [current_machine().record_class(variant) for variant in union.variants]
    names = Names(variant.name for variant in union.variants)

    def read(cell: str) -> Value:
        index = names.find(cell)
        if index is None:
            raise BadCell(f"expected {one_of([variant.name for variant in union.variants])}")
        return classes[index]()

    return read
