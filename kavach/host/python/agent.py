"""Starting an agent from Python, sending to it, and stopping it while its program goes on."""

from __future__ import annotations

import asyncio
from collections.abc import Generator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from kavach.agents.context import AgentContext
from kavach.agents.started import Started
from kavach.agents.starting import CannotStart, start
from kavach.check.symbols import Agent, Function
from kavach.check.types import Definition, Kind
from kavach.data.from_python import Modelled, Unfit, from_python
from kavach.host.python import errors
from kavach.host.python.approvals import Approvals
from kavach.host.python.calls import Arguments, Loaded, as_python
from kavach.host.python.implementations import PythonImplementation
from kavach.host.python.runtime import GRACE, as_panic
from kavach.host.python.surface import handlers_of, why_not_callable
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current, within
from kavach.interp.values import Value


class AgentType:
    """An agent's declaration as Python sees it, such as `module.Desk`."""

    def __init__(self, loaded: Loaded, agent: Agent) -> None:
        self.__doc__ = agent.definition.doc
        self._loaded, self._agent = loaded, agent
        self._arguments = Arguments(f"{agent.name}.start", agent.params, [need.name for need in agent.needs])

    def start(self, /, *args: object, **named: object) -> Starting:
        """Takes the agent's parameters, and by name an implementation of each capability that it declares."""
        return Starting(_Life(self._loaded, self._agent, self._arguments, self._arguments.bind(args, named)))

    def __repr__(self) -> str:
        return f"<agent {self._agent.name}>"


class Starting:
    """An agent that starts at `with`, `async with`, `await` or `open()`."""

    def __init__(self, life: _Life) -> None:
        self._life = life

    def open(self) -> RunningAgent:
        self._life.runtime.call(partial(self._life.begin, None))
        return RunningAgent(self._life)

    def __enter__(self) -> RunningAgent:
        return self.open()

    def __exit__(self, *_: object) -> None:
        self._life.close(GRACE)

    async def __aenter__(self) -> AsyncRunningAgent:
        await self._life.runtime.call_async(partial(self._life.begin, asyncio.get_running_loop()))
        return AsyncRunningAgent(self._life)

    async def __aexit__(self, *_: object) -> None:
        await self._life.close_async(GRACE)

    def __await__(self) -> Generator[Any, None, AsyncRunningAgent]:
        return self.__aenter__().__await__()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"no `{name}` yet: an agent starts at `with`, `async with`, `await` or `.open()`")


class _Handle:
    def __init__(self, life: _Life, is_async: bool) -> None:
        self.__life = life
        self.approvals = Approvals(life.runtime, life.started)  # unless a handler has that name
        for name, handler in handlers_of(life.agent).items():
            if why_not_callable(handler) is None:
                setattr(
                    self, name, as_python(life.runtime, life.models, handler, partial(life.send, handler), is_async)
                )

    @staticmethod
    def _life_of(handle: _Handle) -> _Life:
        return handle.__life

    def __getattr__(self, name: str) -> Any:
        agent = self.__life.agent
        handler = handlers_of(agent).get(name)
        why = f"that Python can call: {why_not_callable(handler)}" if handler else f"but {', '.join(agent.handlers)}"
        raise AttributeError(f"agent `{agent.name}` has no handler `{name}` {why}")

    def __repr__(self) -> str:
        return f"<{'stopped' if self.__life.is_stopped else 'running'} agent {self.__life.agent.name}>"


class RunningAgent(_Handle):
    """A started agent, with a method for each handler. `aio` has them as `async` ones."""

    def __init__(self, life: _Life) -> None:
        super().__init__(life, is_async=False)
        self.aio = AsyncRunningAgent(life)

    def close(self, timeout: float = GRACE) -> None:
        _Handle._life_of(self).close(timeout)


class AsyncRunningAgent(_Handle):
    """A started agent, with an `async` method for each handler."""

    def __init__(self, life: _Life) -> None:
        super().__init__(life, is_async=True)

    async def close(self, timeout: float = GRACE) -> None:
        await _Handle._life_of(self).close_async(timeout)


class _Life:
    """One start of an agent. All but the two closes run in tasks."""

    def __init__(self, loaded: Loaded, agent: Agent, arguments: Arguments, given: Mapping[str, object]) -> None:
        self.runtime, self._surface, self.models = loaded
        self.agent = agent
        self.is_stopped = False
        self._arguments, self._given = arguments, given
        self._instance: Started | None = None
        self._users: list[_Life] = []  # the agents that send to this one

    def close(self, timeout: float) -> None:
        if self.runtime.is_open:
            self.runtime.call(partial(self._stop, timeout))

    async def close_async(self, timeout: float) -> None:
        if self.runtime.is_open:
            await self.runtime.call_async(partial(self._stop, timeout))

    def begin(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if self._instance is not None:
            raise RuntimeError(f"this `{self.agent.name}.start(…)` has been used: call `start` again")
        values = self._arguments.values(self._given)
        implementations = {need.name: self._implementation(need, loop) for need in self.agent.needs}
        task, context = current(), current_machine().local(AgentContext)
        before = list(context.instances)
        try:
            self._instance = task.shielded(lambda: start(self.agent, values, implementations))
        except CannotStart as error:  # which would end a program, and here ends only this start
            for half_started in [each for each in context.instances if each.config.declared is self.agent]:
                if half_started not in before:
                    task.shielded(partial(_shut, half_started))
            raise errors.Panic(error.why) from None
        if task.cancelled:
            self._stop(0)

    def _implementation(self, need: Definition, loop: asyncio.AbstractEventLoop | None) -> Value:
        given = self._given[need.name]
        if need.kind is Kind.AGENT:
            other = _Handle._life_of(given) if isinstance(given, _Handle) else None
            if other is None or other.agent.definition is not need or other.is_stopped:
                raise TypeError(f"`{need.name}` must be a running `{need.name}` of the same module")
            other._users.append(self)
            return other._instance
        owner = given.__kavach_variant__.owner if isinstance(given, Modelled) else None
        if owner in self._surface.exports.implementers.get(need, ()) and owner and not owner.params:
            try:
                return from_python(owner.type, given, need.name)
            except Unfit as unfit:
                raise TypeError(str(unfit)) from None
        return PythonImplementation(given, self._surface.methods(self.agent, need), self.models, loop)

    def started(self) -> Started:
        if self._instance is None or self.is_stopped:
            raise RuntimeError(f"agent `{self.agent.name}` has stopped")
        return self._instance

    def send(self, handler: Function, args: list[Value]) -> Value:
        ending = self.started().deliver(handler, args)
        if ending.panic is not None:
            raise as_panic(ending.panic, current().scheduler)
        if self.is_stopped and ending.is_kept:
            raise RuntimeError(f"agent `{self.agent.name}` stopped before this event ended")
        return ending.outcome.result()

    def _stop(self, timeout: float) -> None:
        instance = self._instance
        if instance is None or self.is_stopped:
            return
        if users := [user.agent.name for user in self._users if user._instance and not user.is_stopped]:
            raise RuntimeError(f"agent `{users[0]}` sends to `{self.agent.name}`, so it must be closed first")
        self.is_stopped = True
        try:
            _settle(instance, timeout)
        finally:
            current().shielded(partial(_shut, instance))


def _settle(instance: Started, timeout: float) -> None:
    """Waits until each event has ended, or waits only for people and timers."""
    clock = current().scheduler.clock
    deadline = clock.monotonic_ms() + timeout * 1000
    while (left := deadline - clock.monotonic_ms()) > 0:
        with suppress(Failure):  # the time is up
            if not within(int(min(left, 3_600_000)) + 1, partial(instance.settle, elsewhere=True)):
                return


def _shut(instance: Started) -> None:
    instance.suspend()
    try:
        instance.close()
    finally:
        current_machine().local(AgentContext).instances.remove(instance)
