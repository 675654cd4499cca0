"""Starts an agent's schedules in a server or a worker. For one that never had any, it imports none of the rest."""

from kavach.agents.context import AgentContext
from kavach.agents.schedules.timetable import timetable_in
from kavach.agents.started import Started
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import detach


def fire_schedules(agent: Started) -> None:
    """They fire until the process begins to stop. Raises `StoreError`."""
    config, machine = agent.config, current_machine()
    if not config.rules.schedules and not (agent.is_durable and agent.read_events(timetable_in).stored):
        return
    if not agent.is_durable:
        no_journal = f"warning: agent `{config.name}` has no journal on disk, so"
        if config.deployment.cluster:
            return machine.console.write_error(
                f"{no_journal} its schedules do not fire: each process would fire them\n"
            )
        machine.console.write_error(f"{no_journal} its schedules miss the times at which no server runs\n")
    from kavach.agents.schedules.firing import Firing, put_in_force

    put_in_force(agent)
    for handler in config.rules.schedules:
        (firing := Firing(agent, handler)).announce()
        detach(firing.run, machine.local(AgentContext).outside)
