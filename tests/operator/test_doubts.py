"""Calls in doubt, and how an operator settles them. Each test runs on one machine and in a cluster."""

import json
from contextlib import closing

import pytest

from kavach.agents.stores.rows import Answer
from kavach.host.operator.in_cluster import ClusterVisit
from kavach.host.operator.in_folder import InFolder
from tests.durability.project import until

PAY = "try Payments.refund(100)"
LOOP = 'for _ in 0..3 { return Payments.refund(100) catch _ => { continue } }\nfail Error("gave up")'
MODEL = 'try ask<String>("Refund.", tools: [Payments.refund])'
OPTION = 'try ask<String>("Refund.", tools: [Tool.of(Payments.refund) with { retries: 2 }])'
TALK = 'try ask<String>(id, tools: [Payments.refund], conversation: "ada")'
STRICT = 'limit Payments { count <= 1 per day }\napprove Payments by "finance"'


def listed(project):
    return json.loads(project.do("approvals", "--format", "json").out)


def settle(project, id, result='"r1"'):
    return project.do("settle", id, "--result", result, "--as", "olga")


@pytest.mark.parametrize("body", [LOOP, MODEL, OPTION], ids=["loop", "model", "option"])
def test_an_idempotent_call_is_retried_with_its_key_and_is_approved_and_counted_once(project, bank, body):
    project.install(bank.program(body, STRICT, idempotent=True))
    bank.replies, bank.amounts = ["lost", 504], [100, 100.0, 100]
    with project.live():
        run = project.start("a")
        project.answer(run.request())
        code, out, _ = run.end()
    assert (code, bank.paid, len(bank.keys), len(set(bank.keys))) == (0, [100], 3, 1)
    assert "r1" in out and len(run.announced) == 1 and listed(project) == []


def test_a_resend_repeats_an_idempotent_call_and_an_equal_call_after_a_success_is_new(project, bank):
    project.install(bank.program(f"const first = {PAY}\nfirst + {PAY}", idempotent=True))
    bank.replies = ["lost", 409]
    with project.live():
        assert project.run("a", "a").out.count("failed: ") == 2
        assert [each["doubt"]["call_key"] for each in listed(project)] == bank.keys[:1]  # a 4xx settles no earlier try
        assert project.run("a").out == "r1r2\n"
    assert (bank.paid, len(set(bank.keys[:3])), listed(project)) == ([100, 100], 1, [])


def test_tasks_that_each_retry_an_idempotent_call_ask_nobody(project, bank):
    retry = 'for _ in 0..4 { return Payments.refund(n) catch _ => { time.sleep(30.ms)\ncontinue } }\n"gave up"'
    body = f'const amounts: [Decimal] = [1, 2, 3, 4, 5, 6]\namounts.parallel_map(n => {{\n{retry} }}, max: 2).join(" ")'
    project.install(bank.program(body, idempotent=True))
    bank.replies = ["lost", 200, 504, 200, "lost"]
    with project.live():
        code, out, err = project.run("a")
    assert (code, err, sorted(bank.paid), "gave up" in out) == (0, "", [1, 2, 3, 4, 5, 6], False)


def test_call_keys_outlast_a_drop_and_an_edit_but_not_a_forgotten_key(project, bank):
    project.install(bank.program(f"const receipt = {PAY}\n[receipt][1]", idempotent=True))
    with project.live():
        project.run("a")
    assert "Sending the event again repeats it, unless its arguments" in project.do("events", "drop", "Desk-1").err
    project.install(bank.program(f"const _ = try Payments.refund(7)\n{PAY}", idempotent=True))
    with project.live():
        assert project.run("a").out == "r1\n" and bank.paid == [100, 7]
        project.do("events", "forget", "a")
        assert project.run("a").out == "r4\n"


@pytest.mark.parametrize("reply", ["lost", 408, 504, "garbled", "moved"])
def test_a_resend_waits_and_gets_the_result_that_an_operator_gives(project, bank, reply):
    project.install(bank.program(PAY))
    bank.replies = [reply]
    with project.live():
        assert project.run("a").out.startswith("failed: ")
        run = project.start("a")
        assert settle(project, run.request().id, '"ref 881"').out == "settled Desk-1-1: Payments.refund(amount: 100)\n"
        assert run.end().out == "ref 881\n"
    assert (bank.paid, listed(project)) == ([100], [])
    assert project.audit()[-1]["verdict"] == "settled: it had happened (answered by olga)"


def test_a_lost_reply_is_in_doubt_whatever_the_implementation_calls_its_failure(project, bank):
    project.install(bank.program(LOOP).replace('e => { fail PayError.Unknown("{e}")', "_ => { fail PayError.Failed(0)"))
    bank.replies = ["lost"]
    with project.live():
        run = project.start("a")
        assert settle(project, run.request().id, '"ref 881"').code == 0
        assert (run.end().out, bank.paid) == ("ref 881\n", [100])


def test_a_refusal_by_the_bank_is_no_doubt(project, bank):
    project.install(bank.program(LOOP))
    bank.replies = [402, 402]
    with project.live():
        assert project.run("a") == (0, "r1\n", "")


def test_a_request_of_the_handlers_own_is_in_doubt_after_a_5xx(project, bank):
    body = 'const status = try http.post_json("ADDRESS/pay", 5).status\nif status != 200 { fail Error("no") }\n"ok"'
    project.install(bank.program(body))
    bank.replies = [504]
    with project.live():
        assert project.run("a").out == "failed: no\n"
        assert "Base64" in settle(project, "Desk-1-1", "200").err
        assert settle(project, "Desk-1-1", '{"status": 200, "headers": {}, "body": ""}').code == 0
        assert (project.run("a").out, bank.paid) == ("ok\n", [5])


@pytest.mark.parametrize(
    ("words", "out", "paid"),
    [(("settle", "--result", '"r1"'), "r1", 1), (("approve",), "r2", 2), (("deny",), "failed: Denied", 1)],
)
def test_an_answer_that_comes_before_the_resend_holds_for_it(project, bank, words, out, paid):
    project.install(bank.program(PAY, STRICT))
    bank.replies = [504]
    with project.live():
        run = project.start("a")
        project.answer(approved := run.request())
        run.end()
        [doubt] = listed(project)
        assert (doubt["by"], doubt["until"], doubt["doubt"]["attempts"][0]["approved_by"]) == (
            "operator",
            None,
            ["olga (finance)"],
        )
        assert project.do("approve", approved.id, "--as", "kim").code == 1  # a second click does not fall on the doubt
        assert "Send it again with its key" in project.do(words[0], doubt["id"], *words[1:], "--as", "olga").out
        assert project.do("approve", doubt["id"], "--as", "kim").code == 1
        assert project.run("a").out.startswith(out)
    assert (len(bank.paid), listed(project)) == (paid, [])


def test_a_bad_result_is_refused_and_changes_nothing(project, bank):
    project.install(bank.program(PAY))
    bank.replies = ["lost"]
    with project.live():
        project.run("a")
    for words, cause in [
        ((), "its result is needed"),
        (("--result", "r1"), "not JSON"),
        (("--result", "7"), "is no `String`"),
    ]:
        code, _, err = project.do("settle", "Desk-1-1", *words, "--as", "olga")
        assert code == 1 and cause in err
    assert len(listed(project)) == 1


def test_only_a_doubt_can_be_settled(project, bank):
    project.install(bank.program(PAY, STRICT))
    with project.live():
        assert "is about no call in doubt" in settle(project, project.start("a").request().id).err


def test_a_call_that_a_kill_cut_off_can_be_settled_before_the_restart(project, bank):
    project.install(bank.program(MODEL))
    bank.replies = ["hangs"]
    with project.live():
        project.start("a").until(lambda: bank.paid)
    assert settle(project, listed(project)[0]["id"]).code == 0
    with project.live():
        assert "r1" in project.run("a").out
    assert bank.paid == [100]


def test_a_model_that_retries_after_a_denied_doubt_is_refused_again(project, bank):
    project.install(bank.program(MODEL))
    bank.replies = [504]
    with project.live():
        run = project.start("a")
        project.answer(run.request(), "denied")
        assert "not approved by operator" in run.end().out
    assert (bank.paid, len(run.announced), len(bank.told)) == ([100], 1, 3)


def test_a_model_that_changes_the_amount_does_not_pay_twice_once_the_first_is_settled(project, bank):
    project.install(bank.program(MODEL))
    bank.replies, bank.amounts = ["lost"], [100, 99]
    with project.live():
        run = project.start("a")
        settle(project, run.request().id)
        second = run.request(2)
        assert "which happened" in second.why and bank.paid == [100]
        settle(project, second.id)
        assert "r1" in run.end().out
    assert bank.paid == [100]


def test_another_call_of_the_program_runs_once_the_first_is_settled_and_a_retry_gets_its_result(project, bank):
    body = f'const _ = Payments.refund(100) catch ""\nconst other = try Payments.refund(7)\nother + {PAY}'
    project.install(bank.program(body))
    bank.replies = ["lost"]
    with project.live():
        run = project.start("a")
        settle(project, run.request().id)
        assert (run.end().out, bank.paid) == ("r2r1\n", [100, 7])


def test_a_doubt_holds_back_the_next_turn_of_its_conversation(project, bank):
    project.install(bank.program(TALK))
    bank.replies, bank.amounts = ["lost"], [100]
    with project.live():
        assert project.run("a").out == "sorry\n"
        bank.amounts = [100]
        run = project.start("b")
        settle(project, run.request().id)
        assert "r1" in run.end().out and bank.paid == [100]
        bank.amounts = [100]
        assert "r2" in project.run("c").out


def test_events_with_other_keys_are_not_held_back(project, bank):
    project.install(bank.program(PAY))
    bank.replies = ["lost"]
    with project.live():
        assert project.run("a", "b").out.endswith("r2\n")


@pytest.mark.parametrize("idempotent", [False, True])
def test_of_equal_sends_with_no_key_one_runs_when_approved_and_the_rest_get_its_result(project, bank, idempotent):
    retries = '{ print(desk.job(id) catch "lost")\nprint([1, 2, 3].parallel_map(_ => desk.job(id) catch "lost")) }'
    program = bank.program(PAY, once="", idempotent=idempotent)
    project.install(program.replace('{ print(desk.job(id) catch e => "failed: {e}") }', retries))
    bank.replies = ["lost"]
    with project.live():
        run = project.start("a")
        until(lambda: len(project.waiting()) == 3)
        project.answer(project.waiting()[1])
        receipt = "r1" if idempotent else "r2"
        assert run.end().out == f'lost\n["{receipt}", "{receipt}", "{receipt}"]\n'
    assert (len(bank.keys), listed(project)) == (2, [])


def test_a_doubt_outlasts_a_year_and_a_drop(project, bank, in_cluster):
    project.install(bank.program(PAY))
    bank.replies = ["hangs"]
    with project.live():
        project.start("a").until(lambda: bank.paid)
    project.do("events", "drop", "Desk-1")
    with project.live():
        later = {} if in_cluster else {"shift_ms": 366 * 86_400_000}
        assert project.start("a", **later).request().role == "operator"
    assert bank.paid == [100]


def test_of_two_operators_who_answer_one_cut_off_call_only_the_first_is_heard(project, bank, in_cluster):
    project.install(bank.program(PAY))
    bank.replies = ["hangs"]
    with project.live():
        project.start("a").until(lambda: bank.paid)
    with closing(InFolder(str(project.store.parent))) as folder, folder.visit() as local:
        visit = ClusterVisit(project.shared()) if in_cluster else local
        [request] = visit.waiting()
        assert settle(project, request.id).code == 0
        assert not visit.answer(request, Answer(request.id, "approved", "kim"))
    with project.live():
        assert (project.run("a").out, bank.paid) == ("r1\n", [100])


def test_a_send_that_is_repeated_after_a_doubt_closes_it_though_its_event_was_stopped_meanwhile(project, bank):
    billing = "agent Billing { can Payments\non pay() -> String ! Error { try Payments.refund(100) } }\n"
    program = bank.program("Billing.pay() catch _ => try Billing.pay()", once="").replace("Net, Payments", "Billing")
    project.install(billing + program.replace("Payments: Remote()", "Billing: Billing.start(Payments: Remote())"))
    bank.replies = ["lost"]
    with project.live():
        project.start("a")
        [request] = until(project.waiting)
    settle(project, request.id)
    with project.live():
        assert project.run("a", "b").out == "r1\nr2\n"
    assert listed(project) == []


def test_what_a_stopped_turn_has_paid_is_not_paid_again_by_the_next(project, bank, in_cluster):
    program = bank.program(TALK, 'approve Payments.refund when amount > 200 by "finance"')
    project.install(program)
    bank.amounts, bank.goes_on = [100, 300], True
    with project.live():
        request = project.start("a").request()
    project.lose_sources()
    project.install(program.replace("ask<String>(id,", 'ask<String>("Please: {id}",'))
    bank.amounts, bank.goes_on = [100], False
    with project.live():
        if in_cluster:  # which wakes the event
            project.answer(request, "denied")
            until(lambda: project.state() == "stopped")
        assert "r1" in project.run("b").out
    assert bank.paid == [100]
    if not in_cluster:
        assert "its event is stopped: the program has changed" in project.do("approve", request.id, "--as", "kim").out


@pytest.mark.parametrize(("paying", "is_in_doubt"), [(200, True), (402, False)])
def test_a_later_refusal_excuses_a_login_but_not_a_payment(project, bank, paying, is_in_doubt):
    post = 'if (http.post_json("%s", "hello").status catch 0) != 200 { fail PayError.Failed(1) }\n'
    program = bank.program(PAY).replace("const headers", post % f"{bank.address}/200" + "const headers")
    project.install(program.replace("        response.text()\n", post % f"{bank.address}/429" + "response.text()\n"))
    bank.replies = [paying]
    with project.live():
        assert project.run("a").out.startswith("failed: Failed")
    assert bool(listed(project)) == is_in_doubt


@pytest.mark.parametrize("answer", ["settle", "approve"])
def test_an_answer_reaches_a_handler_that_slept_and_then_gave_up(project, bank, answer):
    project.install(bank.program('Payments.refund(100) catch _ => { time.sleep(1.ms)\nfail Error("gave up") }'))
    bank.replies = ["lost"]
    with project.live():
        assert project.run("a").out == "failed: gave up\n"
        assert (
            settle(project, "Desk-1-1") if answer == "settle" else project.do(answer, "Desk-1-1", "--as", "o")
        ).code == 0
        assert project.run("a").out == ("r1\n" if answer == "settle" else "r2\n")


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_tool_that_fails_after_paying_does_not_pay_again_when_it_is_retried(project, bank, idempotent):
    fails = 'fail Error("no mail for {try Payments.refund(amount)}")'
    tool = f"/// Pays.\nfn pay(amount: Decimal) -> String ! Error {{ {fails} }}\n"
    body = 'try ask<String>("Refund.", tools: [Tool.of(pay, name: "Payments_refund") with { retries: 2 }])'
    project.install(tool + bank.program(body, "limit Payments { count <= 1 per day }", idempotent=idempotent))
    bank.amounts = [100, 100]
    with project.live():
        assert project.run("a").out == "sorry\n"
    assert (bank.paid, listed(project)) == ([100], [])
    assert all("no mail for r1. Before that, it had done this" in told for told in bank.told) and len(bank.told) == 2


@pytest.mark.parametrize("backs_off", ["", "time.sleep(600.ms)"])
def test_a_call_whose_wait_has_timed_out_is_not_paid_again_by_the_retry(project, bank, backs_off):
    first = f"(spawn Payments.refund(100)).wait().timeout(20.ms) catch _ => {{\n{backs_off}\n{PAY} }}"
    project.install(bank.program(f"const first = {first}\nfirst + {PAY}", idempotent=True))
    bank.replies = ["slow"]
    with project.live():
        assert project.run("a").out == "r1r2\n"


@pytest.mark.parametrize("denies", [False, True])
def test_a_send_that_failed_after_an_effect_or_a_denial_is_resumed_by_its_retry(project, bank, denies):
    rule = 'approve Payments when amount > 100 by "finance"' * denies
    pays = "try Payments.refund(100) + try Payments.refund(200)"
    billing = f"agent Billing {{ can Payments\n{rule}\non pay() -> String ! Error {{ {pays} }} }}\n"
    program = bank.program("Billing.pay() catch _ => try Billing.pay()").replace("Net, Payments", "Billing")
    project.install(billing + program.replace("Payments: Remote()", "Billing: Billing.start(Payments: Remote())"))
    bank.replies = [200, 402]
    with project.live():
        run = project.start("a")
        if denies:
            project.answer(*until(project.waiting), "denied")
        assert ("not approved" if denies else "r1r2") in run.end().out
    assert bank.paid == ([100] if denies else [100, 200])


@pytest.mark.parametrize("answer", ["settle", "deny"])
def test_an_answer_is_not_lost_when_the_method_gains_a_parameter(project, bank, answer):
    program = bank.program(PAY)
    project.install(program)
    bank.replies = ["lost"]
    with project.live():
        project.run("a")
    assert (
        settle(project, "Desk-1-1") if answer == "settle" else project.do(answer, "Desk-1-1", "--as", "o")
    ).code == 0
    project.install(
        program.replace("amount: Decimal)", "amount: Decimal, _memo: String)").replace("(100)", '(100, "")')
    )
    with project.live():
        why = project.start("a").request().why
    assert ("which happened" if answer == "settle" else "denied it before") in why and bank.paid == [100]


def asks_again(second_prompt):
    ask = 'ask<String>("{}", tools: [Payments.refund])'.format
    return f"{ask('Refund.')} catch _ => try {ask(second_prompt)}"


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("prompt", ["Refund.", "Try again."])
def test_an_ask_that_fails_after_paying_does_not_pay_again_when_it_is_retried(project, bank, idempotent, prompt):
    project.install(bank.program(asks_again(prompt), "limit Payments { count <= 1 per day }", idempotent=idempotent))
    bank.amounts = [100, None, 100]
    with project.live():
        assert "r1" in project.run("a").out
    assert (bank.paid, listed(project)) == ([100], [])


@pytest.mark.parametrize("idempotent", [False, True])
def test_other_arguments_for_the_prompt_of_a_failed_ask_wait_through_a_restart(project, bank, idempotent):
    project.install(bank.program(asks_again("Refund."), idempotent=idempotent))
    bank.amounts = [100, None, 99]
    with project.live():
        request = project.start("a").request()
    assert "which happened: Payments.refund(amount: 100)" in request.why
    with project.live():
        run = project.start("a")
        assert run.request().id == request.id and settle(project, request.id).code == 0
        assert "r1" in run.end().out
    assert bank.paid == [100]


def test_another_prompt_after_a_failed_ask_makes_its_own_payment_unasked(project, bank):
    project.install(bank.program(asks_again("Refund the next.")))
    bank.amounts = [100, None, 99]
    with project.live():
        assert "r2" in project.run("a").out
    assert bank.paid == [100, 99]


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_resend_goes_on_with_a_failed_ask_and_asks_nobody(project, bank, idempotent):
    project.install(bank.program(MODEL, idempotent=idempotent))
    bank.amounts, bank.goes_on = [100, None, None, 99], True
    with project.live():
        assert project.run("a", "a").out.count("failed: ") == 2
        assert "r2" in project.run("a").out
    assert (bank.paid, listed(project)) == ([100, 99], [])


@pytest.mark.parametrize(("sent", "notice"), [('"looked up"', '"done"'), ("Int(amount * 100)", "amount")])
def test_a_payment_whose_arguments_were_converted_is_in_doubt_after_a_later_refusal(project, bank, sent, notice):
    tells = f'if (http.post_json("{bank.address}/429", {notice}).status catch 0) != 200 {{ fail PayError.Failed(1) }}'
    program = bank.program(PAY).replace('/pay", amount', f'/pay", {sent}')
    project.install(program.replace("        response.text()\n", f"{tells}\nresponse.text()\n"))
    with project.live():
        assert project.run("a").out.startswith("failed: Failed")
    assert [each["doubt"]["call"] for each in listed(project)] == ["Payments.refund(amount: 100)"]


def test_a_drop_names_a_settled_call_that_a_send_with_no_key_would_repeat(project, bank):
    project.install(bank.program(LOOP, once=""))
    bank.replies = [504]
    with project.live():
        request = project.start("a").request()
    assert settle(project, request.id).code == 0
    assert "Payments.refund(amount: 100) has happened" in project.do("events", "drop", "Desk-1").err


def test_a_cancel_names_a_payment_once_though_it_took_two_attempts(project, bank):
    body = f"const _ = Payments.refund(100) catch _ => {PAY}\ntry Payments.refund(7)"
    project.install(bank.program(body, 'approve Payments.refund when amount == 7 by "finance"', idempotent=True))
    bank.replies = ["lost"]
    with project.live():
        project.start("a").request()
    assert project.do("events", "cancel", "Desk-1").out.count("amount: 100") == len(bank.paid) == 1


def test_a_request_that_follows_a_lookup_is_no_login(project, bank):
    looks_up = f'const charge = http.get("{bank.address}/200").status catch 0\nconst headers'
    tells = f'if (http.post_json("{bank.address}/429", amount).status catch 0) != 200 {{ fail PayError.Failed(1) }}'
    program = bank.program(PAY).replace("const headers", looks_up).replace('/pay", amount', '/pay", charge')
    project.install(program.replace("        response.text()\n", f"{tells}\nresponse.text()\n"))
    with project.live():
        assert project.run("a").out.startswith("failed: Failed")
    assert (bank.paid, len(listed(project))) == ([200], 1)


def through_billing(bank, body):
    """`Billing.pay` makes two payments."""
    pays = "try Payments.refund(amount) + try Payments.refund(7)"
    billing = f"agent Billing {{ can Payments\non pay(amount: Decimal) -> String ! Error {{ {pays} }} }}\n"
    program = bank.program(body).replace("Net, Payments", "Billing")
    return billing + program.replace("Payments: Remote()", "Billing: Billing.start(Payments: Remote())")


def test_a_failed_send_is_resumed_after_its_handler_gains_a_default(project, bank):
    project.install(program := through_billing(bank, "Billing.pay(100) catch _ => try Billing.pay(100)"))
    bank.replies = [200, 402, 402, 402]
    with project.live():
        assert project.run("a").out.startswith("failed: ")
    project.install(program.replace("pay(amount: Decimal", 'pay(amount: Decimal, _note: String = ""'))
    with project.live():
        assert project.run("a", "a").out.endswith("r1r2\n")
    assert (bank.paid, listed(project)) == ([100, 7], [])


def test_a_failed_send_waits_for_an_operator_if_an_edit_hides_whether_it_is_the_same(project, bank):
    project.install(program := through_billing(bank, "try Billing.pay(100)"))
    bank.replies = [200, 402]
    with project.live():
        assert project.run("a").out.startswith("failed: ")
    project.install(program.replace("pay(amount: Decimal", "pay(_n: Int, amount: Decimal").replace("(100", "(1, 100"))
    with project.live():
        run = project.start("a")
        request = run.request()
        assert "Billing.pay(amount: 100)" in request.why
        project.answer(request, "denied")
        assert "not approved by operator" in run.end().out
    assert bank.paid == [100]


def test_a_model_is_told_that_a_failed_send_had_effects(project, bank):
    body = 'try ask<String>("Refund.", tools: [Tool.of(Billing.pay, name: "Payments_refund")])'
    project.install(through_billing(bank, body))
    bank.replies, bank.amounts = [200, 402], [100]
    with project.live():
        project.run("a")
    assert "which stands: whatever Billing.pay(amount: 100) did before it failed" in bank.told[0]
