"""Sends audit entries to an OpenTelemetry collector, from the SDK's own thread. The file stays the record."""

import json
from collections.abc import Sequence
from datetime import datetime
from threading import Thread

from opentelemetry.exporter.otlp.proto.http.log_exporter import DEFAULT_LOGS_EXPORT_PATH, OTLPLogExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider, ReadableLogRecord
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor, LogRecordExportResult
from opentelemetry.sdk.resources import SERVICE_NAME, Resource

from kavach import __version__
from kavach.agents.audit.entries import Fields
from kavach.agents.finished_call import VerdictKind
from kavach.interp.machine import current_machine

_MOST_QUEUED = 10_000
_BATCH_DELAY_MS = 200
_PATIENCE_AT_EXIT = 1.5  # seconds


class _CountingExporter(OTLPLogExporter):
    delivered = 0

    def export(self, batch: Sequence[ReadableLogRecord]) -> LogRecordExportResult:
        result = super().export(batch)
        if result is LogRecordExportResult.SUCCESS:
            self.delivered += len(batch)
        return result


class OtlpCollector:
    """An OpenTelemetry collector of audit entries. `endpoint` is its address, with or without the path for logs."""

    def __init__(self, endpoint: str, agent_name: str) -> None:
        path = f"/{DEFAULT_LOGS_EXPORT_PATH}"
        self._agent_name = agent_name
        self._console = current_machine().console
        self._sent = 0
        self._exporter = _CountingExporter(endpoint.rstrip("/").removesuffix(path) + path)
        self._provider = LoggerProvider(Resource.create({SERVICE_NAME: agent_name}), shutdown_on_exit=False)
        self._provider.add_log_record_processor(
            BatchLogRecordProcessor(self._exporter, schedule_delay_millis=_BATCH_DELAY_MS, max_queue_size=_MOST_QUEUED)
        )
        self._logger = self._provider.get_logger("kavach.audit", __version__)

    def send(self, fields: Fields, verdict: VerdictKind, line: str) -> None:
        is_allowed = verdict in (VerdictKind.ALLOWED, VerdictKind.APPROVED, VerdictKind.SETTLED)
        severity = SeverityNumber.INFO if is_allowed else SeverityNumber.WARN
        self._sent += 1
        attributes = {name: value for name, value in fields.items() if name != "time" and value not in (None, [])}
        if "approvals" in attributes:  # few collectors keep an attribute that is a list of maps
            attributes["approvals"] = json.dumps(attributes["approvals"], ensure_ascii=False)
        self._logger.emit(
            timestamp=round(datetime.fromisoformat(fields["time"]).timestamp() * 1000) * 1_000_000,
            severity_number=severity,
            severity_text=severity.name,
            body=line,
            attributes=attributes,
        )

    def close(self) -> None:
        """The SDK would wait half a minute for a dead collector, so it shuts down in a thread that may be left."""
        closing = Thread(target=self._provider.shutdown, daemon=True)
        closing.start()
        closing.join(_PATIENCE_AT_EXIT)
        if lost := self._sent - self._exporter.delivered:
            self._console.write_error(
                f"warning: the `[log.otlp]` collector did not confirm {lost:,} of {self._sent:,} audit entries "
                f"of agent `{self._agent_name}`\n"
            )
