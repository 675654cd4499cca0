"""The rows of a timeline's waterfall: a short summary of each step, with what has become of those that have no end.

A stored step with no end may be under way, or its process may have ended. Which it is follows from the run that wrote
it, and from the event's `Present`. Beside the stored states, a summary may so have these:

| State | Meaning |
|---|---|
| `running`, `waiting` | it is under way |
| `suspended` | it waits, and no process has its event |
| `lost` | it has ended, and how is not kept |
"""

from collections import defaultdict
from zlib import crc32

from kavach.agents.stores.rows import NEVER, OPERATOR
from kavach.host.ui.access import Person
from kavach.host.ui.api import Json
from kavach.host.ui.timeline.present import Present, Question
from kavach.observe.timelines.changes import MOST_STEPS
from kavach.observe.timelines.steps import Kind, State

_FACTS = (
    *("key", "kind", "parent", "id", "run", "order", "began", "ended", "state", "name", "hands_to", "timed_out"),
    *("model", "in_place_of", "reask", "tool_results", "status", "waits_for", "role", "is_about_doubt"),
    *("verdict_kind", "verdict", "reason", "numbers", "answers", "who"),
)
_TEXTS = ("error", "shown", "arguments", "prompt", "text", "tools", "result")  # the first that a step has is its gist
_CALLS = (Kind.CALL, Kind.MODEL, Kind.TIMER, Kind.STATE, Kind.SIGNAL)
_UNDER_WAY = ("running", "waiting", "suspended")
_LONGEST_GIST = 140
_SAME_WAIT_MS = 100  # two waits of a call that are no further apart are one


def summaries(stored: list[Json], present: Present, person: Person) -> list[Json]:
    return _Reader(stored, present, person).rows


def totals(event: Json, stored: list[Json], rows: list[Json]) -> Json:
    """The event's sums. `unknown` counts the model requests that may be billed, and are in no sum."""
    sums = {name: event[name] for name in ("tokens", "cost", "unpriced", "estimated")}
    sums["unknown"] = sum([row["use"]["unknown"] for row in rows if row["kind"] == Kind.MODEL and "use" in row])
    kept = sum([step["kind"] in _CALLS and "ended" in step for step in stored])
    missing = max(event["steps"] - kept, 0) if len(stored) >= MOST_STEPS or not stored else 0
    return {"use": sums, "missing": missing, "steps": missing + sum([r["kind"] in (*_CALLS, Kind.TOOL) for r in rows])}


class _Reader:
    """Works out the rows of one timeline."""

    def __init__(self, stored: list[Json], present: Present, person: Person) -> None:
        self._stored, self._present, self._person = stored, present, person
        self._runs = sorted({step["run"] for step in stored})
        self._last_runs = {step["entry"]: step["run"] for step in stored if "entry" in step}
        self._below: defaultdict[str, list[Json]] = defaultdict(list)
        keys = {step["key"] for step in stored}
        for step in stored:
            is_part = step["kind"] in (Kind.TRY, Kind.WAIT)  # which means nothing without its call
            self._below[step.get("parent", "") if is_part or step.get("parent") in keys else ""].append(step)
        self._numbers: dict[str, int] = {}  # of the instructions that have a row, by their keys
        self._calls: list[tuple[Json, Json]] = []  # each stored one, with its row
        self.rows: list[Json] = []
        self.rows += self._waits_of(None)
        self._add_steps("")
        self._add_doubts()
        self._add_other_questions()

    def _add_steps(self, parent: str) -> list[Json]:
        """A run that only ends a long wait is no news."""
        steps = [step for step in self._below[parent] if step["kind"] in (*_CALLS, Kind.STORE, Kind.TOOL, Kind.RESUMED)]
        return [self._add_step(step, parent) for step in steps if not step.get("was_parked")]

    def _add_step(self, step: Json, parent: str) -> Json:
        row = _summary(step) | {"parent": parent}
        self.rows.append(row)
        inside = self._add_steps(step["key"]) if step["kind"] == Kind.TOOL else self._waits_of(step)
        if [each.get("waits_for") for each in inside] in (["timer"], ["signal"]):  # which is all that the call does
            row["until"] = inside[0].get("until")
        elif step["kind"] != Kind.TOOL:
            self.rows += inside
        row["began"] = min([step["began"], *[each["began"] for each in inside]])
        if "ended" not in step:
            row["state"] = self._state_without_end(step, inside)
        if step["kind"] == Kind.MODEL:
            self._add_instructions(step, row)
            self._add_tries(step, row)
        if "entry" in step:
            self._calls.append((step, row))
        return row

    def _next_run(self, step: Json) -> int | None:
        return next((run for run in self._runs if run > step["run"]), None)

    def _state_without_end(self, step: Json, inside: list[Json]) -> str:
        present, is_of_last_run = self._present, self._next_run(step) is None
        states = [each["state"] for each in inside]
        for state in _UNDER_WAY:
            if state in states:
                return state
        if is_of_last_run and present.is_tended:
            return "running"
        if present.is_cancelled and State.CANCELLED in states:
            return State.CANCELLED
        if not is_of_last_run:  # a call that had not ended would have been made again
            return State.CUT_OFF if self._last_runs.get(step.get("entry", ""), 0) > step["run"] else "lost"
        if step.get("entry") in present.ended_calls:
            return "lost"
        is_held = any(each["kind"] == Kind.WAIT and "ended" not in each for each in inside)
        return ("lost" if present.is_over else "suspended") if is_held else State.CUT_OFF

    # Waits

    def _waits_of(self, call: Json | None) -> list[Json]:
        """A wait that goes on through several runs is one row."""
        rows: list[Json] = []
        for step in [step for step in self._below[call["key"] if call else ""] if step["kind"] == Kind.WAIT]:
            row = self._wait(step, call)
            if rows and _goes_on(rows[-1], row):
                before = rows.pop()
                row |= {name: before[name] for name in ("key", "run", "order", "began")}
            rows.append(row)
        return rows

    def _wait(self, step: Json, call: Json | None) -> Json:
        present, row = self._present, _summary(step) | {"state": State.DONE}
        question = next((each for each in present.questions if each.id == step.get("id")), None)
        if (until := question.until if question else step.get("until")) not in (None, NEVER):
            row["until"] = until
        if "id" in step:
            row["request"] = self._link(step["id"], step["role"])
        if "ended" in step:
            return row
        if question and not present.is_over:
            return row | {"state": "waiting"}
        if (resumed := self._next_run(step)) is not None:
            return row | {"ended": _end_of_wait(step, call or {}, resumed)}
        if present.is_over or "id" in step:
            return row | {"state": State.CANCELLED if present.is_cancelled else "lost"}
        return row | {"state": "waiting" if present.is_tended else "suspended"}

    def _link(self, id: str, role: str) -> str | None:
        """The request's id, if the person may open it."""
        person = self._person
        return id if person.watches or person.roles is None or role in person.roles else None

    def _add_other_questions(self) -> None:
        """For requests of which the timeline has nothing yet, or has no room."""
        known = {row.get("id") for row in self.rows if row["kind"] == Kind.WAIT}
        for question in self._present.questions:
            if question.until != NEVER and question.id not in known:
                wait = {"kind": Kind.WAIT, "waits_for": "person", "state": "waiting", "until": question.until}
                wait |= {"role": question.role, "request": self._link(question.id, question.role)}
                self.rows.append(_row_for(question) | wait | {"is_about_doubt": bool(question.case)})

    # Model requests

    def _add_instructions(self, request: Json, row: Json) -> None:
        """They come once, before the first request that had them."""
        key = request.get("instructions", "")
        for step in [step for step in self._below[""] if step["key"] == key] if key not in self._numbers else ():
            self._numbers[key] = number = len(self._numbers) + 1
            place = {"parent": row["parent"], "run": row["run"], "order": row["order"] - 0.5, "began": row["began"]}
            self.rows.append(_summary(step) | place | {"number": number})
        if key in self._numbers:
            row["instructions"] = self._numbers[key]

    def _add_tries(self, request: Json, row: Json) -> None:
        """A request's tries have rows unless there was only one."""
        steps = [step for step in self._below[request["key"]] if step["kind"] == Kind.TRY]
        tries = [_summary(step) | _use([step]) for step in steps if not step.get("is_lost")]
        is_open = request.get("sent") is not None and "ended" not in request
        is_unknown = is_open and len(tries) == len(steps)
        row |= _use([request, *steps], unknown=int(is_unknown or request.get("has_unknown_use", False)))
        row["sent"] = tries[0]["began"] if tries else request.get("sent")
        if request.get("sent") is not None:
            last = {name: row[name] for name in ("run", "ended", "state") if name in row} | _use([request])
            last |= {"key": f"{row['key']}/last", "kind": Kind.TRY, "parent": row["key"], "began": request["sent"]}
            tries.append(last | {"order": max([each["order"] for each in tries], default=0) + 1})
        elif row["state"] == "running" and tries:
            row["will_try_again"] = True
        for number, (before, each) in enumerate(zip([None, *tries], tries, strict=False), 1):
            each |= {"number": number} | ({"waited": each["began"] - before["ended"]} if before else {})
        if len(tries) > 1 or row.get("will_try_again"):
            row["tries"] = len(tries)
            self.rows += tries

    # Calls in doubt

    def _add_doubts(self) -> None:
        for step, marked in self._calls:
            if "case" in step:
                marked["doubt"] = {"request": self._link(step["case"], OPERATOR)}
        for settled in self._present.settled:
            if row := self._in_doubt(settled.entry, settled.case):
                answer = {"answer": settled.answer, "who": settled.who, "at": settled.at}
                row["doubt"] = answer | {"request": self._link(settled.request, settled.role)}
        for question in [question for question in self._present.questions if question.case]:
            doubt = {"is_open": True, "request": self._link(question.id, question.role)}
            if row := self._in_doubt(question.entry, question.case):
                row["doubt"] = doubt
            elif question.until == NEVER:
                self.rows.append(_row_for(question) | {"kind": Kind.CALL, "state": "lost", "doubt": doubt})

    def _in_doubt(self, entry: str, case: str) -> Json | None:
        """The row of the last attempt that is known by this case, or else was cut off under this key."""
        named = [row for step, row in self._calls if step.get("case") == case]
        cut_off = [row for step, row in self._calls if step["entry"] == entry and row["state"] == State.CUT_OFF]
        return max(named + cut_off, key=lambda row: row["began"], default=None)


def _summary(step: Json) -> Json:
    """`version` changes with the texts, which it has only if the step has any."""
    row = {name: step[name] for name in _FACTS if step.get(name) is not None}
    if texts := [step[name] for name in _TEXTS if step.get(name)]:
        start = texts[0] if isinstance(texts[0], str) else texts[0][0]
        gist = start.removeprefix(step.get("name", "")) if texts[0] is step.get("shown") else start
        row["gist"] = " ".join(gist[:_LONGEST_GIST].split()) + "…" * (len(gist) > _LONGEST_GIST)
        row["version"] = crc32(ascii(texts).encode())
    return row


def _row_for(question: Question) -> Json:
    return {"key": question.id, "run": question.asked, "order": 0, "began": question.asked, "name": question.name}


def _use(steps: list[Json], unknown: int = 0) -> Json:
    """The sums of what these used, in the form of an event's. Nothing if none of them can have been billed."""
    billed = [step for step in steps if "input" in step]
    if not (billed or unknown):
        return {}
    sums = {name: sum([step.get(name) or 0 for step in billed]) for name in ("input", "output", "cost")}
    sums["unpriced"] = sum([step.get("cost") is None for step in billed])
    sums["estimated"] = sum([step["kind"] == Kind.TRY or step.get("is_estimate", False) for step in billed])
    return {"use": sums | {"unknown": unknown}}


def _goes_on(before: Json, wait: Json) -> bool:
    if (before["waits_for"], before.get("id")) != (wait["waits_for"], wait.get("id")):
        return False
    is_of_earlier_run = before["run"] != wait["run"]
    return "ended" not in before or is_of_earlier_run or wait["began"] - before["ended"] <= _SAME_WAIT_MS


def _end_of_wait(wait: Json, call: Json, resumed: int) -> int:
    """For one that ended while its event was in no process: the last answer, its own end, or the next run's start."""
    answers = [each["at"] for each in call.get("answers", ()) if each["role"] == wait.get("role")]
    own_end: int = (wait["waits_for"] == "timer" and wait["until"]) or max(answers, default=resumed)
    return min(own_end, resumed) if own_end >= wait["began"] else resumed
