"""`agents.waiting` and `agents.answer`, with a store and without."""

import pytest

from tests.desk import paid, program, project

ASK = """
    const sent = spawn pay(desk, "ada", 400)
    while agents.waiting().is_empty() { time.sleep(1.ms) }
    const request = agents.waiting()[0]
"""


@pytest.fixture(params=["", 'folder: "kept"'])
def run(request, kavach):
    def run(main):
        code, out, err = kavach.run(program(f"{ASK}{main}\ntry sent.wait()", settings=request.param))
        assert code == 0, err
        return sorted(out.splitlines())

    return run


def test_a_request_says_what_it_is_for(run):
    assert run("""
        print("{request.id} | {request.agent_name} | {request.call} | {request.by} | {request.why}")
        print(request.until.to_ms() - request.asked.to_ms())
        try agents.answer(request.id, approved: true, by: "bo")
    """) == ["604800000", 'Desk-1-1 | Desk | Pay.send(to: "ada", amount: 400) | finance | amount > 250', "paid 400"]


def test_the_first_answer_wins(run, kavach):
    assert run("""
        try agents.answer(request.id, approved: false, by: "bo", reason: "no receipt")
        print(agents.waiting())
        agents.answer(request.id, approved: true, by: "cy") catch error => print(error)
    """) == [
        'Denied(reason: "not approved by finance (amount > 250): no receipt")',
        "[]",
        "no request `Desk-1-1` is waiting: it may have been answered or withdrawn",
    ]
    assert paid(kavach) == []


def test_an_answer_needs_a_name(run):
    assert run("""
        agents.answer(request.id, approved: true, by: " ") catch error => print(error)
        try agents.answer(request.id, approved: true, by: "bo")
    """) == ["an answer needs the name of whoever gives it", "paid 400"]


def test_with_nobody_to_ask_a_call_is_refused_at_once(kavach):
    _, out, err = kavach.run(program())
    assert out == 'Denied(reason: "not approved by finance (amount > 250)")\n'
    assert "nobody can answer" in err


def test_an_approval_is_for_one_call_only(kavach):
    answer_twice = """
        try agents.answer(request.id, approved: true, by: "bo")
        while agents.waiting().is_empty() { time.sleep(1.ms) }
        try agents.answer(agents.waiting()[0].id, approved: false, by: "bo")
        try sent.wait()
    """
    project(kavach, ASK + answer_twice, body="(try Pay.send(to, amount)) + (try Pay.send(to, amount))")
    assert "not approved" in kavach("run").out
    assert paid(kavach) == [400]
