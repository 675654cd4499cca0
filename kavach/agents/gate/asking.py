"""The requests to people that one call makes."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from kavach.agents.answers.closing import Sequel
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.old_file import old_file
from kavach.agents.gate.reviewing import Review
from kavach.agents.gate.rules import Need, ToolRequest
from kavach.agents.journal.step import Step
from kavach.agents.stores import StoreError
from kavach.agents.stores.briefs import describing, with_brief
from kavach.agents.stores.cases import about, denial, next_request
from kavach.agents.stores.closed_requests import Fate
from kavach.agents.stores.rows import NEVER, WITHHELD, Answer, ApprovalRow, Case, CaseState, Update
from kavach.data import json_text
from kavach.data.bulk import uncollected
from kavach.data.json_text import Tree
from kavach.data.outlines import Outline


class Asking:
    """The requests of one call, from this run and from earlier ones. They stay stored until it starts or is refused."""

    def __init__(self, gate: Gate, step: Step) -> None:
        self._gate = gate
        self._step = step
        self.tool = step.call.detail if isinstance(step.call.detail, ToolRequest) else None
        self.review = step.call.detail if isinstance(step.call.detail, Review) else None
        self._is_closed = False
        self.requests: dict[str, ApprovalRow] = {}
        for request in gate.journal.requests.pop(step.entry.key, ()):
            self.requests[request.id] = request

    def adopt(self) -> None:
        """Takes over the requests of an equal call that the replay did not come to, since an edit has moved it."""
        journal, entry = self._gate.journal, self._step.entry
        for key, requests in list(journal.requests.items()) if not self.requests else ():
            if requests[0].name == entry.name and requests[0].same in (entry.same, self._step.given.digests.same):
                self.requests = {request.id: request._replace(key=entry.key) for request in journal.requests.pop(key)}
                self._gate.storage.requests.write(
                    *[Update(ApprovalRow, {"id": id}, {"key": entry.key}) for id in self.requests]
                )
                return

    def ask(
        self,
        need: Need,
        purpose: str,
        why: str,
        case: Case | None = None,
        replacing: ApprovalRow | None = None,
        others: Sequence[str] = (),
    ) -> ApprovalRow:
        """Makes a request, and gives it with its answer. The `others` have approved the call for this role already."""
        step, gate, storage = self._step, self._gate, self._gate.storage
        now, (entry, id) = storage.now(), next_request(gate.journal.row, step.entry)
        if case and (case.state, case.event, case.key) == (CaseState.OPEN, entry.event, entry.key):
            entry, id = step.entry, case.asked_as  # the question is the same as when no call waited
        until = min(now + max(need.within, 0), NEVER - 1)
        asked = id, entry.event, entry.key, purpose, gate.agent.name, step.given.text(), need.role, why, now, until
        request = ApprovalRow(*asked, name=entry.name, same=step.given.digests.same, needed=need.people)
        request = about(case, request, purpose) if case else request
        if unasked := gate.approvals.without_asking(request, step.given, self.tool):
            return unasked
        request = uncollected(self._described, request, others)
        with storage.together():
            step.entry = gate.journal.put(entry)
            self.withdraw(lambda other: other is replacing or (case is not None and other.about == case.id))
            storage.requests.write(*(self.tool.storing(request) if self.tool else [request]))
        self.requests[id] = request
        if case:
            storage.requests.sync()
            if gate.cases.get(case.id) != case:  # too early to have released this request
                storage.requests.write(Answer(id, "released"))
        return self._wait(request)

    def _described(self, request: ApprovalRow, others: Sequence[str]) -> ApprovalRow:
        details = self._details(others)
        return with_brief(request._replace(details=json_text.write(details)), details=details)

    def _details(self, others: Sequence[str]) -> dict[str, Tree]:
        """What an approver is shown beside the call."""
        step, gate = self._step, self._gate
        function = None if self.review else step.call.function
        known: dict[object, tuple[Tree, Outline]] = {}
        (sent, sent_outlines), (given, outlines) = gate.sent().in_full(known), step.given.in_full(known)
        event = {"id": gate.run.id, "handler": gate.run.row.handler, "arguments": sent}
        details: dict[str, Tree] = {"arguments": given, "doc": function.doc if function else ""}
        if self.review:
            details["review"] = {"type": str(self.review.type), "known_as": self.review.type_tree}
        details["outlines"] = {"arguments": _unlike_json(outlines), "event": _unlike_json(sent_outlines)}
        if file := old_file(gate, step.call):
            details["file"] = file | {"at": gate.storage.now()}
        return details | {"event": event, "others": list(others)}

    def offer_withheld(self) -> None:
        """Puts the requests that a restore has withheld to their roles again, with all their time and a new notice."""
        storage = self._gate.storage
        for request in [request for request in self.requests.values() if request.answer == WITHHELD]:
            until = min(storage.now() + request.within, NEVER - 1)
            extended = request.extended + until - request.until
            self.requests[request.id] = request._replace(answer="", until=until, extended=extended, tell_at=0)
            values: dict[str, int | str] = {"answer": "", "until": until, "extended": extended, "tell_at": 0}
            storage.requests.write(Update(ApprovalRow, {"id": request.id, "answer": WITHHELD}, values))

    def take_up(self, request: ApprovalRow, others: Sequence[str] = ()) -> ApprovalRow:
        """Gives one that an earlier run made, with its answer."""
        if not request.details and not request.answer:  # an earlier release made it
            stored = self._gate.storage.requests
            stored.write(describing(stored.find, request._replace(details=json_text.write(self._details(others)))))
        if self.tool:
            self._gate.storage.requests.write(*self.tool.storing(request)[1:])
        return self._wait(request)

    def _wait(self, request: ApprovalRow) -> ApprovalRow:
        step = self._step
        for watcher in self._gate.watchers:
            watcher.asked(self._gate.run, request)
        try:
            answered = self._gate.approvals.wait(request, step.caller, step.rest)
        finally:
            step.rest(None)
        self.requests[request.id] = answered
        return answered

    def keep_denial(self, request: ApprovalRow) -> None:
        """A person's no stands for an equal call of this event, and of any later one with its key."""
        gate, step = self._gate, self._step
        if request.answer == "denied" and request.who:
            entry = step.entry._replace(same=step.shown.digests.same, exact=step.shown.digests.exact)
            gate.cases.put(denial(gate.journal.row, entry, request, gate.storage.now()))

    def withdraw(self, which: Callable[[ApprovalRow], bool]) -> None:
        if ids := [id for id, request in self.requests.items() if which(request)]:
            self._gate.close_requests([self.requests.pop(id) for id in ids], Sequel(Fate.REPLACED))

    def refresh(self) -> None:
        """Reads the answers that have come while the call waited, for one that will not wait for the rest."""
        with suppress(StoreError):
            for id in self.requests:
                self.requests[id] = next(iter(self._gate.storage.requests.find(ApprovalRow, id=id)), self.requests[id])

    def started(self, call_key: str) -> None:
        """A review's request holds the corrected value, so it stays until the journal has that."""
        if not self.review:
            self.close(Sequel(Fate.STARTED, call_key=call_key))

    def close(self, sequel: Sequel) -> None:
        if self.requests and not self._is_closed:
            self._is_closed = True
            self._gate.close_requests(self.requests.values(), sequel)

    def reopen(self) -> None:
        """The call did not start after all, so a later run needs the answers that it had."""
        if self._is_closed:
            self._is_closed = False
            self._gate.storage.requests.write(*self.requests.values())


def _unlike_json(arguments: dict[str, Outline]) -> dict[str, Outline]:
    """The outlines of all but plain texts, which may be long, and which the request has as JSON already."""
    return {name: outline for name, outline in arguments.items() if not isinstance(outline, str)}
