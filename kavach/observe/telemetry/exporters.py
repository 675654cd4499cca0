"""Sets up the OpenTelemetry SDK for a run. The global providers are left to a program that embeds Kavach."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from threading import Event, Thread

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import (
    BatchSpanProcessor,
    ConsoleSpanExporter,
    SimpleSpanProcessor,
    SpanExportResult,
)

from kavach import __version__
from kavach.interp.console import Console
from kavach.observe.telemetry.settings import CONSOLE, Settings

_MOST_QUEUED = 10_000
_BATCH_DELAY_MS = 500
_PATIENCE_AT_EXIT = 1.5  # seconds


class _CountingExporter(OTLPSpanExporter):
    delivered = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        if result is SpanExportResult.SUCCESS:
            self.delivered += len(spans)
        return result


class _Printer(StringIO):
    """Standard error, after whatever the program has printed so far."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def write(self, text: str) -> int:
        self._console.write_error(text)
        return len(text)


class Exporters:
    """A run's tracer and meter, and the exporters that send on what they record."""

    def __init__(self, settings: Settings, console: Console) -> None:
        self.spans_ended = 0
        self._console = console
        self._collector: _CountingExporter | None = None
        named = SERVICE_NAME in OTELResourceDetector().detect().attributes
        resource = Resource.create({} if named else {SERVICE_NAME: settings.service})
        self._traces = TracerProvider(resource=resource, shutdown_on_exit=False)
        if settings.traces == CONSOLE:
            self._traces.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=_Printer(console))))
        elif settings.traces:
            self._collector = _CountingExporter(settings.traces)
            batches = BatchSpanProcessor(
                self._collector,
                max_queue_size=None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else _MOST_QUEUED,
                schedule_delay_millis=None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else _BATCH_DELAY_MS,
            )
            self._traces.add_span_processor(batches)
        readers: list[MetricReader] = []
        if settings.metrics == CONSOLE:
            readers.append(PeriodicExportingMetricReader(ConsoleMetricExporter(out=console.err)))
        elif settings.metrics:
            readers.append(PeriodicExportingMetricReader(OTLPMetricExporter(settings.metrics)))
        self._metrics = MeterProvider(readers, resource, shutdown_on_exit=False)
        self.tracer = self._traces.get_tracer("kavach", __version__)
        self.meter = self._metrics.get_meter("kavach", __version__)
        self._closing = Event()
        self._closers = [  # started now, as Python may start no thread once it is exiting
            Thread(target=self._shut_down, args=(provider,), daemon=True) for provider in (self._traces, self._metrics)
        ]
        for thread in self._closers:
            thread.start()

    def _shut_down(self, provider: TracerProvider | MeterProvider) -> None:
        self._closing.wait()
        with suppress(Exception):  # how the SDK says that the last metrics did not get through
            provider.shutdown()

    def close(self) -> None:
        """The SDK would wait half a minute for a dead collector, so it shuts down in threads that may be left."""
        give_up = time.monotonic() + _PATIENCE_AT_EXIT
        self._closing.set()
        for thread in self._closers:
            thread.join(max(give_up - time.monotonic(), 0))
        if self._collector and (lost := self.spans_ended - self._collector.delivered):
            self._console.write_error(
                f"warning: the OpenTelemetry collector did not confirm {lost:,} of {self.spans_ended:,} spans\n"
            )
