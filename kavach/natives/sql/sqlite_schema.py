"""What a SQLite database declares: the kinds of its columns, its views, and the expressions that it has indexes on."""

import re
import sqlite3
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from kavach.data.scalars import fold
from kavach.natives.sql.sqlite_tree import Items, flat, name_of, parsed, spelling
from kavach.natives.sql.work import Trouble

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|\+00:00)?)?|")
_SAMPLED_ROWS = 20


class Holds(Enum):
    """What a column is declared to hold."""

    WHOLE = auto()
    TEXT = auto()
    ANYTHING = auto()
    AMOUNT = auto()  # which SQLite keeps as an integer when it is whole
    OTHER_NUMBER = auto()


_DECLARED = {"INT": Holds.WHOLE, "CHAR|CLOB|TEXT": Holds.TEXT, "BLOB|^ANY$|^$": Holds.ANYTHING}
_DECLARED |= {"NUM|DEC|MONEY": Holds.AMOUNT, "": Holds.OTHER_NUMBER}


class Relation(NamedTuple):
    """A table or a view."""

    name: str  # in quotes, as are those of `columns`
    columns: dict[str, Holds]
    indexes: str  # the `spelling` of their definitions
    select: Items = ()  # of a view


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Schema:
    """One version of a database's definitions. A table's columns are read when a statement first names it."""

    def __init__(self, raw: sqlite3.Connection, version: int) -> None:
        self._raw, self.version = raw, version
        self._definitions: dict[str, list[tuple[str, str, str]]] = {}  # by the table's folded name
        for kind, table, text in raw.execute("select type, tbl_name, sql from sqlite_master where sql is not null"):
            self._definitions.setdefault(fold(table), []).append((kind, table, text))
        self._relations: dict[str, list[Relation]] = {}
        self._with_moments: set[tuple[str, str]] = set()  # columns in which a sample has been found in order
        self.templates: dict[object, Any] = {}  # for `sqlite_text`, since they hold only for this version

    def named_in(self, items: Items) -> list[Relation]:
        """The tables and views whose names are there, or in those views."""
        found: dict[str, list[Relation]] = {}
        pending = [items]
        while pending:
            for name in map(name_of, flat(pending.pop())):
                if name in self._definitions and name not in found:
                    found[name] = self._of_name(name)
                    pending += [each.select for each in found[name]]
        return [each for relations in found.values() for each in relations]

    def _of_name(self, name: str) -> list[Relation]:
        if name not in self._relations:
            known = self._definitions[name]
            indexes = "".join([spelling(parsed(text)) for kind, _, text in known if kind == "index"])
            self._relations[name] = [
                Relation(_quoted(table), columns, indexes, _select_of(text) if kind == "view" else ())
                for kind, table, text in known
                if kind in ("table", "view") and (columns := self._columns(_quoted(table)))
            ]
        return self._relations[name]

    def _columns(self, table: str) -> dict[str, Holds]:
        try:
            rows = self._raw.execute(f"pragma table_xinfo({table})").fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            return {}  # a broken view, of which SQLite itself will tell a statement that uses it
        return {
            _quoted(name): next(holds for sign, holds in _DECLARED.items() if re.search(sign, declared.upper()))
            for _, name, declared, *_ in rows
        }

    def check_moments(self, relations: Iterable[Relation], name: str, param: str) -> None:
        """Fails if the columns of that name write times in another way than a `DateTime` goes in."""
        columns = [(each.name, c) for each in relations for c in each.columns if not each.select and is_named(c, name)]
        if columns and not any(each in self._with_moments or self._has_moments(*each) for each in columns):
            column = columns[0][1][1:-1]
            raise Trouble(
                "Failed",
                f"`:{param}` goes in as text such as 2026-11-04 09:30:00, which is not how `{column}` holds times: "
                f"compare `datetime({column})`, or for Unix time `datetime({column}, 'unixepoch')`",
            )

    def _has_moments(self, table: str, column: str) -> bool:
        rows = self._raw.execute(f"select {column} from {table} limit {_SAMPLED_ROWS}").fetchall()
        cells = [cell for (cell,) in rows if cell is not None]
        are_alike = all(isinstance(cell, str) and _MOMENT.fullmatch(cell) for cell in cells)
        if cells and are_alike:
            self._with_moments.add((table, column))
        return are_alike


def is_named(column: str, name: str) -> bool:
    return fold(column[1:-1]) == name


def columns_holding(relations: Iterable[Relation], *kinds: Holds) -> set[str]:
    """The folded names of such columns in the tables."""
    tables = [each for each in relations if not each.select]
    return {fold(name[1:-1]) for each in tables for name, holds in each.columns.items() if holds in kinds}


def _select_of(view: str) -> Items:
    items = parsed(view)
    return items[[item.word for item in items].index("as") + 1 :]
