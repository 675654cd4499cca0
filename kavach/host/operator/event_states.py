"""The state that an event in a folder has now. Its timeline knows only what a process last wrote there."""

import json
from collections.abc import Sequence
from typing import Any

from kavach.agents.stores.rows import RETRIED
from kavach.host.operator.visit import Visit

_AMONG = "IN (SELECT value FROM json_each(?))"
_EVENTS = f"SELECT id, state, note, parked_until, parked_as FROM @.events WHERE id {_AMONG}"
_ASKING = (
    f"SELECT event FROM @.requests INDEXED BY requests_by_event WHERE event {_AMONG} AND answer = '' AND until > ?"
)


def is_open(timeline: dict[str, Any]) -> bool:
    """Whether the event's state may have changed with no word to its timeline."""
    return timeline["state"] in ("running", "stopped")


def set_states(timelines: Sequence[dict[str, Any]], visit: Visit, started: int) -> None:
    """`started` is when the last process took the folder. `ended` stands for an end of which nothing more is known."""
    ids = json.dumps([timeline["id"] for timeline in timelines])
    rows = {id: rest for id, *rest in visit.store.read(_EVENTS, ids)}
    asking = {event for (event,) in visit.store.read(_ASKING, ids, 0 if visit.is_live else visit.now)}
    for timeline in timelines:
        is_asking = timeline["id"] in asking
        if row := rows.get(timeline["id"]):
            timeline["state"] = _of_stored(visit, is_asking, *row)
        elif timeline["state"] == "running" and visit.is_live and timeline["began"] >= started:  # only memory has it
            timeline["state"] = "waiting" if is_asking else "running"
        else:
            timeline["state"] = "ended"


def _of_stored(visit: Visit, is_asking: bool, state: str, note: str, parked_until: int, parked_as: str) -> str:
    if state in ("done", "failed", "cancelled"):
        return "done" if state == "done" else "failed"
    if state == "aside" or note not in ("", RETRIED):
        return "stopped"
    if is_asking:
        return "waiting"
    if not visit.is_live:
        return "suspended"
    if parked_until:
        return "sleeping" if parked_as == "sleeping" else "waiting"
    return "queued" if note else "running"
