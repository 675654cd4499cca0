"""The judge, on small made-up histories: each promise has one that breaks it, and one that only comes near."""

import subprocess
import sys
from pathlib import Path

from tests.simulator import facts
from tests.simulator.facts import DAY, HOUR, Doubt, Limit, Origin, Refund, Request, Rules, Terms
from tests.simulator.judge import judge

REFUND = Refund("inv0", "ada", 400)
FIRST, SECOND = Origin(0, "desk-1"), Origin(0, "desk-2")
KEYED = Terms(has_keys=True, has_conversations=False, cancels_calls=False, retries=True, is_safe=False)
KEYLESS = KEYED._replace(has_keys=False)
APPROVAL = Request("Desk-1-1", FIRST, REFUND, 7 * DAY, None)
DOUBT = Request("Desk-1-1.2", FIRST, REFUND, 7 * DAY, Doubt(FIRST, REFUND, is_waiting=False, has_happened=False))
END = facts.Finished([], [])


def broken(*history, terms=KEYED, rules=None):
    """The facts come an hour apart."""
    timed = [(at * HOUR, fact) for at, fact in enumerate([facts.Launched(rules or Rules()), *history])]
    return [breach.promise for breach in judge(timed, terms)]


def paid(number, origin=FIRST, refund=REFUND, is_heard=True):
    receipt = f"receipt{number}"
    reply = facts.Replied(number, "answered", receipt) if is_heard else facts.Replied(number, "the reply is lost")
    return facts.Attempted(number, origin, refund, ""), facts.Paid(number, receipt), reply


def answered(request, choice):
    return facts.Shown(request), facts.Answering(request, choice), facts.Answered(request, choice, True)


def test_a_resend_with_no_key_is_a_new_order_only_once_the_first_is_known():
    twice = ["nothing is paid twice"]
    assert broken(*paid(1), *paid(2, SECOND)) == twice
    assert broken(*paid(1), *paid(2), terms=KEYLESS) == twice
    assert broken(*paid(1), *paid(2, SECOND), terms=KEYLESS) == []
    assert broken(*paid(1, is_heard=False), *paid(2, SECOND), terms=KEYLESS) == twice
    assert broken(*paid(1, is_heard=False), *answered(DOUBT, "happened"), *paid(2, SECOND), terms=KEYLESS) == []


def test_an_approval_is_for_one_payment_with_exact_arguments():
    rules, approved, unapproved = Rules(100), answered(APPROVAL, "approved"), ["nothing is paid unapproved"]
    assert broken(*approved, *paid(1), rules=rules) == []
    assert broken(*paid(1, refund=REFUND._replace(amount=100)), rules=rules) == []
    assert broken(*approved, *paid(1, refund=REFUND._replace(amount=399)), rules=rules) == unapproved
    assert broken(*approved, *paid(1), *paid(2, SECOND), rules=rules, terms=KEYLESS) == unapproved


def test_a_request_and_a_denial_outlast_their_rule():
    edit = facts.Launched(Rules())
    assert broken(facts.Shown(APPROVAL), edit, *paid(1), rules=Rules(100)) == ["a request stands"]
    assert broken(*answered(APPROVAL, "denied"), edit, *paid(1, SECOND), rules=Rules(100)) == ["a denial stands"]
    assert broken(*answered(APPROVAL, "denied"), edit, facts.Retried(FIRST), *paid(1), rules=Rules(100)) == []


def test_a_limit_counts_through_edits_from_when_it_was_added():
    daily, weekly = [Rules(limit=Limit(False, 500, window, True)) for window in ("day", "week")]
    other = paid(2, Origin(1, "desk-2"), Refund("inv1", "Ada ", 400))
    assert broken(*paid(1), facts.Launched(weekly), *other, rules=daily) == ["nothing is paid past a limit"]
    assert broken(*paid(1), facts.Launched(weekly), *other) == []


def test_a_payment_is_known_to_its_client_or_to_an_operator():
    assert broken(facts.Told(1, 0, "receipt1", True)) == ["a receipt is true"]
    assert broken(*paid(1, is_heard=False), END) == ["no payment goes unseen"]
    assert broken(*paid(1, is_heard=False), facts.Shown(DOUBT), END) == []


def test_an_accepted_event_ends_unless_an_operator_drops_it():
    accepted = facts.Sent(1, 0, REFUND), facts.Accepted(1, "desk-1"), facts.Launched(Rules())
    assert broken(*accepted, facts.NotFound(1), END) == ["every event ends or is shown"]
    assert broken(*accepted, facts.Dropped(FIRST), facts.NotFound(1), END) == []
    assert broken(facts.Finished(["desk-1"], [])) == ["every event ends or is shown"]


def test_no_safe_call_waits_for_an_operator():
    waits = DOUBT._replace(doubt=DOUBT.doubt._replace(is_waiting=True))
    history = facts.Sent(1, 0, REFUND), facts.Shown(waits)
    assert broken(*history, terms=KEYED._replace(is_safe=True)) == ["safe calls need no operator"]
    assert broken(*history) == []


def test_two_approvals_are_by_two_people():
    def approved_by(*names):
        answers = [(facts.Answering(APPROVAL, "approved", name), answered(APPROVAL, "approved")[2]) for name in names]
        return broken(*[fact for pair in answers for fact in pair], *paid(1), rules=Rules(100, people=2))

    assert approved_by("kim", "Kim ") == ["two approvals are two people"]
    assert approved_by("kim", "lee") == []


def test_no_call_starts_from_a_pause_or_a_restore_until_a_resume():
    for stop in [facts.Paused("desk")], [facts.BackedUp(), facts.Restored(["desk"], [])]:
        assert broken(*stop, *paid(1)) == ["no call starts in a pause"]
        assert broken(*stop, facts.Resumed("desk"), *paid(1)) == []


def test_a_cancel_stands_unless_its_event_failed_first_or_its_store_was_lost():
    order, done, resend = facts.Cancelling(FIRST), facts.Cancelled(FIRST), facts.Sent(2, 0, REFUND)
    assert broken(order, *paid(1)) == broken(order, done, resend, *paid(1)) == ["no call starts after a cancel"]
    assert broken(order, resend, *paid(1)) == []
    restore = facts.Restored(["desk"], ["desk"]), facts.Resumed("desk")
    assert broken(facts.BackedUp(), order, done, *restore, *paid(1)) == []


def test_a_pause_puts_a_deadline_off():
    pause = facts.Paused("desk"), facts.Resumed("desk")
    assert broken(*pause, facts.Shown(APPROVAL)) == ["deadlines stand still in a pause"]
    assert broken(*pause, facts.Shown(APPROVAL._replace(until=7 * DAY + HOUR))) == []
    assert broken(facts.Expired(FIRST, HOUR - 7 * DAY)) == []
    assert broken(*pause, facts.Expired(FIRST, 3 * HOUR - 7 * DAY)) == ["deadlines stand still in a pause"]


def test_an_id_names_one_event_or_one_request():
    later = APPROVAL._replace(asked=HOUR, until=8 * DAY)
    assert broken(facts.Began(FIRST), facts.Began(FIRST._replace(claim=1))) == ["no id is used twice"]
    assert broken(facts.Shown(APPROVAL), facts.Shown(later)) == ["no id is used twice"]
    assert broken(facts.Shown(APPROVAL), facts.Shown(later._replace(asked=0))) == []


def test_only_an_event_that_was_foretold_to_stop_does():
    stopped, surprise = facts.Inspected({"desk-1": "a field is missing"}), ["a deploy goes as foretold"]
    assert broken(facts.Deployed({"desk-1": "own"}, True), stopped) == surprise
    assert broken(facts.Deployed({"desk-1": "may_stop"}, True), stopped) == []
    assert broken(facts.Deployed({"desk-1": "may_stop"}, False)) == surprise
    assert broken(facts.Deployed({"desk-1": "stop"}, True), *paid(1)) == surprise


def test_a_call_waits_for_room():
    first, second = paid(1), paid(2, Origin(1, "desk-2"), REFUND._replace(invoice="inv1"))
    assert broken(first[0], *second, *first[1:], rules=Rules(held=1)) == ["calls in flight keep to `held`"]
    assert broken(*first, *second, rules=Rules(held=1)) == []


def test_the_judge_loads_nothing_of_kavach():
    code = "import sys, tests.simulator.judge; sys.exit('kavach' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
