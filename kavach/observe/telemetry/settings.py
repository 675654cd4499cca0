"""Where spans and metrics go, by OpenTelemetry's variables and `[log.otlp]`."""

from collections.abc import Mapping
from typing import NamedTuple

CONSOLE = "console"
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_WITH_CONTENT = ("true", "span_only", "span_and_event")


class Settings(NamedTuple):
    """The settings of telemetry. `traces` and `metrics` are each a whole URL, `CONSOLE`, or None."""

    traces: str | None
    metrics: str | None
    service: str  # unless a variable names it
    with_content: bool


def settings_from(variables: Mapping[str, str], endpoint: str | None, service: str) -> Settings | None:
    """None when telemetry is off. Raises `ValueError`, which never quotes an address: it may hold a password."""

    def word(name: str) -> str:
        return variables.get(name, "").strip().lower()

    def address(name: str) -> str:
        url = variables.get(name, "").strip()
        if url and not url.startswith(("http://", "https://")):
            raise ValueError(f"`{name}` must start with `http://` or `https://`")
        return url

    def destination(signal: str, usual: str) -> str | None:
        exporter = word(f"OTEL_{signal}_EXPORTER") or usual
        if exporter not in ("otlp", CONSOLE, "none"):
            raise ValueError(f"`OTEL_{signal}_EXPORTER` must be `otlp`, `console` or `none`")
        if exporter != "otlp":
            return CONSOLE if exporter == CONSOLE else None
        base = address("OTEL_EXPORTER_OTLP_ENDPOINT") or (endpoint or "").rstrip("/").removesuffix("/v1/logs")
        url = address(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or (base and f"{base.rstrip('/')}/v1/{signal.lower()}")
        if url and (word(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or word("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
            raise ValueError("the OTLP protocol is set to `grpc`, and Kavach sends only `http/protobuf`")
        return url or None

    if word("OTEL_SDK_DISABLED") == "true":
        return None
    traces = destination("TRACES", "otlp")
    metrics = destination("METRICS", "none" if traces == CONSOLE else "otlp")
    return Settings(traces, metrics, service, word(_CONTENT) in _WITH_CONTENT) if traces or metrics else None
