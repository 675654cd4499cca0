"""Temporal answers, but will not start an event's workflow."""

from tests.durability.project import desk

CAUSE = "Blob data size exceeds limit"


def restart(temporal, *settings):
    temporal.stop()
    temporal.settings = settings
    temporal.start()


def test_senders_and_operators_are_told_why_and_the_event_runs_once_it_is_mended(fragile):
    fragile.install(desk("try Bank.pay(id)", once="once by id"))
    restart(fragile.temporal, "limit.blobSize.error=1", "limit.blobSize.warn=1")
    warning = f"warning: Temporal at {fragile.temporal.address} refuses to start a workflow: {CAUSE}."
    first = fragile.start("a")
    first.until(lambda: warning in first.errors)
    assert f"why       Temporal refuses to start its workflow: {CAUSE}\n" in fragile.do("events").out
    second = fragile.start("a")  # which joins the event, and so sends no signal of its own
    second.until(lambda: warning in second.errors)
    restart(fragile.temporal)
    fragile.worker()
    assert [(run.end().out, run.errors.count(warning)) for run in (first, second)] == [("r-a\n", 1)] * 2
    assert fragile.effects() == ["pay a"]
