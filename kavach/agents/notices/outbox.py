"""The notices in a store: which are due, and which each address has yet to get.

A request is stored with `tell_at` 0, which is due at once, and a doubt or a stopped event is due until a marker says
otherwise. So the commit that makes one also queues its notice. Collecting turns what is due into one `Notice` row for
each address, in the commit that moves `tell_at` on or adds the marker. An address's rows go once it has been told.

A row holds only an id. Whether that still needs anyone is asked of the store just before each send. All work is done in
pages, so memory does not grow with the queue and no commit keeps an event's waiting.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from kavach.agents.notices.messages import MOST_LISTED, OF_EVENTS, Group, Item, Kind
from kavach.agents.stores import origins
from kavach.agents.stores.rows import (
    AGAIN,
    DAY_MS,
    NEVER,
    OPERATOR,
    RETRIED,
    WHOLE_AGENT,
    ApprovalRow,
    Change,
    Notice,
    Remove,
    Update,
)

_PAGE = 512
_NOBODY = -1  # as a `tell_at`: its role had no address

# What makes each kind worth a notice. `{horizon}` is the time by which deadlines are judged.
_IS_OPEN = f"""
    r.answer = '' AND r.until > {{horizon}}
    AND NOT EXISTS (SELECT 1 FROM @.orders o WHERE o.event = r.event AND o.event <> {WHOLE_AGENT})
    AND NOT (r.purpose = '{AGAIN}' AND EXISTS (
        SELECT 1 FROM @.cases c WHERE c.id = r.about AND c.state IN ('running', 'reserved')))"""
_IS_IN_DOUBT = "c.state = 'open'"
_IS_STOPPED = f"e.note <> '' AND e.ended IS NULL AND e.note <> '{RETRIED}'"
_HAS_FAILED = f"e.state = 'failed' AND e.token IN ({origins.IN_SQL})"


class _Source(NamedTuple):
    """Where the subject of a kind of notice is, as SQL. The notice is `n`."""

    table: str
    is_live: str
    item: str  # an id, a name, a deadline and a state
    order: str


_REQUESTS = _Source("@.requests r", f"r.id = n.about AND {_IS_OPEN}", "r.id, r.name, r.until, ''", "r.until, r.id")
_DEADLINE = "(SELECT r.until FROM @.requests r WHERE r.id = c.asked_as AND r.answer = '' AND r.until > {horizon})"
_SOURCES = {
    Kind.DOUBT: _Source(
        "@.cases c", f"c.asked_as = n.about AND {_IS_IN_DOUBT}", f"c.asked_as, c.name, {_DEADLINE}, ''", "c.at, c.id"
    ),
    Kind.STOPPED: _Source("@.events e", f"e.id = n.event AND {_IS_STOPPED}", "e.id, e.handler, NULL, e.state", "e.id"),
    Kind.FAILED: _Source("@.events e", f"e.id = n.event AND {_HAS_FAILED}", "e.id, e.handler, NULL, ''", "e.id"),
    Kind.UNREAD: _Source(
        "@.seen_mail m", "m.hash = n.about", "substr(m.hash, 1, 8), m.handler, NULL, ''", "m.reported"
    ),
    Kind.REMINDER: _REQUESTS,
    Kind.REQUEST: _REQUESTS,
}


class Connection(Protocol):
    """A notifier's own way to its agent's store. One thread uses it, and each method may raise `StoreError`."""

    def take_turn(self) -> bool:
        """Whether this process is the one that sends. It stays so until `close`."""

    def now(self) -> int: ...

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        """In `sql`, `?` stands for a value, and `@.` comes before each table."""

    def commit(self, changes: Sequence[Change]) -> None: ...

    def close(self) -> None:
        """It may take its turn again afterwards."""


class Arrival(NamedTuple):
    """Notices that have just been queued for a role."""

    role: str
    until: int = NEVER  # the first of their deadlines


class News(NamedTuple):
    """All that one address has yet to hear."""

    groups: list[Group]
    is_paused: bool
    batch: int  # the last that it covers


def remind_at(asked: int, until: int, extended: int) -> int:
    """When a quarter of its time is left, or a day if that is less."""
    return until - min((until - asked - extended) // 4, DAY_MS)


class Outbox:
    """The notices of one agent. `roles` says how many addresses each has."""

    def __init__(self, store: Connection, agent: str, roles: Mapping[str, int]) -> None:
        self._store = store
        self._agent = agent
        self._roles = roles
        self._batch: int = store.read("SELECT coalesce(max(batch), 0) FROM @.notices")[0][0]
        self.has_requests = True  # false once the process ends whose memory alone held their events

    def adopt(self) -> Iterator[None]:
        """Fits what is queued to today's `[notify]`. It yields after each page."""
        for role, address in self._store.read("SELECT DISTINCT role, address FROM @.notices WHERE role <> ''"):
            if address >= self._roles.get(role, 0):
                sql = "SELECT id, kind, about, event FROM @.notices WHERE role = ? AND address = ?"
                for page in self._pages(sql, role, address):
                    last = [n for _, kind, *about in page for n in self._for_all(role, Kind(kind), *about)[-1:]]
                    self._store.commit([*[Remove(Notice, "id", id) for id, *_ in page], *last])
                    yield
        untold = f"SELECT id FROM @.requests WHERE answer = '' AND tell_at = {_NOBODY} AND role = ?"
        for role in self._roles:
            for page in self._pages(untold, role):
                self._store.commit([Update(ApprovalRow, {"id": id}, {"tell_at": 0}) for (id,) in page])
                yield

    def collect_requests(self) -> Iterator[list[Arrival]]:
        """Queues the new requests, and unless the agent is paused the reminders. It yields after each page."""
        now, paused_at = self._store.now(), self._paused_at()
        sql = """
            SELECT r.id, r.role, r.asked, r.until, r.extended, r.tell_at,
                r.about <> '' AND EXISTS (SELECT 1 FROM @.cases c WHERE c.asked_as = r.id)
            FROM @.requests r WHERE r.answer = '' AND r.tell_at BETWEEN 0 AND ? ORDER BY r.tell_at"""
        for page in self._pages(sql, now if paused_at is None else 0) if self.has_requests else ():
            changes: list[Change] = []
            soonest: dict[str, int] = {}
            for id, role, asked, until, extended, was, is_told_as_doubt in page:
                reminder = remind_at(asked, until, extended)  # later than `was`, if a pause has put it off
                is_near = reminder <= now and paused_at is None
                tell_at = _NOBODY if role not in self._roles else NEVER if is_near else max(reminder, 1)
                changes.append(Update(ApprovalRow, {"id": id}, {"tell_at": tell_at}))
                if role in self._roles and (is_near or (was == 0 and not is_told_as_doubt)):
                    changes += self._for_all(role, Kind.REMINDER if was else Kind.REQUEST, id)
                    soonest[role] = min(until, soonest.get(role, NEVER))
            self._store.commit(changes)
            yield [Arrival(*each) for each in soonest.items()]

    def collect_trouble(self) -> Iterator[list[Arrival]]:
        """Queues the doubts that an operator can see, and the stopped or failed events. It yields after each page."""
        doubts = f"""
            SELECT 'doubt ' || c.asked_as AS marker, c.asked_as AS about, 0 AS event FROM @.cases c
            WHERE {_IS_IN_DOUBT} AND (c.quiet_until <= {self._store.now()}
                OR EXISTS (SELECT 1 FROM @.requests r WHERE r.about = c.id AND r.answer = ''))"""
        stopped = f"""
            SELECT 'stopped ' || e.id || ' ' || e.state AS marker, '' AS about, e.id AS event FROM @.events e
            WHERE {_IS_STOPPED}"""
        failed = f"SELECT 'failed ' || e.id AS marker, '' AS about, e.id AS event FROM @.events e WHERE {_HAS_FAILED}"
        unread = (
            "SELECT 'unread ' || m.hash AS marker, m.hash AS about, 0 AS event FROM @.seen_mail m WHERE reported > 0"
        )
        trouble = {Kind.DOUBT: doubts, Kind.STOPPED: stopped, Kind.FAILED: failed, Kind.UNREAD: unread}
        for kind, found in trouble.items() if OPERATOR in self._roles else ():
            sql = f"SELECT * FROM ({found}) f WHERE NOT EXISTS (SELECT 1 FROM @.notices n WHERE n.id = f.marker)"
            for page in self._pages(sql):
                queued = [notice for _, about, event in page for notice in self._for_all(OPERATOR, kind, about, event)]
                self._store.commit([*queued, *[Notice(id, kind.value, about, event) for id, about, event in page]])
                yield [Arrival(OPERATOR)]

    def news(self, role: str, address: int) -> News:
        paused_at, groups = self._paused_at(), []
        for kind, source in _SOURCES.items():
            if self.has_requests or source is not _REQUESTS:
                where = f"FROM @.notices n CROSS JOIN {source.table} WHERE {self._ours(kind)} AND {source.is_live}"
                read = self._reader(paused_at, role, address)
                rows = read(f"SELECT {source.item} {where} ORDER BY {source.order} LIMIT {MOST_LISTED}")
                total = read(f"SELECT count(*) {where}")[0][0] if len(rows) == MOST_LISTED else len(rows)
                items = [Item(self._id(kind, id), name, until, state == "aside") for id, name, until, state in rows]
                groups += [Group(kind, max(total, len(items)), items)] if items else []
        return News(groups, paused_at is not None, self._batch)

    def remove_told(self, role: str, address: int, batch: int) -> Iterator[None]:
        """It yields after each page."""
        sql = "SELECT id FROM @.notices WHERE role = ? AND address = ? AND batch <= ?"
        return self._remove(sql, role, address, batch)

    def remove_settled(self, role: str = "", address: int = 0) -> Iterator[None]:
        """Removes those about what needs nobody any more: an address's, or else the markers."""
        horizon = self._horizon(self._paused_at())
        for kind, source in _SOURCES.items():
            live = f"SELECT 1 FROM {source.table} WHERE {source.is_live}".format(horizon=horizon)
            sql = f"SELECT n.id FROM @.notices n WHERE {self._ours(kind)} AND NOT EXISTS ({live})"
            yield from self._remove(sql, role, address)

    def _remove(self, sql: str, *values: int | str) -> Iterator[None]:
        for page in self._pages(sql, *values):
            self._store.commit([Remove(Notice, "id", id) for (id,) in page])
            yield

    def _pages(self, sql: str, *values: int | str) -> Iterator[list[tuple[Any, ...]]]:
        """The caller changes each page's rows so that the query no longer finds them. Each page begins a batch."""
        is_full = True
        while is_full and (page := self._store.read(f"{sql} LIMIT {_PAGE}", *values)):
            self._batch, is_full = max(self._batch + 1, self._store.now()), len(page) == _PAGE
            yield page

    def _for_all(self, role: str, kind: Kind, about: str, event: int = 0) -> list[Notice]:
        """A reminder takes the place of a first notice that is still queued."""
        subject = f"{Kind.REQUEST if kind is Kind.REMINDER else kind} {about or event}"
        return [
            Notice(f"{address} {subject} {role}", kind.value, about, event, role, address, self._batch)
            for address in range(self._roles.get(role, 0))
        ]

    def _paused_at(self) -> int | None:
        return next((at for (at,) in self._store.read("SELECT at FROM @.orders WHERE event = ?", WHOLE_AGENT)), None)

    def _horizon(self, paused_at: int | None) -> int:
        """A deadline that was ahead when the pause began stays ahead, as in `standing_still`."""
        return self._store.now() if paused_at is None else paused_at

    def _reader(self, paused_at: int | None, *values: int | str) -> Callable[[str], list[tuple[Any, ...]]]:
        return lambda sql: self._store.read(sql.format(horizon=self._horizon(paused_at)), *values)

    def _ours(self, kind: Kind) -> str:
        return f"n.role = ? AND n.address = ? AND n.kind = '{kind}'"

    def _id(self, kind: Kind, id: int | str) -> str:
        return f"{self._agent}-{id}" if kind in OF_EVENTS else str(id)
