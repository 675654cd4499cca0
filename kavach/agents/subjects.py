"""The hashes of an event's arguments, by which `kavach erase` finds what the event has left behind.

They are one line of text: the handler, and then each place in its arguments with the hashes of the values there, as in
`refund order.customer=9f2c… order.lines.sku=07aa…,c3d1…`. An event that another agent's event sent also has all the
lines of that one, so that it is found by its sender's arguments.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice

from kavach.agents.config import AgentConfig
from kavach.agents.digests import hashed
from kavach.agents.stores.rows import EventRow, Subject
from kavach.data.json_text import Number
from kavach.interp.equality import from_key
from kavach.interp.printing import show
from kavach.interp.values import Record, Value

INCOMPLETE = "+"  # ends the line of arguments that have more values than are kept
_MOST_VALUES = 200
_MOST_PARTS = 2_000  # that are looked at
_LONGEST_KEY = 40


def subjects_of(agent: AgentConfig, row: EventRow, args: list[Value]) -> list[Subject]:
    """What to store with a new event."""
    return [Subject(row.id, row.began, hashes)] if (hashes := hashes_of(agent, row, args)) else []


def hashes_of(agent: AgentConfig, row: EventRow, args: list[Value]) -> str:
    """Secrets have none, since a short one could be guessed from its hash."""
    params = agent.declared.handlers[row.handler].params[1:]
    parts = [(param.name, value) for param, value in zip(params, args, strict=True) if not param.secret]
    found = list(islice(values_in(parts, _MOST_PARTS), _MOST_VALUES + 1))
    is_cut = len(found) > _MOST_VALUES or len(parts) > _MOST_PARTS
    line = line_of(row.handler, found[:_MOST_VALUES]) + f" {INCOMPLETE}" * is_cut
    return f"{line}\n{row.senders}".strip() if found or is_cut or row.senders else ""


def line_of(handler: str, values: Iterable[tuple[str, str]]) -> str:
    """Each value comes with its place."""
    places: dict[str, dict[str, None]] = {}
    for place, text in values:
        places.setdefault(place, {})[hash_of(text)] = None
    return " ".join([handler, *[f"{place}={','.join(hashes)}" for place, hashes in places.items()]])


def places_of(hash: str, hashes: str) -> Iterator[str]:
    """Where a value stands, each as `handler.parameter.field`.

    A sender may have several values in one place, as in a list of customers. That place counts only if the event, or a
    sender between the two, has this one of them and no other.
    """
    nearer: list[set[str]] = []
    for handler, *places in [line.split(" ") for line in hashes.split("\n")]:
        values = {place: {*there.split(",")} for place, _, there in [each.partition("=") for each in places]}
        for place, there in values.items():
            if hash in there and (not nearer or len(there) == 1 or any(each & there == {hash} for each in nearer)):
                yield f"{handler}.{place}"
        nearer.append(set().union(*values.values()))


def hash_of(text: str) -> str:
    return hashed(normal(text))[:16]


def normal(text: str) -> str:
    """Letter case counts, as it does in many ids, but not in a mail address."""
    return text.strip().lower() if "@" in text else text.strip()


def values_in(parts: list[tuple[str, Value]], most: int | None = None) -> Iterator[tuple[str, str]]:
    """Each text and number in these values or JSON trees with its place, the outermost first.

    `parts` grows by what is inside them, and only the first `most` of it are looked at.
    """
    for place, value in islice(parts, most):
        if isinstance(value, str):
            if value:
                yield place, str(value)
        elif isinstance(value, Number):
            yield place, value.digits
        elif isinstance(value, int | Decimal) and not isinstance(value, bool):
            yield place, show(value)
        elif most is not None and len(parts) > most:
            continue
        elif isinstance(value, Record) and value.variant.owner.qualified == "Json":
            parts += islice(_fields(place, value[0]), most) if _is_object(value) else [(place, v) for v in value]
        elif isinstance(value, Record):
            parts += [(f"{place}.{field.name}", item) for field, item in value.listed() if not field.secret]
        elif isinstance(value, list | tuple):
            parts += [(place, item) for item in islice(value, most)]
        elif isinstance(value, dict) and most is None:
            parts += _fields(place, value)
        elif isinstance(value, dict):  # a map's keys are data, so they must not become the names of places
            parts += [(place, part) for key, item in islice(value.items(), most) for part in (from_key(key), item)]


def _is_object(json: Record) -> bool:
    return json.variant.name == "Object"


def _fields(place: str, fields: dict[str, Value]) -> Iterator[tuple[str, Value]]:
    """Of a JSON object. A key that does not look like a field's name is taken for a value."""
    for key, item in fields.items():
        if key.replace("_", "").isalpha() and len(key) <= _LONGEST_KEY:
            yield f"{place}.{key}", item
        else:
            yield from ((place, key), (place, item))
