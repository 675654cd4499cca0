"""What `/metrics` counts. Every label is a name from the program, so no client can add a series."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from kavach.agents.events.event import Event
from kavach.agents.watch import Step, Watcher

_SECONDS = (0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
_VERDICTS = ("allowed", "approved", "would be refused")


class Metrics(Watcher):
    def __init__(self) -> None:
        self.registry = into = CollectorRegistry()
        self.running = Gauge("kavach_events_running", "Events that have not ended.", registry=into)
        self.waiting = Gauge("kavach_approvals_waiting", "Requests that wait for a person.", registry=into)
        labels = ["agent", "handler", "outcome"]
        self._events = Histogram("kavach_event_seconds", "Events that ended.", labels, registry=into, buckets=_SECONDS)
        self._calls = Counter("kavach_calls", "Gated calls.", ["agent", "call", "verdict"], registry=into)
        self._tokens = Counter("kavach_tokens", "Tokens of model requests.", ["agent", "direction"], registry=into)

    def called(self, event: Event, step: Step) -> None:
        verdict = next((word for word in _VERDICTS if step.verdict.startswith(word)), "refused")
        self._calls.labels(event.agent.name, step.call.name, verdict).inc()
        if step.used:
            self._tokens.labels(event.agent.name, "input").inc(max(step.used.input, 0))
            self._tokens.labels(event.agent.name, "output").inc(max(step.used.output, 0))

    def ended(self, event: Event) -> None:
        ending, row = event.ending, event.journal.row
        assert ending is not None
        outcome = "stopped" if ending.unfinished else "failed" if ending.outcome.problem else "done"
        self._events.labels(event.agent.name, row.handler, outcome).observe(
            (event.agent.storage.now() - row.began) / 1e3
        )
