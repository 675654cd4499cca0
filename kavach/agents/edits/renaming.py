"""The changes that give rows the new name of their agent, handler or method, or that drop what has the old."""

from kavach.agents.digests import hashed
from kavach.agents.edits.declaration import Signature
from kavach.agents.edits.unrecorded import arguments_shown
from kavach.agents.stores import Find
from kavach.agents.stores.briefs import describing
from kavach.agents.stores.cases import release
from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.rows import (
    ApprovalRow,
    Case,
    Change,
    Entry,
    EventRow,
    Holder,
    Key,
    Remove,
    Update,
    forget_event,
)
from kavach.agents.stores.seen_mail import SeenMail
from kavach.check.written import renames


def _after(text: str, old: str, new: str) -> str:
    return new + text.removeprefix(old) if text.startswith(old) else text


def of_agent(find: Find, old: str, new: str, handlers: dict[str, Signature]) -> list[Change]:
    """Also for its handlers' parameters. Ids stay as they are, since people and clients may hold them."""
    rows = find(EventRow) if old != new else find(EventRow, has_old_keys=1)
    changes = [each for row in rows for each in _of_event(row, new, row.handler, handlers.get(row.handler))]
    if old == new:
        return changes
    changes += [Update(table, {"agent": old}, {"agent": new}) for table in (ApprovalRow, ClosedRequest, Case, Key)]
    tokens = [holder.token for holder in find(Holder)]  # by which a replay knows its turn in a conversation again
    return changes + [Update(Holder, {"token": t}, {"token": _after(t, f"{old}-", f"{new}-")}) for t in tokens]


def of_handler(find: Find, old: str, new: str) -> list[Change]:
    events = [each for row in find(EventRow, handler=old) for each in _of_event(row, row.agent, new, None)]
    taken = {key.hash for key in find(Key, handler=new)}
    for key in [key for key in find(Key, handler=old) if key.hash in taken]:  # one of the two is free, and gives way
        rows = find(Key, hash=key.hash)
        loser = old if key.is_free and not find(Key, hash=key.hash, handler=new)[0].is_free else new
        events += [Remove(Key, "hash", key.hash), *[row for row in rows if row.handler != loser]]
    return [*events, *[Update(table, {"handler": old}, {"handler": new}) for table in (Key, SeenMail)]]


def _of_event(row: EventRow, agent: str, handler: str, signature: Signature | None) -> list[Change]:
    """A digest of an earlier format has the names in it. It is made again if the row shows its arguments whole."""
    old, _, rest = row.shown.partition("(")
    name, digest = f"{agent}.{handler}", row.digest
    given = arguments_shown(row) if row.has_old_keys else {}
    if row.digest == hashed(old, *[f"{param}: {text}" for param, text in given.items()]):
        new = renames(dict.fromkeys(given, ""), dict.fromkeys(signature.params if signature else given, ""))
        parts = [f"{new.get(param, param)}: {text}" for param, text in given.items()]
        digest, rest = hashed(name, *parts), f"{', '.join(parts)})"
    if (shown := f"{name}({rest}") == row.shown:
        return []
    return [Update(EventRow, {"id": row.id}, {"handler": handler, "shown": shown, "digest": digest})]


def of_method(find: Find, old: str, new: str) -> list[Change]:
    changes: list[Change] = []
    for case in find(Case, name=old):
        changes.append(Update(Case, {"id": case.id}, {"name": new, "shown": _after(case.shown, old, new)}))
    for entry in find(Entry, name=old):
        where: dict[str, int | str] = {"event": entry.event, "key": entry.key}
        changes.append(Update(Entry, where, {"name": new, "shown": _after(entry.shown, old, new)}))
    for request in [request for request in find(ApprovalRow) if request.call.startswith(f"{old}(")]:
        changes.append(describing(find, request._replace(name=new, call=_after(request.call, old, new))))
    return changes


def without_handler(find: Find, name: str) -> list[Change]:
    """Its events must have ended. Their calls that are in doubt stay so."""
    return [*_without_events(find(EventRow, handler=name)), Remove(Key, "handler", name)]


def without_once_by(find: Find, handler: str) -> list[Change]:
    """Its unfinished events stay, and so do the idempotency keys of tokens."""
    rows = [row for row in find(EventRow, handler=handler) if row.ended and row.has_once_by_key]
    kept = [key for key in find(Key, handler=handler) if key.is_of_a_token]
    return [*_without_events(rows), Remove(Key, "handler", handler), *kept]


def without_receipts(find: Find, handler: str) -> list[Change]:
    return _without_events([row for row in find(EventRow, handler=handler) if row.ended and row.is_known_by_arguments])


def _without_events(rows: list[EventRow]) -> list[Change]:
    return [change for row in rows for change in forget_event(row.id)]


def without_method(find: Find, name: str) -> list[Change]:
    return [*map(release, find(Case, name=name)), Remove(Case, "name", name)]
