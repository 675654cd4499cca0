"""An agent whose every call waits for a person, so that tests can see how each kind of value is shown."""

OFFICE = """
use std.agents
use std.fs
use std.http
use std.mail
use std.process
use std.sql
use std.time
use std.workspace
use std.assistant.{Assistant, Permission, Tool}

type Line { sku: String, item: String, count: Int, price: Decimal }
type Terms = Now | Within(time: Duration)
type Account { holder: String, absent: String?, secret pin: String }
type BookError = Denied(reason: String)
type Nest { inside: [Nest] }

capability Books {
    fn pay(to: String, amount: Decimal, note: String) ! BookError
    fn invoice(lines: [Line]) ! BookError
    fn note(
        empty: String, word: String, digits: String, id: Int, exact: Decimal, terms: Terms,
        account: Account, due: Date, sizes: [String: Int], nobody: [String], scan: Bytes,
    ) ! BookError
    fn keep(nest: Nest) ! BookError
}

type Ledger: Books {
    fn pay(self, to: String, amount: Decimal, note: String) ! BookError {}
    fn invoice(self, lines: [Line]) ! BookError {}
    fn note(
        self, empty: String, word: String, digits: String, id: Int, exact: Decimal, terms: Terms,
        account: Account, due: Date, sizes: [String: Int], nobody: [String], scan: Bytes,
    ) ! BookError {}
    fn keep(self, nest: Nest) ! BookError {}
}

fn refund(customer: String, amount: Decimal) -> String { "{amount} to {customer}" }

fn write_only(path: String, text: String) ! Error uses Fs.write("notes") { try fs.write_text(path, text) }

agent Desk(secret key: String) {
    can Ai, Books, Smtp, Net, Sql, Process, Fs.write("."), Fs.read("notes")
    approve Books by "finance"
    approve Smtp by "finance"
    approve Net by "finance"
    approve Sql by "finance"
    approve Process by "finance"
    approve Fs.write by "finance"

    on pay(to: String, note: String) ! Error { try Books.pay(to, 1250.50, note) }
    on pay_at_length(times: Int) ! Error {
        const half = "0123456789".repeat(times / 2)
        try Books.pay("ada", 1, "First words. {half}\\u{3164}{half} Last words.")
    }
    on invoice(count: Int) ! Error {
        try Books.invoice((0..count).map(n => Line(sku: "A-{n + 1}", item: "Green tea, loose", count: 2, price: 19.90)))
    }
    on kinds() ! Error {
        const account = Account(holder: "Ada", pin: "hunter2-pin")
        const due = Date(year: 2027, month: 3, day: 1)
        try Books.note(
            "", "none", "42", 9007199254740993, 0.10, Terms.Within(90.minutes),
            account, due, ["small": 1], [], Bytes([255, 0, 16]),
        )
    }
    on keep(depth: Int) ! Error {
        let nest = Nest(inside: [])
        for _ in 0..depth { nest = Nest(inside: [nest]) }
        try Books.keep(nest)
    }
    on send(text: String) ! Error {
        const post = mail.MailServer("smtps://ap@shop.invalid:hunter2-mail@mail.invalid")
        const file = mail.attachment("paid.csv", "1,2".bytes()) with { size: 1 }
        const _ = try mail.send(post, to: ["kim@vendor.invalid"], subject: "Invoice 7", text: text, attachments: [file])
    }
    on post() ! Error {
        const headers = ["Authorization": "Bearer " + key, "Accept": "text/plain"]
        const _ = try http.post("https://api.invalid/orders", "item=tea\\ncount=2".bytes(), headers)
    }
    on update() ! Error {
        const statement = "update orders\\nset total = :total\\nwhere id = :id"
        const _ = try sql.Database("sqlite:///:memory:").execute(statement, ["total": 19.90, "id": 7])
    }
    on command() ! Error { const _ = try process.run("git", ["commit", "-m", "two words"]) }
    on assist() ! Error {
        const helper = Assistant(tools: [Tool.of(refund)], plan: _ => Permission.Ask("finance"))
        const _ = try helper.run<String>("Refund them.")
    }

    on write(path: String, text: String) ! Error { try fs.write_text(path, text) }
    on write_confined(path: String, text: String) ! Error { try write_only(path, text) }
    on append(path: String, text: String) ! Error { try fs.append_text(path, text) }
    on edit() -> String ! Error { try ask<String>("Mend it.", tools: workspace.write_tools("notes")) }
}

fn main() { agents.serve(Desk.start("hunter2-key", Books: Ledger())) }
"""
