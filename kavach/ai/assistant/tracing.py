"""How telemetry and timelines learn of assistants' runs and tool calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kavach.ai.assistant.batch import Slot
    from kavach.ai.assistant.loop import Run


class Tracing:
    """What is entered around each run of an assistant, and around each tool call. A machine has one of these."""

    def __init__(self) -> None:
        self.run: Callable[[Run], AbstractContextManager[object]] = nullcontext
        self.tools: list[Callable[[Slot], AbstractContextManager[object]]] = []

    @contextmanager
    def tool(self, slot: Slot) -> Iterator[None]:
        with ExitStack() as stack:
            for around in self.tools:
                stack.enter_context(around(slot))
            yield
