"""Which calls may safely run twice, and how an agent learns that a call may have happened unseen."""

from collections.abc import Callable

from kavach.agents.masking import Masks
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import Failure
from kavach.interp.values import Record, Value

CALL_KEY = "call key"  # the effect of `agents.call_key()`
STORE = "store"  # of conversations and notes, which are written with their outcome
TOOL = "tool"  # of asking a person whether a tool may run
_HARMLESS = (STORE, TOOL, "Ai", "Fs.read", "Env", "Clock", "Console", "Random", "Time", "Log")


def is_harmless(call: Call) -> bool:
    """Whether running it twice does no more than running it once."""
    if call.capability == "Net":
        return call.method == "get" or str(call.argument("method")).upper() in ("GET", "HEAD")
    if call.capability == "Mcp":
        return call.method == "list"
    return call.capability in _HARMLESS or bool(call.function and call.function.idempotent)


def is_unknown(problem: BaseException | None) -> bool:
    value = problem.value if isinstance(problem, Failure) else None
    return isinstance(value, Record) and value.variant.name == "Unknown"


class Inside:
    """The handler of an implementation. It stops nothing, but notices an effect whose outcome is not known."""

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
            self.met_doubt |= is_unknown(problem) or not (isinstance(problem, Failure) or is_harmless(call))
            raise
