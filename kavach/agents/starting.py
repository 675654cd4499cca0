"""Starts an agent where its settings put it: in this process, or in a cluster."""

import os

from kavach.agents.context import AGENT_WORK, AgentContext
from kavach.agents.instance import Started
from kavach.agents.local import LocalAgent
from kavach.agents.settings import settings_of
from kavach.agents.stores import StoreError, needing_the_cluster_extra
from kavach.check.symbols import Agent
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import Value


def start(agent: Agent, args: list[Value], implementations: dict[str, Value]) -> Started:
    """A test's `with` gives the implementations that are not passed."""
    instance: Started = perform(Call(AGENT_WORK, "start", run=lambda: _start(agent, args, implementations)))
    return instance


def _start(agent: Agent, args: list[Value], implementations: dict[str, Value]) -> Started:
    machine = current_machine()
    context = machine.local(AgentContext)
    settings = settings_of(agent.name, machine.program.rules[agent].written, context.deployment)
    if settings.has_folder and not context.deployment.temporary:
        folder = os.path.realpath(settings.folder)
        if any(other.storage.disk and os.path.realpath(other.settings.folder) == folder for other in context.instances):
            hint = "hint: start it once and pass it around, or turn `state` and `journal` off in its `settings`"
            raise Panic(f"an agent is already running in {settings.folder}, and a folder has only one", [hint])
    try:
        kind: type[Started] = LocalAgent
        if settings.shared_as and not context.deployment.temporary:
            with needing_the_cluster_extra():
                from kavach.agents.cluster.agent import ClusterAgent
            kind = ClusterAgent
        named: type[Started] = type(agent.name, (kind,), {})  # a value prints as the name of its class
        return named(agent, args, implementations, settings)
    except StoreError as error:
        machine.console.write_error(f"error: agent `{agent.name}` cannot start: {error}\n")
        raise Exit(1) from None
