"""The rule of keys: whether a send with a `once by` key or an `Idempotency-Key` is new, known or in conflict."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from kavach.agents.config import AgentConfig
from kavach.agents.digests import hashed
from kavach.agents.forms import NotInLayout, laid_out
from kavach.agents.journal.outcomes import Unreadable, holds_secret, load_fields
from kavach.agents.stores.origins import ORIGINS
from kavach.agents.stores.rows import ANY_TOKEN, BY_TOKEN, NEVER, SENT, SERVED, EventRow, Key
from kavach.agents.stores.seen_mail import SeenMail
from kavach.agents.wording import when
from kavach.check.symbols import Function
from kavach.check.types import Field
from kavach.interp.equality import equal
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple


class Swap(NamedTuple):
    """A change of the `Declared` row with this name, which is made only if that still has the `old` value."""

    name: str
    old: str  # empty if there is no row
    new: str
    seen: tuple[SeenMail, ...] = ()  # new rows that commit with it


class Overtaken(Exception):
    """Another has changed the row of a `Swap` first, so nothing was stored."""


class Send(NamedTuple):
    """A message to an agent."""

    handler: Function
    args: list[Value]
    key: str | None = None
    resumes: bool = True  # whether a failed event with its key goes on, or fails again
    token: str = ""  # the name of the one that it came with, through a server
    is_key_random: bool = False  # as in a cluster, where an event needs one only to keep its result
    other_key: str | None = None  # that its sender gave, and that it had if it came before its handler's `once by`
    senders: str = ""  # the hashes of the arguments of the event that sends it, if one does
    confined: str = ""  # the folders and hosts of its sender, as in an event's row
    sent_before: int = NEVER  # when an earlier run of its sender made it. A failure since then is its answer
    swap: Swap | None = None  # that commits with its event, if it makes one

    @property
    def has_secrets(self) -> bool:
        return any(map(holds_secret, self.handler.params[1:]))


class Accepted(NamedTuple):
    """The send makes a new event. An event whose key has `expired` is to be forgotten first."""

    expired: EventRow | None = None
    round: int = 0
    key: str | None = None  # that the event is to have, if not the send's


class Known(NamedTuple):
    """The send is the same as this event. With `runs_again`, the event is to be resumed unless it is running."""

    row: EventRow
    runs_again: bool


class Conflict(NamedTuple):
    """The key is taken, and nothing runs. `summary` leaves out the other send, which may be another client's."""

    summary: str
    details: str = ""

    def explain(self) -> str:
        return self.summary + self.details


def token_key(key: str, token: str) -> str:
    """Each token has idempotency keys of its own."""
    return f"{show_plainly(key)}{BY_TOKEN}{token}"


def decide(
    agent: AgentConfig, send: Send, now: int, events: Callable[[str], list[EventRow]], keys: Callable[[str], list[Key]]
) -> Accepted | Known | Conflict:
    """`events` gives those with a key, and `keys` the kept keys with a hash."""
    assert send.key is not None
    decision = _decide(agent, send, now, events, keys)
    shared, _, token = send.key.partition(BY_TOKEN)
    if token and decision == Accepted():  # in stores of earlier formats, all tokens had the same keys
        earlier = _decide(agent, send._replace(key=shared), now, events, keys)
        if isinstance(earlier, Known) and earlier.row.token == ANY_TOKEN:
            return earlier
    if send.other_key and decision == Accepted():
        earlier = decide(agent, send._replace(key=send.other_key, other_key=None), now, events, keys)
        if not isinstance(earlier, Accepted):
            return earlier
        if any(key.is_free and key.handler == send.handler.name for key in keys(hashed(send.other_key))):
            return earlier._replace(key=send.other_key)  # the denials and call keys of a dropped event go by that
    return decision


def _decide(
    agent: AgentConfig, send: Send, now: int, events: Callable[[str], list[EventRow]], keys: Callable[[str], list[Key]]
) -> Accepted | Known | Conflict:
    handler, key = send.handler, send.key or ""
    given, is_made_up = key.partition(BY_TOKEN)[0], key.startswith((SENT, SERVED))
    rows = [row for row in events(key) if row.handler == handler.name or row.handler not in agent.declared.handlers]
    row = min(rows, key=lambda row: row.handler != handler.name, default=None)
    if row is None:
        kept = [] if is_made_up else [each for each in keys(hashed(key)) if each.handler == handler.name]
        if not kept or kept[0].is_free:
            return Accepted(None, kept[0].round if kept else 0)
        ended, round = kept[0].ended, kept[0].round
        return Accepted(None, round + 1) if agent.has_lapsed(handler, ended, now) else _too_old(agent, given, ended)
    if row.ended is not None and agent.has_lapsed(handler, row.ended, now):
        return Accepted(row, row.round + 1)
    if row.ended is not None and row.has_expired(now):
        return Accepted(row) if is_made_up or row.handler != handler.name else _too_old(agent, given, row.ended)
    if row.handler != handler.name:
        how = f"If `{handler.name}` is not that handler renamed, clear the key with `kavach events forget`"
        return Conflict(f"the key {given} was already sent to a handler that is gone", f": {row.shown}. {how}")
    if not is_equal(agent, send, row):
        return Conflict(f"the key {given} was already sent with other arguments", f": {row.shown}")
    if send.token and send.has_secrets and row.token not in (send.token, ANY_TOKEN):  # which cannot be compared
        return Conflict(f"the key {given} was already sent by someone else")
    if send.token in ORIGINS and row.has_stopped:  # a repeat from outside must not use up its tries
        return Known(row, False)
    can_run = not row.is_set_aside and row.state not in ("done", "cancelled")
    return Known(row, can_run and (row.ended is None or (send.resumes and row.ended <= send.sent_before)))


def _too_old(agent: AgentConfig, key: str, ended: int) -> Conflict:
    how = f". To run it again, clear the key with `kavach events forget KEY{agent.deployment.program}`"
    return Conflict(f"the event with the key {key} ran at {when(ended)}, and its result is no longer kept", how)


def is_equal(agent: AgentConfig, send: Send, row: EventRow) -> bool:
    handler = send.handler
    if row.has_old_keys and row.state not in ("done", "cancelled") and row.arguments:  # its digest has old names
        with suppress(Unreadable):
            row = row._replace(
                digest=agent.shown(handler, load_fields(handler.params[1:], row.arguments)).digests.public
            )
    return row.digest in digests_of(agent, send)


def digests_of(agent: AgentConfig, send: Send) -> Iterator[str]:
    """Those that an equal event may have."""
    for args in without_last_defaults(send.handler.params[1:], send.args):
        digests = agent.shown(send.handler, args).digests
        yield digests.public
        yield digests.exact
    for layout in reversed(agent.layouts):
        for args in without_last_defaults(send.handler.params[1:], send.args):
            with suppress(NotInLayout):
                yield agent.shown(send.handler, laid_out(args, layout, _is_default)).digests.public


def _is_default(field: Field, value: Value) -> bool:
    return not field.required and equal(value, current_machine().default(field))


def without_last_defaults(params: Sequence[Field], args: list[Value]) -> Iterator[list[Value]]:
    """The arguments, and then each time without a last one that holds its default, since that may be new."""
    yield args
    while args and _is_default(params[len(args) - 1], args[-1]):
        yield (args := args[:-1])
