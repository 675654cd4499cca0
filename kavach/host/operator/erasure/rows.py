"""What erasure does to a store's events, cases, totals and signals."""

import json
from collections.abc import Collection, Iterator

from kavach.agents.finished_call import Approval
from kavach.agents.gate.limit_keys import hidden_key, normal_key
from kavach.agents.journal.sources import unneeded
from kavach.agents.stores.briefs import with_brief
from kavach.agents.stores.cases import key_row, without_call
from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.restored import erased_mark
from kavach.agents.stores.rows import (
    SERVED,
    ApprovalRow,
    Case,
    CaseState,
    Change,
    Charge,
    EventRow,
    Holder,
    Key,
    Order,
    Reader,
    Remove,
    Source,
    Update,
    clear_journal,
    forget_event,
)
from kavach.agents.stores.running import News, Room
from kavach.agents.stores.signals import Signal
from kavach.host.operator.erasure.holdings import Holdings
from kavach.host.operator.erasure.tables import SchemaTables
from kavach.host.operator.erasure.wanted import ERASED, Wanted

_NO_RESULT = json.dumps({"message": "it has happened, and its result has been erased", "context": []})


def without_arguments(shown: str) -> str:
    name, _, arguments = shown.partition("(")
    return shown if arguments == ")" else f"{name}({ERASED})"


def removing_events(held: Holdings, events: Collection[int]) -> Iterator[Change]:
    """A key stays as its hash. A send that would otherwise be made again keeps a row without values."""
    find = held.visit.store.find
    tables = [Reader, Holder, Order, ClosedRequest, *[News] * isinstance(held.store, SchemaTables)]
    for event in events:
        yield erased_mark(event)
        yield from [Remove(table, "event", event) for table in tables]
        row = next(iter(find(EventRow, id=event)), None)
        if row and row.effects and not row.given_key and not (row.once or "").startswith(SERVED):
            wiped = {"arguments": "{}", "parameters": "{}", "note": "", "ended_by": "", "senders": ""}
            left: dict[str, int | str] = {"state": "done", "shown": without_arguments(row.shown), "result": _NO_RESULT}
            yield from [*clear_journal(event), Update(EventRow, {"id": event}, {**wiped, **left})]
            continue
        yield from forget_event(event)
        if row and row.given_key and not find(Key, hash=key_row(row).hash, handler=row.handler):
            yield key_row(row)


def cases_of(held: Holdings, events: Collection[int]) -> list[Case]:
    sql = f"SELECT {', '.join(Case._fields)} FROM @.cases WHERE event IN"
    return [Case(*row) for row in held.store.among(sql, events)]


def emptying_cases(held: Holdings, cases: list[Case], wanted: Wanted, gone: Collection[str]) -> Iterator[Change]:
    """A case that may still bind a call keeps its hashes. `gone` are the conversations that are removed."""
    named = {id for (id,) in held.store.run("SELECT case_id FROM @.entries WHERE case_id <> ''")} if cases else set()
    for case in cases:
        waiting, shown = held.visit.store.find(ApprovalRow, about=case.id), without_arguments(case.shown)
        yield Update(ClosedRequest, {"about": case.id}, {"why": ""})  # which quotes the call
        if case.state in (CaseState.CLOSED, CaseState.VOID) and not waiting and case.id not in named:
            yield Remove(Case, "id", case.id)
            continue
        values: dict[str, int | str] = {"shown": shown, "reason": case.reason and f"not approved by {case.role}"}
        values["attempts"] = _without_reasons(without_call(case.attempts))
        if case.result not in ("", '{"ok":null}', '{"ok": null}'):
            values["result"] = _NO_RESULT
        if case.conversation in gone or wanted.without(case.conversation) != case.conversation:
            values["conversation"] = ""
        yield Update(Case, {"id": case.id}, values)
        for request in waiting:
            doubt = request.doubt and json.dumps(json.loads(request.doubt) | {"call": shown})
            why = request.why.replace(case.shown, shown)
            searched = with_brief(request._replace(doubt=doubt)).searched
            yield Update(ApprovalRow, {"id": request.id}, {"why": why, "doubt": doubt, "searched": searched})


def _without_reasons(attempts: str) -> str:
    """An approval is a role and a name, and unless an earlier release stored it, a time and a reason."""
    tries = json.loads(attempts)
    return json.dumps([[began, [each[:3] + [""] * len(each[3:]) for each in given]] for began, given in tries])


def hiding_keys(held: Holdings, wanted: Wanted, has_events: bool) -> Iterator[Change]:
    """A total that is kept under the value goes on under its hash, where limits look too."""
    folded = wanted.folded

    def has_it(key: str) -> bool:
        return any(each.is_in(key) if has_events else each.without(key) != key for each in (folded, wanted))

    keys = {key for each in (folded, wanted) for (key,) in held.store.holding(each, "DISTINCT key", "charges", "key")}
    for key in filter(has_it, sorted(keys)):
        if (hidden := hidden_key(normal_key(key))) != key:
            yield Update(Charge, {"key": key}, {"key": hidden})
    if not held.visit.is_live and not isinstance(held.store, SchemaTables):  # a kill has left these
        yield from [Remove(Room, "id", room.id) for room in held.visit.store.find(Room) if has_it(room.key)]


def blanking_mentions(held: Holdings, wanted: Wanted, events: Collection[int]) -> Iterator[Change]:
    """In orders, and the rows of other events. What one needs in order to go on, or to be known again, stays."""
    if not wanted.is_searchable:
        return
    for id, state, shown, result in held.store.holding(wanted, "id, state, shown, result", "events", "shown", "result"):
        new: dict[str, int | str] = {"shown": wanted.without(shown), "result": wanted.without_in_json(result or "")}
        stored = json.loads(result) if result and state == "cancelled" else {}
        if (why := wanted.without_in_reason(stored.get("message", ""))) != stored.get("message", ""):
            new["result"] = json.dumps(stored | {"message": why})
        if state in ("done", "cancelled") and id not in events and [*new.values()] != [shown, result or ""]:
            yield Update(EventRow, {"id": id, "state": state}, new)
    for order in held.visit.store.find(Order):
        if order.event not in events and (why := wanted.without_in_reason(order.reason)) != order.reason:
            yield Update(Order, {"event": order.event, "reason": order.reason}, {"reason": why})
    cases = held.store.holding(wanted, "id, event, state, shown, reason", "cases", "shown", "reason")
    for id, event, state, *texts in cases:
        if event not in events and state != CaseState.OPEN and (blanked := [*map(wanted.without, texts)]) != texts:
            yield Update(Case, {"id": id}, dict(zip(("shown", "reason"), blanked, strict=True)))
    for id, event, state, attempts in held.store.holding(wanted, "id, event, state, attempts", "cases", "attempts"):
        if event not in events and state != CaseState.OPEN and _is_in_call(wanted, attempts):
            yield Update(Case, {"id": id, "attempts": attempts}, {"attempts": without_call(attempts)})


def _is_in_call(wanted: Wanted, attempts: str) -> bool:
    return any(wanted.without(text) != text for _, _, *kept in json.loads(attempts) for text in kept)


def blanking_closed_requests(held: Holdings, wanted: Wanted, events: Collection[int]) -> Iterator[Change]:
    """Those of other events."""
    if not wanted.is_searchable:
        return
    columns = "call", "why", "text", "answers"
    for row in held.store.holding(wanted, ", ".join(ClosedRequest._fields), "closed_requests", *columns):
        old = ClosedRequest(*row)
        given = [Approval(*each) for each in json.loads(old.answers)]
        answers = [each._replace(reason=wanted.without_in_reason(each.reason)) for each in given]
        text = wanted.without_in_reason(old.text) if old.who else wanted.without(old.text)
        texts = wanted.without(old.call), wanted.without(old.why), text, json.dumps(answers)
        if old.event not in events and texts != tuple(getattr(old, column) for column in columns):
            yield Update(ClosedRequest, {"id": old.id, "asked": old.asked}, dict(zip(columns, texts, strict=True)))


def removing_signals(held: Holdings, events: Collection[int]) -> list[Change]:
    """Those that these events have sent. A waiter for which one is held goes on waiting."""
    return [Remove(Signal, "id", id) for (id,) in held.store.among("SELECT id FROM @.signals WHERE event IN", events)]


def blanking_signals(held: Holdings, wanted: Wanted, events: Collection[int]) -> Iterator[Change]:
    """Those of other events. One that then fits no waiter is reported and left, as any misfit is."""
    for id, event, value, why in held.store.holding(wanted, "id, event, value, why", "signals", "value", "why"):
        new: dict[str, int | str] = {"value": wanted.without_in_value(value), "why": wanted.without(why)}
        if event not in events and [*new.values()] != [value, why]:
            yield Update(Signal, {"id": id}, new)


def dropping_sources(held: Holdings, wanted: Wanted) -> list[Change]:
    """The copies of the program that spell the value out, and that no event needs. Each start stores its own again."""
    store = held.visit.store
    if held.visit.is_live or isinstance(held.store, SchemaTables):
        return []
    spelling = [Remove(Source, "version", row.version) for row in store.find(Source) if wanted.is_in(row.files)]
    return [change for change in unneeded(store, running="") if change in spelling]
