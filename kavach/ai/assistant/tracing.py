"""How telemetry and timelines learn of assistants' runs and tool calls."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any


class Tracing:
    """What is entered around each `Run` of an assistant, and each `Slot` of a tool call. A machine has one."""

    def __init__(self) -> None:
        self.run: Callable[[Any], AbstractContextManager[object]] = nullcontext
        self.tools: list[Callable[[Any], AbstractContextManager[object]]] = []

    @contextmanager
    def tool(self, slot: object) -> Iterator[None]:
        with ExitStack() as stack:
            for around in self.tools:
                stack.enter_context(around(slot))
            yield
