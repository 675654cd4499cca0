"""Fits a store to the program that starts its agent, or refuses the start if that would lose something."""

from functools import partial

from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.edits import losses, renaming, turns, unrecorded
from kavach.agents.edits.carrying import carry, wanted_by
from kavach.agents.edits.declaration import (
    UNKNOWN,
    Declaration,
    declaration_of,
    declared_methods,
    editable_calls,
    layouts_of,
    recorded,
    shapes_of,
)
from kavach.agents.edits.orphans import Folders, Neighbours, look_around, names_beside
from kavach.agents.gate.totals import Plan
from kavach.agents.journal.outcomes import Unreadable, load_fields
from kavach.agents.journal.sources import unneeded
from kavach.agents.stores import Find
from kavach.agents.stores.rows import Change, EventRow, Source
from kavach.agents.stores.write_queue import WriteQueue
from kavach.check import tree
from kavach.check.symbols import Agent
from kavach.interp.machine import current_machine
from kavach.named_tuple import NamedTuple


class Fitted(NamedTuple):
    """What a start needs of its store."""

    plan: Plan
    changes: list[Change]  # to commit together. There are none unless the program was edited
    warnings: list[tuple[str, str]]  # of what the edit costs and no refusal prevents, after "history" or "state"

    def warn(self) -> None:
        for _, warning in self.warnings:
            current_machine().console.write_error(f"warning: {warning}\n")


def take_over(config: AgentConfig, disk: WriteQueue, now: int) -> Plan:
    """For an agent on one machine. Raises `StoreError`."""
    neighbours = None if config.deployment.temporary else Folders(config)
    plan, changes, _ = fitted = fit(config, recorded(disk.find), disk.find, neighbours, now)
    fitted.warn()
    if config.settings.journal:
        changes += unneeded(disk.store, config.version)
        if record := turns.new_record(config, disk.find):
            changes += [record, *turns.lined_up(disk.find, turns.todays_lines(config, turns.unended(disk.find)))]
        if (source := source_of(config)) not in disk.find(Source, version=config.version):
            changes.append(source)
    if changes:
        disk.write(*changes)
        disk.flush(disk.written)
    return plan


def source_of(config: AgentConfig) -> Source:
    """The running program's, which a store must have before any event of that version."""
    return Source(config.version, current_machine().local(AgentContext).source())


def plan_in(find: Find, program: tree.Program, agent: Agent) -> Plan:
    """What a start of this program would read, for those who only look at a store."""
    tallies = (recorded(find) or unrecorded.inferred(find, agent.name)).tallies
    return carry(wanted_by(program, agent, tallies), tallies).plan


def _first_names(before: Declaration, me: Declaration) -> dict[str, str]:
    """A new handler or method cannot have a first name that a renamed one has."""
    names = dict(before.first_names)
    for name in [name for name in [*me.handlers, *me.methods] if name not in names]:
        first = name
        while first in names.values():
            first += "'"
        if first != name:
            names[name] = first
    return names


def _as_resends_see_it(me: Declaration, agent: Agent, before: Declaration) -> Declaration:
    """A send is known again though a record in it has gained a field with a default."""
    layout = before.layouts[-1] if before.layouts else None
    shapes = {name: shapes_of(handler, layout) for name, handler in agent.handlers.items()}
    return me._replace(handlers={name: each._replace(shapes=shapes[name]) for name, each in me.handlers.items()})


def _can_replay(agent: Agent, row: EventRow) -> bool:
    try:
        load_fields(agent.handlers[row.handler].params[1:], row.arguments)
    except Unreadable:
        return False
    return True


def fit(config: AgentConfig, record: Declaration | None, find: Find, neighbours: Neighbours | None, now: int) -> Fitted:
    """Gives `config` the names, layouts and forms that the store has, and writes nothing. Raises `StoreError`."""
    program, agent = current_machine().program, config.declared
    before = record or unrecorded.inferred(find, config.name)
    carried = carry(wanted_by(program, agent, before.tallies), before.tallies)
    me = declaration_of(program, agent, config.deployment)
    me = me._replace(tallies=carried.tallies, others=before.others, first_names=_first_names(before, me))
    me = me._replace(layouts=layouts_of(agent, before.layouts))
    me = me._replace(forms=before.forms.with_todays(editable_calls(program, agent).values()))
    for name, handler in agent.handlers.items():
        signature = me.handlers[name]
        if within := config.rules.once_within.get(handler):
            signature = signature._replace(within=current_machine().evaluate(within, *config.parameters)[0])
        if not signature.once and (old := before.handlers.get(name)) and old.once == UNKNOWN:
            signature = signature._replace(once=UNKNOWN)  # its keys may be of a `once by` that comes back
        me.handlers[name] = signature
    config.first_names, config.layouts, config.forms = me.first_names, me.layouts[:-1], me.forms
    held, found = losses.Holdings(find, now), list[losses.Loss]()
    of_histories, of_states, warnings = list[losses.Loss](), list[losses.Loss](), list[tuple[str, str]]()
    if config.rules.histories or before.histories:
        from kavach.agents.edits.histories import fit_histories

        histories, of_histories, words = fit_histories(config, before.histories, held)
        warnings += [("history", each) for each in words]
        me = me._replace(histories=histories)
    if agent.states or before.states:
        from kavach.agents.edits.states import StateEdits

        config.states, of_states, words = StateEdits(program, agent, before.states, find).fit()
        warnings += [("state", each) for each in words]
        me = me._replace(states=tuple(config.states))
    if neighbours and not record and (before.handlers or before.tallies):  # it was in use, so it is no new name's
        me = me._replace(others=names_beside(config, program, neighbours))
    elif neighbours:
        others, found = look_around(config, program, me, find, neighbours, now)
        me = me._replace(others=others)
    if me != record:
        is_fresh = config.deployment.resends == "fresh"
        resent = _as_resends_see_it(me, agent, before)
        found += losses.of_handlers(
            before, me, held, lambda name: unrecorded.has_other_keys(config, agent.handlers[name], find)
        )
        found += losses.of_sends(before, resent, held, is_fresh, partial(_can_replay, agent))
        found += losses.of_methods(before, me, held, set(declared_methods(program)), carried)
        found += [*losses.of_totals(before, me.agent, carried, held), *of_histories, *of_states]
    if found:
        raise losses.refusal(found, config.deployment.program)
    if record and me.as_row() == record.as_row():
        return Fitted(carried.plan, [], [])
    changes = [] if record else unrecorded.normalising(find)
    if (before.agent, before.handlers) != (me.agent, me.handlers):
        changes += renaming.of_agent(find, before.agent, me.agent, me.handlers)
    changes += [] if record else unrecorded.wiping(find, agent)
    return Fitted(carried.plan, [*changes, me.as_row()], warnings)
