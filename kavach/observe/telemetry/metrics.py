"""The OpenTelemetry metrics. Their attributes are names from the program, so the number of series stays small."""

from opentelemetry.metrics import Histogram, Meter

_SECONDS = [0.01 * 2**power for power in range(14)]  # both are the buckets of the GenAI conventions
_TOKENS = [4**power for power in range(14)]


class Metrics:
    """A run's counters and histograms."""

    def __init__(self, meter: Meter) -> None:
        def duration(name: str, description: str) -> Histogram:
            return meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS)

        self.tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", "Tokens of a request", explicit_bucket_boundaries_advisory=_TOKENS
        )
        self.cost = meter.create_counter("kavach.cost", "{USD}", "The price of model requests")
        self.refusals = meter.create_counter("kavach.refusals", "{refusal}", "Calls and requests that were refused")
        self.request_time = duration("gen_ai.client.operation.duration", "The time of a model request")
        self.event_time = duration("kavach.event.duration", "The time of an event")
        self.tool_time = duration("kavach.tool.duration", "The time of a tool call")
        self.call_time = duration("kavach.call.duration", "The time of a gated call")
