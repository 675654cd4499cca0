"""Faults that Kavach has had or could have, put in on purpose by patching it. The simulator must find each."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import count
from typing import Any, NamedTuple
from unittest.mock import patch

from kavach.agents import answers, local
from kavach.agents.events import fitting
from kavach.agents.events.event import Event
from kavach.agents.events.roster import Roster
from kavach.agents.events.tending import Tending
from kavach.agents.gate import doubt, pausing, repeats
from kavach.agents.gate.admission import Admission
from kavach.agents.gate.asking import Asking
from kavach.agents.gate.call_keys import CallKeys
from kavach.agents.gate.repeats import Repeats
from kavach.agents.gate.rooms import LocalRooms
from kavach.agents.stores.rows import WHOLE_AGENT, Case, Charge, Declared, Order, Remove
from kavach.host.operator import pausing as commands
from kavach.host.operator.backups import merging
from tests.simulator.plan import Plan

Patch = AbstractContextManager[object]


class Fault(NamedTuple):
    put_back: Callable[[], Patch]
    breaks: str  # the promise, as the judge names it
    may_show: Callable[[Plan], object]  # only saves the time of histories in which it cannot
    first_seed: int = 0  # at which the search begins. That too only saves time


def around(owner: object, name: str, wrapper: Callable[..., Any]) -> Patch:
    """`wrapper` is given the real function, and then its arguments."""
    real = getattr(owner, name)
    return patch.object(owner, name, lambda *args: wrapper(real, *args))


def a_504_is_no_doubt() -> Patch:
    return around(
        doubt,
        "_may_have_happened",
        lambda real, call, value, problem: problem is not None and real(call, value, problem),
    )


def a_repeat_gets_a_new_call_key() -> Patch:
    numbers = count()
    return around(CallKeys, "take", lambda real, *args: f"{real(*args)[:32]}{next(numbers)}")


def raising_a_threshold_releases_a_request() -> Patch:
    return around(Admission, "_get_approvals", lambda real, admission: admission._needs() and real(admission))


def a_denial_is_forgotten() -> Patch:
    return around(Asking, "keep_denial", lambda *_: None)


def a_changed_window_resets_its_total() -> Patch:
    def load(real: Any, limits: Any, plan: Any, storage: Any, writes: Any) -> Any:
        windows = Declared("windows", str([limit.window for limit in limits]))
        if writes.find(Declared, name=windows.name) != [windows]:
            writes.store.commit([windows, Remove(Charge, "event", 0)])
        return real(limits, plan, storage, writes)

    return around(local, "load_totals", load)


def doubt_ends_with_its_event() -> Patch:
    def leave(real: Any, event: Event) -> list[Case]:
        event.gate.cases.change(*[Remove(Case, "id", case.id) for case in real(event)])
        return []

    return around(Event, "_leave_doubts", leave)


def a_safe_repeat_waits_for_an_operator() -> Patch:
    return around(Repeats, "_repeats", lambda real, repeats, case: real(repeats, case._replace(is_idempotent=0)))


def a_crash_leaves_no_doubt() -> Patch:
    return around(local.LocalAgent, "_file_cut_off", lambda *_: None)


def a_pause_holds_no_call_back() -> Patch:
    return around(pausing, "holds_back", lambda _, orders, event: any(order.event == event for order in orders))


def a_cancelled_event_goes_on() -> Patch:
    def cancel(_: Any, roster: Roster, order: Order) -> None:
        roster._writes.write(Remove(Order, "event", order.event))

    return around(Roster, "cancel", cancel)


def a_resume_puts_no_deadline_off() -> Patch:
    return around(commands, "Resume", lambda *_: Remove(Order, "event", WHOLE_AGENT))


def a_restore_goes_on_from_old_numbers() -> Patch:
    return around(merging, "_first_number", lambda *_: 0)


def a_restore_asks_nothing() -> Patch:
    return around(repeats, "why_it_may_have_happened", lambda *_: "")


def one_person_approves_twice() -> Patch:
    return around(answers, "why_not_again", lambda *_: None)


def no_earlier_version_is_kept() -> Patch:
    return around(fitting._Versions, "get", lambda *_: None)


def a_parked_sender_gets_no_news() -> Patch:
    return around(Tending, "_news_of_sends", lambda _, __: [])


def a_room_is_never_full() -> Patch:
    return around(LocalRooms, "is_full", lambda *_: False)


def _asks(plan: Plan) -> bool:
    return plan.edition.rules.threshold == 100 and plan.claims[0].amount > 100


def _is_edited(plan: Plan) -> bool:
    return plan.stop_rate > 0.1 and plan.edit_rate > 0.5 and plan.steps > 20 and not plan.order_rate


def _is_restored(plan: Plan) -> bool:
    return bool(plan.stop_rate > 0.1 and plan.restore_rate and plan.steps > 20)


def _is_plain(plan: Plan) -> bool:
    return not (plan.edit_rate or plan.order_rate or plan.restore_rate or plan.edition.rules.limit)


_TWICE = "nothing is paid twice"
FAULTS = [
    Fault(a_504_is_no_doubt, _TWICE, lambda plan: not plan.edition.is_idempotent),
    Fault(a_repeat_gets_a_new_call_key, _TWICE, lambda plan: plan.edition.is_idempotent),
    Fault(
        raising_a_threshold_releases_a_request,
        "a request stands",
        lambda plan: _is_edited(plan) and plan.edits_only_rules and _asks(plan) and not plan.terms.cancels_calls,
        52605,
    ),
    Fault(a_denial_is_forgotten, "a denial stands", lambda p: p.denial_rate > 0.5 and _asks(p) and _is_plain(p), 17161),
    Fault(
        a_changed_window_resets_its_total,
        "nothing is paid past a limit",
        lambda plan: _is_edited(plan) and plan.edition.rules.limit and not plan.edition.rules.threshold,
        14_691,
    ),
    Fault(doubt_ends_with_its_event, "no payment goes unseen", lambda plan: plan.edition.kind == "plain"),
    Fault(a_safe_repeat_waits_for_an_operator, "safe calls need no operator", lambda plan: plan.is_safe),
    Fault(a_crash_leaves_no_doubt, _TWICE, lambda plan: plan.stop_rate and not plan.edition.is_idempotent),
    Fault(a_pause_holds_no_call_back, "no call starts in a pause", lambda plan: plan.order_rate > 0.1),
    Fault(a_cancelled_event_goes_on, "no call starts after a cancel", lambda plan: plan.order_rate and _asks(plan)),
    Fault(a_resume_puts_no_deadline_off, "deadlines stand still in a pause", lambda p: p.order_rate and _asks(p)),
    Fault(a_restore_goes_on_from_old_numbers, "no id is used twice", _is_restored, 87),
    Fault(
        a_restore_asks_nothing,
        _TWICE,
        lambda p: _is_restored(p) and p.terms.has_keys and not p.edition.is_idempotent and not p.order_rate,
        708,
    ),
    Fault(
        one_person_approves_twice,
        "two approvals are two people",
        lambda plan: plan.edition.rules.people > 1 and _asks(plan) and _is_plain(plan) and not plan.denial_rate,
        3551,
    ),
    Fault(
        no_earlier_version_is_kept,
        "a deploy goes as foretold",
        lambda plan: _is_edited(plan) and _asks(plan) and not plan.edits_only_rules,
        593,
    ),
    Fault(a_parked_sender_gets_no_news, "no wake is lost", lambda plan: plan.edition.has_front and _asks(plan)),
    Fault(
        a_room_is_never_full,
        "calls in flight keep to `held`",
        lambda plan: plan.edition.rules.held and plan.edition.kind == "split",
    ),
]
