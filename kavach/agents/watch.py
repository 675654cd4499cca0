"""How timelines, telemetry and a server learn what agents do. A watcher never waits, and changes nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Shown
from kavach.interp.effects import Call, Tokens

if TYPE_CHECKING:
    from kavach.agents.events.event import Event
    from kavach.agents.gate.gated_call import GatedCall


class Step(NamedTuple):
    """A gated call that has ended, been refused or been cut off. A replay reports none again."""

    id: str
    call: Call
    shown: Shown  # masks the call, and with `result` its outcome
    verdict: str
    result: Outcome | str
    used: Tokens | None
    began: int  # when the handler made the call, in milliseconds
    ended: int


class Watcher:
    """Add one to `Host.watchers` before any agent starts."""

    def began(self, event: Event) -> None:
        """A run of an event begins: its first, or one after a restart."""

    def calling(self, gated: GatedCall) -> None:
        """A call comes to the gate, in the task that will run it. One whose outcome is replayed does not."""

    def called(self, event: Event, step: Step) -> None: ...

    def ended(self, event: Event) -> None:
        """The run has an `ending`."""

    def parked(self, event: Event) -> None:
        """A worker has let go of it, and goes on. An event that is suspended as its process ends is not reported."""
