"""The promises about state, turns, signals and due times, checked against the diary. It shares no code with Kavach."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import combinations, pairwise
from zoneinfo import ZoneInfo

from tests.simulator import facts
from tests.simulator.facts import DAY, MINUTE, History
from tests.simulator.judge import Breach
from tests.simulator.office.diary import Diary, Run, branches
from tests.simulator.office.facts import Counted, Fired, Job, Noted, Submitted

_SIGNALS_LAST = 30 * DAY
_TO_WAKE = MINUTE
_NO_SIGNAL = (None, "none", "gave up")
_BERLIN = ZoneInfo("Europe/Berlin")


def judge(history: History, jobs: list[Job], has_schedule: bool) -> list[Breach]:
    found: list[Breach] = []
    for branch in branches(history):
        state, turns, signals, times = [kind(branch, jobs) for kind in (_State, _Turns, _Signals, _DueTimes)]
        promises = {
            "Kavach does not crash": turns.crashes,
            "every job ends": turns.unended,
            "a replay gives the same results": state.changed_results,
            "every update counts exactly once": state.miscounts,
            "a read sees each update before it": state.stale_reads,
            "events of one turn do not overlap": turns.overlaps,
            "turns go in the order accepted": turns.overtakings,
            "a signal is taken at most once": signals.second_takes,
            "the oldest signal goes first": signals.overtakings,
            "no signal is lost": signals.losses,
            "a wait times out only with no signal": signals.false_timeouts,
            "a signal wakes its waiter": signals.late_wakes,
            "a due time fires once": times.repeats,
            "no due time is missed": times.misses if has_schedule else list,
        }
        found += [Breach(promise, how) for promise, breaches in promises.items() for how in breaches()]
    return list(dict.fromkeys(found))


class _State(Diary):
    def changed_results(self) -> Iterator[str]:
        for (_, first), (_, second) in combinations(self._notes, 2):
            if first.job == second.job and second.results[: len(first.results)] != first.results:
                yield f"job {first.job} notes {first.results}, and then {second.results}"

    def _writes(self) -> list[tuple[Run, str, int]]:
        """Each with its mark, and the length that it gave its list. That is 0 if no note has it."""
        writes = []
        for run in self._with("add", "pair", "copy"):
            marks = [run.mark, f"{run.mark}b"] if run.step.verb == "pair" else [run.mark]
            writes += [(run, *each) for each in zip(marks, map(int, (run.result or "0+0").split("+")), strict=False)]
        return writes

    def miscounts(self) -> Iterator[str]:
        writes = self._writes()
        for (first, one, length), (second, other, later) in combinations(writes, 2):
            if first.step.key == second.step.key and length and length == later:
                yield f"{one} and {other} both made a list of {length}"
        for _, counted in self._all(Counted):
            for key, marks in counted.state.items():
                known = {mark for run, mark, _ in writes if run.step.key == key}
                yield from [f"{mark} is in `{key}` {n} times" for mark, n in Counter(marks).items() if n > 1]
                yield from [f"{mark} is in `{key}`, and no step wrote it" for mark in marks if mark not in known]
            for run, mark, length in writes:
                if length and (marks := counted.state.get(run.step.key, []))[length - 1 : length] != [mark]:
                    yield f"{mark} was number {length} of `{run.step.key}`, which ends as {marks}"

    def stale_reads(self) -> Iterator[str]:
        writes = [(run, length) for run, _, length in self._writes() if length]
        reads = [(run, int(run.result)) for run in self._with("read") if run.result]
        for read, seen in [*reads, *[(run, length - 1) for run, length in writes]]:
            for write, length in [each for each in writes if each[0].step.key == read.step.key]:
                if (write.is_before(read) and seen < length) or (read.is_before(write) and seen >= length):
                    yield f"{read} saw {seen} marks, and {write} made {length}"


class _Turns(Diary):
    def crashes(self) -> Iterator[str]:
        yield from [each.report for _, each in self._all(facts.Crashed)]

    def _is_over(self, job: int, event: int, position: int) -> bool:
        """Whether it has ended, failed or been given up before this position."""
        notes = [note for at, note in self._notes if note.job == job and at < position]
        return self._given_up(event) < position or any(note.is_end or note.is_refused for note in notes[-1:])

    def unended(self) -> Iterator[str]:
        for position, finished in self._all(facts.Finished):
            yield from [f"{event} is unfinished" for event in finished.running]
            for _, sent in self._all(Submitted):
                if not self._is_over(sent.job, sent.event, position):
                    yield f"job {sent.job} was accepted, and never ends"

    def _lines(self) -> Iterator[list[tuple[int, Noted]]]:
        for turn in sorted({job.turn for job in self._jobs} - {""}):
            yield [(at, note) for at, note in self._notes if self._jobs[note.job].turn == turn]

    def overlaps(self) -> Iterator[str]:
        """A job that failed, or that a restore has brought back, may have a second turn."""
        for line in self._lines():
            last: dict[int, tuple[int, Noted]] = {}
            for (earlier, before), (position, note) in pairwise(line):
                last[before.job] = earlier, before
                if note.job != before.job and not self._is_over(before.job, before.event, position):
                    yield f"job {note.job} runs before job {before.job} has ended"
                if note.job != before.job and note.job in last:
                    at, own = last[note.job]
                    if not own.is_refused and not self._all(facts.Restored, at, position):
                        yield f"job {note.job} goes on after job {before.job} has begun"

    def overtakings(self) -> Iterator[str]:
        """Events are numbered as they are accepted. One that has failed gives up its place."""
        accepted = {(each.job, each.event) for _, each in [*self._all(Submitted), *self._notes]}
        for line in self._lines():
            for position, note in {note.job: (at, note) for at, note in reversed(line)}.values():
                if self._given_up(note.event) < position:
                    continue
                for job, event in sorted(accepted):
                    has_failed = any(each.job == job and each.is_refused for at, each in line if at < position)
                    is_ahead = event < note.event and self._jobs[job].turn == self._jobs[note.job].turn
                    if is_ahead and not has_failed and not self._is_over(job, event, position):
                        yield f"job {note.job} begins before job {job}"


class _Signals(Diary):
    def _takers(self) -> dict[str, Run]:
        return {run.result: run for run in self._with("wait", "hurry") if run.result not in _NO_SIGNAL}

    def _left(self) -> list[tuple[str, str, str]]:
        return [each for _, counted in self._all(Counted) for each in counted.left]

    def second_takes(self) -> Iterator[str]:
        waits = [run for run in self._with("wait", "hurry") if run.result not in _NO_SIGNAL]
        taken = Counter([*[("signal", run.step.key, run.result) for run in waits], *self._left()])
        sent = {(run.step.verb, run.step.key, run.mark) for run in self._with("signal", "other")}
        yield from [f"{each[2]} is taken {count} times" for each, count in taken.items() if count > 1]
        yield from [f"{each[2]} is taken, and was never sent so" for each in taken if each not in sent]

    def _is_fresh(self, signal: Run, position: int) -> bool:
        return signal.result is not None and self._times[position] - self._times[signal.began] < _SIGNALS_LAST

    def _has_rival(self, wait: Run) -> bool:
        """Whether a signal may have been held meanwhile for a waiter that gave up, or gone to one that never said."""
        rivals = [run for run in self._with("wait", "hurry", key=wait.step.key) if run.result in (None, "gave up")]
        return any(not wait.is_before(run) and (run.result is None or not run.is_before(wait)) for run in rivals)

    def _passed_over(self, wait: Run) -> list[Run]:
        """The signals that were sent at some time, and that nobody can have taken before this wait was over."""
        takers, signals = self._takers(), [] if self._has_rival(wait) else self._with("signal", key=wait.step.key)
        fresh = [signal for signal in signals if self._is_fresh(signal, wait.ended)]
        return [signal for signal in fresh if signal.mark not in takers or wait.is_before(takers[signal.mark])]

    def overtakings(self) -> Iterator[str]:
        sent = {run.mark: run for run in self._with("signal", "other")}
        for mark, wait in self._takers().items():
            older = [each for each in self._passed_over(wait) if mark in sent and each.is_before(sent[mark])]
            yield from [f"{wait} got {mark}, and left {each.mark}" for each in older]
        for first, second in combinations([each for each in self._left() if each[2] in sent], 2):
            if first[:2] == second[:2] and sent[second[2]].is_before(sent[first[2]]):
                yield f"at the end {first[2]} came before {second[2]}"

    def losses(self) -> Iterator[str]:
        """A wait of a job that was given up may have taken one."""
        found = {*self._takers(), *[mark for _, _, mark in self._left()]}
        untold = Counter([("signal", run.step.key) for run in self._with("wait", "hurry") if run.result is None])
        for position, _ in self._all(Counted):
            for signal in self._with("signal", "other"):
                if signal.mark not in found and self._is_fresh(signal, position):
                    untold[signal.step[:2]] -= 1
                    yield from [f"nobody got {signal.mark}"] * (untold[signal.step[:2]] < 0)

    def false_timeouts(self) -> Iterator[str]:
        for wait in [run for run in self._with("wait") if run.result == "none"]:
            earliest = self._times[wait.began] + wait.step.ms
            if self._times[wait.ended] < earliest:
                yield f"{wait} ended early"
            for signal in self._passed_over(wait):
                if signal.is_before(wait) or self._times[signal.ended] < earliest:
                    yield f"{wait} got nothing, and {signal.mark} was there"

    def late_wakes(self) -> Iterator[str]:
        """For a wait between two notes. After a restore, or a run of crashes, the second waits for the operator."""
        sent, holdups = {run.mark: run for run in self._with("signal")}, (facts.Restored, facts.Listed)
        for mark, wait in self._takers().items():
            is_alone = wait.step.is_told and (not wait.index or self._jobs[wait.job].steps[wait.index - 1].is_told)
            is_held = self._has_rival(wait) or any(self._all(kind, before=wait.ended) for kind in holdups)
            late = self._live[wait.ended] - self._live[max(wait.began, sent.get(mark, wait).ended)]
            if is_alone and not is_held and late > _TO_WAKE:
                yield f"{wait} got {mark} only after {late} ms"


class _DueTimes(Diary):
    def repeats(self) -> Iterator[str]:
        events = {(each.due, each.event) for _, each in self._all(Fired)}
        yield from [f"{due} has {n} events" for due, n in Counter([due for due, _ in events]).items() if n > 1]
        for at, each in self._all(Fired):
            if each.due > self._times[at] or each.due != _next_nine(each.due - 1):
                yield f"{each.due} was not due"

    def misses(self) -> Iterator[str]:
        """A time must fire if a process runs for a while before the next, unless the run before it is held up."""
        fired, starts = {each.due for _, each in self._all(Fired)}, self._all(facts.Launched)
        kinds = (facts.Paused, facts.Restored, facts.Listed, facts.Cancelling)
        end = min([at for kind in kinds for at, _ in self._all(kind)], default=len(self._times) - 1)
        steady = [at for at in range(starts[0][0] + 1, end) if self._live[at] - self._live[at - 1] > _TO_WAKE]
        for position in steady if self._all(Counted) else ():
            since, until = self._times[position - 1], self._times[position] - _TO_WAKE
            due = _next_nine(max(since - DAY + 3_600_000, self._times[steady[0] - 1]))
            while due <= until:
                yield from [f"{due} never fires"] * (due not in fired)
                due = _next_nine(due)


def _next_nine(after: int) -> int:
    """The first time after this one at which it is 09:00 in Berlin."""
    today = datetime.fromtimestamp(after / 1000, _BERLIN).date()
    nines = [datetime.combine(today + timedelta(days), time(9), _BERLIN) for days in (0, 1)]
    return next(ms for ms in [int(nine.timestamp()) * 1000 for nine in nines] if ms > after)
