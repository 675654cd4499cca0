"""Searches all that agents keep for a value, to tell where it still stands.

An open SQLite file is searched through SQLite. Closing it in any other way would drop this process's locks on it.
"""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kavach.host.operator.erasure.holdings import Holdings, with_rotated
from kavach.host.operator.erasure.tables import Tables
from kavach.host.operator.erasure.wanted import Wanted

_BLOCK = 2**20
_REPLACED = ".replaced"  # has the stores that a restore has set aside
_OF_LIMITS = ("charges", "holds", "rooms", "seats")  # the tables that have the value as a limit spells it
_EVENT_COLUMNS = {"events": "id", "timelines": "id"}
_EVENT_COLUMNS |= dict.fromkeys(["entries", "requests", "cases", "said", "notes", "steps", "timeline_steps"], "event")
_EVENT_COLUMNS |= dict.fromkeys(["past_calls", "signals", "closed_requests"], "event")


class Remnant(NamedTuple):
    """A file or a table that still has the value, or may have."""

    place: str  # a path, or a store in a cluster
    table: str = ""
    events: tuple[str, ...] = ()  # to which it belongs there
    is_part: bool = False  # it stands only inside longer values, such as other people's addresses
    trouble: str = ""  # why the place could not be searched or cleared


def remains(holdings: Sequence[Holdings], logs: list[str], wanted: Wanted) -> list[Remnant]:
    """`logs` are those of agents that have no store."""
    found = [each for held in holdings for tables in held.tables for each in _in_tables(held, tables, wanted)]
    logs = [*logs, *[path for held in holdings for path in held.logs]]
    paths = [*logs, *with_rotated(logs, r"\.gz")]
    folders = [held.folder for held in holdings if held.folder]
    folders += [os.path.join(os.path.dirname(os.path.abspath(folder)), _REPLACED) for folder in folders]
    for folder in filter(os.path.isdir, dict.fromkeys(folders)):
        for inside, _, names in os.walk(folder, onerror=lambda error: found.append(_unread(error.filename, error))):
            paths += [os.path.join(inside, name) for name in sorted(names)]
    files = {os.path.realpath(path): path for path in paths if os.path.isfile(path)}
    for path in [path for held in holdings for path in held.databases]:
        files.pop(path, None)
    return found + [each for path in files.values() for each in _in_file(path, wanted)]


def _in_tables(held: Holdings, tables: Tables, wanted: Wanted) -> Iterator[Remnant]:
    for table, names in tables.text_columns().items():
        columns, events, is_part = [f'"{name}"' for name in names], set(), False
        selected = ", ".join([_EVENT_COLUMNS.get(table, "0"), *columns])
        for form in _forms(wanted) if table in _OF_LIMITS else [wanted]:
            for event, *texts in tables.holding(form, selected, table, *columns):
                text = "\n".join([each for each in texts if isinstance(each, str)])
                if form.is_in(text):
                    events.add(event or 0)
                is_part = is_part or form.is_part_of(text)
        if events or is_part:
            yield Remnant(tables.place, table, tuple(map(held.id, sorted(events - {0}))), not events)


def _forms(wanted: Wanted) -> list[Wanted]:
    return [wanted] if wanted.folded.value == wanted.value else [wanted, wanted.folded]


def _in_file(path: str, wanted: Wanted) -> Iterator[Remnant]:
    is_part = False
    try:
        for text in _texts(path, 64 + 16 * len(wanted.value.encode())):
            # Binary data may be a store, with the keys of limits. Nothing in it shows where a value ends.
            if any(form.is_part_of(text) for form in _forms(wanted)) if "\0" in text else wanted.is_in(text):
                yield Remnant(path)
                return
            is_part = is_part or wanted.is_part_of(text)
    except (OSError, EOFError, zlib.error) as error:
        yield _unread(path, error)
    if is_part:
        yield Remnant(path, is_part=True)


def _texts(path: str, overlap: int) -> Iterable[str]:
    """Pieces that end with a line where they can, and that overlap where they cannot."""
    with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as file:
        before = b""
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            yield (before + block).decode(errors="surrogateescape")
            before = b"" if block.endswith(b"\n") else block[-overlap:]


def _unread(path: str, error: Exception) -> Remnant:
    return Remnant(path, trouble=f"it can't be read ({getattr(error, 'strerror', None) or error})")
