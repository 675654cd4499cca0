"""Tells assistants which secrets to keep from their models: an event's, or outside one those that tools have sent."""

from kavach.agents.events.current import current_event
from kavach.agents.masking import Masks
from kavach.ai.assistant.screening import Screening
from kavach.data.secrets import Secrets
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.values import Value


class OutsideEvents(Masks):
    """The secrets of tools that run in no event. Making it sets up the machine's `Screening`."""

    def __init__(self) -> None:
        machine = current_machine()
        super().__init__(machine.local(Masks))
        screening = machine.local(Screening)
        screening.secrets, screening.noticing = self._of_task, self._noticing

    def _of_task(self) -> Secrets:
        return (event.masks if (event := current_event()) else self).secrets

    def _noticing(self, parent: Handler) -> Handler:
        """An event notices echoes itself."""
        return parent if current_event() else _Noticing(parent, self)


class _Noticing:
    """The effect handler that learns the secrets of each call, and looks for them in its outcome."""

    def __init__(self, parent: Handler, masks: Masks) -> None:
        self._parent = parent
        self._masks = masks

    def perform(self, call: Call) -> Value:
        params = call.function.params if call.function else ()
        outcome = None
        try:
            outcome = self._parent.perform(call)
            return outcome
        except Failure as failure:
            outcome = failure.error
            raise
        finally:
            self._masks.learn(params, call.arguments)  # only now, or calls beside it could crowd its secrets out
            self._masks.secrets.notice(outcome)
