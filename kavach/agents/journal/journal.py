"""The journal of one event: what earlier runs recorded, and what this one adds."""

from kavach.agents.stores.closed_requests import AFTER_A_CASE, ClosedRequest
from kavach.agents.stores.rows import ApprovalRow, Entry, EventRow
from kavach.agents.stores.signals import WAIT_FOR, Waiter
from kavach.agents.stores.write_queue import WriteQueue
from kavach.check.built_in import Journaled, traits_of

DEADLINE = "deadline"
TRIED = "tried"  # names an entry that is no step. It has the arguments of a call, for a history of the event


class Journal:
    """The recorded steps of one event. With no `writes` it records nothing."""

    def __init__(self, writes: WriteQueue | None, row: EventRow, is_new: bool) -> None:
        self.writes = writes
        self.row = row
        self.is_new = is_new
        self.was_stored = not is_new  # before this run. A new one was if it came with a `Swap`
        self.written = 0  # how far `writes` must be committed to hold all of this event
        self.unclaimed: dict[str, Entry] = {}
        self.tried: list[Entry] = []
        self.requests: dict[str, list[ApprovalRow]] = {}  # that earlier runs made, by their call's key
        self.cases: set[str] = set()  # whose results it lacks
        self.known: set[str] = set()  # whose results it has
        self.awaited: set[str] = set()  # cases that held other calls back
        self.waiters: dict[str, str] = {}  # the keys of its stored waits for signals, by their ids
        self.afresh = row.ended_by.split()  # the keys of the calls that this run tries again
        self.effects = self._number = self._turn = 0
        self._strikes = row.strikes
        if writes and not is_new:
            self._read(writes, row.id)

    def _read(self, writes: WriteQueue, event: int) -> None:
        entries = writes.find(Entry, event=event)
        self.unclaimed = {entry.key: entry for entry in entries if entry.name != TRIED}
        self.tried = [entry for entry in entries if entry.name == TRIED and entry.outcome]
        steps = self.unclaimed.values()
        for request in writes.find(ApprovalRow, event=event):
            self.requests.setdefault(request.key, []).append(request)
        self.known = {entry.case_id for entry in steps if entry.is_effect}
        self.cases = {entry.case_id for entry in steps if entry.case_id} - self.known
        if any(entry.requests for entry in entries):
            self.awaited = {each.about for each in writes.find(ClosedRequest, event=event) if each.kind in AFTER_A_CASE}
        if any(entry.name == WAIT_FOR for entry in entries):
            self.waiters = {each.id: each.key for each in writes.find(Waiter, event=event)}
        self.effects = sum(entry.is_effect or entry.is_signal for entry in steps)
        self._number = max([entry.number for entry in steps], default=0)
        self._turn = max([entry.turn or 0 for entry in steps], default=0)

    def begin(self) -> None:
        """Stores the event with one more strike, which only getting further or resting takes away."""
        self._reopen(self.afresh)
        self._strikes += 1
        self.save(state="unfinished", strikes=self._strikes, note="", ended=None, result=None, ended_by="")

    def _reopen(self, keys: list[str]) -> None:
        """What ended the event is tried afresh, and the deadlines around it start again."""
        for key, entry in self.unclaimed.items() if keys else ():
            if key in keys or (entry.name == DEADLINE and entry.state != "ended"):
                afresh = entry._replace(state="new", attempts=entry.attempts + 1, turn=None, outcome=None)
                self.unclaimed[key] = self.put(afresh)

    def recorded_order(self) -> list[str]:
        return [key for _, key in sorted((e.turn, e.key) for e in self.unclaimed.values() if e.turn is not None)]

    def begun(self) -> list[str]:
        return [key for key, entry in self.unclaimed.items() if entry.state == "started" and entry.name != DEADLINE]

    def waits(self) -> dict[int, int]:
        """By its number, since when each call has waited that an earlier run left with a person or a timer."""
        since = {key: e.at for key, e in self.unclaimed.items() if e.state == "started" and is_timer(e)}
        for request in [request for requests in self.requests.values() for request in requests]:
            since[request.key] = min(request.asked, since.get(request.key, request.asked))
        return {e.number: since[key] for key, e in self.unclaimed.items() if key in since and key not in self.afresh}

    def next_number(self) -> int:
        self._number += 1
        return self._number

    def put(self, entry: Entry) -> Entry:
        if entry.case_id:
            now, before = (self.known, self.cases) if entry.is_effect else (self.cases, self.known)
            now.add(entry.case_id)
            before.discard(entry.case_id)
        if self.writes:
            self.writes.write(entry)
            self.written = self.writes.written
        return entry

    def end(self, entry: Entry, outcome: str | None, is_progress: bool = True) -> Entry:
        self._turn += 1
        if is_progress:
            self._strikes = 1
        self.set_resting(False)
        return self.put(entry._replace(state="ended", turn=self._turn, outcome=outcome))

    def set_resting(self, resting: bool) -> None:
        """An event that only waits is not what kills the process."""
        strikes = 0 if resting else self._strikes
        if strikes != self.row.strikes:
            self.save(strikes=strikes)

    def suspend(self, note: str = "") -> None:
        self.save(strikes=min(self.row.strikes, self._strikes - 1), note=note)

    def save(self, **changes: object) -> None:
        self.row = self.row._replace(**changes)  # type: ignore[arg-type]
        if self.writes:
            self.writes.write(self.row)


def is_timer(entry: Entry) -> bool:
    return traits_of(entry.name.partition(".")[0]).journaled is Journaled.TIMER
