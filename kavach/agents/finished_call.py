"""One description of a call that is over, for the audit log, the trace, timelines and telemetry."""

from __future__ import annotations

from decimal import Decimal
from enum import StrEnum

from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Shown
from kavach.agents.wording import clipped
from kavach.check.types import UNIT
from kavach.interp.effects import Call, Tokens
from kavach.interp.errors import Failure, Panic
from kavach.interp.values import ErrorValue
from kavach.named_tuple import NamedTuple


class VerdictKind(StrEnum):
    """What the gate decided. Each value is how a verdict of that kind begins in the audit log."""

    ALLOWED = "allowed"
    APPROVED = "approved"
    SETTLED = "settled"  # it repeats a call that had happened, so it got that one's result and did not run
    REFUSED = "refused"
    WOULD_REFUSE = "would be refused"  # in the mode `Observe`, which lets the call run

    @classmethod
    def of_stored(cls, text: str) -> VerdictKind:
        """For a pending audit entry or a timeline's step, whose formats have the kind only as the start of the text."""
        return next((kind for kind in cls if text.startswith(kind)), cls.REFUSED)


class Numbers(NamedTuple):
    """Why a total refused a call: what its window held, what the call would have added, and the bound."""

    used: Decimal
    asked: Decimal
    allowed: Decimal

    @property
    def fields(self) -> dict[str, int | float | str]:
        """By name, as JSON and OpenTelemetry can carry them. One that no number there holds exactly is text."""
        return {name: _as_attribute(number) for name, number in self._asdict().items()}


def _as_attribute(number: Decimal) -> int | float | str:
    if not number.is_finite():
        return str(number)
    if number == number.to_integral_value() and number.copy_abs() < 2**63:
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else format(number, "f")


class Approval(NamedTuple):
    """One person's answer to a request."""

    by: str
    role: str
    at: int
    answer: str  # "approved", "denied" or "happened"; or "expired", by nobody
    reason: str = ""
    mark: str = ""  # as in the `Answer`


class Verdict(NamedTuple):
    """The gate's decision on a call, with its reason and the people who answered."""

    kind: VerdictKind = VerdictKind.ALLOWED
    reason: str = ""
    who: str = ""
    numbers: Numbers | None = None  # if a total refused the call, or would have
    rules: tuple[str, ...] = ()  # the limits and `approve` rules that applied, as they are written
    approvals: tuple[Approval, ...] = ()  # all the answers that people gave, whatever then became of the call

    @property
    def text(self) -> str:
        if self.kind is VerdictKind.APPROVED:
            return f"{self.kind} by {self.who}"
        if not self.reason:
            return self.kind.value
        approvers = [each.by for each in self.approvals if each.answer == "approved"]
        people = [f"approved by {', '.join(approvers)}"] if approvers and self.kind is not VerdictKind.SETTLED else []
        people += [f"answered by {self.who}"] if self.who else []
        return f"{self.kind}: {self.reason}" + (f" ({'; '.join(people)})" if people else "")


class NoOutcome(StrEnum):
    """Why a call has no outcome of its own."""

    NOT_RUN = "not run"
    CANCELLED = "cancelled"
    CUT_OFF = "cut off: it may have happened"
    SUSPENDED = "suspended: it waits in the other agent"


class FinishedCall(NamedTuple):
    """A call that has ended, been refused or been cut off. Only one that came to a gate has an id and times."""

    call: Call
    shown: Shown  # masks the call and its outcome
    result: Outcome | NoOutcome
    used: Tokens | None = None
    id: str = ""
    verdict: Verdict = Verdict()
    began: int = 0  # when the handler made the call, in milliseconds
    ended: int = 0

    @property
    def has_failed(self) -> bool:
        if isinstance(self.result, NoOutcome) or self.result.problem is not None:
            return True
        return self.call.meter is not None and not self.call.meter.answer(self.result.value)[0]

    def result_text(self, most: int | None = None) -> str:
        """On one line, with secrets masked. With `most`, it is cut to that many characters."""
        call, shown, result = self[:3]
        if isinstance(result, NoOutcome):
            return result.value
        if isinstance(result.problem, Panic):
            return shown.result(ErrorValue(result.problem.summary), most)
        if isinstance(result.problem, Failure):
            error = result.problem.error
        elif call.meter:
            is_whole, words = call.meter.answer(result.value)
            if is_whole:
                return shown.result(words, most)
            error = ErrorValue(words)
        else:
            return "done" if call.result == UNIT else shown.result(result.value, most)
        text = f"failed: {shown.result(error, most)}"
        return clipped(text, most) if most else text


def tokens_used(call: Call, result: Outcome | NoOutcome) -> Tokens | None:
    is_answered = isinstance(result, Outcome) and result.problem is None
    return call.meter.used(result[0]) if call.meter and is_answered else None
