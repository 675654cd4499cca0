"""What an assistant's run gets from the agent around it: conversations, notes, and a person's approval.

Inside an event each is a journaled call, and what it stores is committed with its outcome. Outside one, the same is
kept in memory for the run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import TypeVar

from kavach.agents.context import AgentContext, Busy
from kavach.agents.events.current import current_event
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.rules import Need, ToolRequest
from kavach.agents.masking import Shown
from kavach.agents.settings import settings_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.cases import now_told
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import Answer, ApprovalRow, Change, CompactionRow, Holder, Note, Remove
from kavach.agents.stores.storage import LocalStorage
from kavach.check.built_in import STORE, TOOL
from kavach.check.symbols import Dispatch, Function
from kavach.check.types import BOOL, INT, STRING, UNIT, Field, Type, map_of
from kavach.data import codec, json_text
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Cancelled, Failure
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Task, current
from kavach.interp.values import Value

T = TypeVar("T")
_Compaction = tuple[int, int, int, str]  # the last fields of a `CompactionRow`


class _Run:
    """Stands in for an agent, and knows which requests code may answer."""

    def __init__(self) -> None:
        self._deployment = deployment = current_machine().local(AgentContext).deployment
        self.storage = LocalStorage("assistant", settings_of("assistant", {}, deployment), temporary=True)
        self.numbers = count(1)
        self.talking: dict[Task, list[tuple[Conversations, str]]] = {}
        self.answerable: dict[str, tuple[ToolRequest, Approvals]] = {}

    @cached_property
    def conversations(self) -> Conversations:
        return Conversations(self.storage.requests, is_stored=False)

    @cached_property
    def approvals(self) -> Approvals:
        return Approvals(self.storage, self._deployment, is_of_agent=False)

    def close(self) -> None:
        self.storage.close()


def _conversations() -> Conversations:
    return event.gate.conversations if (event := current_event()) else current_machine().local(_Run).conversations


def _call(capability: str, method: str, given: dict[str, Value], result: Type, run: Callable[[], Value]) -> Call:
    ask = current_machine().program.library_functions["ask"]
    params = [Field(name, STRING, ask.span) for name in given]
    function = Function(method, "prelude", ask.span, Dispatch.NATIVE, None, (), params, result, ask.error, None)
    return Call(capability, method, function, list(given.values()), result, ask.error, run)


def _stored(method: str, given: dict[str, Value], result: Type, work: Callable[[list[Change]], Value]) -> Value:
    """`work` adds to the list what is to be stored with its outcome."""
    changes: list[Change] = []
    if current_event() is None:
        value = work(changes)
        _conversations().writes.write(*changes)
        return value
    call = _call(STORE, method, given, result, lambda: work(changes))
    call.detail = changes
    return perform(call)


class Conversation:
    """A stored conversation, while one run of an assistant has the turn in it."""

    def __init__(
        self, conversations: Conversations, holder: Holder, length: int, take_turn: Callable[[], None]
    ) -> None:
        self._conversations = conversations
        self._take_turn = take_turn
        self._holder = holder
        self._event = current_event()
        self._name = holder.conversation
        self.length = length

    @cached_property
    def key(self) -> tuple[str, str]:
        return self._read(self._conversations.edition), self._name

    @cached_property
    def last_compaction(self) -> _Compaction | None:
        return self.compaction(0)

    def compaction(self, least_window: int) -> _Compaction | None:
        row = self._read(self._conversations.compaction, self._name, self.length, least_window) if self.length else None
        return row and row[2:]

    def messages(self, start: int) -> list[str]:
        return self._read(self._conversations.messages, self._name, start, self.length) if start < self.length else []

    def _read(self, read: Callable[..., T], *given: object) -> T:
        """No journal needs what it gives, which never changes. If the store fails, the event is stopped and kept."""
        try:
            return read(*given)
        except StoreError as error:
            if self._event is None:
                raise
            self._event.halt(str(error))
            raise Cancelled from None

    def add(self, messages: list[str], compaction: _Compaction | None) -> None:
        def add(changes: list[Change]) -> None:
            self._take_turn()  # again, if its event was stopped meanwhile
            length = self._conversations.length(self._name)
            changes += self._conversations.adding(self._holder, messages, length)
            if compaction and length == self.length:  # or else other turns came between, which it knows nothing of
                changes.append(CompactionRow(self._name, length + len(messages), *compaction))
            if journal := self._event and self._event.journal:
                changes += now_told(self._holder, journal.known, not journal.is_new, length)

        _stored("add", {"conversation": self._name, "messages": len(messages)}, UNIT, add)


@contextmanager
def conversation(name: str) -> Iterator[Conversation]:
    run, conversations, event, task = current_machine().local(_Run), _conversations(), current_event(), current()
    if any((conversations, name) in run.talking.get(above, ()) for above in task.lineage()):
        raise Busy(name)
    token = f"{event.id} {event.next_key('talk')}" if event else str(next(run.numbers))
    holder = Holder(token, name, event.journal.row.id if event else 0)

    def take_turn() -> None:
        conversations.take_turn(holder, event.rest_current_call if event else lambda _: None)

    def open(changes: list[Change]) -> int:
        take_turn()
        changes.append(holder)
        return conversations.length(name)

    run.talking.setdefault(task, []).append((conversations, name))
    is_outermost = event is not None and task not in event.talking
    if event:
        event.conversation = event.talking.setdefault(task, name)
    try:
        length = _stored("open", {"conversation": name}, INT, open)
        if event:
            event.gate.history[name] = length
        yield Conversation(conversations, holder, length, take_turn)
    finally:
        run.talking[task].pop()
        if event and is_outermost:
            del event.talking[task]
        if not run.talking[task]:
            del run.talking[task]
        if not (event and event.resumes):
            conversations.release(holder)


def notes() -> dict[str, str]:
    conversations = _conversations()
    found: dict[str, str] = _stored("notes", {}, map_of(STRING, STRING), lambda _: conversations.notes())
    return found


def set_note(name: str, text: str | None) -> None:
    kept = event.masks.secrets.without_any(text) if (event := current_event()) else text
    change = Remove(Note, "name", name) if kept is None else Note(name, kept, event.journal.row.id if event else 0)
    _stored("note", {"name": name, "text": text}, UNIT, lambda changes: changes.append(change))


def request_approval(
    role: str, tool: str, arguments: str, why: str, answerable: Callable[[str], None] | None = None
) -> str | None:
    """None once a person approves, and otherwise the reason. `answerable` gets an id for `answer_request`."""
    run, event = current_machine().local(_Run), current_event()
    approvals = event.gate.approvals if event else run.approvals
    ids: list[str] = []

    def announce(id: str) -> None:
        assert answerable is not None
        ids.append(id)
        run.answerable[id] = asked, approvals
        answerable(id)

    asked = ToolRequest(Need(role, why), announce if answerable else None)
    call = _question(tool, arguments)
    call.detail = asked
    try:
        if event is None:
            return _ask_outside(run, call, asked)
        perform(call)
    except Failure as refusal:
        return str(refusal.value.get("reason"))
    finally:
        for id in ids:
            del run.answerable[id]
    return None


def role_still_asked(tool: str, arguments: json_text.Tree) -> str | None:
    """A request or a denial stands, though the tool or plan may no longer need approval."""
    if (event := current_event()) is None:
        return None
    return event.role_still_asked(Call(TOOL, tool).name, lambda: _question(tool, json_text.write(arguments)))


def _question(tool: str, arguments: str) -> Call:
    return _call(TOOL, tool, {"arguments": _as_json(arguments)}, UNIT, lambda: None)


def _as_json(arguments: str) -> Value:
    try:
        return codec.to_json(json_text.parse(arguments))
    except json_text.JsonError:
        return arguments


def _ask_outside(run: _Run, call: Call, asked: ToolRequest) -> str | None:
    need, now, shown, id = asked.need, run.storage.now(), Shown.of(call), f"assistant-{next(run.numbers)}"
    request = ApprovalRow(id, 0, "", "", "an assistant", shown.text(), need.role, need.why, now, now + need.within)
    if asked.announce:
        asked.announce(id)
    if unasked := run.approvals.without_asking(request, shown, asked):
        return unasked.refusal
    run.storage.requests.write(*asked.storing(request))
    try:
        return run.approvals.wait(request, current(), lambda _: None).refusal
    finally:
        run.storage.requests.write(Remove(ApprovalRow, "id", id))


def answer_request(id: str, approved: bool, reason: str | None) -> bool:
    """Whether this was the first answer. Only a request from `request_approval` can be answered so."""
    answerable = current_machine().local(_Run).answerable

    def answer(_: list[Change]) -> bool:
        if id not in answerable or answerable[id][0].answer is not None:
            return False
        asked, approvals = answerable[id]
        asked.answer = Answer(asked.stored_as or id, "approved" if approved else "denied", "the program", reason or "")
        return asked.stored_as is None or approvals.answer(asked.answer, is_early=True)

    return bool(_stored("answer", {"id": id, "approved": approved, "reason": reason}, BOOL, answer))
