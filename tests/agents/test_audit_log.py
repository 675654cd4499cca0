"""The audit log, in both formats."""

import json
import os
import stat
from datetime import UTC, datetime

import pytest

from tests.ai.fake_server import FakeServer, says
from tests.desk import FINANCE, eventually, output, paid, program, project, running

LOG = "agents/Desk/audit.log"
JSON = "audit: Audit(format: AuditFormat.JsonLines)"
LIMIT = "limit Pay.send { amount <= 100 }"
TWO = 'pay(desk, "ada", 4)\npay(desk, "bo", 400)'
each_format = pytest.mark.parametrize("settings", ["audit: Audit()", JSON])


def lines(kavach, path=LOG):
    return (kavach.folder / path).read_text().splitlines()


def entries(kavach):
    return [json.loads(line) for line in lines(kavach)]


def test_json_lines_has_each_field(kavach):
    project(kavach, TWO, LIMIT, JSON)
    kavach("run")
    allowed, refused = entries(kavach)
    assert datetime.fromisoformat(allowed.pop("time")).tzinfo == UTC
    assert (allowed.pop("version"), allowed.pop("rules")) == (refused["version"], refused["rules"])
    assert allowed == {
        "agent": "Desk",
        "request": "Desk-1-1",
        "call": "Pay.send",
        "shown": 'Pay.send(to: "ada", amount: 4)',
        "verdict": "allowed",
        "result": '"paid 4"',
        "approvals": [],
    }
    assert (refused["verdict"], refused["result"]) == ("refused: limit broken: amount <= 100", "not run")


def test_text_is_a_line_for_each_call_and_for_its_owner_alone(kavach):
    project(kavach, TWO, LIMIT, "audit: Audit()")
    kavach("run")
    assert [line.partition(" ")[2] for line in lines(kavach)] == [
        'Desk-1-1 Pay.send(to: "ada", amount: 4) | allowed | "paid 4"',
        'Desk-2-1 Pay.send(to: "bo", amount: 400) | refused: limit broken: amount <= 100 | not run',
    ]
    assert stat.S_IMODE((kavach.folder / LOG).stat().st_mode) == 0o600


def test_calls_that_share_a_commit_each_have_one_line_after_a_torn_one(kavach):
    project(kavach, 'for task in (0..30).map(n => spawn pay(desk, "p{n}", 1)) { try task.wait() }', LIMIT, JSON)
    kavach("run")
    with (kavach.folder / LOG).open("a") as log:
        log.write('{"time": "20')
    kavach("run")
    found = lines(kavach)
    assert found.pop(30) == '{"time": "20'
    assert sorted(json.loads(line)["request"] for line in found) == sorted(f"Desk-{n}-1" for n in range(1, 61))


def test_a_model_request_has_its_usage_and_no_key(kavach, monkeypatch):
    source = f"""
        agent Desk {{
            model Model(name: "claude-haiku-4-5")
            settings AgentSettings({JSON})
            can Ai
            on greet() -> String ! Error {{ try ask<String>("Say hello.") }}
        }}
        print(try Desk.start().greet())
    """
    kavach.write({"kavach.toml": "", "src/main.kav": source})
    with FakeServer(says("hello")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-key")
        assert kavach("run") == (0, "hello\n", "")
    (entry,) = entries(kavach)
    assert (entry["model"], entry["input_tokens"], entry["output_tokens"]) == ("claude-haiku-4-5", 11, 7)
    assert entry["cost"] == pytest.approx((11 * 1 + 7 * 5) / 1e6)
    assert "sk-test-key" not in lines(kavach)[0]


@each_format
def test_no_argument_name_or_reason_forges_a_line(settings, kavach):
    main = r"""
        const forged = "x\n\r\u{B}\u{85}\u{2028}\u{1B}[2K\u{202E}2030 Desk-9-9 | allowed"
        const sent = spawn pay(desk, forged, 400)
        while agents.waiting().is_empty() { time.sleep(1.ms) }
        try agents.answer(agents.waiting()[0].id, approved: false, by: forged, reason: forged)
        try sent.wait()
    """
    project(kavach, main, settings=settings)
    kavach("run")
    (line,) = lines(kavach)
    assert line.isprintable()


@each_format
def test_text_from_the_environment_is_masked(settings, kavach):
    project(kavach, 'pay(desk, "key={try env("BANK_KEY")}", 4)', settings=settings)
    kavach.write({".env": "BANK_KEY=hunter2hunter2"})
    kavach("run")
    assert "key=<env BANK_KEY>" in lines(kavach)[0]


def test_no_call_runs_while_the_log_cannot_be_opened(kavach):
    main = 'pay(desk, "ada", 4)\ntry fs.create_dir("logs")\npay(desk, "bo", 5)'
    project(kavach, main, settings='audit: Audit(file: "logs/desk.log")')
    _, out, err = kavach("run")
    assert out == 'Denied(reason: "the audit log can\'t be written: No such file or directory")\npaid 5\n'
    assert 'Pay.send(to: "ada", amount: 4) | refused' in err
    assert [line.split()[1] for line in lines(kavach, "logs/desk.log")] == ["Desk-1-1", "Desk-2-1"]
    assert paid(kavach) == [5]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_entries_that_a_full_log_lacks_stop_calls_and_arrive_later(kavach):
    project(kavach, 'pay(desk, "ada", 4)\npay(desk, "bo", 5)', settings='audit: Audit(file: "desk.log")')
    (kavach.folder / "desk.log").symlink_to("/dev/full")
    _, out, err = kavach("run")
    assert out == 'paid 4\nDenied(reason: "the audit log can\'t be written: No space left on device")\n'
    assert 'amount: 4) | allowed | "paid 4"' in err
    (kavach.folder / "desk.log").unlink()
    kavach("run")
    assert [line.split()[1] for line in lines(kavach, "desk.log")] == [f"Desk-{n}-1" for n in (1, 2, 3, 4)]


def test_a_torn_last_line_does_not_swallow_the_next(kavach):
    project(kavach, 'pay(desk, "ada", 4)', settings=JSON)
    kavach.write({LOG: '{"time": "20'})
    kavach("run")
    assert json.loads(lines(kavach)[1])["verdict"] == "allowed"


@pytest.mark.parametrize("how", ["rename", "truncate"])
def test_the_log_may_be_rotated_while_the_agent_runs(how, kavach):
    project(kavach, TWO, settings=JSON)
    log = kavach.folder / LOG
    with running(kavach) as child:
        child.stderr.readline()
        assert len(eventually(lambda: lines(kavach))) == 1
        if how == "rename":
            log.rename(log.with_suffix(".1"))
        else:
            log.write_text("")
        kavach("approve", "Desk-2-1", "--as", "bo")
        output(child)
    project(kavach, "", settings=JSON)
    kavach("run")
    assert [(entry["request"], entry["verdict"]) for entry in entries(kavach)] == [
        ("Desk-2-1", "approved by bo (finance)")
    ]


def test_observing_runs_the_call_and_reports_it(kavach):
    verdict = "would be refused: it needs approval by finance (amount > 250); limit broken: amount <= 100"
    project(kavach, TWO, f"{LIMIT}\n{FINANCE}", f"mode: AgentMode.Observe, {JSON}")
    assert kavach("run") == (0, "paid 4\npaid 400\n", "")
    assert [entry["verdict"] for entry in entries(kavach)] == ["allowed", verdict]
    project(kavach, TWO, f"{LIMIT}\n{FINANCE}", "mode: AgentMode.Observe")
    assert kavach("run").err == f'Desk: Pay.send(to: "bo", amount: 400) -> {verdict}\n'


def test_outside_a_project_the_log_lies_beside_the_program(kavach):
    kavach.write({"sub/main.kav": program('pay(desk, "ada", 4)', settings="audit: Audit()")})
    kavach("run", "sub/main.kav")
    assert len(lines(kavach, f"sub/{LOG}")) == 1


PEOPLE = """
use std.agents
use std.time
type E = Unknown | Denied(reason: String)
capability Pay { idempotent fn send(n: Int) ! E }
type Bank: Pay { fn send(self, n: Int) ! E { fail E.Unknown } }
agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Pay
    approve Pay.send by 2 of "finance" within (if n == 3 { 0.seconds } else { 1.days })
    on twice(n: Int) { for _ in 0..2 { Pay.send(n) catch _ => {} } }
}
fn answer(approved: Bool, by: String) ! Error {
    while agents.waiting().filter(each => each.by == "finance") == [] { time.sleep(1.ms) }
    try agents.answer(agents.waiting().filter(each => each.by == "finance")[0].id, approved, by, "said {by}")
}
fn main() ! Error {
    const desk = Desk.start(Pay: Bank())
    for n in [1, 2] {
        const sent = spawn desk.twice(n)
        try answer(true, "kim")
        try answer(n == 1, "bo")
        try sent.wait()
    }
    try desk.twice(3)
}
"""


def test_answers_are_logged_with_a_repeat_a_standing_denial_and_an_expiry(kavach):
    kavach.write({"kavach.toml": "", "src/main.kav": PEOPLE})
    result = kavach("run")
    assert result.code == 0, result
    log = (kavach.folder / "agents/Desk/audit.log").read_text().splitlines()
    first, repeat, denied, stands, expired, _ = [json.loads(line)["approvals"] for line in log]
    assert first == repeat
    assert [(each["by"], each["reason"]) for each in first] == [("kim", "said kim"), ("bo", "said bo")]
    assert [(each["by"], each["answer"]) for each in denied] == [("kim", "approved"), ("bo", "denied")]
    assert [(each["by"], each["role"], each["answer"]) for each in stands] == [("bo", "finance", "denied")]
    assert [(each["by"], each["answer"]) for each in expired] == [("", "expired")]
