"""`kavach events`, with `retry`, `drop` and `forget`."""

import heapq
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from time import time_ns

from kavach.agents.digests import hashed
from kavach.agents.journal.happened import effects_of
from kavach.agents.schedules.timetable import timetable_in
from kavach.agents.stores.cases import key_row
from kavach.agents.stores.orders import pause_in, paused_text
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.rows import KEPT_FOR_MS, NEVER, Case, Change, EventRow, Key
from kavach.agents.stores.seen_mail import SeenMail
from kavach.agents.wording import one_line, when
from kavach.cli.stored import operator_of, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.acts import Act, commit_act, logged
from kavach.host.operator.events import UNENDED, State, standing, unfinished_event
from kavach.host.operator.logs import agent_of
from kavach.host.operator.places import Places
from kavach.host.operator.read_ahead import for_page
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone
from kavach.interp.printing import show_plainly

_STATES = {
    State.RUNNING: "is running",
    State.WAITING: "is unfinished",
    State.PAUSED: "is paused",
    State.CANCELLING: "is being cancelled",
    State.STOPPED: "is stopped",
}
_PAGE = 500
_MOST_FAILED = 20  # that are named
_MOST_UNREAD = 100
_ENDS = {"failed": "has failed", "cancelled": "was cancelled"}


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit], places: Places) -> list[str]:
        if options.action is None:
            return _list(visits, len(visits) >= len(places.folders), terminal)
        who = operator_of(options)
        if options.action == "forget":
            return _forget(visits, options.subject, options.of, who)
        visit, row = unfinished_event(visits, options.subject, [*UNENDED, *["failed"] * (options.action == "retry")])
        if visit.is_running(row) or (visit.is_live and row.parked_until):
            hint = f"let it end, or end it with `kavach events cancel {row.name}`"
            raise NotDone(f"a live process is running event `{row.name}`", hint)
        with logged(visit, Act(who, options.action, row.id)) as entry:
            return _retry(visit, row, entry) if options.action == "retry" else _drop(visit, row, entry, terminal)

    return with_stores(options, terminal, work)


def _list(visits: list[Visit], is_whole: bool, terminal: Terminal) -> list[str]:
    for visit in visits:
        if pause := pause_in(visit.store.find):
            terminal.say(one_line(f"{agent_of(visit)} {paused_text(pause)}."))
    found = [line for visit in visits for lines in _listed(visit) for line in ["", *lines]][1:]
    for visit in visits:
        _say_failed(visit, terminal)
        _say_schedules(visit, terminal)
        _say_unread(visit, terminal)
    if ids := [case.asked_as for visit in visits for case in visit.doubts()]:
        how = "Look each up, and answer with `kavach settle`, `approve` or `deny`"
        terminal.say(one_line(f"In doubt: {', '.join(ids)}. {how}."))
    elif not found and is_whole:
        terminal.say("No event is unfinished.")
    return found


def _say_failed(visit: Visit, terminal: Terminal) -> None:
    """Of the events that nobody waited for."""
    for origin in Origin:
        if count := visit.store.count(EventRow, state="failed", token=origin.value):
            rows = visit.store.first(EventRow, _MOST_FAILED, "id", 0, NEVER, state="failed", token=origin.value)
            names = ", ".join([row.name for row in rows]) + f" and {count - len(rows):,} more" * (count > len(rows))
            terminal.say(f"Failed, from a {origin.strip()}: {names}. `kavach events retry ID` tries one again.")


def _say_schedules(visit: Visit, terminal: Terminal) -> None:
    for handler, line in timetable_in(visit.store).lines.items():
        from kavach.agents.schedules import wording

        terminal.say(one_line(wording.standing(f"{agent_of(visit)}.{handler}", line, visit.now)))


def _say_unread(visit: Visit, terminal: Terminal) -> None:
    """Of the messages in mailboxes that have lately made no event."""
    rows = visit.store.first(SeenMail, NEVER, "reported", time_ns() // 1_000_000 - KEPT_FOR_MS, NEVER)
    for row in rows[-_MOST_UNREAD:]:
        terminal.say(one_line(f"Message {row.hash[:8]} for {agent_of(visit)}.{row.handler} made no event. {row.note}"))
    if earlier := rows[:-_MOST_UNREAD]:
        terminal.say(f"So did {len(earlier):,} earlier ones.")


def _unended(visit: Visit) -> Iterator[EventRow]:
    """The oldest first, read a page at a time."""

    def with_state(state: str) -> Iterator[EventRow]:
        after = 0
        while rows := visit.store.first(EventRow, _PAGE, "id", after + 1, NEVER, state=state):
            yield from rows
            after = rows[-1].id

    return heapq.merge(*map(with_state, UNENDED), key=lambda row: row.id)


def _listed(visit: Visit) -> list[list[str]]:
    """Each unfinished event, then each that has ended with a call in doubt."""
    doubts: dict[int, list[Case]] = {}
    for case in visit.doubts():
        doubts.setdefault(case.event, []).append(case)
    found, unended = [], _unended(visit)
    while page := list(islice(unended, _PAGE)):
        ahead = for_page(visit, page)
        found += [_described(ahead, row, doubts.pop(row.id, [])) for row in page]
    for event, cases in doubts.items():
        rows = visit.store.find(EventRow, id=event)
        found += [
            _described(visit, rows[0], cases)
            if rows
            else [f"{cases[0].agent}-{event} has ended", *map(_in_doubt, cases)]
        ]
    return found


def _described(visit: Visit, row: EventRow, doubts: list[Case]) -> list[str]:
    if row.ended is None:
        found, why = standing(visit, row)
        state = _STATES.get(found, row.set_aside_text)
    else:
        state, why = _ENDS.get(row.state, "has ended"), ""
    waits = [request for request in visit.waiting(event=row.id) if request.until != NEVER]
    return [
        f"{row.name} {state}",
        f"  event     {row.shown}",
        f"  began     {when(row.began)}",
        *([f"  version   {row.program}"] if row.program else []),
        *([f"  why       {why}"] if why else []),
        *[f"  waits     for {request.role} to answer {request.id}" for request in waits],
        *map(_in_doubt, doubts),
    ]


def _in_doubt(case: Case) -> str:
    return f"  in doubt  {case.shown}"


def _retry(visit: Visit, row: EventRow, entry: list[Change]) -> list[str]:
    lifted = [f"asks again, though {case.who} had denied it: {case.shown}" for case in visit.lift_denials(row)]
    if not row.arguments:
        visit.store.commit(entry)
        return [
            f"{row.name} runs again when it is next sent, as its secret arguments are not kept: {row.shown}",
            *lifted,
        ]
    return [f"{row.name} runs again {visit.retry(row, entry)}: {row.shown}", *lifted]


def _drop(visit: Visit, row: EventRow, entry: list[Change], terminal: Terminal) -> list[str]:
    effects, doubts = effects_of(visit.store.find, row), _left_in_doubt(visit, row)
    visit.drop(row, entry)
    key = ", unless its arguments are the same and the service knows its call key" * bool(
        row.given_key and not row.has_old_keys
    )
    for effect in [effect for effect in effects if effect.is_effect or not row.scope]:  # a key keeps what was settled
        terminal.say(one_line(f"{effect.shown} has happened. Sending the event again repeats it{key}"), "warning")
    return [f"dropped {row.name}: {row.shown}", *doubts]


def _left_in_doubt(visit: Visit, row: EventRow) -> list[str]:
    return [f"in doubt, and may have happened: {case.shown}" for case in visit.doubts() if case.event == row.id]


def _forget(visits: list[Visit], key: str, of: str | None, who: str) -> list[str]:
    """A key is stored as it prints in code, and a shell takes the quotes off a text."""
    found = [(visit, *each) for visit in visits for each in _with_key(visit, key) if of in (None, *_owners(each[0]))]
    if not found:
        raise NotDone(f"no event{f' of `{of}`' if of else ''} has the key {key}")
    if len(found) > 1:
        choices = [_owners(kept)[1:] for _, kept, _ in found]
        by_handler = len({handler for handler, _ in choices}) == len(found)
        options = sorted({f"`--of {handler if by_handler else event}`" for handler, event in choices})
        hint = f"add {' or '.join(options)}" if len(options) > 1 else "name the agent's folder, after the key"
        raise NotDone(f"{len(found)} events have the key {key}", hint)
    visit, kept, row = found[0]
    if row is None:
        commit_act(visit, Act(who, "forget", kept.event), [kept._replace(is_free=1, round=kept.round + 1)])
        return [f"forgot the key {key}, whose event ran at {when(kept.ended)}"]
    if row.ended is None:
        hint = f"let it end, or give it up with `kavach events drop {row.name}`"
        raise NotDone(f"event `{row.name}` has the key {key}, and has not ended", hint)
    doubts = _left_in_doubt(visit, row)
    with logged(visit, Act(who, "forget", row.id)) as entry:
        visit.forget(row, entry)
    return [f"forgot the key {row.given_key}: {row.shown}", *doubts]


def _with_key(visit: Visit, key: str) -> list[tuple[Key, EventRow | None]]:
    """Each event that has it or had it, with its row while that is kept."""
    spellings = {key, show_plainly(key)}
    kept = [each for text in spellings for each in visit.store.find(Key, given=hashed(text)) if not each.is_free]
    rows = [*_unended(visit), *[row for each in kept for row in visit.store.find(EventRow, id=each.event)]]
    found: dict[tuple[str, str], tuple[Key, EventRow | None]] = {each[:2]: (each, None) for each in kept}
    found |= {key_row(row)[:2]: (key_row(row), row) for row in rows if row.given_key in spellings}
    return list(found.values())


def _owners(kept: Key) -> tuple[str, str, str]:
    """The names by which `--of` may choose it: its agent's, its handler's and its event's."""
    return kept.agent, f"{kept.agent}.{kept.handler}", f"{kept.agent}-{kept.event}"
