"""Approvals at a real pseudo-terminal."""

import signal

import pytest

from tests.desk import (
    BOTH,
    FINANCE,
    PATIENCE,
    at_terminal,
    eventually,
    output,
    paid,
    program,
    project,
    running,
    waiting,
)

PROMPT = "[y/n, or n and a reason] "
DOUBT_PROMPT = "[y/n, or n and a reason; if it happened, h and its result as JSON] "
REFUSED = 'Denied(reason: "not approved by finance (amount > 250): {}")\n'


def test_one_request_has_the_terminal_until_it_is_answered(kavach):
    project(kavach, BOTH, settings="audit: Audit()")
    with at_terminal(kavach) as person:
        assert "amount: 400" in person.sees(PROMPT)
        for unclear in ("yse\n", "\n", "y but only half\n", 'h "paid 400"\n'):
            person.types(unclear)
            assert "Approve Desk-1-1 as finance?" in person.sees(PROMPT)
        assert "500" not in person.screen
        person.types("Y\n")
        assert "amount: 500)\r\n  because amount > 250" in person.sees(PROMPT)
        person.types("no, too much\n")
        assert sorted(output(person.child).splitlines(True)) == [REFUSED.format("too much"), "paid 400\n"]
    assert paid(kavach) == [400]
    assert "approved by pat (finance)" in (kavach.folder / "agents/Desk/audit.log").read_text()


def test_control_characters_are_escaped(kavach):
    kavach.write({"main.kav": program(r'pay(desk, "a\u{1B}[2K\r\u{9B}\u{202E}\nApprove?", 400)')})
    with at_terminal(kavach, "main.kav") as person:
        lines = person.sees(PROMPT).split("\r\n")
    assert len(lines) == 3
    assert all(line.isprintable() for line in lines)


def test_what_was_typed_before_a_question_does_not_answer_it(kavach):
    kavach.write({"main.kav": program(BOTH)})
    with at_terminal(kavach, "main.kav", typed_ahead="y\ny\n") as person:
        person.sees(PROMPT)
        person.types("n first\ny\n")
        person.sees(PROMPT)
        person.types("n second\n")
        assert output(person.child) == REFUSED.format("first") + REFUSED.format("second")
    assert paid(kavach) == []


def test_an_answer_from_another_process_takes_the_question_away(kavach):
    project(kavach, BOTH)
    with at_terminal(kavach) as person:
        assert "`kavach approve Desk-1-1 --as NAME`" in person.sees(PROMPT)
        person.types("y")  # half an answer, which must not pass to the next question
        assert kavach("deny", "Desk-1-1", "--as", "bo", "--reason", "elsewhere").code == 0
        assert "Desk-1-1 no longer waits" in person.sees(PROMPT)
        person.types("\n")
        assert "Approve Desk-2-1" in person.sees(PROMPT)
        person.types("n here\n")
        assert output(person.child) == REFUSED.format("elsewhere") + REFUSED.format("here")


def test_a_cancelled_call_takes_its_question_away(kavach):
    body = """
        const first = spawn Pay.send(to, amount)
        const _ = Pay.send(to, 1) catch _ => ""
        first.cancel()
        try Pay.send(to, 500)
    """
    kavach.write({"main.kav": program(body=body), "stall": ""})
    with at_terminal(kavach, "main.kav") as person:
        assert "amount: 400" in person.sees(PROMPT)
        (kavach.folder / "stall").unlink()
        assert "no longer waits" in person.sees("amount: 500")
        person.sees(PROMPT)
        person.types("y\n")
        assert output(person.child) == "paid 500\n"
    assert paid(kavach) == [1, 500]


def test_a_question_runs_out_of_time(kavach):
    kavach.write({"main.kav": program(rules=f"{FINANCE} within 300.ms")})
    with at_terminal(kavach, "main.kav") as person:
        assert "not approved by finance within 300 ms" in output(person.child)


def test_the_end_of_input_refuses_when_nobody_else_can_answer(kavach):
    kavach.write({"main.kav": program()})
    with at_terminal(kavach, "main.kav") as person:
        person.sees(PROMPT)
        person.types("\x04")
        assert output(person.child) == REFUSED.format("the terminal was closed")


def test_the_end_of_input_leaves_a_stored_request_open(kavach):
    project(kavach)
    with at_terminal(kavach) as person:
        person.sees(PROMPT)
        person.types("\x04")
        person.sees("`kavach deny Desk-1-1 --as NAME`")
        assert kavach("approve", "Desk-1-1", "--as", "bo").code == 0
        assert output(person.child) == "paid 400\n"


def test_an_interrupt_at_the_question_keeps_the_request(kavach):
    project(kavach)
    with at_terminal(kavach) as person:
        person.sees(PROMPT)
        person.child.send_signal(signal.SIGINT)
        assert person.child.wait(PATIENCE) == 130
    assert [request["id"] for request in waiting(kavach)] == ["Desk-1-1"]


@pytest.mark.parametrize("word", ["h", "Happened"])
def test_a_call_in_doubt_that_happened_takes_a_result_of_its_type_and_does_not_run(kavach, word):
    project(kavach, rules="", settings="audit: Audit()")
    kavach.write({"stall": ""})
    with running(kavach):
        eventually(lambda: paid(kavach))
    (kavach.folder / "stall").unlink()
    with at_terminal(kavach) as person:
        assert "amount: 400" in person.sees(DOUBT_PROMPT)
        for result, complaint in [("", "its result is needed"), ("881", "String"), ("ref 881", "JSON")]:
            person.types(f"{word} {result}\n")
            assert complaint in person.sees("Run Desk-1-1?")
            person.sees(DOUBT_PROMPT)
        person.types(f'{word} "ref 881"\n')
        assert output(person.child) == "ref 881\n"
    assert (paid(kavach), waiting(kavach)) == ([400], [])
    assert "settled: it had happened (answered by pat)" in (kavach.folder / "agents/Desk/audit.log").read_text()


def test_a_value_is_corrected_and_the_terminal_gives_one_approval_of_two(kavach):
    rules = 'can Review\napprove Pay.send by 2 of "finance"'
    body = 'try Pay.send(to, try agents.review(amount, by: "finance"))'
    project(kavach, 'const _ = agents.call_key()\npay(desk, "ada", 400)', rules=rules, body=body)
    with at_terminal(kavach) as person:
        assert "asks for a review of this" in person.sees("c and the changes as JSON] ")
        person.types("c []\n")
        assert "the value is no" in person.sees("c and the changes as JSON] ")
        person.types("c 300\n")
        assert "it has 0 of 2 approvals" in person.sees(PROMPT)
        person.types("y\n")
        person.sees("That is 1 of 2 approvals. It waits for 1 more person.")
        assert kavach("approve", "Desk-1-2", "--as", "bo").code == 0
        assert output(person.child) == "paid 300\n"


def test_two_people_cannot_approve_at_one_terminal(kavach):
    kavach.write({"main.kav": program(rules='approve Pay.send by 2 of "finance"')})
    with at_terminal(kavach, "main.kav") as person:
        assert "it needs more people than the one at the terminal" in output(person.child)
