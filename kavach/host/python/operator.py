"""What an operator does to a loaded program's agents, from Python."""

from __future__ import annotations

import os
import warnings
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any

from kavach.host.python import errors
from kavach.host.python.runtime import Runtime
from kavach.interp.errors import NotDone
from kavach.project.launch import Launch

if TYPE_CHECKING:
    from kavach.host.operator.controls import Controls

Json = dict[str, Any]


class Operator:
    """The operator's commands, as `module.operator`. They act on the stores, whichever process runs the agents.

    An argument of the wrong form raises `TypeError`, and an action that is refused raises `Failure`.
    """

    def __init__(self, runtime: Runtime, launch: Launch, is_whole_project: bool) -> None:
        self._runtime, self._launch, self._is_whole_project = runtime, launch, is_whole_project

    def status(self, agent: str) -> Json:
        """Whether it is paused, and how many of its events are unfinished or stopped."""
        with self._acting() as controls:
            return controls.status(agent)

    def events(self, agent: str, *, most: int = 100, after: str | None = None) -> list[Json]:
        """Its unfinished events, the oldest first. For the next page, give the last one's id as `after`."""
        if type(most) is not int or not 0 < most < 2**31:
            raise TypeError("`most` must be a whole number above 0")
        with self._acting() as controls:
            return controls.events(agent, most, after)

    def pause(self, agent: str, *, by: str, reason: str = "") -> Json:
        """Lets no call start until `resume`. It waits a few seconds for the calls in flight."""
        with self._acting() as controls:
            return controls.pause(agent, by, reason)

    def resume(self, agent: str, *, by: str) -> Json:
        """Lets a paused agent go on."""
        with self._acting() as controls:
            return controls.resume(agent, by)

    def cancel(self, id: str, *, by: str, reason: str = "") -> list[Json]:
        """Ends an unfinished event. Gives what it had done, then the same of each event that it had sent."""
        with self._acting() as controls:
            return controls.cancel(id, by, reason)

    def limits(self, *, key: str | None = None) -> list[Json]:
        """Each limit's totals against its bound, or only those for this value of a `by`."""
        with self._acting() as controls, _own_thread() as thread:
            return thread.submit(controls.limits, key).result()

    def audit(
        self, *, agent: str | None = None, since: str | None = None, event: str | None = None
    ) -> Generator[Json, None, None]:
        """The audit log's entries, the oldest first. They are read as they are asked for."""
        with self._acting() as controls:
            entries = controls.audit(partial(warnings.warn, stacklevel=1), agent, since, event)

        def fields() -> Generator[Json, None, None]:
            with _as_python_errors(), closing(entries):
                yield from (entry.fields for entry in entries)

        return fields()

    def erase(self, name: str, value: str, *, by: str) -> Json:
        """Removes the ended events that have this argument. Raises `Failure` if the value is still somewhere."""
        with self._acting() as controls:
            return controls.erase(name, value, by)

    def backup(self, path: str | os.PathLike[str], *, by: str) -> Json:
        """Copies all the stores into one file, while the agents run."""
        with self._acting() as controls:
            return controls.backup(_file(path), by)

    def restore(self, path: str | os.PathLike[str], *, by: str) -> Json:
        """Puts a backup's stores back, and pauses their agents, which must not be running."""
        with self._acting() as controls:
            return controls.restore(_file(path), by)

    def reconcile(self, agent: str, *, by: str) -> None:
        """Ends the questions about calls that may have been made between a backup and its restore."""
        with self._acting() as controls:
            controls.reconcile(agent, by)

    def check_deploy(self) -> Json:
        """What a deploy of this module's program would do to each unfinished event. It changes nothing."""
        with self._acting() as controls, _own_thread() as thread:
            return thread.submit(controls.check_deploy, self._launch).result()

    @cached_property
    def _controls(self) -> Controls:
        from kavach.host.operator.controls import Controls

        return Controls(self._launch.project, self._launch.program, self._is_whole_project)

    @contextmanager
    def _acting(self) -> Iterator[Controls]:
        self._runtime.refuse_own_thread()
        self._runtime.refuse_if_ended()
        with _as_python_errors():
            yield self._controls


class AsyncOperator:
    """The same methods in `async` form, as `module.aio.operator`. One that is cancelled still runs to its end."""

    def __init__(self, plain: Operator) -> None:
        self._plain = plain
        for name in [name for name in vars(Operator) if not name.startswith("_") and name != "audit"]:
            setattr(self, name, _in_a_thread(getattr(plain, name)))

    async def audit(
        self, *, agent: str | None = None, since: str | None = None, event: str | None = None
    ) -> AsyncIterator[Json]:
        """The audit log's entries, the oldest first. They are read as they are asked for."""
        from kavach.host.operator.batches import Batches

        with closing(Batches(await _in_a_thread(self._plain.audit)(agent=agent, since=since, event=event))) as batches:
            while batch := await batches.next():
                for entry in batch:
                    yield entry


def _in_a_thread(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    async def call(*args: object, **named: object) -> Any:
        from kavach.interp.tasks.threads import in_daemon_thread

        return await in_daemon_thread(partial(method, *args, **named))

    return call


def _own_thread() -> ThreadPoolExecutor:
    """For work that runs a machine, which would take the signals and the event loop of the caller's thread."""
    return ThreadPoolExecutor(1, "kavach operator")


def _file(path: str | os.PathLike[str]) -> str:
    if not (name := os.fsdecode(path)) or "\0" in name:
        raise TypeError("`path` must name a file")
    return name


@contextmanager
def _as_python_errors() -> Iterator[None]:
    from kavach.host.operator.controls import BadArgument, Remains, in_words

    try:
        yield
    except BadArgument as bad:
        raise TypeError(in_words(bad)) from None
    except Remains as remains:
        raise errors.Failure(remains.report, in_words(remains)) from None
    except NotDone as error:
        raise errors.Failure(in_words(error)) from None
