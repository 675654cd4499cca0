"""What a call asks of a driver, and what comes back. A driver runs in a thread, on plain Python values."""

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Sequence
from decimal import Decimal
from time import monotonic
from typing import Any, NamedTuple, Protocol

from kavach.check.sql_text import LONGEST_STATEMENT, Dialect, mistake_in

MOST_ROWS = 1_000_000
MOST_BYTES = 100_000_000

Row = Sequence[Any]


class Trouble(Exception):
    """A `SqlError` on its way out of a driver: the name of its variant, then its fields."""

    def __init__(self, variant: str, *fields: str | int) -> None:
        super().__init__(variant, *fields)
        self.variant, self.fields = variant, fields


def too_many_bytes() -> Trouble:
    return Trouble("TooLarge", f"the result, or a value on the way to it, has more than {MOST_BYTES // 10**6} MB")


class Statement(NamedTuple):
    """A text and its values: None, numbers, text, bytes, dates, and lists of those."""

    text: str
    params: dict[str, Any]
    changes: int | None = None
    gives_id: bool = False  # in place of the count: the number that it is `returning`

    def check(self, dialect: Dialect) -> None:
        if len(self.text) > LONGEST_STATEMENT:
            raise Trouble("Failed", f"a statement has {LONGEST_STATEMENT:,} characters at most")
        if "\0" in self.text:
            raise Trouble("Failed", "a statement cannot hold a NUL character")
        if mistake := mistake_in(self.text, dialect, self.params):
            raise Trouble("Failed", f"{mistake.message}: {mistake.hint}")

    def result(self, changed: int, returned: Row = ()) -> int:
        """Call it before the commit. `returned` is a row that the statement gave."""
        if self.changes is not None and changed != self.changes:
            raise Trouble("WrongCount", self.text, self.changes, changed)
        if self.gives_id and list(map(type, returned)) != [int]:
            raise Trouble("Mismatch", "`insert` needs one whole number: end the statement in `returning id`")
        return int(returned[0]) if self.gives_id else changed


class Query(NamedTuple):
    """A statement that reads, and what is known of the type that its rows are for."""

    statement: Statement
    is_unchecked: bool = False
    amounts: frozenset[str] | None = None  # the folded names of the type's `Decimal` fields, if it has a `Decimal`
    is_for_json: bool = False


class Deadline:
    """When a driver must stop: at the end of the call's `timeout`, or once its task is cancelled."""

    def __init__(self, ms: int) -> None:
        self.ms = ms
        self._end = monotonic() + ms / 1000
        self.interrupt: Callable[[], object] | None = None  # a driver's way to end a wait. It must not block

    @property
    def left(self) -> float:
        """In seconds."""
        return max(self._end - monotonic(), 0)

    def has_passed(self) -> bool:
        return monotonic() >= self._end

    def cancel(self) -> None:
        self._end = 0
        if interrupt := self.interrupt:
            interrupt()

    def check(self) -> None:
        if self.has_passed():
            raise Trouble("TimedOut")


class JsonText:
    """The value of a column whose type is JSON."""

    def __init__(self, text: str) -> None:
        self.text = text


def _tagged(value: object) -> dict[str, str]:
    if isinstance(value, bytes):
        return {"bytes": b2a_base64(value, newline=False).decode()}
    return {"json": value.text} if isinstance(value, JsonText) else {"decimal": str(value)}


_UNTAGGED: dict[str, Callable[[str], object]] = {"bytes": a2b_base64, "json": JsonText, "decimal": Decimal}
_write = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"), default=_tagged).encode
_read = json.JSONDecoder(object_pairs_hook=lambda pairs: _UNTAGGED[pairs[0][0]](pairs[0][1])).decode


class Table:
    """The result of a query. It is written as JSON while it grows, which both measures it and suits a journal."""

    def __init__(self, columns: list[str], dialect: Dialect) -> None:
        self.columns, self.dialect = columns, dialect
        self.rows: list[Row] = []
        self._written = [_write([dialect.value, columns])[:-1]]
        self._size = 0

    def add(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        self.rows += rows
        self._written.append(written := _write(rows)[1:-1])
        self._size += len(written) if written.isascii() else len(written.encode())
        if len(self.rows) > MOST_ROWS:
            raise Trouble("TooLarge", f"the result has more than {MOST_ROWS:,} rows")
        if self._size > MOST_BYTES:
            raise too_many_bytes()

    def next_batch(self) -> int:
        """How many rows to fetch next: about a megabyte, and never many more than have been seen."""
        return max(min(4 * len(self.rows) + 8, 1_000, len(self.rows) * 10**6 // (self._size + 1) or 8), 1)

    def text(self) -> str:
        """Journals keep this, so later releases must read it."""
        return ",".join(self._written) + "]"

    @classmethod
    def of_text(cls, text: str) -> "Table":
        dialect, columns, *rows = _read(text)
        table = cls(columns, Dialect(dialect))
        table.rows, table._written = rows, [text[:-1]]
        return table


class Driver(Protocol):
    """One database. Its methods block, may run in several threads at once, and raise `Trouble`."""

    def read(self, query: Query, deadline: Deadline) -> Table: ...

    def read_at_once(self, query: Query) -> Table | None:
        """As `read`, but it does not block: it gives None if the query may take long or would have to wait."""

    def write(self, statements: list[Statement], deadline: Deadline) -> list[int]:
        """Commits all or none, and gives the `result` of each."""

    def close(self) -> None: ...
