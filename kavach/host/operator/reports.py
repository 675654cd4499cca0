"""The outcomes of an operator's actions as JSON. A server and the Python API give the same."""

from typing import Any

from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import ApprovalRow, Case, EventRow, Order
from kavach.agents.wording import moment
from kavach.host.operator.backups.actions import BackedUp, Restored
from kavach.host.operator.backups.copies import Put
from kavach.host.operator.cancelling import Cancelled
from kavach.host.operator.deploys import Outlook
from kavach.host.operator.erasure.erase import Erased
from kavach.host.operator.events import standing
from kavach.host.operator.pausing import Paused
from kavach.host.operator.visit import Visit

Json = dict[str, Any]


def of_agent(agent: str, visit: Visit | None) -> Json:
    """It has no `visit` until it has started."""
    if visit is None:
        return {"agent": agent, "paused": None, "is_live": False, "unfinished": 0, "stopped": 0}
    store = visit.store
    return {
        "agent": agent,
        "paused": _of_order(pause_in(store.find)),
        "is_live": visit.is_live,
        "unfinished": store.count(EventRow, state="unfinished") + store.count(EventRow, state="aside"),
        "stopped": store.stopped(),
    }


def of_event(visit: Visit, row: EventRow) -> Json:
    state, why = standing(visit, row)
    requests = [each for each in visit.store.find(ApprovalRow, event=row.id) if not each.answer]
    return {
        "id": row.name,
        "event": row.shown,
        "began": moment(row.began),
        "version": row.program or None,
        "state": state.value,
        "why": why or None,
        "requests": [each.id for each in visit.waiting(event=row.id)] if requests else [],
    }


def of_pause(agent: str, paused: Paused) -> Json:
    calls = [{"event": f"{agent}-{entry.event}", "call": entry.shown or entry.name} for entry in paused.under_way]
    return {"agent": agent, "paused": _of_order(paused.order), "changed": paused.is_new, "under_way": calls}


def of_cancel(event: Cancelled) -> Json:
    return {
        "id": event.id,
        "event": event.shown,
        "done": event.done,
        "in_doubt": list(map(_of_doubt, event.in_doubt)),
        "withdrawn": event.withdrawn,
        "going_on": event.going_on,
    }


def of_erasure(erased: Erased) -> Json:
    remains = [
        {
            "place": each.place,
            "table": each.table or None,
            "events": list(each.events),
            "is_part": each.is_part,
            "trouble": each.trouble or None,
        }
        for each in erased.remains
    ]
    return {
        "events": erased.events,
        "cancelled": erased.cancelled,
        "conversations": erased.conversations,
        "notes": erased.notes,
        "state_entries": erased.state_entries,
        "signals": erased.signals,
        "audit_entries": erased.entries,
        "mentions": erased.mentions,
        "histories": [each._asdict() | {"until": moment(each.until)} for each in erased.histories],
        "in_doubt": list(map(_of_doubt, erased.doubts)),
        "was_searched": erased.was_searched,
        "remains": remains,
    }


def of_backup(path: str, backup: BackedUp) -> Json:
    return {"file": path, **backup._asdict(), "made": moment(backup.made)}


def of_restore(restored: Restored) -> Json:
    agents = {agent: _of_put(put) for agent, put in restored.agents.items()}
    return {"made": moment(restored.made), "agents": agents, "untouched": restored.untouched}


def of_outlook(outlook: Outlook) -> Json:
    events = [
        each._asdict()
        | {"version": each.version or None, "fate": each.fate.value, "why": each.why or None}
        | {"warnings": list(each.warnings)}
        for each in outlook.events
    ]
    refusals = [each._asdict() for each in outlook.refusals]
    doubts = [{"id": each.id, "call": each.event, "why": each.why} for _, each in outlook.doubts]
    found: Json = {"version": outlook.version, "is_safe": outlook.is_safe}
    for member, kind in (("histories", "history"), ("states", "state")):
        found[member] = [{"agent": agent, "why": why} for agent, of, why in outlook.warnings if of == kind]
    return found | {"refusals": refusals, "events": events, "doubts": doubts}


def _of_order(order: Order | None) -> Json | None:
    return {"by": order.who, "at": moment(order.at), "reason": order.reason} if order else None


def _of_doubt(case: Case) -> Json:
    return {"id": case.asked_as, "call": case.shown, "call_key": case.call_key}


def _of_put(put: Put) -> Json:
    merged = put.merged
    return {
        "has_forgotten": merged.is_blind,
        "asks": put.asks,
        "outdated": merged.outdated,
        "erase_again": merged.has_erasures or merged.is_blind,
        "left_behind": merged.left_behind,
        "replaced": put.replaced or None,
        "log_copy": put.log_copy or None,
    }
