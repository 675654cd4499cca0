"""Picks entries from an audit log's file or table, a block at a time.

A log is not strictly in order of time, so every line is looked at. One is parsed only if a quick test of its bytes
says that it may be wanted.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from kavach.agents.audit.entries import Fields, as_line
from kavach.agents.audit.file import lines_in
from kavach.agents.audit.parsing import event_of, fields_of
from kavach.agents.wording import one_line

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore

_JSON_START = b'{"time": "'
_PAGE = 1_000
_PLACES = 50_000  # that one query looks through, so that none takes long
_ROWS = """
    SELECT place, fields FROM @.audit
    WHERE place > %s AND place <= %s AND strpos(fields, %s) > 0 AND substr(fields, 11, 24) COLLATE "C" >= %s
    ORDER BY place LIMIT %s"""


class AuditEntry(NamedTuple):
    """An entry that has been read back."""

    fields: Fields
    format: str  # the one that its agent writes
    line: str = ""  # as it stands in a file

    def as_line(self, format: str = "") -> str:
        format = format or self.format
        is_as_wanted = self.line and self.line.startswith("{") == (format == "JsonLines")
        return self.line if is_as_wanted and one_line(self.line) == self.line else as_line(self.fields, format)


class Wanted(NamedTuple):
    """Which entries to pick. An empty field picks all."""

    agent: str = ""
    event: int = 0
    since: str = ""  # written as an entry's `time` is

    def fits(self, fields: Fields) -> bool:
        return (
            fields["time"] >= self.since
            and self.agent in ("", fields["agent"])
            and (not self.event or self.event == event_of(fields))
        )

    @property
    def clue(self) -> str:
        """Text that the line of each such entry has, in either format."""
        agent = self.agent if self.agent.isascii() else ""
        return f"{agent}-{self.event}" if self.event else agent


def in_file(
    file: int, size: int, format: str, wanted: Wanted, then: list[Fields], warn: Callable[[str], None]
) -> Iterator[AuditEntry]:
    """Those of the first `size` bytes, and `then` those that the file still lacks. With no format, each has its own."""
    torn, held = 0, None
    for entry in _parsed(file, size, format, wanted, then):
        if entry is None:
            torn += 1
        elif wanted.fits(entry.fields):
            if held and _is_start_of(held, entry):
                torn += 1
            elif held:
                yield held
            held = entry
    if held:
        yield held
        start = max(size - len(held.line.encode()), 0)
        if held.line[:1].isdigit() and os.pread(file, size - start, start).decode(errors="replace").endswith(held.line):
            warn("ends in the middle of a line, so its last entry may be cut short")
    if torn:
        lines = "1 line that is no whole entry" if torn == 1 else f"{torn:,} lines that are no whole entries"
        warn(f"has {lines}, as after a crash or a full disk. Such a line is left out")


def _parsed(file: int, size: int, format: str, wanted: Wanted, then: list[Fields]) -> Iterator[AuditEntry | None]:
    """Gives None for a line that is no whole entry."""
    clue, since = wanted.clue.encode(), wanted.since.encode()
    for lines in lines_in(file, 0, size):
        if clue:
            lines = [line for line in lines if line.find(clue) >= 0]
        if since:
            json_since = _JSON_START + since
            lines = [line for line in lines if line >= json_since or since <= line < _JSON_START]
        for line in filter(None, lines):
            fields = fields_of(text := line.decode(errors="replace").removesuffix("\r"))
            own = format or ("JsonLines" if text.startswith("{") else "Text")
            yield AuditEntry(fields, own, text) if fields else None
    yield from [AuditEntry(fields, format or "Text") for fields in then]


def _is_start_of(entry: AuditEntry, following: AuditEntry) -> bool:
    """A line of text that was torn in its result looks whole. But the next thing to be written is all of it."""
    if not entry.line or entry.fields["time"] != following.fields["time"] or entry.line[0] == "{":
        return False
    return (whole := following.as_line("Text")) != entry.line and whole.startswith(entry.line)


def in_table(store: PostgresStore, wanted: Wanted, pending: Iterable[Fields]) -> Iterator[Fields]:
    """Those of a cluster's store. Then the `pending` entries of operators, unless they have reached it meanwhile."""
    left = {fields["act"]: fields for fields in pending}
    [(place, last)] = store.run("SELECT coalesce(min(place), 1) - 1, coalesce(max(place), 0) FROM @.audit")
    while place < last:
        page = store.run(_ROWS, place, end := min(place + _PLACES, last), wanted.clue, wanted.since, _PAGE)
        for fields in filter(wanted.fits, [json.loads(text) for _, text in page]):
            left.pop(fields.get("act"), None)
            yield fields
        place = page[-1][0] if len(page) == _PAGE else end
    yield from filter(wanted.fits, left.values())
