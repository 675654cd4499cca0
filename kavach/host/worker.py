"""A worker's life: it runs `main`, and takes events for each agent that starts, until it is told to stop."""

from typing import NoReturn

from kavach.agents.cluster.agent import ClusterAgent, Membership
from kavach.agents.cluster.worker import AgentWorker
from kavach.agents.context import AgentContext
from kavach.agents.schedules.serving import fire_schedules
from kavach.agents.stores import StoreError
from kavach.host.stopping import STOPPING, on_first_signal
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import Machine
from kavach.interp.tasks.tasks import Line, Scope, Task, current, detach
from kavach.interp.values import Value


def work(machine: Machine, most_events: int) -> NoReturn:
    """The work of the root task. Raises `StoreError`, or what `main` failed with."""
    context, root, say = machine.local(AgentContext), current(), machine.console.write_error
    workers: list[AgentWorker] = []
    reasons: list[BaseException] = []  # to stop
    line = Line()

    def stop(why: BaseException) -> None:
        reasons.append(why)
        if line:
            root.wake()

    def give_up(why: BaseException) -> None:
        stop(why)
        begin_to_stop()

    def take_events(agent: ClusterAgent) -> None:
        name = agent.config.name
        workers.append(AgentWorker(agent, most_events, lambda why: give_up(StoreError(why))))
        say(f"Taking events of {name}, at most {most_events:,} at a time, with version {context.version}.\n")

    def main_ended(main: Task) -> None:
        if main.problem is not None and not main.cancelled:
            give_up(main.problem)
        elif not workers:
            give_up(StoreError("`main` started no agent that keeps a journal, so this worker would have nothing to do"))

    machine.local(Membership).take_events, context.outside = take_events, _NoExit(context.outside)
    context.on_start = fire_schedules
    begin_to_stop = on_first_signal(lambda: stop(Exit(0)))
    with Scope() as tasks_of_main:
        main = detach(lambda: _run_main(machine, tasks_of_main), root.handler)
        main.on_end = main_ended
        root.scheduler.outside.pending += 1
        try:
            root.suspend(line)
        finally:
            root.scheduler.outside.pending -= 1
        context.is_closing = True
        for task in [main, *tasks_of_main.live]:
            task.cancel()
        if isinstance(reasons[0], Exit):
            say(STOPPING)
        for worker in workers:
            worker.begin_to_stop()
        for worker in workers:
            worker.join()
    raise reasons[0]


def _run_main(machine: Machine, scope: Scope) -> None:
    """The tasks that it spawns go on until the worker stops."""
    assert machine.program.main is not None
    machine.evaluate_in(scope, machine.program.main)
    scope.report_at_once()


class _NoExit:
    """For events. One that ended its worker would go on to end each of the others."""

    def __init__(self, parent: Handler) -> None:
        self._parent = parent

    def perform(self, call: Call) -> Value:
        if call.name == "Console.exit":
            raise Panic("in a cluster, an event cannot end its process")
        return self._parent.perform(call)
