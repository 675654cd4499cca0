"""`kavach events`, with `retry`, `drop` and `forget`."""

from argparse import Namespace

from kavach.agents.stores.rows import Entry, EventRow
from kavach.cli.stored import the_one, when, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone
from kavach.interp.printing import show_plainly


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit]) -> list[str]:
        if options.action == "forget":
            return _forget(visits, options.subject, options.of)
        events = [(visit, row) for visit in visits for row in _unended(visit)]
        if options.action is None:
            if not events:
                terminal.say("No event is unfinished.")
            failed = [(visit, row) for visit in visits for row in visit.store.find(EventRow, state="failed")]
            events += [event for event in failed if _doubts(*event)]
            return [line for event in events for line in ["", *_described(*event)]][1:]
        found = [(visit, row) for visit, row in events if _id(row) == options.subject]
        visit, row = the_one(found, f"unfinished event `{options.subject}`", "events")
        if visit.is_running(row):
            raise NotDone(f"a live process is running event `{_id(row)}`", "let it end, or stop that process first")
        if options.action == "retry":
            return [f"{_id(row)} runs again {visit.retry(row)}: {row.shown}"]
        return _remove(visit, row, f"dropped {_id(row)}")

    return with_stores(options, terminal, work)


def _unended(visit: Visit) -> list[EventRow]:
    return sorted([row for state in ("unfinished", "aside") for row in visit.store.find(EventRow, state=state)])


def _id(row: EventRow) -> str:
    return f"{row.agent}-{row.id}"


def _described(visit: Visit, row: EventRow) -> list[str]:
    if visit.is_running(row):
        state, why = "is running", ""
    elif row.state == "failed":
        state, why = "has failed", "sending it again asks an operator about the call in doubt"
    elif row.is_set_aside:
        state, why = row.set_aside_text, row.why_set_aside
    else:
        state, why = "is unfinished", visit.why_unfinished(row)
    return [
        f"{_id(row)} {state}",
        f"  event     {row.shown}",
        f"  began     {when(row.began)}",
        *([f"  version   {version}"] if (version := visit.version(row)) else []),
        *([f"  why       {why}"] if why else []),
        *[f"  waits     for {request.role} to answer {request.id}" for request in visit.waiting(event=row.id)],
        *[f"  in doubt  {entry.shown}" for entry in _doubts(visit, row)],
    ]


def _doubts(visit: Visit, row: EventRow) -> list[Entry]:
    """In a running event, a call that has started and that no operator is asked about is only in flight."""
    asked = {request.key for request in visit.requests(event=row.id)}
    return [
        entry
        for entry in sorted(visit.store.find(Entry, event=row.id), key=lambda entry: entry.number)
        if entry.doubt == "open" and (entry.state == "ended" or entry.key in asked or not visit.is_running(row))
    ]


def _remove(visit: Visit, row: EventRow, what: str) -> list[str]:
    doubts = _doubts(visit, row)
    visit.remove(row)
    return [f"{what}: {row.shown}", *[f"in doubt, and may have happened: {entry.shown}" for entry in doubts]]


def _forget(visits: list[Visit], key: str, of: str | None) -> list[str]:
    """A key is stored as it prints in code, and a shell takes the quotes off a text."""
    found = [
        (visit, row)
        for visit in visits
        for spelling in (key, show_plainly(key))
        for row in visit.store.find(EventRow, once=spelling)
        if of in (None, row.agent, f"{row.agent}.{row.handler}")
    ]
    if not found:
        raise NotDone(f"no event{f' of `{of}`' if of else ''} has the key {key}")
    if len(found) > 1:
        handlers = sorted({f"`--of {row.agent}.{row.handler}`" for _, row in found})
        hint = f"add {' or '.join(handlers)}" if len(handlers) > 1 else "name the agent's folder, after the key"
        raise NotDone(f"{len(found)} events have the key {key}", hint)
    visit, row = found[0]
    if row.ended is None:
        hint = f"let it end, or give it up with `kavach events drop {_id(row)}`"
        raise NotDone(f"event `{_id(row)}` has the key {key}, and has not ended", hint)
    return _remove(visit, row, f"forgot the key {row.once}")
