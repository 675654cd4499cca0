"""Holds a call back while its server is away, so that an event which nobody could send again is not lost.

The call surely did nothing, so its intent is taken back before the wait. A crash meanwhile leaves nothing in doubt.
"""

from kavach.agents.gate.gate import Gate
from kavach.agents.journal.step import Step
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.wording import one_line
from kavach.interp.errors import Away
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import sleep

_SHORTEST_MS, _LONGEST_MS = 200, 15_000  # between two tries
_REMINDER_MS = 60_000


def waits_for_servers(gate: Gate) -> bool:
    """Not in an event that a running program has just sent, on one machine and not serving: its sender can be told."""
    journal = gate.journal
    if gate.agent.deployment.temporary:
        return False
    is_service = gate.context.is_serving or gate.agent.settings.shared_as is not None
    return is_service or bool(journal.row.token) or not (journal.is_new or journal.afresh)


class Outages:
    """The servers that a run has found to be away. A parked event forgets that, so it is kept here."""

    def __init__(self) -> None:
        self._since: dict[str, int] = {}
        self._said: dict[str, int] = {}

    def wait(self, gate: Gate, step: Step, away: Away) -> None:
        """Waits until the next try, which is the later the longer the server has been away."""
        now, server = gate.storage.now(), away.server
        unsaid_for = now - self._said.get(server, -2 * _REMINDER_MS)
        if unsaid_for >= 2 * _REMINDER_MS:  # no call has missed it for a while, so this is another outage
            self._since[server] = now
        if unsaid_for >= _REMINDER_MS:
            self._said[server] = now
            line = f"{gate.agent.name}: {server} is away, so `{step.call.name}` waits and tries again: {away.why}"
            current_machine().console.write_error(one_line(gate.run.masks.hide(line)) + "\n")
        ms = min(max((now - self._since[server]) // 4, _SHORTEST_MS), _LONGEST_MS)
        step.rest(Wait(WaitKind.SERVICE, now + ms))
        sleep(ms / 1000)
        step.rest(None)
