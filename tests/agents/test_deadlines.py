"""The queue in the order of its urgency, with its briefs and its search, on the stores themselves."""

import json
import random
import re
from contextlib import closing
from pathlib import Path

import pytest

from kavach.agents.answers.deadlines import FRONT, Deadlines, Kind, Rank, kind_of
from kavach.agents.answers.queue import count_waiting, in_order
from kavach.agents.stores.briefs import Brief, brief_of, with_brief
from kavach.agents.stores.cases import about, new_case
from kavach.agents.stores.rows import AGAIN, WHOLE_AGENT, Answer, CaseState, Entry, EventRow, Order
from kavach.agents.stores.sqlite import SqliteStore
from kavach.data.folding import terms_of
from tests.agents.test_answers import connect, request  # noqa: F401

NOW = 100
IO = Path("/proc/thread-self/io")


def asking(number, sent=None, **arguments):
    details = json.dumps({"arguments": arguments, "event": {"arguments": sent or {}}})
    return with_brief(request(number)._replace(name="Mail.send", call=f"Mail.send({arguments})", details=details))


def event(number, shown="Desk.job()"):
    return EventRow(number, "job", "{}", "{}", shown, "", 1)


def doubt(number, state=CaseState.OPEN, shown="Bank.pay()"):
    id = f"Desk-{number}-1"
    return new_case(id, event(number), Entry(number, "0", "Bank.pay", shown=shown), state, 5)._replace(asked_as=id)


def mixed(chance):
    """Rows of every sort, many with one deadline, and some that have run out or have an answer."""
    for number in range(1, 301):
        row = request(number, chance.choice("abc"), until=chance.choice([50, 500, chance.randrange(1, 999)]))
        row = row._replace(is_review=chance.randrange(2), answer=chance.choice(["", "", "", "denied"]))
        if number % 10:
            yield row
            continue
        yield (case := doubt(number, chance.choice([CaseState.OPEN, CaseState.OPEN, CaseState.RUNNING])))
        yield from [about(case, row._replace(role="operator"), AGAIN)] * chance.randrange(2)


def found(store, words, verdicts=None):
    stretch = Deadlines(store, NOW).found_around(FRONT, 99, terms_of(words), {} if verdicts is None else verdicts)
    return [int(position.id.split("-")[1]) for position in stretch.after]


@pytest.mark.parametrize("is_paused", [True, False])
def test_the_order_holds_just_what_can_be_answered(connect, is_paused):  # noqa: F811
    with connect() as store:
        store.commit([*mixed(random.Random(1)), *[Order(WHOLE_AGENT, "kim", 40)] * is_paused])
        for roles, kind in [(None, None), ([], None), (["a", "operator"], None), *[(None, kind) for kind in Kind]]:
            right = {r.id for r in in_order(store, NOW, roles) if kind in (None, kind_of(r))}
            deadlines = Deadlines(store, NOW, roles, kind=kind)
            listed = deadlines.around(FRONT, 999).after
            assert (sorted(listed), {each.id for each in listed}, deadlines.count()) == (listed, right, len(right))
            briefs = deadlines.in_brief([f"Desk-{number}-1" for number in range(1, 301)])
            ordinary = Rank.STANDING_STILL if is_paused else Rank.RUNNING_OUT
            assert sorted(briefs) == listed
            assert all(at.rank == (Rank.IN_DOUBT if row.about else ordinary) for at, row in briefs.items())


@pytest.mark.parametrize("words", [("desk",), ()])
def test_no_page_skips_or_repeats_a_request_while_others_are_answered(connect, words):  # noqa: F811
    chance, verdicts = random.Random(2), {}

    def around(position, most):
        deadlines = Deadlines(store, NOW)
        return deadlines.found_around(position, most, words, verdicts) if words else deadlines.around(position, most)

    with connect() as store:
        store.commit([with_brief(row) if hasattr(row, "brief") else row for row in mixed(chance)])
        waiting, seen, after = around(FRONT, 999).after, [], FRONT
        while (page := around(after, 7)).after:
            passed = [position for position in waiting if position <= after]
            assert page == (len(waiting), len(passed), passed[::-1][:7], waiting[len(passed) :][:7])
            seen, after = seen + page.after, page.after[-1]
            for position in {chance.choice(waiting), after}:
                if position.rank != Rank.IN_DOUBT:
                    store.commit([Answer(position.id, "approved", "kim")])
                    waiting.remove(position)
        assert len(seen) == len(set(seen)) > 100
        assert set(waiting) <= set(seen)


def test_a_long_queue_is_counted_without_what_has_run_out_or_lost_its_process(connect):  # noqa: F811
    with connect() as store:
        store.commit([event(2), event(3), *[request(number, until=NOW + number % 2) for number in range(1, 601)]])
        assert (count_waiting(store, NOW), Deadlines(store, NOW, may_have_orphans=True).count()) == (300, 1)


def test_a_search_takes_any_text_as_it_is(connect):  # noqa: F811
    old = request(4)._replace(call=r'Mail.send(body: "an \"old\"\nletter")')
    with connect() as store:
        store.commit(
            [
                asking(1, body="x" * 400 + ' ÉMILE said "yes",\nthen left', lines=[{"total": 12.5}]),
                asking(2, {"note": "100% of a_b, c:\\d\0!"}, to="ann", cc="bo"),
                asking(3, body="1000 of axb", headers={"X-Søren": ""}),
                with_brief(old, 'Desk.job(for: "Zoë")'),
                doubt(5, shown='Bank.pay(to: "Łucja")'),
                event(5, 'Desk.job(for: "Zoë")'),
            ]
        )
        searches = {"émile": [1], "emile SAID “yes”, then": [1], "12.5": [1], "100%": [2], "a_b": [2], "c:\\d!": [2]}
        searches |= {"soren": [3], '"old" letter': [4], "zoe": [5, 4], "lucja": [5], "desk-3-": [3]}
        searches |= {
            "bo, ann": [2],
            '"ann bo"': [],
            "ann soren": [],
            "zoe lucja": [5],
            "body": [4],
            "'; --": [],
            "?": [],
            "%s": [],
        }
        assert {words: found(store, words) for words in searches} == searches


@pytest.mark.skipif(not IO.exists(), reason="only Linux counts the bytes that a thread reads")
def test_a_large_argument_is_read_for_a_new_search_and_never_by_a_poll(tmp_path):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", IO.read_text())[1])

    SqliteStore.create(path := str(tmp_path / "store.db"))
    with closing(SqliteStore(path)) as store:
        large = asking(1, body="x" * 3_000_000 + "needle")
        repeat = about(doubt(2), large._replace(id="Desk-2-1", event=2), AGAIN)
        store.commit([large, doubt(2), repeat, event(1), event(3)])
        assert found(store, "needle", verdicts := {}) == [2, 1]
        store.commit([asking(3, body="a needle")])
        before = bytes_read()
        for roles, may_have_orphans in ((None, False), (["finance", "operator"], True)):
            deadlines = Deadlines(store, NOW, roles, may_have_orphans=may_have_orphans)
            listed = deadlines.around(FRONT, 9).after
            assert deadlines.around(listed[1], 9).passed == 2
            assert len(deadlines.in_brief([each.id for each in listed])) == len(deadlines.soonest(9)) == 3
            assert deadlines.roles() == {"finance", "operator"}
        assert found(store, "needle", verdicts) == [2, 1, 3]
        assert bytes_read() - before < 500_000


@pytest.mark.parametrize(
    ("arguments", "values", "left_out"),
    [
        ({}, [], 0),
        ({"to": ["ann"], "cc": [], "body": "Dear\nAnn"}, [["to", "ann"], ["body", "Dear Ann"]], 0),
        ({"invoice": {"lines": [1, 2], "payee": {"name": "Bo"}}}, [["lines", "2 items"], ["payee.name", "Bo"]], 0),
        (
            {"server": {"address": "<secret>", "url": "<secret>"}, "to": ["ann", "eve"], "a": "1", "b": "2", "c": [3]},
            [["to", "ann and 1 more"], ["a", "1"], ["b", "2"], ["c", "1 item"]],
            2,
        ),
        ({"to": "a" * 60 + "@evil.example"}, [["to", "a" * 16 + "…" + "a" * 18 + "@evil.example"]], 0),
        (
            {"body": "word " * 99, "a": "1", "b": "2", "c": "3", "d": "4", "amount": 12.5},
            [["a", "1"], ["b", "2"], ["c", "3"], ["amount", "12.5"]],
            2,
        ),
    ],
)
def test_a_brief_has_the_arguments_that_tell_most(arguments, values, left_out):
    assert brief_of(asking(1, **arguments)) == Brief(values, left_out, "Mail.send")


@pytest.mark.parametrize(
    ("call", "values"),
    [
        ("Bank.pay()", []),
        ('Bank.pay(to: Payee(name: "a, b: 1"), pin: <secret>)', [["to.name", "a, b: 1"], ["pin", "<secret>"]]),
        ('Bank.pay(to: Payee(name: "a…), sum: 1)', [["", 'to: Payee(name: "a…), sum: 1']]),
    ],
)
def test_a_call_that_is_stored_only_as_text_has_a_brief(call, values):
    assert brief_of(with_brief(request(1)._replace(call=call))) == Brief(values, 0, "Bank.pay")
