"""The requests in a store in the order of their urgency, to be filtered, searched and paged by the store itself.

Calls in doubt come first, since they may have no deadline and would else be lost at the end. Those of a paused agent
come last, since their time stands still. So no request changes its position as time passes, and a page that begins
after a position neither skips nor repeats one, whatever has been answered.

Nothing here reads a request's arguments, but for one look at its `searched` when a search first meets it.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from kavach.agents.stores import Store
from kavach.agents.stores.briefs import with_brief
from kavach.agents.stores.cases import as_request
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import AFTER_SUCCESS, NEVER, OPERATOR, ApprovalRow, Case
from kavach.data.folding import Terms, holds_all

_BATCH = 500
_OPEN = "@.requests r INDEXED BY requests_by_deadline WHERE r.answer = '' AND r.until > r.asked AND r.until > ?"
_IN_HAND = f"""r.purpose <> '{AFTER_SUCCESS}'
    AND EXISTS (SELECT 1 FROM @.cases c WHERE c.id = r.about AND c.state IN ('running', 'reserved'))"""
_UNATTENDED = f"""
    SELECT {", ".join(Case._fields)} FROM @.cases c WHERE state = 'open' AND quiet_until <= ?
    AND NOT EXISTS (SELECT 1 FROM {_OPEN} AND r.about = c.id)"""
_BRIEFLY = "id, event, purpose, agent, role, asked, until, name, about, needed, answers, extended, is_review, brief"


class Kind(StrEnum):
    """What a request asks of a person."""

    APPROVAL = "approval"
    REVIEW = "review"
    DOUBT = "doubt"


class Rank(IntEnum):
    """The part of the order that a request is in."""

    IN_DOUBT = 0
    RUNNING_OUT = 1
    STANDING_STILL = 2


class Position(NamedTuple):
    """A place in the order."""

    rank: int
    until: int  # as it is stored
    id: str


FRONT = Position(Rank.IN_DOUBT, 0, "")


class Waiting(NamedTuple):
    """A request as the order knows it."""

    position: Position
    asked: int  # tells it from one of another store that had its id


class Stretch(NamedTuple):
    """The requests on both sides of a position."""

    total: int
    passed: int  # how many are at the position or before it
    before: list[Position]  # the nearest of those, the last first
    after: list[Position]


Verdicts = dict[tuple[object, ...], Position | None]
"""The requests that a search has looked at, each with its position if it holds the terms."""


def kind_of(request: ApprovalRow) -> Kind:
    return Kind.DOUBT if request.about else Kind.REVIEW if request.is_review else Kind.APPROVAL


def unattended(store: Store, now: int, roles: Collection[str] | None, cut_off: Sequence[Case] = ()) -> list[Case]:
    """The calls in doubt for which no call waits. Those `cut_off` may not be stored yet."""
    if roles is not None and OPERATOR not in roles:
        return []
    pause = pause_in(store.find)
    stored = [Case(*row) for row in store.read(_UNATTENDED, now, pause.at if pause else now)]
    return list({case.id: case for case in [*stored, *cut_off]}.values())


def briefly(store: Store, ids: Collection[str]) -> list[ApprovalRow]:
    """Those with these ids that have no answer, with none of their long texts."""
    sql = f"SELECT {_BRIEFLY} FROM @.requests INDEXED BY requests_in_brief WHERE answer = '' AND id IN"
    rows = [dict(zip(_BRIEFLY.split(", "), row, strict=True)) for row in _among(store, sql, ids)]
    return [ApprovalRow(key="", call="", why="", **row) for row in rows]


class Deadlines:
    """The requests of one store that can be answered at one moment.

    With no `roles` or `kind`, those of every one. If it `may_have_orphans`, a request whose event is not stored is left
    out, since it has ended with its process.
    """

    def __init__(
        self,
        store: Store,
        now: int,
        roles: Collection[str] | None = None,
        cut_off: Sequence[Case] = (),
        may_have_orphans: bool = False,
        kind: Kind | None = None,
    ) -> None:
        self._store, self._now, self._roles, self._cut_off, self._kind = store, now, roles, cut_off, kind
        self.pause = pause_in(store.find)
        self._rank = Rank.STANDING_STILL if self.pause else Rank.RUNNING_OUT
        self._values: list[int | str] = [self.pause.at if self.pause else now, *(roles or ())]
        self._open = _OPEN if roles is None else f"{_OPEN} AND r.role IN ({_places(roles) or 'NULL'})"
        self._plain = f"{self._open} AND r.about = ''"  # those that are about no doubt
        if may_have_orphans:
            self._plain += " AND EXISTS (SELECT 1 FROM @.events e WHERE e.id = r.event)"
        if kind:
            self._plain += " AND 1 = 0" if kind is Kind.DOUBT else f" AND r.is_review = {kind is Kind.REVIEW:d}"

    def count(self) -> int:
        return len(self._doubts) + self._count()

    def events(self) -> set[int]:
        """The numbers of the events that have these requests, whatever their kind."""
        alone = unattended(self._store, self._now, self._roles, self._cut_off)
        return {event for (event,) in self._read(f"SELECT r.event FROM {self._open}")} | {case.event for case in alone}

    def around(self, position: Position, most: int) -> Stretch:
        """With up to `most` on each side."""
        doubts = _around([each.position for each in self._doubts], position, most)
        total, mark = self._count(), position[1:]
        if position.rank < self._rank:
            passed, before, after = 0, [], self._first(most)
        elif position.rank > self._rank:
            passed, before, after = total, self._first(most, "DESC"), []
        else:
            passed = self._count("AND (r.until, r.id) <= (?, ?)", *mark)
            before = self._first(most, "DESC", "AND (r.until, r.id) <= (?, ?)", *mark)
            after = self._first(most, "ASC", "AND (r.until, r.id) > (?, ?)", *mark)
        sides = [*before, *doubts.before][:most], [*doubts.after, *after][:most]
        return Stretch(total + doubts.total, passed + doubts.passed, *sides)

    def found_around(self, position: Position, most: int, terms: Terms, verdicts: Verdicts) -> Stretch:
        """The same among those that hold these terms. `verdicts` are from the last time, and are renewed."""
        sql = f"SELECT {self._rank:d}, r.until, r.id, r.asked FROM {self._plain}"
        # A case is looked at again once it has changed, as when an erasure has taken its arguments.
        doubts = [(*each.position, each.asked, hash(self._cases.get(each.position.id))) for each in self._doubts]
        waiting = {*self._read(sql), *doubts}
        for gone in verdicts.keys() - waiting:
            del verdicts[gone]
        new = {request: Position(*request[:3]) for request in waiting.difference(verdicts)}
        having = self._having(terms, [each.id for each in new.values()])
        verdicts.update({request: at if at.id in having else None for request, at in new.items()})
        return _around(filter(None, verdicts.values()), position, most)

    def soonest(self, most: int) -> list[Position]:
        """Of those whose time runs out first, in doubt or not."""
        found = [] if self.pause else [*self._first(most), *[each.position for each in self._doubts]]
        return sorted([each for each in found if each.until != NEVER], key=lambda each: each.until)[:most]

    def roles(self) -> set[str]:
        """Those for which a request waits."""
        named = {role for (role,) in self._read(f"SELECT DISTINCT r.role FROM {self._plain}")}
        return named | ({OPERATOR} if self._doubts else set())

    def in_brief(self, ids: Collection[str]) -> dict[Position, ApprovalRow]:
        """Those with these ids that wait, as `briefly` gives them."""
        wanted = self._plain.replace("requests_by_deadline", "requests_in_brief")
        rows = _among(self._store, f"SELECT r.until, r.id FROM {wanted} AND r.id IN", ids, *self._values)
        positions = {id: Position(self._rank, until, id) for until, id in rows}
        positions |= {each.position.id: each.position for each in self._doubts if each.position.id in ids}
        cases = [self._as_request(self._cases[id]) for id in positions if id in self._cases]
        return {positions[request.id]: request for request in [*briefly(self._store, positions), *cases]}

    @cached_property
    def _cases(self) -> dict[str, Case]:
        """The unattended ones, by the id under which they are asked about."""
        found = unattended(self._store, self._now, self._roles, self._cut_off) if self._has_doubts else []
        return {case.asked_as: case for case in found}

    @cached_property
    def _doubts(self) -> list[Waiting]:
        sql = f"SELECT r.until, r.id, r.asked FROM {self._open} AND r.about > '' AND NOT ({_IN_HAND})"
        rows = [(NEVER, id, case.at) for id, case in self._cases.items()]
        rows += [row for row in self._read(sql) if row[1] not in self._cases] if self._has_doubts else []
        return [Waiting(Position(Rank.IN_DOUBT, until, id), asked) for until, id, asked in rows]

    @property
    def _has_doubts(self) -> bool:
        return self._kind in (None, Kind.DOUBT)

    def _as_request(self, case: Case) -> ApprovalRow:
        sent = self._store.read("SELECT shown FROM @.events WHERE id = ?", case.event)
        return with_brief(as_request(case), sent[0][0] if sent else "")

    def _having(self, terms: Terms, ids: list[str]) -> set[str]:
        patterns = ["%" + re.sub("[!%_]", r"!\g<0>", term) + "%" for term in terms]
        holds = " AND ".join(["searched LIKE ? ESCAPE '!'"] * len(terms)) or "1 = 1"
        sql = f"SELECT id, {holds} FROM @.requests WHERE id IN"
        stored = _among(self._store, sql, [id for id in ids if id not in self._cases], *patterns)
        cases = {id: self._cases[id] for id in ids if id in self._cases}
        doubts = [id for id, case in cases.items() if holds_all(self._as_request(case).searched, terms)]
        return {*doubts, *[id for id, has_them in stored if has_them]}

    def _count(self, condition: str = "", *values: int | str) -> int:
        return int(self._read(f"SELECT count(*) FROM {self._plain} {condition}", *values)[0][0])

    def _first(self, most: int, way: str = "ASC", condition: str = "", *values: int | str) -> list[Position]:
        sql = f"SELECT r.until, r.id FROM {self._plain} {condition} ORDER BY r.until {way}, r.id {way} LIMIT ?"
        return [Position(self._rank, *row) for row in self._read(sql, *values, most)]

    def _read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        return self._store.read(sql, *self._values, *values)


def joined(stretches: Sequence[Stretch], most: int) -> Stretch:
    """Those of several stores, as one."""
    before = sorted([position for each in stretches for position in each.before], reverse=True)
    after = sorted([position for each in stretches for position in each.after])
    total, passed = sum([each.total for each in stretches]), sum([each.passed for each in stretches])
    return Stretch(total, passed, before[:most], after[:most])


def _around(positions: Iterable[Position], position: Position, most: int) -> Stretch:
    ordered = sorted(positions)
    passed = bisect_right(ordered, position)
    return Stretch(len(ordered), passed, ordered[:passed][::-1][:most], ordered[passed : passed + most])


def _among(store: Store, sql: str, ids: Collection[str], *values: int | str) -> Iterator[tuple[Any, ...]]:
    """Runs a query that ends with `IN` for these ids."""
    listed = list(ids)
    for batch in [listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH)]:
        yield from store.read(f"{sql} ({_places(batch)})", *values, *batch)


def _places(values: Collection[str]) -> str:
    return ", ".join("?" * len(values))
