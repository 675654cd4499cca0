"""The timeline of one event.

A poll gets a short summary of each step that has changed since its last reply. The texts of a step are fetched when it
is opened, and the event's arguments and result when they are first shown.
"""

import re
from collections.abc import Mapping
from hashlib import blake2s
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.stores.origins import ORIGINS
from kavach.agents.stores.rows import ANY_TOKEN
from kavach.agents.wording import clipped
from kavach.host.operator.visit import Place
from kavach.host.serve.problems import Problem
from kavach.host.ui import values
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.events import viewer_of
from kavach.host.ui.stores import Stores
from kavach.host.ui.timeline import contents
from kavach.host.ui.timeline.present import present_of
from kavach.host.ui.timeline.stored import stored_steps
from kavach.host.ui.timeline.summaries import summaries, totals

_MOST_REMEMBERED = 100  # replies
_LONGEST_SHOWN = 160  # characters of the send, in the heading


class _Found(NamedTuple):
    """An event that a person may see, and where its timeline is."""

    place: Place
    event: Json


class Replies:
    """What the latest replies held, so that the next can leave out the steps that a browser has. For one thread."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], dict[str, str]] = {}  # by event and stamp, a hash of each step by its key

    def changes(self, event: str, seen: str, stamp: str, steps: list[Json]) -> Json:
        """The steps that differ from those of the reply `seen`, and the keys that are gone. If it is unknown, all."""
        hashes = {step["key"]: _hashed(step) for step in steps}
        before = self._held.get((event, seen))
        self._held[event, stamp] = hashes
        if len(self._held) > _MOST_REMEMBERED:
            del self._held[next(iter(self._held))]
        if before is None:
            return {"steps": steps, "is_whole": True}
        changed = [step for step in steps if before.get(step["key"]) != hashes[step["key"]]]
        return {"steps": changed, "gone": [key for key in before if key not in hashes]}


def routes(api: Api) -> list[Route]:
    replies = Replies()

    async def polled(request: Request) -> Json:
        seen = request.query_params.get("seen", "")
        return await api.read(timeline, api.who(request), request.path_params["id"], seen, replies)

    async def step(request: Request) -> Json:
        key = request.query_params.get("key", "")
        return await api.read(step_of, api.who(request), request.path_params["id"], key)

    async def arguments(request: Request) -> Json:
        return await api.read(arguments_of, api.who(request), request.path_params["id"], request.query_params)

    async def result(request: Request) -> Json:
        return await api.read(result_of, api.who(request), request.path_params["id"])

    parts = {"": polled, "/step": step, "/arguments": arguments, "/result": result}
    return [route("GET", f"/api/events/{{id}}{path}", work) for path, work in parts.items()]


def timeline(stores: Stores, person: Person, id: str, seen: str, replies: Replies) -> Json:
    """Only its `stamp`, if that is the one which the browser has `seen`."""
    place, event = _find(stores, person, id)
    present = present_of(place, event)
    stamp = _hashed([event, present, person])
    if stamp == seen:
        return {"stamp": stamp}
    with stores.timelines(place) as kept:
        stored = stored_steps(kept, event["id"])
    steps = summaries(stored, present, person)
    facts = {name: event[name] for name in ("name", "state", "began")}
    facts["ended"] = None if event["state"] == "ended" else event["ended"]
    facts |= {"shown": clipped(event["shown"], _LONGEST_SHOWN), "is_cancelled": present.is_cancelled}
    facts |= {"has_result": bool(event["result"]), "version": _hashed([event["shown"], event["result"]])}
    facts |= _origin(event["token"], person) | totals(event, stored, steps)
    return {"stamp": stamp, "event": facts} | replies.changes(id, seen, stamp, steps)


def step_of(stores: Stores, person: Person, id: str, key: str) -> Json:
    place, event = _find(stores, person, id)
    with stores.timelines(place) as kept:
        found = [step for step in stored_steps(kept, event["id"]) if step["key"] == key]
    if not found:
        raise Problem(404, "this step is no longer kept")
    return {"parts": contents.of_step(found[0])}


def arguments_of(stores: Stores, person: Person, id: str, query: Mapping[str, str]) -> Json:
    place, event = _find(stores, person, id)
    with stores.timelines(place) as kept:
        arguments = kept.arguments(event["id"]) if kept else None
    return values.reply(contents.of_arguments(arguments, event["shown"]), query)


def result_of(stores: Stores, person: Person, id: str) -> Json:
    place, event = _find(stores, person, id)
    with stores.timelines(place) as kept:
        return contents.of_result(event, stored_steps(kept, event["id"]))


def _find(stores: Stores, person: Person, id: str) -> _Found:
    """One that the person may not see is refused as if there were none."""
    named = re.fullmatch(r".+-([0-9]{1,18})", id)
    for place in stores.holding(id) if named else ():
        assert named is not None
        viewer = viewer_of(person, place, int(named[1]))
        with stores.timelines(place) as kept:
            rows = [row for row in kept.event(int(named[1]), viewer) if row["name"] == id] if kept else []
        if rows:
            place.add_states(rows)
            return _Found(place, rows[0])
    is_off = not stores.project.deployment.history
    raise Problem(404, "no timeline of this event is kept, or it is not yours to see", is_off=is_off)


def _origin(token: str, person: Person) -> Json:
    """What woke the event. Only those who watch learn the name of another's token."""
    if token in ORIGINS:
        return {"origin": ORIGINS[token].name.lower()}
    return {"sender": token} if token not in ("", ANY_TOKEN) and (person.watches or token == person.name) else {}


def _hashed(facts: object) -> str:
    return blake2s(ascii(facts).encode(), digest_size=8).hexdigest()
