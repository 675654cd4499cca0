"""Finds the events that have a value among their arguments.

An event's `Subject` row says so exactly. For one that has no such row, or an incomplete one, the evidence is its own
row and its timeline. If those are gone too, it is the arguments of its calls in the audit log.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from kavach.agents.audit.entries import Fields
from kavach.agents.audit.file import lines_in, snapshot
from kavach.agents.audit.parsing import event_of, fields_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import NEVER
from kavach.agents.subjects import INCOMPLETE, line_of, normal, places_of, values_in
from kavach.data import json_text
from kavach.host.operator.erasure.holdings import Holdings
from kavach.host.operator.erasure.tables import SchemaTables
from kavach.host.operator.erasure.wanted import Wanted, values_shown

Sightings = dict[int, set[str]]
"""By event, the places in its arguments that have the value, each as `handler.parameter.field`."""

UNKNOWN = "?"  # stands for a handler in a place
_ALIKE = 250  # characters of a send that every stored text of it has in full


def sightings(held: Holdings, wanted: Wanted) -> Sightings:
    """Under any name, from the store and the timelines."""
    found: Sightings = {}
    like = f"%{wanted.hash}%"
    for event, hashes in held.store.each("SELECT event, hashes FROM @.subjects WHERE hashes LIKE ?", like):
        found[event] = {*places_of(wanted.hash, hashes)}
    sent = held.store.each("SELECT id, shown, arguments, senders FROM @.events WHERE senders LIKE ?", like)
    for event, shown, arguments, senders in sent:
        if event not in found:  # it has yet to run
            own = line_of(UNKNOWN, [("", text) for _, text in arguments_of(shown, arguments)])
            found[event] = {*places_of(wanted.hash, f"{own}\n{senders}")}
    rows = held.store.holding(wanted, "id, shown, arguments", "events", "shown", "arguments")
    read: Sightings = {}
    for source in [rows, *[t.holding(wanted, "id, shown, ''", t.timelines, "shown") for t in held.timelines]]:
        for event, shown, arguments in source:
            if places := {place for place, text in arguments_of(shown, arguments) if wanted.equals(text)}:
                read.setdefault(event, places)
    for event in without_hashes(held, read):
        found.setdefault(event, set()).update(read[event])
    return found


def arguments_of(shown: str, arguments: str) -> Iterator[tuple[str, str]]:
    """Each value with its place, from the stored `arguments` unless they have been wiped."""
    handler, values = shown.partition("(")[0].rpartition(".")[2], values_shown(shown)
    with suppress(json_text.JsonError):
        if isinstance(tree := json_text.parse(arguments or "{}", 2**62), dict) and tree:
            values = values_in(list(tree.items()))
    return ((f"{handler}.{place}", text) for place, text in values)


def without_hashes(held: Holdings, events: Collection[int]) -> set[int]:
    """Those of these events whose arguments are not all known by their hashes."""
    rows = held.store.among("SELECT event, hashes FROM @.subjects WHERE event IN", events)
    return {*events} - {event for event, hashes in rows if INCOMPLETE not in hashes}


def sends_of(held: Holdings, events: Collection[int]) -> list[tuple[int, str, str]]:
    """What is left of how these were sent: the event, its text and its stored arguments."""
    rows = held.store.among("SELECT id, shown, arguments FROM @.events WHERE id IN", events)
    for kept in held.timelines:
        rows += kept.among(f"SELECT id, shown, '' FROM @.{kept.timelines} WHERE id IN", events)
    return rows


def in_the_log(held: Holdings, wanted: Wanted, known: Collection[int]) -> set[int]:
    """The events of which only the log tells, and that gave a method this value under its name, and never another."""

    def named(entry: Fields) -> list[bool]:
        values = values_shown(entry["shown"])
        return [wanted.equals(text) for place, text in values if wanted.is_at(f"{UNKNOWN}.{place}")]

    name = wanted.name.rpartition(".")[2].lower()
    needles = [name] * name.isascii()
    seen = {(event_of(e), e["call"]) for e in _entries(held, [*wanted.anchors, *needles]) if any(named(e))}
    events = without_hashes(held, {event for event, _ in seen} - {0, *known})
    events -= {event for event, shown, _ in sends_of(held, events) if "…" not in shown}
    for entry in _entries(held, needles) if events else ():
        if (event_of(entry), entry["call"]) in seen and not all(named(entry)):
            events.discard(event_of(entry))
    return events


def _entries(held: Holdings, needles: list[str]) -> Iterator[Fields]:
    """Those that have all of these texts, in any letter case."""
    for table in ["unlogged", *["audit"] * isinstance(held.store, SchemaTables)]:
        where = " AND ".join([f"fields {held.store.like} ?"] * len(needles)) or "1 = 1"
        rows = held.store.each(f"SELECT fields FROM @.{table} WHERE {where}", *[f"%{each}%" for each in needles])
        yield from (json.loads(fields) for (fields,) in rows)
    for path in held.logs:
        try:
            with snapshot(path) as (file, size):
                for lines in lines_in(file.fileno(), 0, size):
                    for needle in map(str.encode, needles):
                        lines = [line for line in lines if needle in line.lower()]
                    entries = [fields_of(line.decode(errors="replace")) for line in lines]
                    yield from filter(held.has_written, filter(None, entries))
        except OSError as error:
            raise StoreError(f"the audit log {path} can't be read: {error.strerror}") from None


def add_sent(found: Sequence[tuple[Holdings, set[int]]], wanted: Wanted) -> None:
    """Adds what events without hashes have sent: each event that began during an equal call in their timelines."""
    pending = [(held, without_hashes(held, events)) for held, events in found]
    for sender, events in pending:
        for step in _steps_for(sender, events, wanted):
            for held, known in [each for each in found if step.get("name", "").startswith(f"{each[0].agent}.")]:
                equal = _begun_by(held, step)  # of two, either may be another sender's
                if len(equal) == 1 and not equal <= known and without_hashes(held, equal):  # hashes tell its sender
                    known |= equal
                    pending.append((held, equal))


def _steps_for(held: Holdings, events: Collection[int], wanted: Wanted) -> Iterator[Fields]:
    """Of an event that has other values in the same place, only the steps that have this one and none of those."""
    others: dict[int, set[str]] = {event: set() for event in events}
    for event, shown, arguments in sends_of(held, events):
        places: dict[str, set[str]] = {}
        for place, text in arguments_of(shown, arguments):
            places.setdefault(place, set()).add(normal(text))
        others[event].update(*[there for place, there in places.items() if wanted.is_at(place) and len(there) > 1])
    for kept in held.timelines:
        for event, fields in kept.among(f"SELECT event, fields FROM @.{kept.steps} WHERE event IN", events):
            step = json.loads(fields)
            values = {normal(text) for _, text in values_shown(step.get("shown", ""))}
            if not others[event] or values & {wanted.value, *others[event]} == {wanted.value}:
                yield step


def _begun_by(held: Holdings, step: Fields) -> set[int]:
    found = set()
    for kept in held.timelines:
        sql = f"SELECT id, shown FROM @.{kept.timelines} WHERE began BETWEEN ? AND ?"
        begun = kept.run(sql, step["began"], step.get("ended", NEVER))
        found |= {id for id, shown in begun if shown[:_ALIKE] == step.get("shown", "")[:_ALIKE]}
    return found
