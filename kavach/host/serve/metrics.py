"""What `/metrics` counts. Every label is a name from the program, so no client can add a series."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from kavach.agents.ending import Ending
from kavach.agents.finished_call import FinishedCall
from kavach.agents.watch import EventRun, Watcher

_SECONDS = (0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)


class Metrics(Watcher):
    def __init__(self) -> None:
        self.registry = into = CollectorRegistry()
        self.running = Gauge("kavach_events_running", "Events that have not ended.", registry=into)
        self.waiting = Gauge("kavach_approvals_waiting", "Requests that wait for a person.", registry=into)
        self.paused = Gauge("kavach_agent_paused", "1 while an agent is paused.", ["agent"], registry=into)
        self.stopped = Gauge("kavach_events_stopped", "Events that are stopped or set aside.", ["agent"], registry=into)
        self.mailbox_up = Gauge("kavach_mailbox_up", "1 if a mailbox answers.", ["agent", "handler"], registry=into)
        labels = ["agent", "handler", "outcome"]
        self.deliveries = Counter("kavach_webhooks", "Requests to webhooks.", labels, registry=into)
        self._events = Histogram("kavach_event_seconds", "Events that ended.", labels, registry=into, buckets=_SECONDS)
        self._calls = Counter("kavach_calls", "Gated calls.", ["agent", "call", "verdict"], registry=into)
        self._tokens = Counter("kavach_tokens", "Tokens of model requests.", ["agent", "direction"], registry=into)

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        self._calls.labels(run.agent.name, finished.call.name, finished.verdict.kind.value).inc()
        if used := finished.used:
            self._tokens.labels(run.agent.name, "input").inc(max(used.input, 0))
            self._tokens.labels(run.agent.name, "output").inc(max(used.output, 0))

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        self._events.labels(run.agent.name, run.row.handler, ending.state).observe((now - run.row.began) / 1e3)
