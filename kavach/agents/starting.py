"""Starts an agent where its settings put it: in this process, or in a cluster."""

import os
from typing import cast

from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.local import LocalAgent
from kavach.agents.masking import ErrorMasks, Masks
from kavach.agents.settings import settings_of
from kavach.agents.started import Started
from kavach.agents.stores import StoreError, needing_the_cluster_extra
from kavach.check.built_in import AGENT_WORK
from kavach.check.symbols import Agent, file_grants
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import current_machine
from kavach.interp.running import current
from kavach.interp.values import Value


class CannotStart(Exit):
    """Ends a run whose agent cannot start, for a reason that has been printed."""

    def __init__(self, why: str) -> None:
        super().__init__(1)
        self.why = why


def start(agent: Agent, args: list[Value], implementations: dict[str, Value]) -> Started:
    """A test's `with` gives the implementations that are not passed."""
    started: Started = perform(Call(AGENT_WORK, "start", run=lambda: _start(config_of(agent, args, implementations))))
    return started


def config_of(agent: Agent, args: list[Value], given: dict[str, Value]) -> AgentConfig:
    machine = current_machine()
    context, rules = machine.local(AgentContext), machine.program.rules[agent]
    settings = settings_of(agent.name, rules.written, context.deployment)
    implementations = context.supplied_here() | given
    model = machine.evaluate(machine.program.models[agent]) if agent in machine.program.models else None
    files = file_grants(agent.can)
    guard = context.guard_files(files) if files and context.guard_files else None
    return AgentConfig(
        agent.name, agent, rules, settings, context.deployment, args, implementations, model, guard, {}, context.version
    )


def _start(config: AgentConfig) -> Started:
    machine, settings, is_kept = current_machine(), config.settings, not config.deployment.temporary
    if settings.has_folder and is_kept:
        others = [other.config.settings for other in machine.local(AgentContext).instances]
        if os.path.realpath(settings.folder) in [os.path.realpath(each.folder) for each in others if each.has_folder]:
            hint = "start it once and pass it around, or turn `state` and `journal` off in its `settings`"
            raise Panic(f"an agent is already running in {settings.folder}, and a folder has only one", hint=hint)
    machine.local(Masks).learn_fields(list(config.implementations.values()))
    if stand_in := machine.local(AgentContext).stand_in_agent:
        return cast(Started, stand_in(config))
    current().scheduler.hide = machine.local(ErrorMasks).hide
    try:
        kind: type[Started] = LocalAgent
        if settings.shared_as and is_kept:
            with needing_the_cluster_extra():
                from kavach.agents.cluster.agent import ClusterAgent
            kind = ClusterAgent
        named: type[Started] = type(config.name, (kind,), {})  # a value prints as the name of its class
        started = named(config)
        if on_start := machine.local(AgentContext).on_start:
            on_start(started)
        elif config.rules.schedules and (is_kept or config.deployment.dry_run):
            how = "only `kavach serve` and `kavach worker` do"
            machine.console.write_error(f"note: this run does not fire the schedules of agent `{config.name}`: {how}\n")
        return started
    except StoreError as error:
        why = f"agent `{config.name}` cannot start: {error}"
        machine.console.write_error(f"error: {why}\n")
        raise CannotStart(why) from None
