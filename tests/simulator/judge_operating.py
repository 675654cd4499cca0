"""The promises about pauses, cancels, deploys, restores and parking. Like `judge.py`, it shares no code with Kavach."""

from collections import Counter
from collections.abc import Iterator

from tests.simulator import facts
from tests.simulator.facts import TO_ANSWER, Origin
from tests.simulator.record import Record

_ON_ITS_WAY = 50  # milliseconds, at most, until a request is stored, or until the event of a send makes a call


class OperatingCase(Record):
    """A history whose operation is under judgement."""

    def _pauses(self, folder: str) -> list[tuple[int, int]]:
        """The positions at which each began and ended. A restore begins one."""
        starts = [at for at, each in self._all(facts.Paused) if each.folder == folder]
        starts += [at for at, _ in self._all(facts.Restored)]
        ends = [at for at, each in self._all(facts.Resumed) if each.folder == folder]
        return [(at, min([end for end in ends if end > at], default=len(self._times))) for at in sorted(starts)]

    def calls_in_pauses(self) -> Iterator[str]:
        for start, end in self._pauses("desk"):
            yield from [f"attempt {each.attempt} left" for _, each in self._all(facts.Attempted, start, end)]
        has_front = any(_folder(each.origin) == "front" for _, each in self._all(facts.Began))
        for start, end in self._pauses("front") if has_front else []:
            for at, began in self._all(facts.Began, start, end):
                slept = sum(each.ms for _, each in self._all(facts.Slept, start, at))
                if _folder(began.origin) == "desk" and self._times[at] - self._times[start] - slept > _ON_ITS_WAY:
                    yield f"{began.origin} was sent"

    def calls_after_cancels(self) -> Iterator[str]:
        """An event that fails before the order is carried out may be sent again, or retried."""
        for position, order in self._all(facts.Cancelling):
            origin, ends = order.origin, [self._forgotten_at(position, _folder(order.origin))]
            if not any(each.origin == origin for _, each in self._all(facts.Cancelled, position, ends[0])):
                ends += [at for at, each in self._all(facts.Sent, position) if each.claim == origin.claim]
                ends += [at for at, each in self._all(facts.Retried, position) if each.origin.claim == origin.claim]
                ends += [at for at, each in self._all(facts.Dropped, position) if each.origin == origin]
            for _, attempt in self._all(facts.Attempted, position, min(ends)):
                if attempt.origin == origin:
                    yield f"attempt {attempt.attempt} left for {origin}"

    def early_deadlines(self) -> Iterator[str]:
        """A request has had its whole time, not counting pauses, when it expires or says that it will."""
        deadlines = [(at, each.origin, each.asked, self._times[at]) for at, each in self._all(facts.Expired)]
        shown = [(at, each.request) for at, each in self._all(facts.Shown) if not each.request.doubt]
        deadlines += [(at, request.origin, request.asked, request.until) for at, request in shown]
        for position, origin, asked, until in deadlines:
            if any(self._times[start] >= asked and end < position for start, end, _ in self._gaps):
                continue  # a store that was lost took its pauses with it
            had = until - asked - self._time_paused(_folder(origin), asked, position)
            if had < TO_ANSWER - _ON_ITS_WAY:
                yield f"a request of {origin} has {had} ms outside pauses"

    def _time_paused(self, folder: str, since: int, position: int) -> int:
        total = 0
        for start, end in [(start, end) for start, end in self._pauses(folder) if start < position]:
            until = self._times[min(end, position)]
            total, since = total + max(until - max(self._times[start], since), 0), max(since, until)
        return total

    def reused_ids(self) -> Iterator[str]:
        events = Counter([each.origin.event for _, each in self._all(facts.Began)])
        asked = {(each.request.id, each.request.asked) for _, each in self._all(facts.Shown) if not each.request.doubt}
        requests = Counter([id for id, _ in sorted(asked)])
        yield from [f"{id} names {count} things" for id, count in (events + requests).items() if count > 1]

    def surprises(self) -> Iterator[str]:
        """Only an event that fits neither way stops, and the check has said so."""
        for position, deploy in self._all(facts.Deployed):
            changes = [*self._all(facts.Deployed, position), *self._all(facts.Restored, position)]
            looks = self._all(facts.Inspected, position, min([at for at, _ in changes], default=None))
            for event, fate in deploy.fates.items():
                whys = [each.stopped[event] for _, each in looks if event in each.stopped]
                if fate in ("new", "own") and whys:
                    yield f"{event} was foretold as `{fate}`, and is stopped: {whys[0]}"
                if fate in ("stop", "may_stop") and not deploy.may_strand:
                    yield f"{event} was foretold as `{fate}`, after edits that it can cross"
                if fate == "stop" and any(each.origin.event == event for _, each in self._attempts_after(position)):
                    yield f"{event} was foretold as `stop`, and made a call"
        if not any(each.may_strand for _, each in self._all(facts.Deployed)):
            for _, look in self._all(facts.Inspected):
                yield from [f"{event} is stopped by an edit that it can cross" for event in look.stopped]

    def _attempts_after(self, deploy: int) -> list[tuple[int, facts.Attempted]]:
        """In the process that follows."""
        return self._all(facts.Attempted, deploy, min([at for at, _ in self._all(facts.Stopped, deploy)], default=None))

    def lost_wakes(self) -> Iterator[str]:
        yield from [str(each) for _, each in self._all(facts.Overslept)]

    def crowds(self) -> Iterator[str]:
        ends = {each.attempt: at for at, each in self._all(facts.Replied)}
        for position, attempt in self._all(facts.Attempted):
            if most := self._rules_at(position).held:
                earlier = self._all(facts.Attempted, self._all(facts.Launched, before=position)[-1][0], position)
                if sum(ends.get(each.attempt, len(self._times)) > position for _, each in earlier) >= most:
                    yield f"attempt {attempt.attempt} left while {most} were in flight"


def _folder(origin: Origin) -> str:
    return origin.event.partition("-")[0]
