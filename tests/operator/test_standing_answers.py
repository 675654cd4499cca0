"""A request stands until it is answered, and an answer stands through retries and edits."""

import pytest

PAY = "try Payments.refund(400)"
RULE = 'approve Payments.refund when amount > 250 by "finance"'
EDITS = ['approve Payments.refund when amount > 500 by "finance"', ""]


def left_waiting(project):
    with project.live():
        return project.start("a").request()


@pytest.mark.parametrize("edited", [*EDITS, RULE.replace("250", "100")])
def test_a_request_stands_whatever_becomes_of_its_rule(project, bank, edited):
    project.install(bank.program(PAY, RULE))
    request = left_waiting(project)
    project.install(bank.program(PAY, edited))
    with project.live():
        run = project.start("a")
        assert (run.request(), bank.paid) == (request, [])
        project.answer(request)
        assert (run.end().out, len(run.announced)) == ("r1\n", 1)


def test_a_rule_for_another_role_is_asked_beside_the_request_that_stands(project, bank):
    project.install(bank.program(PAY, RULE))
    project.answer(left_waiting(project))
    project.install(bank.program(PAY, RULE.replace("finance", "board")))
    assert (left_waiting(project).role, bank.paid) == ("board", [])


@pytest.mark.parametrize("edited", [RULE, *EDITS])
def test_a_denial_stands_until_an_operator_has_the_question_put_again(project, bank, edited):
    project.install(bank.program(PAY, RULE))
    with project.live():
        run = project.start("a")
        project.do("deny", run.request().id, "--as", "kim", "--reason", "fraud")
        denied = run.end().out
    project.install(bank.program(PAY, edited))
    with project.live():
        assert (project.run("a").out, bank.paid, "fraud" in denied) == (denied, [], True)
        assert "kim had denied it" in project.do("events", "retry", "Desk-1").out
    with project.live():
        run = project.start("a")
        request = run.request()
        assert request.role == "finance" and "kim denied it before" in request.why and "fraud" in request.why
        project.answer(request)
        assert run.end().out == "r1\n"


def test_a_denial_stands_under_its_key_after_a_drop(project, bank):
    project.install(bank.program(PAY, RULE))
    project.answer(left_waiting(project), "denied")
    assert project.do("events", "drop", "Desk-1").code == 0
    project.install(bank.program(f"const _ = try Payments.refund(1)\n{PAY}"))
    with project.live():
        assert "not approved by finance" in project.run("a").out
        assert project.run("b").out == "r3\n"
    assert bank.paid == [1, 1, 400]


def test_a_model_that_retries_a_denied_call_asks_nobody_again(project, bank):
    project.install(bank.program('try ask<String>("Refund.", tools: [Payments.refund])', RULE, once=""))
    bank.amounts = [400, 400.0, 400]
    with project.live():
        run = project.start("a")
        project.answer(run.request(), "denied")
        assert (run.end().out, len(run.announced), bank.paid) == ("sorry\n", 1, [])


def test_an_approval_is_asked_again_if_text_from_env_has_changed(project, bank):
    program = bank.program('try Bank.pay(try env("PAYEE"))', 'approve Bank by "finance"')
    project.install(program.replace("can Ai,", "can Bank, Env,").replace("cap: 1000,", "cap: 1000, Bank: World(),"))
    project.env["PAYEE"] = "DE11ADA0001"
    project.answer(first := left_waiting(project))
    project.env["PAYEE"] = "XX99OTHER"
    second = left_waiting(project)
    assert (second.id != first.id, "has changed" in second.why, project.effects()) == (True, True, [])
    project.answer(second)
    with project.live():
        project.run("a")
    assert project.effects() == ["pay XX99OTHER"]


def test_rules_read_the_parameters_of_the_last_start(project, bank):
    program = bank.program(PAY, f"limit Payments {{ amount <= cap }}\n{RULE}")
    project.install(program)
    project.answer(left_waiting(project))
    project.install(program.replace("cap: 1000", "cap: 100"))
    with project.live():
        assert ("limit broken: amount <= cap" in project.run("a").out, bank.paid) == (True, [])


def test_a_changed_key_is_used_and_needs_no_new_approval(project, bank):
    body = 'try http.post_json("ADDRESS/pay", 1, ["idempotency-key": key]).text()'
    program = bank.program(body, 'approve Net by "finance"').replace("cap: Decimal", "secret key: String")
    project.install(program.replace("cap: 1000", 'key: try env("KEY")'))
    project.env["KEY"] = "sk_OLDKEY"
    project.answer(left_waiting(project))
    assert "OLDKEY" not in str(project.unended())
    project.env["KEY"] = "sk_NEWKEY"
    with project.live():
        assert (project.run("a").out, bank.keys) == ("r1\n", ["sk_NEWKEY"])


@pytest.mark.parametrize("drops", [False, True])
def test_a_tools_denial_stands_when_it_no_longer_needs_approval(project, bank, drops):
    asks = ' with { needs_approval: "finance" }'
    tool = f'const said = try ask<String>("Refund.", tools: [Tool.of(Payments.refund){asks}])'
    program = bank.program(f"{tool}\nsaid + {PAY}", RULE)
    project.install(program)
    bank.amounts = [100]
    with project.live():
        run = project.start("a")
        project.answer(run.request(), "denied")
        last = run.request(2)
    if drops:
        assert project.do("events", "drop", "Desk-1").code == 0
    project.install(program.replace(asks, ""))
    bank.amounts = [100, 99]
    with project.live():
        run = project.start("a")
        assert run.request().call == last.call
    assert bank.paid == [99] * drops


PLAN = ', plan: _ => Permission.Ask("finance")'
PLANNED = f'try Assistant(name: "clerk", tools: [Tool.of(Payments.refund)]{PLAN}).run<String>("Refund.").output'


@pytest.mark.parametrize("state", ["waiting", "denied", "dropped"])
def test_a_plans_request_and_its_denial_stand_when_the_plan_is_removed(project, bank, state):
    project.install(program := bank.program(PLANNED))
    bank.amounts = [100]
    request = left_waiting(project)
    if state != "waiting":
        project.answer(request, "denied")
    if state == "dropped":
        assert project.do("events", "drop", "Desk-1").code == 0
        bank.amounts = [100]
    project.install(program.replace(PLAN, ""))
    with project.live():
        run = project.start("a")
        if state == "waiting":
            assert (run.request(), bank.paid) == (request, [])
            project.answer(request)
        assert ("r1" if state == "waiting" else "sorry") in run.end().out
    assert bank.paid == [100] * (state == "waiting")


def test_a_replay_passes_an_approved_tool_call_although_an_equal_one_was_denied_later(project, bank):
    tool = 'Tool.of((amount: Decimal) => "noted {amount}", name: "Payments_refund") with { needs_approval: "board" }'
    project.install(bank.program(f'const said = try ask<String>("Refund.", tools: [{tool}])\nsaid + {PAY}', RULE))
    bank.amounts, bank.goes_on = [100, 100], True
    with project.live():
        run = project.start("a")
        project.answer(run.request())
        project.answer(run.request(2), "denied")
        last = run.request(3)
    project.answer(last)
    with project.live():
        assert project.run("a").out == "sorryr1\n"
