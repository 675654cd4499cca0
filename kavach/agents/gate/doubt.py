"""How an agent learns that a call is in doubt: that it may have happened unseen."""

from collections.abc import Callable

from kavach.agents.masking import Masks
from kavach.check.built_in import CALL_KEY
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import Failure
from kavach.interp.values import Record, Value


def is_unknown(problem: BaseException | None) -> bool:
    value = problem.value if isinstance(problem, Failure) else None
    return isinstance(value, Record) and value.variant.name == "Unknown"


class Inside:
    """The effect handler inside an implementation of a capability.

    It stops nothing, but notices an effect whose outcome is not known.
    """

    def __init__(self, parent: Handler, key: Callable[[], str], masks: Masks) -> None:
        self._masks = masks
        self._parent = parent
        self._key = key
        self.met_doubt = False

    def perform(self, call: Call) -> Value:
        if call.capability == CALL_KEY:
            return self._key()
        self._masks.learn(call.function.params if call.function else (), call.arguments)
        try:
            return self._parent.perform(call)
        except BaseException as problem:
            self.met_doubt |= is_unknown(problem) or not (isinstance(problem, Failure) or call.is_harmless)
            raise
