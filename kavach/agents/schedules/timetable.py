"""An agent's timetable: the schedules that are in force, and how far each has got.

It is one row of the store, which changes only by a `Swap`. The swap that passes a due time commits with that time's
event. So each time makes one event, however many processes try and wherever they die, and no key has to be kept.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from kavach.agents.keys import Swap
from kavach.agents.stores import Store
from kavach.agents.stores.rows import Declared

NAME = "schedules"  # of the `Declared` row


class Line(NamedTuple):
    """One handler's schedule in a timetable."""

    cron: str
    zone: str
    after: int  # no time up to this moment is still to fire
    follows: list[str]  # the handlers that lost their schedules as this one came: it may be one of them, renamed


class Timetable(NamedTuple):
    """The schedules of the version of the program that took the agent over last."""

    version: str = ""
    lines: Mapping[str, Line] = {}  # by handler
    stored: str = ""  # the text that it was read from

    def has(self, handler: str, written: tuple[str, str]) -> bool:
        """Whether this cron and zone are in force for the handler."""
        return handler in self.lines and self.lines[handler][:2] == written

    def passing(self, handler: str, moment: int) -> Swap:
        return self._swap(self.version, {**self.lines, handler: self.lines[handler]._replace(after=moment)})

    def taken_over(self, version: str, schedules: Mapping[str, tuple[str, str]], now: int) -> Swap:
        """A schedule that is the same goes on. One that is new or edited begins now, even if the clock was set back."""
        gone = {handler: line for handler, line in self.lines.items() if handler not in schedules}
        follows = sorted({name for handler, line in gone.items() for name in (handler, *line.follows)})
        new = Line("", "", max([now, *[line.after for line in gone.values()]]), follows)
        lines = {}
        for handler, (cron, zone) in schedules.items():
            old = self.lines.get(handler, new)
            lines[handler] = old if old[:2] == (cron, zone) else Line(cron, zone, max(old.after, now), old.follows)
        return self._swap(version, lines)

    def _swap(self, version: str, lines: Mapping[str, Line]) -> Swap:
        return Swap(NAME, self.stored, json.dumps([version, lines]))


def timetable_in(store: Store) -> Timetable:
    for row in store.find(Declared, name=NAME):
        if row.value:
            version, lines = json.loads(row.value)
            return Timetable(version, {handler: Line(*line) for handler, line in lines.items()}, row.value)
    return Timetable()
