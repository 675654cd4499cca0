"""Finds what an edit would lose: live totals, histories, keys, events or cases that the program would not know."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from kavach.agents.edits.carrying import Carried, Wanted
from kavach.agents.edits.declaration import UNKNOWN, Declaration, Signature, StoredHistory, StoredTally, title_of
from kavach.agents.journal.stopping import has_begun_effect
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import (
    SERVED,
    Case,
    CaseState,
    Charge,
    Declared,
    Entry,
    EventRow,
    Key,
    MessageRow,
    NotBeginning,
    Note,
    Source,
)
from kavach.agents.stores.seen_mail import POSITION
from kavach.agents.stores.signals import Signal
from kavach.agents.stores.states import has_entries
from kavach.named_tuple import NamedTuple

_SETTLED = (CaseState.VOID, CaseState.CLOSED)


class Loss(NamedTuple):
    """Something that a store has under an old name, and what the program may have made of it."""

    why: str
    old: str  # as `kavach store rename` takes it; empty if nothing can carry it over
    new: str
    name: str  # as `kavach store forget` takes it
    condition: str = "If that is a rename"


def refusal(losses: list[Loss], program: str) -> StoreError:
    """`program` is what a command needs at its end to find the stores."""
    from shlex import quote

    lines = []
    for why, old, new, name, condition in {(loss.old, loss.name): loss for loss in losses}.values():
        rename = f"{condition}, run `kavach store rename {quote(old)} {quote(new)}{program}`. " if old else ""
        lines.append(f"{why}. {rename}To give that up, run `kavach store forget {quote(name)}{program}`")
    return StoreError("\n".join(lines))


class Holdings:
    """What is live in a store. Each method gives the kinds that it finds, in words."""

    def __init__(self, find: Find, now: int) -> None:
        self._find = find
        self._now = now

    @cached_property
    def _latest(self) -> dict[str, int]:
        """When each tally was last charged."""
        return {c.total: c.at for c in sorted(self._find(Charge), key=lambda c: c.at) if c.amount.strip("-0.")}

    def totals(self, tallies: list[StoredTally]) -> list[str]:
        ages = [(self._now - self._latest[t.name], t.span) for t in tallies if t.name in self._latest]
        return ["totals"] * any(age < span for age, span in ages if span)

    def past_calls(self, history: StoredHistory) -> list[PastCall]:
        """Those that its rules read."""
        return [row for row in self._find(PastCall, history=history.name) if self._now - row.at < history.span]

    def histories(self, histories: Sequence[StoredHistory]) -> list[str]:
        return ["histories"] * any(self.past_calls(each) for each in histories if each.form and each.span)

    def has_begun(self, target: str) -> bool:
        """Whether an unfinished event may have started a call under this target of a rule."""
        events = {row.id for row in self._find(EventRow) if row.ended is None}
        names = {entry.name for entry in self._find(Entry) if entry.event in events and entry.attempts}
        return any(name.partition(".")[0] == target.partition(".")[0] for name in names)

    def keys(self, handler: str, within: int | None, of_tokens: bool = True) -> list[str]:
        """A freed one counts, since it still has its call keys."""
        rows = [row for row in self._find(EventRow, handler=handler) if row.has_lasting_key]
        ends = [key.ended for key in self._find(Key, handler=handler) if of_tokens or not key.is_of_a_token]
        ends += [row.ended or self._now for row in rows if of_tokens or row.has_once_by_key]
        return ["keys"] * any(within is None or self._now - ended < within for ended in ends)

    def events(self) -> list[str]:
        return ["events"] * any(map(_is_live, self._find(EventRow)))

    def without_keys(self, handler: str) -> list[EventRow]:
        """The events that an equal send is to take up, since it would otherwise repeat their calls."""
        found = self._find(EventRow, handler=handler, scope="", once=NotBeginning(SERVED))  # not a server's long queue
        found += self._find(EventRow, handler=handler, awaits_resend=1)
        rows = [row for _, row in sorted({row.id: row for row in found}.items()) if row.is_known_by_arguments]
        return [row for row in rows if row.ended is None or row.effects]

    def has_begun_effect(self, row: EventRow) -> bool:
        return bool(row.effects) or has_begun_effect(self._find, row)

    def cases(self, **equal: str) -> list[str]:
        return ["doubts or denials"] * any(case.state not in _SETTLED for case in self._find(Case, **equal))

    def of_handler(self, name: str, signature: Signature) -> list[str]:
        """An event that its own version can finish is not lost, unless its sender may send it again."""
        rows = [row for row in self._find(EventRow, handler=name) if _is_live(row)]
        versions = {source.version for source in self._find(Source)}
        is_safe = all(
            row.program in versions and (row.origin is Origin.SCHEDULE or _is_known_by_id(row)) for row in rows
        )
        return self.keys(name, signature.within) + ["events"] * (not is_safe)

    def of_method(self, name: str, declared: Declaration) -> list[str]:
        kinds = self.totals([tally for tally in declared.tallies if tally.method == name])
        kinds += self.histories([each for each in declared.histories if each.target in (name, name.partition(".")[0])])
        return kinds + self.cases(name=name) + ["calls of unfinished events"] * bool(self._find(Entry, name=name))

    def call_keys(self) -> list[str]:
        """A dropped event is to get the same ones again, and they derive from its methods' names."""
        return ["call keys of dropped events"] * bool(self._find(Key, is_free=1))

    def of_agent(self, declared: Declaration) -> list[str]:
        keys = any(self.keys(name, signature.within) for name, signature in declared.handlers.items())
        kinds = self.totals(declared.tallies) + self.histories(declared.histories)
        kinds += ["schedules"] * bool(self._find(EventRow, token=Origin.SCHEDULE.value))
        kinds += ["state"] * any(has_entries(self._find, state.name) for state in declared.states)
        kinds += ["signals"] * bool(self._find(Signal))
        kinds += ["a mailbox"] * any(row.name.startswith(POSITION) for row in self._find(Declared))
        return kinds + ["keys"] * keys + self.events() + self.cases() + self._conversations()

    def _conversations(self) -> list[str]:
        return ["conversations"] * bool(self._find(MessageRow) or self._find(Note))


def _is_live(row: EventRow) -> bool:
    return row.ended is None or bool(row.awaits_resend and row.effects) or _may_be_resent(row)


def _may_be_resent(row: EventRow) -> bool:
    """By another agent, whose send forgets it once that has its result."""
    return bool(row.scope) and row.given_key is None


def _is_known_by_id(row: EventRow) -> bool:
    """A server's client has been given its id, and will ask for its result by that."""
    return (row.once or "").startswith(SERVED) and not row.awaits_resend


def listed(kinds: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))


def of_handlers(
    before: Declaration, now: Declaration, held: Holdings, differs: Callable[[str], bool]
) -> Iterator[Loss]:
    """`differs` tells whether a handler's keys have changed, where the store has no record of its `once by`."""
    from kavach.check.once_keys import shown_key

    agent, added = now.agent, {name: new for name, new in now.handlers.items() if name not in before.handlers}
    for name, old in before.handlers.items():
        if (new := now.handlers.get(name)) is None:
            heir = _heir(name, old, added)
            if heir and (kinds := held.of_handler(name, old)):
                why = f"its store has {listed(kinds)} of the handler `{name}`, which is gone, and `{heir}` is new"
                yield Loss(why, f"{agent}.{name}", f"{agent}.{heir}", f"{agent}.{name}")
        elif old.loses_key(new):
            if held.keys(name, old.within, of_tokens=False):
                why = f"its store has keys of `{name}` from `once by {shown_key(old.once)}`, which is gone"
                yield Loss(why, "", "", f"{agent}.{name}")
        elif old.once and new.once:
            has_changed = differs(name) if old.once == UNKNOWN else not old.has_key_of(new)
            if has_changed and held.keys(name, old.within, of_tokens=False):
                was = "an earlier `once by`" if old.once == UNKNOWN else f"`once by {shown_key(old.once)}`"
                why = f"its store has keys of `{name}` from {was}, and the program has `once by {shown_key(new.once)}`"
                sides = [f"{agent}.{once_title(name, each)}" for each in (old, new)]
                if sides[0] == sides[1] and old.has_key_type_of(new):
                    why = f"its store has keys of `{name}` from {was}, and code that this uses has changed"
                elif sides[0] == sides[1]:  # no rename can make the stored keys those of another type
                    why, sides = f"its store has keys of `{name}` from {was}, whose type has changed", ["", ""]
                yield Loss(why, sides[0], sides[1], f"{agent}.{name}", "If both give the same keys")


def of_sends(
    before: Declaration, now: Declaration, held: Holdings, is_fresh: bool, can_replay: Callable[[EventRow], bool]
) -> Iterator[Loss]:
    """Of events with no key, which the same send would no longer find. With `is_fresh`, those that ended may repeat."""
    for name, new in now.handlers.items():
        if (old := before.handlers.get(name)) is None or (old.is_comparable(new) and not old.gains_key(new)):
            continue
        rows = [row for row in held.without_keys(name) if row.ended is None or not is_fresh]
        edit = "has gained a `once by`"
        if not old.gains_key(new):
            rows = [row for row in rows if held.has_begun_effect(row) and (row.ended or not can_replay(row))]
            edit = "has other parameters"
        if rows:
            why = f"a run that did not finish had sent {rows[0].shown}, and `{name}` {edit} since"
            why += ", so it would run twice. Finish that run with the program as it was, and `kavach run --resume`"
            yield Loss(why, "", "", f"{now.agent}.{name}")


def once_title(handler: str, signature: Signature) -> str:
    from kavach.check.once_keys import shown_key

    return f"{handler} once by {UNKNOWN if signature.once == UNKNOWN else shown_key(signature.once)}"


def of_methods(
    before: Declaration, now: Declaration, held: Holdings, declared: set[str], carried: Carried
) -> Iterator[Loss]:
    """`declared` has all the program's methods. A store with no record may know only a capability's name."""
    agent, added = now.agent, {name: new for name, new in now.methods.items() if name not in before.methods}
    capabilities = {name.partition(".")[0] for name in declared}
    for name, old in before.methods.items():
        if name in declared | capabilities:
            continue
        is_send = name.partition(".")[0] in before.beside
        if not (kinds := held.of_method(name, before) or ([] if is_send else held.call_keys())):
            continue
        heirs = added
        if UNKNOWN in old.params and kinds == ["totals"]:  # only a new total tells a new method from an unused one
            heirs = {wanted.method: added[wanted.method] for wanted in carried.fresh if wanted.method in added}
        if heir := _heir(name, old, heirs):
            (capability, _, method), (new_capability, _, new_method) = name.partition("."), heir.partition(".")
            sides = (
                (capability, new_capability)
                if capability not in capabilities and method in ("", new_method)
                else (name, heir)
            )
            why = f"its store has {listed(kinds)} for `{sides[0]}`, which is gone, and `{sides[1]}` is new"
            yield Loss(why, f"{agent}.{sides[0]}", f"{agent}.{sides[1]}", f"{agent}.{sides[0]}")


def _heir(name: str, old: Signature, added: dict[str, Signature]) -> str | None:
    """The new handler or method that is most like one that is gone, if any could be it."""
    last = name.rpartition(".")[2]
    likeness = {
        each: (each.rpartition(".")[2] == last, new.params == old.params, bool(new.once) == bool(old.once))
        for each, new in added.items()
        if old.resembles(new) or UNKNOWN in old.params or each.rpartition(".")[2] == last
    }
    return max(likeness, key=likeness.__getitem__, default=None)


def replaced(before: list[StoredTally], carried: Carried) -> list[tuple[StoredTally, Wanted]]:
    """The tallies that no limit reads any more, each with a new limit that measures the same calls another way."""
    read = [tally for tally in carried.tallies if tally.span]
    overlapped = {(tally.shown, method) for tally in read if tally.window for method in tally.forms}
    return [
        (tally, wanted)
        for tally in before
        if tally.span and tally.name not in {each.name for each in read}
        for wanted in carried.fresh
        if wanted.may_be_in(tally)
        and wanted.limit.measure == tally.measure
        and not (tally.window and (tally.shown, wanted.method) in overlapped)
    ]


def of_totals(before: Declaration, agent: str, carried: Carried, held: Holdings) -> Iterator[Loss]:
    for tally, wanted in replaced(before.tallies, carried):
        if held.totals([tally]) and (tally.is_per_event or not wanted.is_per_event or held.events()):
            new = title_of(wanted.limit.target, wanted.limit.counts.shown, wanted.is_per_event)
            why = f"its store has a total of `{tally.title}`, which cannot be carried over to `{new}`"
            if new == tally.title:
                why = f"its store has a total of `{new}`, and code or a type that this uses has changed"
            old = f"{agent}.{tally.title}" if tally.is_per_event == wanted.is_per_event else ""
            yield Loss(why, old, f"{agent}.{new}", f"{agent}.{tally.target}", "If both add up the same")
