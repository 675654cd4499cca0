"""Carries stored histories over an edit, as `carrying.py` does totals, and finds what the edit would cost them.

No call is copied or moved. The record of the program says under which names the store has a history and its fields,
so edits can follow each other or be undone, and the workers of two versions share their histories.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kavach.agents.config import AgentConfig
from kavach.agents.digests import hashed, shape_of_values, variants_in
from kavach.agents.edits.borrowed import code_of, shape_of_key
from kavach.agents.edits.carrying import form_of, is_same
from kavach.agents.edits.declaration import StoredHistory
from kavach.agents.edits.losses import Holdings, Loss
from kavach.agents.gate.histories import values
from kavach.agents.gate.histories.calls import Listing
from kavach.agents.gate.histories.kept import Kept, kept_by, within_of
from kavach.agents.gate.limit_keys import hidden_key
from kavach.agents.masking import Masks
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.past_calls import PastCall, StoredAs
from kavach.agents.stores.rows import NEVER
from kavach.agents.wording import duration
from kavach.check import tree
from kavach.check.call_names import call_name, capability_of
from kavach.check.siblings import binds
from kavach.check.symbols import Agent
from kavach.check.written import renames
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import Value


class Match(NamedTuple):
    """A history that the program reads, and what the store has recorded of it."""

    kept: Kept
    today: StoredHistory
    before: StoredHistory | None

    @property
    def stored_as(self) -> StoredAs:
        return StoredAs(self.kept.name, self.today.name, tuple(self.today.fields.items()))

    def unreadable(self, rows: Sequence[PastCall]) -> Iterator[tuple[PastCall, str]]:
        """Those that the rules cannot read, whatever secrets the agent has, each with the reason."""
        kept, masks = Kept(self.kept.histories, self.stored_as), Masks()
        for row in rows:
            past = values.load(kept, row, masks)
            past.arguments.masked = ()
            if flaws := [flaw for each in kept.histories for flaw in Listing(each, [past]).flaws.values()]:
                yield row, flaws[0]


def matches(program: tree.Program, agent: Agent, stored: Sequence[StoredHistory]) -> list[Match]:
    """Each has the `span` that the last start gave it. A stored history goes to one of the program's at most."""
    wanted = {kept: _described(program, agent, kept) for kept in kept_by(program.rules[agent]).values()}
    pairs = [(kept, old) for kept, new in wanted.items() for old in stored if _is_same(old, new)]
    found: dict[Kept, StoredHistory] = {}
    for kept, old in sorted(pairs, key=lambda pair: (not pair[1].span, pair[1].title != wanted[pair[0]].title)):
        if kept not in found and old not in found.values():
            found[kept] = old
    taken = [old.name for old in stored]
    return [Match(kept, _going_on(found.get(kept), new, taken), found.get(kept)) for kept, new in wanted.items()]


def _described(program: tree.Program, agent: Agent, kept: Kept) -> StoredHistory:
    params = {param.name: str(param.type) for param in kept.params}
    if kept.key is None:
        return StoredHistory(kept.name, f"{kept.name} per event", kept.target, None, params, {}, span=NEVER)
    form = form_of(kept.histories[0].counts, agent, {}, code_of(program, kept.key) + shape_of_key(kept.key))
    read = [field for field in [*kept.params, kept.result] if field and field.name in kept.read]
    checks = [program.invariants[each].value.span.text for each in variants_in(read) if each in program.invariants]
    parts = [f"{each.name}.{f.name}" for each in variants_in(read) for f in each.fields if f in kept.parts]
    reads = hashed(shape_of_values(read), *[field.name for field in read], *parts, *checks)[:16]
    return StoredHistory(kept.name, kept.name, kept.target, form, params, {}, reads, kept.has_earlier)


def _is_same(old: StoredHistory, new: StoredHistory) -> bool:
    return old.target == new.target and (is_same(old.form, new.form) if old.form and new.form else old.form is new.form)


def _going_on(old: StoredHistory | None, new: StoredHistory, taken: list[str]) -> StoredHistory:
    """With the names that the store has for it and for its fields."""
    if old is None:
        return new._replace(name=_unused(new.name, taken))
    renamed = renames(old.params, new.params)
    order = [name for param in old.params if (name := renamed.get(param, param)) in new.params]
    if order != [param for param in new.params if param in order]:  # a name may as well have gone to another parameter
        renamed = {}
    names = {renamed.get(param, param): old.fields.get(param, param) for param in old.params}
    for param in [param for param in new.params if param not in names]:
        names[param] = _unused(param, list(names.values()))
    fields = {param: names[param] for param in new.params if names[param] != param}
    return new._replace(name=old.name, fields=fields, span=old.span)


def _unused(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "'"
    return name


def fit_histories(
    config: AgentConfig, stored: Sequence[StoredHistory], held: Holdings
) -> tuple[Sequence[StoredHistory], list[Loss], list[str]]:
    """For a start: gives `config` the store's names. Then what to record, what would be lost, and the warnings.

    A history that no rule reads stays in the record, so that a rule which is put back finds its calls.
    """
    program = current_machine().program
    found = _with_spans(matches(program, config.declared, stored), config.parameters)
    config.histories = tuple([match.stored_as for match in found])
    gone = [old._replace(span=0) for old in unread(found, stored) if old.form]
    lost = list(_losses(program, config.name, found, stored, held))
    warnings = list(_warnings(config.name, found)) if config.settings.state or config.settings.shared_as else []
    for old in [old for old in unread(found, stored) if held.histories([old])]:
        warnings.append(f"the history `{config.name}.{old.title}` has calls, and no rule reads it any more")
    return (*[match.today for match in found], *gone), lost, warnings


def _with_spans(found: list[Match], parameters: Sequence[Value]) -> list[Match]:
    """The gate reports a `within` that cannot be worked out."""
    spanned = []
    for match in found:
        if match.kept.key:
            with suppress(Panic):
                span = max([within_of(history, parameters) for history in match.kept.histories])
                match = match._replace(today=match.today._replace(span=span))
        spanned.append(match)
    return spanned


def unread(found: list[Match], stored: Sequence[StoredHistory]) -> list[StoredHistory]:
    return [old for old in stored if old not in [match.before for match in found]]


def overlap(program: tree.Program, one: str, other: str) -> bool:
    """Whether some call is under both targets."""
    library = [(capability_of(function), call_name(function)) for function in program.library_functions.values()]
    calls = [*[(each.partition(".")[0], each) for each in (one, other)], *library]
    return any(binds(one, of, call) and binds(other, of, call) for of, call in calls if of)


def can_become(old: StoredHistory, new: StoredHistory) -> bool:
    """Whether `kavach store rename` can give its calls to the other."""
    return old.form is not None and new.form is not None and old.form.key_type == new.form.key_type


def _losses(
    program: tree.Program, agent: str, found: list[Match], stored: Sequence[StoredHistory], held: Holdings
) -> Iterator[Loss]:
    """The histories whose place another takes, and those with calls that the edited rules could not read."""
    fresh = [match.today for match in found if not (match.before and match.before.span)]
    for old in [old for old in unread(found, stored) if old.span]:
        for new in [new for new in fresh if overlap(program, old.target, new.target)][:1]:
            if held.histories([old]) if old.form else new.form and held.has_begun(old.target):
                why = f"its store has a history of `{old.title}`, which cannot be carried over to `{new.title}`"
                if old.title == new.title:
                    why = f"its store has a history of `{old.title}`, and code or a type that this uses has changed"
                name = f"{agent}.{old.title}"
                yield Loss(why, name * can_become(old, new), f"{agent}.{new.title}", name, "If both mean the same")
    for match in [match for match in found if match.before and match.before.reads != match.today.reads]:
        rows = [row for row in held.past_calls(match.today) if not values.is_erased(row)]
        if flawed := list(match.unreadable(rows)):
            why = f"the rules cannot read {len(flawed):,} of the calls in its store's history of `{match.today.title}`"
            yield Loss(f"{why}, whose {flawed[0][1]}", "", "", f"{agent}.{match.today.title}")


def _warnings(agent: str, found: list[Match]) -> Iterator[str]:
    """Of histories that will lack calls which a rule would take them to have. No command can bring those back."""
    for today, before in [(match.today, match.before) for match in found if match.kept.key]:
        history = f"the history `{agent}.{today.title}`"
        if before and today.span and not before.span:
            yield f"{history} lacks the calls that were made while no rule read it"
        if before and today.has_results and not before.has_results:
            yield f"{history} has kept no results so far, so `earlier` lacks the calls that are in it"
        if before and today.span > before.span > 0:
            yield f"{history} now reaches back {duration(today.span)}, but was kept for only {duration(before.span)}"


# `kavach store rename` and `forget`


def renamed(found: list[Match], stored: Sequence[StoredHistory], old: str, new: str) -> list[StoredHistory]:
    """The record after the history with the title `old`, which no rule reads, has become `new`. Raises `StoreError`."""
    gone = max([each for each in unread(found, stored) if each.title == old], key=lambda each: each.span)
    heirs = [match for match in found if match.today.title == new and not (match.before and match.before.span)]
    if not heirs or not can_become(gone, heirs[0].today):
        hint = "it must be one that the program has gained, with a `by` of the same type"
        raise StoreError(f"no history `{new}` could take the place of `{old}`", hint)
    heir = gone._replace(title=new, target=heirs[0].today.target, form=heirs[0].today.form)
    return [heir if each is gone else each for each in stored]


def calls_to_forget(match: Match, find: Find, keys: Collection[str] | None) -> list[PastCall]:
    """Of a history that rules still read: all under one of these `keys`, or with none those that cannot be read."""
    if keys is not None:
        return [row for key in keys for row in find(PastCall, key=hidden_key(key), history=match.today.name)]
    return [row for row, _ in match.unreadable(find(PastCall, history=match.today.name))]
