"""Events of an earlier version behind a server, and in a program that Python has loaded."""

import asyncio

import pytest

import kavach as library
from tests.desk import eventually, waiting
from tests.serve.served import ASYNC, PROGRAM, Project


def test_an_event_of_a_handler_that_is_gone_gives_its_client_the_result(kavach):
    project = Project(kavach)
    with project.serving():
        location = project.send("pay", ASYNC, customer="ada", amount=400).headers["location"]
        [request] = eventually(lambda: waiting(kavach))
    gone = "on pay(customer: String, amount: Decimal) -> String ! Error { try Payments.refund(customer, amount) }"
    kavach.write({"src/main.kav": PROGRAM.replace(gone, gone.replace("pay(", "credit("))})
    assert kavach("events", "check").code == 0
    with project.serving():
        eventually(lambda: project.answer(request["id"]).is_success)
        assert project.end_of(location)["result"] == project.get(location).json()["result"] == "paid 400"
    assert project.paid() == ["ada"]


def test_every_view_says_that_an_event_is_stopped_and_why(kavach):
    project = Project(kavach)
    with project.serving():
        location = project.send("pay", ASYNC, customer="ada", amount=400).headers["location"]
        [request] = eventually(lambda: waiting(kavach))
    needed = PROGRAM.replace("fn refund(customer: String,", "fn refund(due: Int, customer: String,")
    needed = needed.replace("refund(self,", "refund(self, due: Int,").replace(".refund(", ".refund(1, ")
    kavach.write({"src/main.kav": needed})
    why = "what it gives `Payments.refund` no longer fits: it has no `due`"
    code, out, _ = kavach("events", "check")
    assert code == 1 and "Desk-1 would stop" in out and why in out
    with project.serving():
        eventually(lambda: project.get(location).json()["state"] == "stopped")
        assert why in project.get(location).json()["problem"]["detail"] and why in kavach("events").out
        said = kavach("approve", request["id"], "--as", "bo").out
        assert "Nothing will run yet" in said and why in said
    assert project.paid() == []


BOOKS = """
pub type Bill { id: String }
pub type BookError = Denied(reason: String)
pub capability Books {
    fn note(text: String) ! BookError
    fn post(bill: Bill) -> Int ! BookError
}
extern python "builtins.repr" fn describe(bill: Bill) -> String

pub agent Desk {
    can Books, Foreign
    approve Books.post by "finance"
    on job(bill: Bill) -> String ! Error once by bill.id {
        try Books.note("old")
        "{try Books.post(bill)} {describe(bill)}"
    }
}
"""


class Books:
    def __init__(self):
        self.calls = []

    def note(self, text):
        self.calls.append(text)

    def post(self, bill):
        self.calls.append(bill)
        return 7


@pytest.mark.filterwarnings("ignore:.*is not confined")
def test_python_code_gets_the_values_of_today(kavach):
    books, path = Books(), str(kavach.folder / "src/main.kav")

    async def leave_waiting():
        with library.load(path) as module:
            async with module.Desk.start(Books=books) as desk:
                job = asyncio.ensure_future(desk.job(module.Bill(id="a")))
                await asyncio.to_thread(eventually, lambda: waiting(kavach))
                job.cancel()

    kavach.write({"kavach.toml": "", "src/main.kav": BOOKS})
    asyncio.run(leave_waiting())
    kavach.write(
        {"src/main.kav": BOOKS.replace('"old"', '"new"').replace("id: String }", "id: String, due: Int = 3 }")}
    )
    assert kavach("approve", waiting(kavach)[0]["id"], "--as", "ada").code == 0
    assert "Desk-1 would finish on its own version" in kavach("events", "check").out
    with library.load(path) as module, module.Desk.start(Books=books) as desk:
        assert desk.job(module.Bill(id="a")) == "7 {'id': 'a', 'due': 3}"
        assert books.calls == ["old", module.Bill(id="a", due=3)]
