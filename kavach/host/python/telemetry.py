"""Lets the spans of a loaded program nest in those of the Python code that calls it."""

import sys


def callers_trace() -> dict[str, str] | None:
    """The current span, as W3C headers. A caller that has not imported OpenTelemetry has none."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return headers
