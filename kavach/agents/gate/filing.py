"""What the start and the end of one call do to its case."""

from kavach.agents.gate.gate import Gate
from kavach.agents.gate.repeats import Happened, Repeats
from kavach.agents.journal import echoes
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.journal.step import Step
from kavach.agents.stores.cases import LONGEST_ARGUMENT, as_request, filed, with_call
from kavach.agents.stores.rows import KEYED, UNSAFE, Case, CaseState


class Filing:
    """The case of one call that can be in doubt. A method may change `step.entry`, which the caller then stores."""

    def __init__(self, gate: Gate, step: Step, repeats: Repeats) -> None:
        self._gate = gate
        self._step = step
        self._repeats = repeats

    def begin(self) -> tuple[str, str]:
        """The call's key and its case's id. A repeat takes over both from the attempt before it."""
        gate, entry, case = self._gate, self._step.entry, self._repeats.continued
        known = case.call_key if case else entry.call_key if entry.state == "started" and not entry.doubt else ""
        self._repeats.give_back(but=case)
        if case:
            gate.cases.put(case._replace(state=CaseState.RUNNING, event=entry.event, key=entry.key), releases=False)
        return gate.call_keys.take(self._step, known), case.id if case else ""

    def undo(self) -> None:
        """The call did not start after all."""
        self._gate.call_keys.give_back(self._step)
        if case := self._repeats.continued:
            self._gate.cases.put(case, releases=False)

    def succeeded(self, outcome: Outcome, has_only_read: bool) -> None:
        step, case = self._step, self._repeats.continued
        step.entry = step.entry._replace(doubt="")
        if case:
            self._close(case._replace(result=echoes.for_case(outcome, self._gate.run.masks), who=""), has_run=True)
        elif has_only_read:  # so it is no effect
            step.entry = step.entry._replace(call_key="")

    def did_nothing(self) -> None:
        """That says nothing of the attempt before it."""
        step, case = self._step, self._repeats.continued
        self._gate.call_keys.give_back(step)
        step.entry = step.entry._replace(doubt="")
        if case and case.state != CaseState.OPEN:
            had_succeeded = case.result and not case.answer  # unknown to its caller, who may repeat it once more
            case = case._replace(state=CaseState.APPROVED if had_succeeded else CaseState.VOID)
        if case:
            self._gate.cases.put(case)

    def may_have_happened(self) -> None:
        gate = self._gate
        gate.call_keys.give_back(self._step)
        gate.cases.put(case := with_call(self._filed(), self._step.shown.text(LONGEST_ARGUMENT)))
        for watcher in () if case.is_idempotent else gate.watchers:
            watcher.asked(gate.run, as_request(case))

    def happened_unseen(self, result: str) -> None:
        """It succeeded, but its caller is not told, and may try again."""
        self._gate.cases.put(self._filed()._replace(state=CaseState.HAPPENED, result=result))

    def may_be_resumed(self) -> None:
        """For a send whose event failed after an effect or a denial. An equal send goes on with that event."""
        self._gate.cases.put(self._filed()._replace(state=CaseState.APPROVED))

    def handed_over(self, earlier: Happened) -> None:
        """It gets the result of the call that it repeats."""
        step, case = self._step, earlier.case
        if case:
            self._close(case._replace(result=case.result or earlier.result), has_run=False)
        call_key = self._gate.call_keys.take(step, case.call_key if case else "")
        step.entry = step.entry._replace(call_key=call_key, doubt="")

    def _filed(self) -> Case:
        step, gate = self._step, self._gate
        entry = step.entry._replace(doubt=KEYED if step.is_repeatable else UNSAFE)
        step.entry, case = filed(gate.journal.row, entry, self._repeats.continued, gate.storage.now())
        return case

    def _close(self, case: Case, has_run: bool) -> None:
        """This call has the result. Another event that the case began in lacks it, and so does its conversation.

        A repeat that has run in the event where it began is like any other success.
        """
        step, gate = self._step, self._gate
        scope = "" if case.scope == gate.journal.row.case_scope else case.scope
        others_lack_result = scope or (case.conversation and not has_run)
        if others_lack_result and case.state != CaseState.CLOSED:
            case = case._replace(state=CaseState.HAPPENED, scope=scope)
        else:
            case = case._replace(state=CaseState.CLOSED, scope="")
        gate.cases.put(case._replace(at=gate.storage.now()))
        step.entry = step.entry._replace(case_id=case.id)
