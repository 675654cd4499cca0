"""How an agent learns that a call is in doubt: that it neither succeeded, nor is known to have done nothing."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from kavach.agents.gate.gate import Gate
from kavach.check.built_in import CALL_KEY, CONFINEMENTS, DOUBT, SQL_READ
from kavach.data.secrets import spellings
from kavach.interp.effects import Call
from kavach.interp.errors import Away, Failure
from kavach.interp.values import Record, Value
from kavach.net.http import leaves_in_doubt

_AMOUNT = re.compile(r"[0-9]{1,18}(\.[0-9]+)?")
_ORIGIN = re.compile(r"^https?://[^/]*")


class Inside:
    """The effect handler of a call that has passed the gate, and of all that its implementation does.

    It stops nothing, but notices each effect that may have happened.
    """

    def __init__(self, gate: Gate, call: Call, key: str) -> None:
        self._arguments = call.arguments
        self._gate = gate
        self._confinements = None if call.is_declared else call.confinements  # an implementation is trusted
        self._masks = gate.run.masks
        self._parent = gate.context.outside
        self._key = key
        self._has_read_key = self._has_read = self._has_tried_more = False
        self._has_effect = False  # an unsafe one has succeeded, and no request has been turned down since
        self._sent: list[Call] = []  # those that have succeeded, but for files
        self._has_sent_after_reading = False  # so it may have carried what an argument was looked up as
        self._refused: Call | None = None  # the request that was last turned down, or never left
        self._is_cleared = False  # by `agents.nothing_happened()`
        self.met_doubt = False
        self.away: Away | None = None  # what an implementation's last call failed with, if its server was away

    def leaves_doubt(self, call: Call, value: Value, problem: BaseException | None) -> bool:
        """Of the gated call itself, which is not harmless."""
        if not call.is_declared:
            return self.met_doubt or _may_have_happened(call, value, problem)
        if call.is_harmless and self.has_only_read:
            return False
        if isinstance(problem, Failure):
            return not self._is_cleared and (
                self.met_doubt or self._has_effect or _is_unknown(problem) or self._may_have_sent_it()
            )
        return problem is not None

    @property
    def has_only_read(self) -> bool:
        """Whether an implementation has done nothing but look something up, and needed no key for it."""
        return self._has_read and not (self._has_read_key or self._has_tried_more)

    def _may_have_sent_it(self) -> bool:
        """What succeeded before a refusal is taken for a login only if the refused request alone carried the call."""
        if not self._sent:
            return False
        texts = {self._key, *_texts(self._arguments)}
        texts |= {str(int(Decimal(text) * 100)) for text in texts if _AMOUNT.fullmatch(text)}  # as cents
        words = [re.escape(word) for text in texts if text for word in spellings(text)]
        mark = re.compile(rf"(?<![\w.])(?:{'|'.join(words)})(?!\w)")

        def carries_it(call: Call) -> bool:
            return bool(words) and any(mark.search(_ORIGIN.sub("", text)) for text in _texts(call.arguments))

        is_login = not self._has_sent_after_reading and not any(map(carries_it, self._sent))
        return not (is_login and self._refused is not None and carries_it(self._refused))

    def perform(self, call: Call) -> Value:
        if call.capability == CALL_KEY:
            self._has_read_key = True
            return self._key or None
        if call.capability == CONFINEMENTS and self._confinements is not None:
            call.confinements += self._confinements + self._gate.confinements
            return None
        if call.capability == DOUBT:
            if call.method == "nothing_happened":
                self._is_cleared, self.met_doubt, self._has_effect = True, False, False
                self._sent, self._has_sent_after_reading = [], False
            else:
                self._is_cleared, self.met_doubt = False, True
            return None
        self._masks.learn(call.function.params if call.function else (), call.arguments)
        carries_key = self._has_read_key and call.function is not None and call.function.idempotent
        if (call.is_harmless and not carries_key) or not call.traits.is_gated:
            self._has_read |= call.capability in ("Net", "Fs.read", "Foreign", SQL_READ)
            return self._pass_on(call)
        self._has_tried_more = True
        self._is_cleared, value, problem = False, None, None
        try:
            return (value := self._pass_on(call))
        except BaseException as raised:
            problem = raised
            raise
        finally:
            self.met_doubt |= _may_have_happened(call, value, problem)
            if problem is None and (_status(value) < 400 if call.capability == "Net" else _status(value) == 0):
                self._has_effect = True
                self._sent += [call] * (not call.is_on_files)
                self._has_sent_after_reading |= self._has_read and not call.is_on_files
            elif call.capability == "Net":
                self._has_effect, self._refused = False, call
            problem = None  # whose traceback leads back here

    def _pass_on(self, call: Call) -> Value:
        self.away = None if call.traits.is_gated else self.away
        try:
            return self._parent.perform(call)
        except Away as away:
            self.away = Away(away.value, away.server, away.why)
            raise


def _texts(values: Sequence[Value]) -> Iterator[str]:
    """Each text and number in these, at any depth."""
    pending = list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple | dict):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, bytes):
            yield value.decode(errors="replace")
        elif type(value) in (str, int, float, Decimal):
            yield str(value)


def _may_have_happened(call: Call, value: Value, problem: BaseException | None) -> bool:
    if problem is None:
        return call.capability == "Net" and leaves_in_doubt(_status(value))
    if not isinstance(problem, Failure) or call.capability == "Foreign":
        return True
    return _is_unknown(problem) or (call.capability == "Net" and _variant(problem) == "TooLarge")


def _is_unknown(problem: Failure) -> bool:
    return _variant(problem) == "Unknown"


def _variant(problem: Failure) -> str:
    return problem.cause.variant.name if isinstance(problem.cause, Record) else ""


def _status(value: Value) -> int:
    """Of a response, or of a process that has ended. Any other result has 0."""
    has_one = isinstance(value, Record) and value.variant.owner.qualified in ("std.http.Response", "std.process.Output")
    status: int = value.get("status") if has_one else 0
    return status
