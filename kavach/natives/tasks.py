"""`Task`, `Shared`, channels and `parallel_map`."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from kavach.interp.errors import Panic
from kavach.interp.tasks.parallel import run_each
from kavach.interp.tasks.tasks import Line, Task, current
from kavach.interp.values import Value
from kavach.natives.registry import native

CLOSED = object()  # what a waiting task is woken with when its channel closes


native("Task.wait")(Task.wait)


@native("Task.cancel")
def cancel(task: Task) -> None:
    task.cancel()
    current().stop_if_cancelled()  # it may have been this task, or one above it


class Shared:
    """A change holds the cell until it is done, and then hands it to the task that has waited longest."""

    __slots__ = ("_holder", "_line", "value")

    def __init__(self, value: Value) -> None:
        self.value = value
        self._holder: Task | None = None
        self._line = Line()

    def update(self, change: Callable[[Value], Value]) -> Value:
        task = current()
        if self._holder is task:
            raise Panic("deadlock: this `Shared` is changed inside its own `update`")
        try:
            if self._holder is None:
                self._holder = task
            else:
                task.suspend(self._line)
            self.value = change(self.value)
            return self.value
        finally:
            if self._holder is task:  # also when it was cancelled between the hand-over and its turn
                self._holder = next(iter(self._line), None)
                if self._holder is not None:
                    self._holder.wake()


native("Shared.new")(Shared)
native("Shared.update")(Shared.update)


@native("Shared.get")
def shared_get(cell: Shared) -> Value:
    return cell.value


@native("Shared.set")
def shared_set(cell: Shared, value: Value) -> None:
    cell.update(lambda _: value)


class Channel:
    """Takers wait only while it is empty and putters only while it is full, so at most one line has tasks in it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: deque[Value] = deque()
        self._takers = Line()
        self._putters = Line()
        self._closed = False

    def put(self, value: Value) -> None:
        if self._takers:
            next(iter(self._takers)).wake(value)
        elif not self._closed and len(self._items) < self._capacity:
            self._items.append(value)
        elif self._closed or current().suspend(self._putters, value) is CLOSED:
            raise Panic("`put` on a closed channel")

    def take(self) -> Value:
        """The next value, or `CLOSED`."""
        if self._putters:
            putter, value = next(iter(self._putters.items()))
            putter.wake()
            self._items.append(value)
        if self._items:
            return self._items.popleft()
        return CLOSED if self._closed else current().suspend(self._takers)

    def close(self) -> None:
        self._closed = True
        for task in [*self._takers, *self._putters]:
            task.wake(CLOSED)


class Sender:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel


class Source(Protocol):
    def take(self) -> Value:
        """The next value, or `CLOSED`."""


class Receiver:
    def __init__(self, channel: Source) -> None:
        self.channel = channel

    def __iter__(self) -> Iterator[Value]:
        while (value := self.channel.take()) is not CLOSED:
            yield value


@native("Channel.new")
def channel_new(capacity: int) -> tuple[Sender, Receiver]:
    if capacity < 0:
        raise Panic(f"a channel's capacity cannot be negative, but it is {capacity}")
    channel = Channel(capacity)
    return Sender(channel), Receiver(channel)


@native("Sender.put")
def put(sender: Sender, value: Value) -> None:
    sender.channel.put(value)


@native("Sender.close")
def close(sender: Sender) -> None:
    sender.channel.close()


@native("Receiver.take")
def take(receiver: Receiver) -> Value:
    value = receiver.channel.take()
    return None if value is CLOSED else value


@native("List.parallel_map")
def parallel_map(items: Sequence[Value], f: Callable[[Value], Value], most: int) -> list[Value]:
    if most < 1:
        raise Panic(f"`parallel_map` needs a `max` of at least 1, but it is {most}")
    return run_each(items, f, most, fatal=Exception)
