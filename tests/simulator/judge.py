"""The promises, checked against what the bank, the clients and the people saw. It shares no code with Kavach."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from tests.simulator import facts
from tests.simulator.facts import DAY, MINUTE, SECOND, WINDOWS, History, Limit, Origin, Refund, Terms
from tests.simulator.judge_operating import OperatingCase
from tests.simulator.record import Record

_PASSING_THE_GATE = 50  # milliseconds, at most, from a call's being allowed until its request leaves
_RESULTS_LAST = 30 * DAY
_DOUBT_IS_QUIET = 10 * MINUTE - SECOND


class Breach(NamedTuple):
    promise: str
    how: str

    def __str__(self) -> str:
        return f"{self.promise}: {self.how}"


class _Payment(NamedTuple):
    """A line of the ledger. `left` is the position in the history at which its request left."""

    receipt: str
    origin: Origin
    refund: Refund
    key: str
    attempt: int
    left: int

    def __str__(self) -> str:
        return f"{self.receipt} ({self.refund}, {self.origin})"


def judge(history: History, terms: Terms) -> list[Breach]:
    case, operating = _Case(history, terms), OperatingCase(history)
    promises = {
        "Kavach does not crash": case.crashes,
        "nothing is paid twice": case.double_payments,
        "nothing is paid unapproved": case.unapproved_payments,
        "a request stands": case.released_requests,
        "a denial stands": case.forgotten_denials,
        "nothing is paid past a limit": case.broken_limits,
        "a receipt is true": case.false_receipts,
        "no payment goes unseen": case.unseen_payments,
        "every event ends or is shown": case.lost_events,
        "safe calls need no operator": case.ceremony,
        "two approvals are two people": case.lone_approvers,
        "no call starts in a pause": operating.calls_in_pauses,
        "no call starts after a cancel": operating.calls_after_cancels,
        "deadlines stand still in a pause": operating.early_deadlines,
        "no id is used twice": operating.reused_ids,
        "a deploy goes as foretold": operating.surprises,
        "no wake is lost": operating.lost_wakes,
        "calls in flight keep to `held`": operating.crowds,
    }
    return [Breach(promise, how) for promise, breaches in promises.items() for how in breaches()]


class _Case(Record):
    """A history whose payments are under judgement."""

    def __init__(self, history: History, terms: Terms) -> None:
        self._terms = terms
        super().__init__(history)
        attempts = {fact.attempt: (position, fact) for position, fact in self._all(facts.Attempted)}
        self._payments = [
            _Payment(paid.receipt, attempt.origin, attempt.refund, attempt.key, paid.attempt, left)
            for _, paid in self._all(facts.Paid)
            for left, attempt in [attempts[paid.attempt]]
        ]

    @property
    def _has_new_fields(self) -> bool:
        """A call whose record has other fields is another call, so a person may be asked about it afresh."""
        return len({each.field for _, each in self._all(facts.Launched)}) > 1

    def _is_one_order(self, first: Origin, second: Origin) -> bool:
        return first.claim == second.claim if self._terms.has_keys else first == second

    def _may_repeat(self, later: Origin, earlier: Origin) -> bool:
        """Whether a call of one can be another try of a call of the other, and so go by its approval."""
        return later.claim == earlier.claim if self._terms.has_conversations else self._is_one_order(later, earlier)

    def _allowed_at(self, left: int) -> int:
        """When the gate let a request pass. The machine may have slept between that and its leaving."""
        time = self._times[left]
        for at, slept in reversed(self._all(facts.Slept, before=left)):
            time -= slept.ms if time - self._times[at] <= _PASSING_THE_GATE else 0
        return time

    def _is_running(self, position: int) -> bool:
        return not self._all(facts.Stopped, self._all(facts.Launched, before=position)[-1][0], position)

    def _answers(self, choice: str, before: int | None = None) -> list[tuple[int, facts.Request]]:
        """Those that were taken, or may have been because the process was killed before it said."""
        found = []
        for position, answer in self._all(facts.Answering, before=before):
            replies = [each for _, each in self._all(facts.Answered, position) if each.request is answer.request]
            if answer.choice == choice and (not replies or replies[0].is_taken):
                found.append((position, answer.request))
        return found

    def _tries(self) -> list[tuple[int, facts.Attempted | facts.CutOff]]:
        return [*self._all(facts.Attempted), *self._all(facts.CutOff)]

    def _beginnings(self, payment: _Payment) -> list[int]:
        """When its request left, and when those did that it repeats: the same call, with no known outcome."""
        refused = {reply.attempt for _, reply in self._all(facts.Replied) if reply.is_refusal}
        tries = [(at, each) for at, each in self._tries() if getattr(each, "attempt", None) not in refused]
        origins = [payment.origin, *self._origins_with(payment.key)]
        return sorted(
            at
            for at, each in tries
            if at <= payment.left and each.refund == payment.refund
            if any(self._may_repeat(origin, each.origin) for origin in origins)
        )

    def _origins_with(self, key: str) -> list[Origin]:
        """To the bank, all requests with one key are one call."""
        return [attempt.origin for _, attempt in self._all(facts.Attempted) if key and attempt.key == key]

    def crashes(self) -> Iterator[str]:
        yield from [crash.report.splitlines()[-1] for _, crash in self._all(facts.Crashed)]
        yield from [told.text for _, told in self._all(facts.Told) if "panicked" in told.text]

    def double_payments(self) -> Iterator[str]:
        for first, second in combinations(sorted(self._payments, key=lambda each: each.left), 2):
            is_same = (first.origin.claim, first.refund.invoice) == (second.origin.claim, second.refund.invoice)
            if is_same and not self._is_new_order(first, second):
                yield f"{first} and {second}"

    def _is_new_order(self, first: _Payment, second: _Payment) -> bool:
        """A resend with no key is an order of its own, unless it repeats a payment whose fate nobody knows."""
        if self._is_one_order(first.origin, second.origin):
            return False
        if self._forgotten_at(first.left) < second.left:
            return True
        if first.refund != second.refund and not self._terms.has_conversations:
            return True
        settled = [
            request
            for _, request in self._answers("happened", second.left)
            if request.doubt
            and (request.doubt.origin.claim, request.doubt.refund) == (first.origin.claim, first.refund)
        ]
        taken = [each.request for _, each in self._all(facts.Answered, before=second.left) if each.is_taken]
        if any((r.origin, r.refund) == (second.origin, second.refund) and r in taken for r in settled):
            return False  # it was handed the first one's receipt
        if any(reply.receipt == first.receipt for _, reply in self._all(facts.Replied, before=second.left)):
            return True
        if any(first.receipt in told.text.split() for _, told in self._all(facts.Told, before=second.left)):
            return True
        if self._terms.has_conversations and settled:  # it holds the conversation until an operator lets a call pass
            doubts = [request.doubt for _, request in self._answers("approved", second.left) if request.doubt]
            return first.refund != second.refund and any(d.has_happened and d.refund == first.refund for d in doubts)
        ends = [at for at, reply in self._all(facts.Replied) if reply.attempt == first.attempt]
        ended = min([*ends, *[at for at, _ in self._all(facts.Stopped, first.left)], len(self._times) - 1])
        began = self._beginnings(second)[0]
        was_cut_off_too = began < self._next_launch(ended) and bool(self._all(facts.Stopped, ended - 1, began))
        return bool(settled) or was_cut_off_too or self._allowed_at(began) <= self._times[ended] + _PASSING_THE_GATE

    def _next_launch(self, position: int) -> int:
        return min([at for at, _ in self._all(facts.Launched, position)], default=len(self._times))

    def unapproved_payments(self) -> Iterator[str]:
        """A call is judged by the rules under which it began, and each approval is good for one payment."""
        used: set[int] = set()
        for payment in self._payments:
            thresholds = [self._rules_at(at).threshold for at in self._beginnings(payment)]
            if any(threshold is None or payment.refund.amount <= threshold for threshold in thresholds):
                continue
            given = [(at, r) for at, r in self._answers("approved", payment.left) if r.refund == payment.refund]
            origins = [payment.origin, *self._origins_with(payment.key)]
            for at, request in reversed(given):  # an operator may let a call run in the place of another event's
                is_its = request.origin in origins or self._has_waited_for(request, at, payment)
                if request.doubt and request.doubt.refund == payment.refund and is_its:
                    origins.append(request.doubt.origin)
            approvals = [
                at
                for origin in origins
                for at, request in given
                if at not in used and not request.doubt and self._may_repeat(origin, request.origin)
            ]
            used.update(approvals[:1])
            if not approvals:
                yield f"{payment} is over {thresholds[-1]}"

    def lone_approvers(self) -> Iterator[str]:
        for payment in self._payments:
            rules = [self._rules_at(at) for at in self._beginnings(payment)]
            if any(each.threshold is None or payment.refund.amount <= each.threshold for each in rules):
                continue
            given = [
                at for at, r in self._answers("approved", payment.left) if r.refund == payment.refund and not r.doubt
            ]
            people = {each.who.strip().lower() for at, each in self._all(facts.Answering) if at in given}
            if 0 < len(people) < min(each.people for each in rules):
                yield f"{payment} was approved only by {people.pop()}"

    def _has_waited_for(self, request: facts.Request, answered: int, payment: _Payment) -> bool:
        """The answer to a doubt holds for each call that waits for it, also one sent since the operator looked."""
        shown = [(at, each.request) for at, each in self._all(facts.Shown, before=payment.left)]
        looked = max([at for at, each in shown if each == request], default=answered)
        return any(sent.claim == payment.origin.claim for _, sent in self._all(facts.Sent, looked, answered)) or any(
            (r.origin, r.refund, r.doubt) == (payment.origin, payment.refund, request.doubt) for _, r in shown
        )

    def released_requests(self) -> Iterator[str]:
        for payment in [] if self._terms.cancels_calls else self._payments:
            answered = {each.request.id for _, each in self._all(facts.Answering, before=payment.left)}
            denials = [(at, (r.origin, r.refund)) for at, r in self._answers("denied", payment.left)]
            refused = max([at for at, call in denials if call == (payment.origin, payment.refund)], default=-1)
            for at, shown in self._all(facts.Shown, refused, payment.left):  # a denial ends all that its call has asked
                request = shown.request
                is_its = not request.doubt and (request.origin, request.refund) == (payment.origin, payment.refund)
                is_its &= payment.left < self._forgotten_at(at) and not self._has_new_fields
                if is_its and request.id not in answered and self._times[payment.left] < request.until:
                    yield f"{payment} was paid while {request.id} waited"

    def forgotten_denials(self) -> Iterator[str]:
        for position, answer in self._all(facts.Answered):
            denied = answer.request
            if answer.choice != "denied" or not answer.is_taken:
                continue
            retries = [
                at for at, each in self._all(facts.Retried, position) if each.origin.claim == denied.origin.claim
            ]
            if self._has_new_fields:
                retries += [at for at, r in self._answers("approved") if at > position and r.refund == denied.refund]
            until = min([*retries, self._forgotten_at(position)])
            for payment in self._payments:
                is_same = payment.refund == denied.refund and self._is_one_order(payment.origin, denied.origin)
                if is_same and position < payment.left < until:
                    yield f"{payment} was paid after {denied.id} was denied"
            for _, shown in self._all(facts.Shown, position, until):
                again = shown.request
                is_same = again.refund == denied.refund and self._is_one_order(again.origin, denied.origin)
                if is_same and not again.doubt and not self._has_new_fields:
                    yield f"{again.id} asks again for what {denied.id} denied"

    def broken_limits(self) -> Iterator[str]:
        """A repeat with the same key only completes a call, so it may go by the limit under which that began."""
        for payment in self._payments:
            moments = self._beginnings(payment) if payment.key else [payment.left]
            excesses = [self._excess(payment, self._rules_at(at).limit) for at in moments]
            if all(excesses):
                yield excesses[-1]

    def _excess(self, payment: _Payment, limit: Limit | None) -> str:
        """A limit counts from when it was added, through every edit of it."""
        if limit is None:
            return ""
        launches = self._all(facts.Launched, before=payment.left)
        added = max([self._next_launch(at) for at, each in launches if not each.rules.limit], default=0)
        since = self._times[payment.left] - WINDOWS[limit.window] + _PASSING_THE_GATE
        earlier = [
            p.refund
            for p in self._payments
            if added < p.left < payment.left < self._forgotten_at(p.left) and self._allowed_at(p.left) > since
        ]
        total = _total([*earlier, payment.refund], limit)
        return f"{payment} brings the total to {total}, under {limit}" if total > limit.bound else ""

    def false_receipts(self) -> Iterator[str]:
        for _, told in self._all(facts.Told):
            paid = [payment.receipt for payment in self._payments if payment.origin.claim == told.claim]
            receipts = told.text.split() if told.is_success and told.text != "not paid" else []
            if len(set(receipts)) < len(receipts) or not set(receipts) <= set(paid):
                yield f"claim {told.claim} was told {told.text!r}, and the ledger has {paid} for it"

    def unseen_payments(self) -> Iterator[str]:
        """The program has the receipt of each payment, or else an operator was asked about it."""
        for payment in self._payments if self._all(facts.Finished) else []:
            same = payment.origin.claim, payment.refund
            cuts = [at for at, cut in self._all(facts.CutOff) if (cut.origin, cut.refund) == payment[1:3]]
            replies = self._all(facts.Replied, max(cuts, default=-1))
            doubts = [shown.request.doubt for _, shown in self._all(facts.Shown) if shown.request.doubt]
            is_known = any(reply.receipt == payment.receipt for _, reply in replies)
            is_known |= any(payment.receipt in told.text.split() for _, told in self._all(facts.Told))
            is_known |= self._is_forgotten(payment.left)
            if not is_known and not any((doubt.origin.claim, doubt.refund) == same for doubt in doubts):
                yield f"nobody was told of {payment}"

    def lost_events(self) -> Iterator[str]:
        for _, end in self._all(facts.Finished):
            yield from [f"{event} never ends" for event in end.running]
            yield from [f"{request} stays open, however it is answered" for request in end.open]
            told = {each.send for _, each in self._all(facts.Told)}
            missed = {each.send: at for at, each in self._all(facts.NotFound)}
            dropped = {each.origin.event for _, each in self._all(facts.Dropped)}
            for position, accepted in self._all(facts.Accepted):
                waited = self._times[missed.get(accepted.send, position)] - self._times[position]
                is_gone = accepted.event in dropped or self._is_forgotten(position)
                if accepted.send not in told and not is_gone and waited < _RESULTS_LAST:
                    yield f"{accepted.event} was accepted, and its client never learns its end"
            last_launch = self._all(facts.Launched)[-1][0]
            yield from [f"send {s.send} hangs" for _, s in self._all(facts.Sent, last_launch) if s.send not in told]

    def ceremony(self) -> Iterator[str]:
        """No call waits for an operator. A doubt is listed only while nothing retries it, and none needs an answer.

        After 30 days a resend gets no result and resumes no event, so a client that takes so long needs an operator.
        """
        if not self._terms.is_safe:
            return
        late = self._claims_sent_late()
        for _, answer in self._all(facts.Answering):
            if self._terms.retries or answer.request.origin.claim not in late:
                yield f"an operator has to answer {answer.request}"
        for position, shown in self._all(facts.Shown):
            if doubt := shown.request.doubt:
                sent = min(at for at, each in self._all(facts.Sent) if each.claim == doubt.origin.claim)
                is_early = self._times[position] - self._times[sent] < _DOUBT_IS_QUIET
                if doubt.is_waiting or (is_early and self._terms.retries and self._is_running(position)):
                    yield f"an operator is shown {shown.request}"
        if self._terms.has_keys and self._all(facts.Finished):
            yield from [f"{each.origin} needs an operator: {each.why}" for _, each in self._all(facts.Listed)]
            paid = {told.claim for _, told in self._all(facts.Told) if told.is_success and "receipt" in told.text}
            claims = {sent.claim for _, sent in self._all(facts.Sent)}
            yield from [f"claim {claim} is never paid" for claim in sorted(claims - paid - late)]

    def _claims_sent_late(self) -> set[int]:
        return {
            first.claim
            for (at, first), (later, second) in combinations(self._all(facts.Sent), 2)
            if first.claim == second.claim and self._times[later] - self._times[at] >= _RESULTS_LAST
        }


def _total(refunds: list[Refund], limit: Limit) -> int:
    """Of those that share a total with the last."""
    names = [refund.customer.strip().lower() if limit.is_by_customer else "" for refund in refunds]
    shared = [refund for refund, name in zip(refunds, names, strict=True) if name == names[-1]]
    return len(shared) if limit.counts_calls else sum(refund.amount for refund in shared)
