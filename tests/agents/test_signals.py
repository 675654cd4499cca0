"""A signal that lands while Kavach is recording a call."""

import json
import signal
import threading

import pytest

from kavach.agents.journal.journal import Journal
from tests.desk import paid, project, waiting

pytestmark = pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="it gets no signals")


def run_with_signal(kavach, monkeypatch, afterwards=lambda: None):
    """SIGTERM comes after a payment has its audit entry, and before it has its outcome in the journal."""
    project(kavach, 'pay(desk, "ada", 4)', settings="audit: Audit(format: AuditFormat.JsonLines)")
    end = Journal.end

    def signalled(*args, **named):
        signal.raise_signal(signal.SIGTERM)
        afterwards()
        return end(*args, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "end", signalled)
        return kavach("run").code


def test_a_call_that_has_ended_is_recorded_whole(kavach, monkeypatch):
    monkeypatch.setattr("kavach.interp.tasks.scheduler._SECONDS_TO_LOOK_UP", 60)
    assert run_with_signal(kavach, monkeypatch) == 143
    log = (kavach.folder / "agents/Desk/audit.log").read_text().splitlines()
    assert ([json.loads(line)["result"] for line in log], waiting(kavach)) == (['"paid 4"'], [])
    assert (kavach("run").out, paid(kavach)) == ("paid 4\n", [4])
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_task_that_never_looks_up_is_stopped_all_the_same(kavach, monkeypatch):
    assert run_with_signal(kavach, monkeypatch, threading.Event().wait) == 143
