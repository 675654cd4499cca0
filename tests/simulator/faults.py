"""Faults that Kavach has had, put back on purpose by patching it. The simulator must find each."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import count
from typing import Any, NamedTuple
from unittest.mock import patch

from kavach.agents import local
from kavach.agents.events.event import Event
from kavach.agents.gate import doubt
from kavach.agents.gate.admission import Admission
from kavach.agents.gate.asking import Asking
from kavach.agents.gate.call_keys import CallKeys
from kavach.agents.gate.repeats import Repeats
from kavach.agents.stores.rows import Case, Charge, Declared, Remove
from tests.simulator.plan import Plan

Patch = AbstractContextManager[object]


class Fault(NamedTuple):
    put_back: Callable[[], Patch]
    breaks: str  # the promise, as the judge names it
    may_show: Callable[[Plan], object]  # only saves the time of histories in which it cannot


def _around(owner: object, name: str, wrapper: Callable[..., Any]) -> Patch:
    """`wrapper` is given the real function, and then its arguments."""
    real = getattr(owner, name)
    return patch.object(owner, name, lambda *args: wrapper(real, *args))


def a_504_is_no_doubt() -> Patch:
    return _around(
        doubt,
        "_may_have_happened",
        lambda real, call, value, problem: problem is not None and real(call, value, problem),
    )


def a_repeat_gets_a_new_call_key() -> Patch:
    numbers = count()
    return _around(CallKeys, "take", lambda real, *args: f"{real(*args)[:32]}{next(numbers)}")


def raising_a_threshold_releases_a_request() -> Patch:
    return _around(Admission, "_get_approvals", lambda real, admission: admission._needs() and real(admission))


def a_denial_is_forgotten() -> Patch:
    return _around(Asking, "keep_denial", lambda *_: None)


def a_changed_window_resets_its_total() -> Patch:
    def load(real: Any, limits: Any, plan: Any, storage: Any, writes: Any) -> Any:
        windows = Declared("windows", str([limit.window for limit in limits]))
        if writes.find(Declared, name=windows.name) != [windows]:
            writes.store.commit([windows, Remove(Charge, "event", 0)])
        return real(limits, plan, storage, writes)

    return _around(local, "load_totals", load)


def doubt_ends_with_its_event() -> Patch:
    def leave(real: Any, event: Event) -> list[Case]:
        event.gate.cases.change(*[Remove(Case, "id", case.id) for case in real(event)])
        return []

    return _around(Event, "_leave_doubts", leave)


def a_safe_repeat_waits_for_an_operator() -> Patch:
    return _around(Repeats, "_repeats", lambda real, repeats, case: real(repeats, case._replace(is_idempotent=0)))


def a_crash_leaves_no_doubt() -> Patch:
    return _around(local.LocalAgent, "_file_cut_off", lambda *_: None)


def _is_edited(plan: Plan) -> bool:
    return bool(plan.stop_rate and plan.edit_rate)


_TWICE = "nothing is paid twice"
FAULTS = [
    Fault(a_504_is_no_doubt, _TWICE, lambda plan: not plan.edition.is_idempotent),
    Fault(a_repeat_gets_a_new_call_key, _TWICE, lambda plan: plan.edition.is_idempotent),
    Fault(raising_a_threshold_releases_a_request, "a request stands", _is_edited),
    Fault(a_denial_is_forgotten, "a denial stands", lambda plan: plan.denial_rate),
    Fault(a_changed_window_resets_its_total, "nothing is paid past a limit", _is_edited),
    Fault(doubt_ends_with_its_event, "no payment goes unseen", lambda plan: plan.edition.kind == "plain"),
    Fault(a_safe_repeat_waits_for_an_operator, "safe calls need no operator", lambda plan: plan.is_safe),
    Fault(a_crash_leaves_no_doubt, _TWICE, lambda plan: plan.stop_rate and not plan.edition.is_idempotent),
]
