"""A loopback collector that decodes what it is sent, and a model for programs to ask."""

from collections import Counter
from typing import NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.ai.fake_server import FakeServer, anthropic_reply, sends


class Span(NamedTuple):
    name: str
    attributes: dict
    trace: str
    id: str
    parent: str
    raw: object


def _value(value):
    kind = value.WhichOneof("value")
    return [_value(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def plain(attributes):
    return {each.key: _value(each.value) for each in attributes}


class Collector(FakeServer):
    def __init__(self):
        super().__init__(sends(200))

    def _decoded(self, path, kind):
        return [kind.FromString(request.body) for request in self.requests if request.path == path]

    @property
    def batches(self):
        return [each for sent in self._decoded("/v1/traces", ExportTraceServiceRequest) for each in sent.resource_spans]

    @property
    def spans(self):
        """In the order that they began."""
        found = [span for batch in self.batches for scope in batch.scope_spans for span in scope.spans]
        return [
            Span(s.name, plain(s.attributes), s.trace_id.hex(), s.span_id.hex(), s.parent_span_id.hex(), s)
            for s in sorted(found, key=lambda span: span.start_time_unix_nano)
        ]

    @property
    def bytes(self):
        return b"".join(request.body for request in self.requests)

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def outline(self):
        """A line for each span, indented under its parent, with its error. It checks that each lies in its parent."""
        spans = self.spans

        def lines(span, depth):
            error = span.attributes.get("error.type") or ("suspended" if "kavach.suspended" in span.attributes else "")
            assert (span.raw.status.code == span.raw.status.STATUS_CODE_ERROR) == ("error.type" in span.attributes)
            yield "  " * depth + span.name + (f" ({error})" if error else "")
            for child in spans:
                if child.parent == span.id:
                    assert child.trace == span.trace
                    assert child.raw.end_time_unix_nano <= span.raw.end_time_unix_nano
                    yield from lines(child, depth + 1)

        found = [line for span in spans if not span.parent for line in lines(span, 0)]
        assert len(found) == len(spans), "a span's parent was not sent"
        return found

    def totals(self, name, by, field="sum"):
        """A metric's total for each value of one attribute."""
        totals = Counter()
        for sent in self._decoded("/v1/metrics", ExportMetricsServiceRequest):
            for metric in [m for each in sent.resource_metrics for s in each.scope_metrics for m in s.metrics]:
                if metric.name == name:
                    for point in metric.histogram.data_points:
                        totals[plain(point.attributes).get(by)] += getattr(point, field)
                    for point in metric.sum.data_points:
                        totals[plain(point.attributes).get(by)] += point.as_double or point.as_int
        return dict(totals)


def calls(*wanted):
    """A model's reply that calls tools, each given as its name and arguments."""
    blocks = [{"type": "tool_use", "id": f"c{n}", "name": name, "input": a} for n, (name, a) in enumerate(wanted)]
    return sends(200, anthropic_reply("", "tool_use") | {"content": blocks})
