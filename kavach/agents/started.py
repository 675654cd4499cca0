"""The one contract of a started agent. `local.py` keeps it in this process, and `cluster/agent.py` on workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import TypeVar

from kavach.agents import confined_senders
from kavach.agents.config import AgentConfig
from kavach.agents.ending import Ending, not_accepted
from kavach.agents.journal import outcomes
from kavach.agents.keys import Accepted, Conflict, Known, Send, Swap, decide, token_key
from kavach.agents.masking import Masks
from kavach.agents.stores import Store, Unreachable
from kavach.agents.stores.cases import scope_of
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.rows import SENT, Answer, ApprovalRow, EventRow, Key
from kavach.agents.turn_keys import held_by_running_code, line_of, mark_of
from kavach.check.built_in import AGENT_WORK
from kavach.check.symbols import Function
from kavach.check.types import ERROR
from kavach.data.json_text import Tree
from kavach.interp.effects import Call, perform
from kavach.interp.errors import NotDone
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple

T = TypeVar("T")
Piece = tuple[str, dict[str, Tree]]
"""Something that a running event says to those who follow it: a kind, and its data."""


class Activity(Enum):
    """What an event is doing until it is over."""

    RUNNING = auto()  # or waiting for a worker
    WAITING = auto()  # for a person, another event that waits, a signal or its turn
    SLEEPING = auto()  # only for timers


class EventStatus(NamedTuple):
    """Where an event stands. It is over once it has an `ending`."""

    row: EventRow
    activity: Activity = Activity.RUNNING
    ending: Ending | None = None
    masks: Masks | None = None  # the secrets that it has met, if it ran in this process
    is_new: bool = False  # as an answer of `post`: its key had not come before


class Sender(NamedTuple):
    """The call with which another agent's event sends."""

    key: str | None  # by which the send is known again, if both agents keep a journal
    is_repeat: bool  # an earlier run of that event started it
    is_afresh: bool  # it ended that event, which has been sent again since
    rest: Callable[[bool], None]  # is told whether the event that it sent waits only for people and timers
    shared_as: str | None  # the name of that agent's store in a cluster
    event: int
    hashes: str  # of that event's arguments, by which `kavach erase` finds what it sent
    sent_before: int  # when an earlier run of that event last started it, or `NEVER`


class Client(NamedTuple):
    """Who sends through a server."""

    token: str  # its name
    key: str | None = None  # its `Idempotency-Key`
    streams: bool = False  # whether it will listen to the event


class Started(ABC):
    """A started agent, which is the value that `start` gives. Its methods run in a task, and may raise `StoreError`."""

    is_durable: bool  # whether its events outlast this process
    runs_here: bool  # whether they run in this process

    def __init__(self, config: AgentConfig) -> None:
        self.config = config

    # For a program, and for other agents

    def send(self, function: Function, args: list[Value]) -> Value:
        """Runs a handler as an event, and waits for it. It is a call like any other, so an event can refuse it."""
        handler = self.config.declared.handlers[function.name]

        def run() -> Value:
            current().stop_if_cancelled()
            return self.deliver(handler, args).outcome.result()

        return perform(Call(AGENT_WORK, "send", None, args, handler.result, ERROR, run))

    @abstractmethod
    def deliver(self, handler: Function, args: list[Value], sender: Sender | None = None) -> Ending:
        """Sends, and waits for the end. Without a key, it takes up an equal event that a past run left unfinished."""

    @abstractmethod
    def forget(self, key: str) -> None:
        """Drops the event with this key, if it has ended. It does not wait."""

    @abstractmethod
    def forget_receipts(self) -> None:
        """Drops the events that were kept in case the run did not finish."""

    # For a server

    @abstractmethod
    def submit(self, handler: Function, args: list[Value], client: Client) -> EventStatus | Conflict:
        """Sends without waiting."""

    def outcome_of_send(
        self, handler: Function, args: list[Value], client: Client, at: int
    ) -> Accepted | Known | Conflict:
        """What the stored keys make of a send with a key, if it is made at that time. Nothing is sent."""
        return decide(
            self.config,
            self._send_of(handler, args, client)._replace(sent_before=at),
            at,
            lambda key: self.read_events(lambda store: store.find(EventRow, once=key)),
            lambda hash: self.read_events(lambda store: store.find(Key, hash=hash)),
        )

    @abstractmethod
    def said(self, status: EventStatus) -> list[Piece]:
        """What an unfinished event has said so far, as a follower who came now would hear it."""

    @abstractmethod
    def status(self, event: int, token: str | None = None) -> EventStatus | None:
        """None if there is no such event, its result is no longer kept, or this `token` did not send it."""

    @abstractmethod
    def follow(
        self, status: EventStatus, until: Callable[[Activity], bool], hear: Callable[[Piece], None] | None = None
    ) -> EventStatus | None:
        """Waits for the end, or for `until`, which is asked now and at each change. None if the event was dropped."""

    @abstractmethod
    def sleeps_until(self, event: int) -> int:
        """When the first timer of an event that is `SLEEPING` is due. It is 0 if the event has gone on."""

    @abstractmethod
    def ask_again(self) -> None:
        """Asks each follower's `until` once more."""

    @abstractmethod
    def keep(self, status: EventStatus) -> EventStatus:
        """Makes sure that an unfinished event and its result outlast this process, before a client is given its id."""

    @abstractmethod
    def release(self, status: EventStatus) -> None:
        """The client of an event with no key has been told its end, and may send a new one.

        So its result is forgotten. If it stopped it is set aside, and only an operator may let it go on.
        """

    @abstractmethod
    def unfinished(self) -> int:
        """How many events run or wait."""

    def in_memory(self) -> int:
        """How many of those this process holds."""
        return 0

    def is_running(self, handler: Function, args: list[Value], client: Client) -> bool:
        """Whether the event with this send's key runs in this process."""
        return False

    # For schedules, webhooks and mailboxes

    def post(
        self, handler: Function, args: list[Value], origin: Origin, id: str, swap: Swap | None = None
    ) -> EventStatus | Conflict:
        """Sends an event that nobody waits for, and returns once it is on disk. Whoever runs it reports a failure.

        Its key is the handler's `once by`, or else `id`, which no client can use. A repeat resumes no event that has
        failed or stopped.
        """
        return self._post(self._send_of(handler, args, Client(origin.value, id))._replace(resumes=False, swap=swap))

    @abstractmethod
    def _post(self, send: Send) -> EventStatus | Conflict: ...

    @abstractmethod
    def swap(self, swap: Swap) -> None:
        """Commits it where the events are kept. Like `post`, it may raise `Overtaken`."""

    def read_events(self, look: Callable[[Store], T]) -> T:
        """Like `read`, for the store that has its events. With no journal that is in memory."""
        return self.read(look)

    @abstractmethod
    def time_of_day(self) -> int:
        """In milliseconds, by the one clock that all its processes go by. Unlike `now`, it may be set back."""

    def watch_for_retries(self) -> None:
        """From here on, a posted event that an operator retries runs at once, as it always does in a cluster."""
        return

    def versions_at_work(self) -> set[str]:
        """Those of the program that have a process which runs events."""
        return {self.config.version}

    # For approvers

    @abstractmethod
    def requests(self, **equal: str) -> list[ApprovalRow]:
        """The stored requests with these values, and the calls in doubt."""

    @property
    def is_damaged(self) -> bool:
        """Whether its store has turned out to be damaged, so that it can do no more."""
        return False

    @abstractmethod
    def read(self, look: Callable[[Store], T]) -> T:
        """What `look` finds in its store."""

    @abstractmethod
    def waiting(self) -> list[ApprovalRow]:
        """The requests that can be answered now."""

    @abstractmethod
    def answer(self, answer: Answer) -> bool:
        """Whether it was the first answer to a request that waits."""

    @abstractmethod
    def now(self) -> int:
        """The agent's time in milliseconds, by which its requests run out."""

    # For whoever stops it

    @abstractmethod
    def settle(self, elsewhere: bool = False) -> bool:
        """Waits until its events here have ended or rest, and says whether it had to.

        With `elsewhere`, those too for which a send of this process waits.
        """

    @abstractmethod
    def suspend(self) -> None:
        """Stops its events here, so that a later run can take them up."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    @abstractmethod
    def identity(self) -> str:
        """That of its store."""

    def _refusal_in_own_turn(self, handler: Function, args: list[Value]) -> Ending | None:
        """For a send whose event would wait for a turn whose holder waits for the send. The key may panic."""
        line, held = line_of(self.config, handler, args), held_by_running_code()
        if line is None or not held or mark_of(self.identity, line) not in held:
            return None
        why = "the event that waits for this send has the turn that it needs, so neither would ever go on"
        return not_accepted(f"`{self.config.name}.{handler.name}` was not accepted: {why}")

    def _send_from(self, handler: Function, args: list[Value], sender: Sender | None, resumes: bool = True) -> Send:
        """For a program or another agent. `resumes` is for a send that does not go by its sender's key."""
        once, confined = self.config.key_of(handler, args), confined_senders.of_running_code()
        send = Send(handler, args, once, resumes, confined=confined)
        if sender is None:
            return send
        send = send._replace(senders=sender.hashes, sent_before=sender.sent_before)
        if not once:
            return send._replace(key=sender.key, resumes=sender.is_afresh)
        return send._replace(other_key=sender.key if sender.is_repeat or sender.is_afresh else None)

    def _send_of(self, handler: Function, args: list[Value], client: Client) -> Send:
        self.config.turn_of(handler, args)  # if that panics, no event is accepted
        once, given = self.config.key_of(handler, args), client.key and token_key(client.key, client.token)
        confined = confined_senders.of_running_code()
        return Send(handler, args, once or given, token=client.token, other_key=once and given, confined=confined)

    def _filled(self, row: EventRow, send: Send, round: int) -> EventRow:
        """A new event's row, with all that running it from the store needs."""
        handler, shown = send.handler, self.config.shown(send.handler, send.args)
        name = self.config.first_names.get(handler.name, handler.name)
        if send.key and send.key.startswith(SENT):  # it is unique, and no row may be left to tell of a rename
            name = ""
        return row._replace(
            arguments=outcomes.save_fields(handler.params[1:], send.args),
            parameters=outcomes.save_parameters(self.config.declared.params, self.config.parameters),
            shown=shown.text(300),
            digest=shown.digests.public,
            scope=scope_of(name, send.key, round) if send.key and not send.is_key_random else "",
            round=round,
            program=self.config.version,
            senders=send.senders,
            confined=send.confined,
            senders_turns=held_by_running_code(),
        )

    def _arguments_for(self, row: EventRow, send: Send) -> str:
        """Those of a failed event are wiped if they hold a secret, and the send that resumes it has them again."""
        return row.arguments or outcomes.save_fields(send.handler.params[1:], send.args)

    def _resent(self, row: EventRow, send: Send) -> EventRow:
        """The row of an event that this send runs again. Raises `Unreadable`."""
        confined = confined_senders.narrowed(row.confined, send.confined)
        return row._replace(arguments=self._arguments_for(row, send), confined=confined)

    def _not_accepted(self, handler: Function, error: Exception) -> Ending:
        maybe = isinstance(error, Unreachable) and error.maybe_done
        how = "may or may not have been accepted" if maybe else "was not accepted"
        return not_accepted(f"`{self.config.name}.{handler.name}` {how}: {error}", maybe)


def give_answer(agents: Sequence[Started], id: str, by: str, answer: Callable[[ApprovalRow], Answer]) -> None:
    """For a program's own code. Raises `NotDone` unless it is the first answer to a request of one of these agents."""
    if not (isinstance(by, str) and by.strip()):
        raise NotDone("an answer needs the name of whoever gives it")
    if not any(agent.answer(answer(request)) for agent in agents for request in agent.requests(id=id)):
        raise NotDone(f"no request `{id}` is waiting: it may have been answered or withdrawn")
