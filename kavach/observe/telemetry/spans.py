"""A span under way. Tasks take turns on one thread, so the current one is in `Task.trace`, not in the SDK's context."""

import time

from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from kavach.agents.masking import Masks
from kavach.agents.wording import clipped
from kavach.ai.settings import Settings
from kavach.ai.transport.endpoint import without_key
from kavach.data.json_text import well_formed
from kavach.interp.effects import Call
from kavach.interp.errors import Failure, Panic
from kavach.interp.values import Record
from kavach.observe.telemetry.exporters import Exporters
from kavach.observe.telemetry.genai import Attributes

_LONGEST_TEXT = 10_000


class Open:
    """A span that has begun. It is exported only if it is ended. `parent` is the `trace` of a task."""

    def __init__(self, exporters: Exporters, parent: object, name: str, masks: Masks, kind: SpanKind) -> None:
        above = parent if isinstance(parent, Open) else None
        self.masks: tuple[Masks, ...] = above.masks if above else (masks,)  # the run's, then each event's
        self.event: Open | None = above.event if above else None
        self.is_replaying = False  # of an event: it has made no call that an earlier run had not
        self.is_in_call: bool = above is not None and above.is_in_call  # what a call does is never replayed
        self.labels: Attributes = {}  # for metrics
        self.call: Call | None = None
        self.model: Settings | None = None
        self._exporters = exporters
        self._began = time.monotonic()
        self._span = exporters.tracer.start_span(well_formed(name), _context(parent), kind)

    @property
    def is_repeated(self) -> bool:
        return self.event is not None and self.event.is_replaying and not self.is_in_call

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def context(self) -> Context:
        return set_span_in_context(self._span, Context())

    def headers(self) -> dict[str, str]:
        """The W3C headers with which another process continues the trace."""
        headers: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(headers, self.context())
        return headers

    def clean(self, text: str) -> str:
        """Secrets go before the text is cut, which could leave a piece of one."""
        for masks in reversed(self.masks):
            text = masks.hide(text)
        return well_formed(clipped(without_key(text, self.model) if self.model else text, _LONGEST_TEXT))

    def set(self, attributes: Attributes) -> None:
        if self._span.is_recording():
            self._span.set_attributes({name: value for name, value in attributes.items() if value is not None})

    def fail(self, kind: str, words: str | None = None) -> None:
        self.labels["error.type"] = kind
        if self._span.is_recording():
            self._span.set_attribute("error.type", kind)
            self._span.set_status(StatusCode.ERROR, words and self.clean(words))

    def end(self) -> None:
        if self._span.is_recording():
            self._exporters.spans_ended += 1
            self._span.end()


def _context(parent: object) -> Context:
    """A `traceparent` that is not well formed starts a new trace."""
    if isinstance(parent, Open):
        return parent.context()
    return TraceContextTextMapPropagator().extract(parent if isinstance(parent, dict) else {}, Context())


def error_type(problem: BaseException) -> str:
    """A name from the program, and nothing of the error's fields."""
    if not isinstance(problem, Failure):
        return "panic" if isinstance(problem, Panic) else "cancelled"
    value = problem.cause
    if not isinstance(value, Record):
        return "Error"
    return ".".join(dict.fromkeys([value.variant.owner.name, value.variant.name]))
