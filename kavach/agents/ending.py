"""How a run of an event ended, as its senders see it."""

from enum import Enum, auto

from kavach.agents.config import AgentConfig
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.stores.rows import EventRow
from kavach.interp.errors import Failure, Panic
from kavach.interp.values import ErrorValue, Record
from kavach.named_tuple import NamedTuple


class EndingKind(Enum):
    """The ways in which a run can end. Only the first two are the handler's own outcome."""

    DONE = auto()
    FAILED = auto()
    PANICKED = auto()
    STOPPED = auto()  # by Kavach, as when the program has changed or the store cannot be written
    SET_ASIDE = auto()  # until an operator retries it
    NOT_ACCEPTED = auto()  # the handler did not begin


class Ending(NamedTuple):
    """The end of a run. Whatever its kind, a sender in Kavach gets `outcome`."""

    kind: EndingKind
    outcome: Outcome
    in_doubt: bool = False  # some effect of it may have happened unseen, or may yet
    is_kept: bool = False  # the event is unfinished, and a later run may go on with it
    reason: str = ""  # why it is unfinished
    panic: Panic | None = None
    effects: int = 0  # how many of its calls that are not safe to repeat had succeeded

    @property
    def has_effects_or_denials(self) -> bool:
        """Whether a new event in the place of this failed one would repeat an effect, or ask again."""
        error = self.outcome.problem.cause if isinstance(self.outcome.problem, Failure) else None
        is_denied = self.outcome.is_refusal or (isinstance(error, Record) and error.variant.name == "Denied")
        return self.kind is EndingKind.FAILED and (self.effects > 0 or is_denied)

    @property
    def state(self) -> str:
        """As timelines and metrics name it."""
        return "stopped" if self.is_kept else "failed" if self.outcome.problem else "done"

    def warning(self, agent: AgentConfig, row: EventRow, words: str) -> str:
        """For an event that nobody waits for, given the words of its failure. Kavach's own already name the event."""
        id = agent.event_id(row.id)
        if self.kind in (EndingKind.FAILED, EndingKind.PANICKED) and row.origin:
            can_retry = agent.settings.has_folder and agent.settings.journal and not agent.deployment.temporary
            how = f". `kavach events retry {id}{agent.deployment.program}` tries it again" * can_retry
            what = "has stopped at that panic" if self.panic else f"failed: {words}"
            return f"event {id} from the {row.origin.strip()} of `{row.handler}` {what}{how}"
        return f"event {id} failed: {words}" if self.kind in (EndingKind.FAILED, EndingKind.PANICKED) else words


def failure(message: str) -> Outcome:
    return Outcome(problem=Failure(ErrorValue(message)))


def ended(outcome: Outcome, in_doubt: bool, effects: int) -> Ending:
    return Ending(EndingKind.DONE if outcome.problem is None else EndingKind.FAILED, outcome, in_doubt, effects=effects)


def panicked(panic: Panic, is_kept: bool) -> Ending:
    return Ending(EndingKind.PANICKED, failure(panic.summary), True, is_kept, panic.summary, panic)


def stopped(message: str, is_kept: bool = True) -> Ending:
    return Ending(EndingKind.STOPPED, failure(message), True, is_kept, message)


def stopped_and_kept(id: str, reason: str) -> Ending:
    return stopped(f"event {id} was stopped, and is kept: {reason}")._replace(reason=reason)


def not_accepted(message: str, in_doubt: bool = False) -> Ending:
    return Ending(EndingKind.NOT_ACCEPTED, failure(message), in_doubt)
