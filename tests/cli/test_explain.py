"""`kavach check --explain`."""

import re

from tests.desk import program, project

SHOP = """
use std.fs
use std.http

type PayError = Denied(reason: String)

capability Payments {
    fn refund(customer: String, amount: Int) ! PayError
    idempotent fn balance(customer: String) -> Int ! PayError
}

agent Books { on note(text: String) {} }

fn keep(text: String) ! FsError { try fs.write_text("out/note.txt", text) }

agent Desk(fee: Int) {
    model Model(name: "claude-haiku-5-5", fallbacks: [Model.of("ollama:qwen3")])
    settings AgentSettings(audit: Audit(), asks_under_way: UnderWay.Largest)
    can Ai, Payments, Books.note, Fs.write("out"), Net("a.example", "*.b.example"), Env

    limit Payments.refund { amount <= 1_000 }
    limit Payments { count <= 3 per week by customer }
    limit Ai { tokens <= 9_000 per day }
    approve Payments.refund when amount > 250 by "finance" within 2.days
    approve Fs.write by "editor"

    on claim(id: Int, customer: String) ! Error once by id {
        try Payments.refund(customer, try Payments.balance(customer))
        try Books.note(try ask<String>("Why?"))
    }
    on save(url: String) ! Error {
        try keep(try http.get(url).text())
        const _ = try http.post(url, "".bytes())
    }
}
"""
PAGE = """\
agent Books   src/shop.kav:12
  mode      Enforce: limits and approvals decide which calls run
  can       nothing outside
  keeps     limit totals, events, requests in agents/Books
  audit     NO AUDIT LOG

  on note(text)
    makes no call that reaches outside


agent Desk(fee)   src/shop.kav:16
  mode      Enforce: limits and approvals decide which calls run
  can       Ai, Payments, Books.note, Fs.write("out"), Net("a.example", "*.b.example"), Env
            no handler names Env, but a function that is passed in may use it
  model     anthropic:claude-haiku-5-5, then ollama:qwen3, unless an ask names another
            a request in flight counts as the most that it could use, so no total passes its limit
  keeps     limit totals, events, requests in agents/Desk
  audit     Text in agents/Desk/audit.log

  on claim(id, customer) once by id
    Ai.ask(prompt)
      limit     tokens <= 9_000 per day
      open      NO APPROVAL
      repeat    safe
    Books.note(text)
      open      NO LIMIT, NO APPROVAL
      repeat    safe, as a second send joins the first. The rules of `Books` apply inside it
    Payments.balance(customer)
      limit     count <= 3 per week by customer   (on all of Payments)
      open      NO APPROVAL
      repeat    safe, as it is declared `idempotent`
    Payments.refund(customer, amount)
      limit     amount <= 1_000
      limit     count <= 3 per week by customer   (on all of Payments)
      approval  when amount > 250 by "finance" within 2.days
      repeat    not safe: if it is cut off, an operator decides

  on save(url)
    Fs.write_text(path, text)
      only in   out
      approval  always, by "editor" within 7.days   (on all of Fs.write)
      open      NO LIMIT
      repeat    not safe: if it is cut off, an operator decides
    Net.get(url, headers)
      only to   a.example, *.b.example
      open      NO LIMIT, NO APPROVAL
      repeat    safe
    Net.post(url, body, headers)
      only to   a.example, *.b.example
      open      NO LIMIT, NO APPROVAL
      repeat    not safe: if it is cut off, an operator decides
"""


def test_the_page_shows_each_agent_once(kavach):
    kavach.write({"kavach.toml": "", "src/shop.kav": SHOP, "src/shop.test.kav": "agent OnlyInTests {}"})
    kavach.write({"src/main.kav": "use shop\nprint(1)", "src/other.kav": "use shop\nprint(2)"})
    result = kavach("check", "--explain")
    assert (result.code, result.out) == (0, PAGE), result.err
    assert not (kavach.folder / "agents").exists()


def test_it_says_when_rules_do_not_act_and_nothing_is_kept(kavach):
    kavach.write({"main.kav": program(settings="mode: AgentMode.Observe")})
    page = kavach("check", "main.kav", "--explain").out
    assert "NO LIMIT OR APPROVAL BELOW STOPS A CALL" in page
    assert "forgets   limit totals, events, requests when the process ends" in page
    assert "a crash leaves no journal" in page


def test_an_agent_that_suggests_has_an_approval_on_every_call(kavach):
    project(kavach, rules="", settings="mode: AgentMode.Suggest")
    page = kavach("check", "--explain").out
    assert 'approval  always, by "operator", as the agent only suggests\n      open      NO LIMIT\n' in page


TOOLS = """
use std.assistant
use std.workspace
type E = Denied(reason: String)
capability Shop {
    fn find(id: String) -> Int ! E
    fn refund(id: String, amount: Int, note: String, secret key: String) ! E
    fn close(day: Int) ! E
}
fn refund(id: String, note: String) ! E { try Shop.refund(id, 5, note, "key") }
agent Desk {
    can Ai, Shop, Fs
    limit Shop.refund { earlier(Shop.find).any(note => note.id == id and amount <= note.result) }
    limit Shop.find { tried(Shop.refund, by: event.who, within: 1.days).len() < 3 and id != "" }
    on help(who: String) -> String ! Error {
        try Shop.close(1)
        try ask(who, tools: [Shop.find, refund] + workspace.read_tools(".") + workspace.write_tools("."))
    }
}
"""


def test_it_shows_histories_and_the_arguments_of_tools_that_no_rule_reads(kavach):
    kavach.write({"main.kav": TOOLS})
    page = kavach("check", "main.kav", "--explain").out
    rows = dict(re.findall(r"^    (\S+)\(.*\n((?:      .*\n)*)", page, re.M))
    assert "forgets   limit totals, events, requests, histories with `by` when" in page
    assert "history   in earlier(Shop.find), where rules read id, result\n" in rows["Shop.find"]
    assert "tool      a model can make this call, and a rule reads each argument\n" in rows["Shop.find"]
    assert "within: 1.days), where rules read only that it was made\n" in rows["Shop.refund"]
    assert "tool      a model can make this call, and NO RULE READS note\n" in rows["Shop.refund"]
    assert "NO RULE READS path\n" in rows["Fs.read_text"] and "Fs.read_to_change" not in rows
    assert "NO RULE READS path, text\n" in rows["Fs.write_text"]
    assert [name for name in rows if "a model can" not in rows[name]] == ["Ai.ask_with_tools", "Shop.close"]


def test_a_program_with_errors_or_no_agent_has_no_page(kavach):
    kavach.write({"bad.kav": program("print(missing)"), "plain.kav": "print(1)"})
    assert kavach("check", "bad.kav", "--explain")[:2] == (1, "")
    assert kavach("check", "plain.kav", "--explain") == (0, "", "There is no agent to explain.\n")


def test_a_review_is_shown_as_a_question_to_a_person(kavach):
    handler = 'on check(n: Int) -> Int ! Error { try agents.review(n, by: "finance", about: "Look.") }'
    kavach.write({"main.kav": f"use std.agents\nagent Clerk {{\n can Review\n {handler}\n}}\nfn main() {{}}"})
    page = kavach("check", "main.kav", "--explain").out
    assert ("a person sees the value" in page, "NO APPROVAL" in page, "not safe" in page) == (True, False, False)


BOOKS = """
use std.agents
use std.assistant
use std.mail
use std.sql
const OPEN = "select id\\n  from bills"
agent Books(db: Database) {
    can Ai, Clock, Sql
    state paid: [String: Decimal]
    on pay(vendor: String) in turn by vendor { paid.update(vendor, total => (total ?? 0) + 1) }
    on close() at "0 9 * * MON-FRI" in "Europe/Berlin" in turn by "close" { const _ = paid.keys() }
    on chat(text: String) -> String ! Error {
        paid.remove("chat")
        try ask(text, tools: [Tool.of((vendor: String) => paid.get(vendor), name: "paid")])
    }
    on look(text: String) ! Error {
        const _ = try db.query<Int>(OPEN) + try db.query_unchecked<Int>(text)
        const _ = try db.transaction([Statement("delete from bills")])
        agents.signal("seen {text}", agents.wait_for<Int>("go", within: 1.days) ?? 0)
    }
    on letter(letter: Letter) {}
}
const books = Books.start(Database("sqlite:///books.db"))
agents.serve(books, webhooks: ["chat": Webhook.github(try env("A"))], mailboxes: ["letter": Mailbox(try env("B"))])
"""


def test_it_says_what_wakes_a_handler_and_what_it_remembers(kavach):
    kavach.write({"kavach.toml": "", "src/main.kav": BOOKS})
    page = kavach("check", "--explain").out
    assert (
        "  state     paid: [String: Decimal]\n  keeps     limit totals, events, requests, state in agents/Books\n"
        in page
    )
    assert re.findall(r"(?m)^    (?:schedule|turn|state|signal|sql|webhook|mailbox) .*", page) == [
        "    turn      events with the same vendor run one at a time, in order, also those of close",
        "    state     changes paid",
        "    schedule  at 09:00 on Monday through Friday, in the time zone Europe/Berlin",
        '    turn      events with the same "close" run one at a time, in order, also those of pay',
        "    state     reads paid",
        "    webhook   whoever has the signing secret can send this, with no token",
        "    state     changes paid; a model's tool reads it, and NO RULE APPLIES",
        '    signal    can send "seen {text}"',
        '    signal    can wait for "go"',
        "    sql       select id from bills",
        "    sql       ANY TEXT, as one statement that only reads",
        "    sql       delete from bills",
        "    mailbox   ANYONE who can write a mail to the mailbox can send this",
    ]
