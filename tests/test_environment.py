"""The cache of what follows from environment variables is never stale."""

import os

from kavach.environment import cached_by_environment


def test_an_answer_is_kept_until_a_variable_is_set_changed_or_removed(monkeypatch):
    asked = []

    @cached_by_environment
    def value(name):
        asked.append(name)
        return os.environ.get(name)

    monkeypatch.delenv("KAVACH_TEST_COLOUR", raising=False)
    assert [value("KAVACH_TEST_COLOUR"), value("KAVACH_TEST_COLOUR"), len(asked)] == [None, None, 1]
    for colour in ("red", "blue", "red"):
        monkeypatch.setenv("KAVACH_TEST_COLOUR", colour)
        assert [value("KAVACH_TEST_COLOUR"), value("KAVACH_TEST_COLOUR")] == [colour, colour]
    monkeypatch.delenv("KAVACH_TEST_COLOUR")
    assert [value("KAVACH_TEST_COLOUR"), len(asked)] == [None, 5]
    with monkeypatch.context() as host:
        host.setattr(os, "environ", {"KAVACH_TEST_COLOUR": "green"})
        assert value("KAVACH_TEST_COLOUR") == "green"


def test_an_answer_is_not_kept_if_a_variable_changed_while_it_was_worked_out(monkeypatch):
    changes = ["blue"]

    @cached_by_environment
    def colour():
        if changes:
            monkeypatch.setenv("KAVACH_TEST_COLOUR", changes.pop())
        return os.environ["KAVACH_TEST_COLOUR"]

    monkeypatch.setenv("KAVACH_TEST_COLOUR", "red")
    assert colour() == "blue"
    monkeypatch.setenv("KAVACH_TEST_COLOUR", "red")
    assert colour() == "red"
