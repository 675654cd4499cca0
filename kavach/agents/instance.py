"""A running agent. Starting one and sending to one are calls like any other, which is how a gate refuses them."""

from kavach.agents.gate import AGENT_WORK, Gate
from kavach.agents.host import Host
from kavach.check.symbols import Agent, Function, Grant
from kavach.check.types import ERROR
from kavach.interp import tasks
from kavach.interp.effects import Call, perform
from kavach.interp.running import current_machine
from kavach.interp.values import Value


class Instance:
    def __init__(self, agent: Agent, args: list[Value], implementations: dict[str, Value]) -> None:
        machine = current_machine()
        host = machine.local(Host)
        model = machine.program.models.get(agent)
        files = tuple(grant for grant in agent.can if Grant("Fs").covers(grant.name))
        self._agent = agent
        self._args = args
        self._implementations = host.supplied | implementations
        self._model = None if model is None else machine.evaluate(model)
        self._guard_files = host.guard_files(files) if files and host.guard_files else None

    def send(self, function: Function, args: list[Value]) -> Value:
        """Runs a handler as an event, and waits for it. `args` do not include the agent."""
        handler = self._agent.handlers[function.name]
        return perform(Call(AGENT_WORK, "send", None, args, handler.result, ERROR, lambda: self._event(handler, args)))

    def _event(self, handler: Function, args: list[Value]) -> Value:
        machine, sender = current_machine(), tasks.current()
        sender.stop_if_cancelled()
        body = machine.program.bodies[handler]
        gate = Gate(sender.handler, self._agent, self._implementations, self._guard_files)
        return tasks.detach(lambda: machine.evaluate(body, *self._args, *args), gate, self._model, handler.span).wait()


def start(agent: Agent, args: list[Value], implementations: dict[str, Value]) -> Instance:
    """A test's `with` gives the implementations that are not passed."""
    named: type[Instance] = type(agent.name, (Instance,), {})  # a value prints as the name of its class
    instance: Instance = perform(Call(AGENT_WORK, "start", run=lambda: named(agent, args, implementations)))
    return instance
