"""The form made from a type, as a reviewer and an operator use it."""

import json
import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import ASYNC, Project
from tests.ui.browser import log_in
from tests.ui.looks import look
from tests.ui.site import started

PROGRAM = """
use std.agents
use std.fs
use std.time

type Line {
    item: String
    count: Int
    price: Decimal
    invariant price > 0
}
type Terms = Cash | Later(within: Duration, is_firm: Bool)
type Invoice {
    /// As it is written on the invoice.
    payee: String
    letter: String
    total: Decimal
    due: time.Date
    sent: time.DateTime
    terms: Terms
    note: String?
    tags: [String: Int]
    extra: Json
    lines: [Line]
}
type Order { secret key: String, secret pin: String, invoice: Invoice }
type Receipt { id: String, is_final: Bool, fee: Decimal?, before: Receipt? }
type PayError = Unknown | Denied(reason: String)

capability Payments { fn pay(customer: String) -> Receipt ! PayError }
type Bank: Payments {
    fn pay(self, customer: String) -> Receipt ! PayError uses Fs {
        fs.append_text("bank.txt", "{customer}\\n") catch _ => { }
        fail PayError.Unknown
    }
}

agent Desk {
    can Review, Payments
    on check(order: Order) -> (Invoice, [Bool]) ! Error {
        const left = try agents.review(order, by: "finance", about: "Check this against the invoice.")
        const secrets = [left.key == "first-key", left.pin == "first-pin", left.pin == "second-pin"]
        return (left.invoice, secrets)
    }
    on pay(customer: String) -> Receipt ! Error { Payments.pay(customer) catch _ => try Payments.pay(customer) }
}

fn main() { agents.serve(Desk.start(Payments: Bank())) }
"""
INVOICE = {
    "payee": "Acme\u034f Ltd",
    "letter": "Dear Ada,\r\nמה נשמע?\r\nPay 400.\r\n",
    "total": 400,
    "due": "2026-11-04",
    "sent": "2026-10-04T09:30:00.120Z",
    "terms": "Cash",
    "note": None,
    "tags": {"order": 9007199254740993},
    "extra": {"at": "12:00:00.123456789", "id": 9007199254740993},
    "lines": [{"item": f"Part {at}", "count": 1, "price": 8} for at in range(1, 5)],
}
SECRETS = {"key": "first-key", "pin": "first-pin"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Project(Kavach(tmp_path_factory.mktemp("forms")), PROGRAM).serving() as shop:
        yield shop


def asked(shop, who, handler, **arguments):
    """Sends an event, and gives where its result will be and the id of its request."""
    before = len(shop.get("/approvals", who).json())
    location = shop.send(handler, ASYNC, **arguments).headers["location"]
    return location, eventually(lambda: shop.get("/approvals", who).json()[before:])[0]["id"]


def result_at(shop, location):
    shop.end_of(location)
    return json.loads(shop.get(location).text, parse_float=Decimal)["result"]


def reviewing(shop, page, **changes):
    location, id = asked(shop, "ada", "check", order=SECRETS | {"invoice": INVOICE | changes})
    log_in(page, f"{shop.url}/ui/#inbox/{id}", shop.tokens["ada"])
    button(page, "Correct the value").click()
    return location


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def field(within, name):
    return within.locator(".form").get_by_label(name, exact=True)


def item(page, number):
    """Opens one of the invoice's lines."""
    row = page.locator(f'[data-item="value/invoice/lines/{number - 1}"]')
    row.locator("summary").click()
    return row


def approve(page):
    page.get_by_role("button", name=re.compile("^Approve")).click()


def test_a_reviewer_corrects_an_invoice_and_all_else_goes_back_as_it_came(shop, page):
    location = reviewing(shop, page)
    form = page.locator(".form")
    expect(field(page, "payee")).to_have_accessible_description("As it is written on the invoice.")
    expect(form.locator(".watched:visible")).to_contain_text("34F")
    field(page, "letter").fill("Dear Ada,\nמה נשמע?\nPay 1200.\n")
    field(page, "total").fill("1,200")
    expect(form.get_by_text("Changed. It was 400")).to_be_visible()
    field(page, "terms").select_option("Later")
    field(page, "within").fill("30 d")
    field(page, "is_firm").select_option("No")
    button(page, "Replace pin").click()
    field(page, "pin").fill("second-pin")
    expect(field(page, "pin")).to_have_attribute("type", "password")
    button(item(page, 2), "Remove: Item 2").click()
    item(page, 4).get_by_label("price").fill("0")
    button(page, "Add an item to lines").click()
    for text in ("Postage", "1", "2.50"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    (first := item(page, 1)).get_by_role("textbox", name="item").fill("תה")
    lefts = first.locator("summary bdi").evaluate_all("(parts) => parts.map((part) => part.offsetLeft)")
    assert len(lefts) == 3 and lefts == sorted(lefts)  # its count stays before its price
    first.get_by_role("textbox", name="item").fill("Part 1")

    assert "second-pin" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    page.reload()
    expect(field(page, "total")).to_have_value("1,200")
    approve(page)
    expect(field(page, "pin")).to_be_focused()
    expect(field(page, "total")).to_have_accessible_description(re.compile("Use 1200"))
    expect(field(page, "pin")).to_have_accessible_description("Fill this in, or tick Empty.")
    look(page, "form-review")
    button(page, "Use 1200").click()
    field(page, "pin").fill("second-pin")
    approve(page)
    price = page.locator('[data-key="value/invoice/lines/3/price"]')
    expect(price).to_have_accessible_description("This breaks the rule price > 0.")
    price.fill("8.10")
    approve(page)

    lines = [INVOICE["lines"][0], INVOICE["lines"][2], {"item": "Part 4", "count": 1, "price": Decimal("8.10")}]
    left = INVOICE | {
        "letter": "Dear Ada,\r\nמה נשמע?\r\nPay 1200.\r\n",
        "total": 1200,
        "terms": {"Later": {"within": {"ms": 30 * 86_400_000}, "is_firm": False}},
        "lines": [*lines, {"item": "Postage", "count": 1, "price": Decimal("2.50")}],
    }
    assert result_at(shop, location) == [left, [True, False, True]]


def test_a_huge_value_is_drawn_in_part_and_changes_that_are_undone_leave_it_whole(shop, page, pytestconfig):
    count = 5_000 if pytestconfig.getoption("thorough") else 60
    lines = [{"item": f"Part {at}", "count": 1, "price": 8} for at in range(1, count + 1)]
    huge = {"letter": "word " * 10_001, "lines": lines}
    location = reviewing(shop, page, **huge)
    expect(page.get_by_text("This is too long to edit here.")).to_be_visible()
    expect(page.get_by_text(f"50 of {count:,} items shown")).to_be_visible()
    field(page, "Find in lines").fill(f"part {count}")
    item(page, count).get_by_label("count").fill("2")
    field(page, "sent").fill("2026-10-05T10:00:01")
    button(page, "Undo the change of sent").click()
    field(page, "None: note").uncheck()
    field(page, "note").fill("never mind")
    field(page, "None: note").check()
    page.get_by_role("link", name="Timelines").click()
    page.go_back()
    expect(page.locator(".form").get_by_text(f"Part {count} · 2 · 8")).to_be_visible()
    approve(page)
    lines[-1]["count"] = 2
    assert result_at(shop, location) == [INVOICE | huge, [True, True, False]]


def test_the_form_for_a_result_starts_empty_and_sends_nothing_until_it_is_filled_in(shop, page):
    location, id = asked(shop, "olga", "pay", customer="ada")
    log_in(page, f"{shop.url}/ui/#inbox/{id}", shop.tokens["olga"])
    page.get_by_role("radio", name="It happened").check()
    expect(field(page, "id")).to_have_value("")
    settle(page)
    expect(page.get_by_text("the request is still open: 4 fields to put right.")).to_be_visible()
    look(page, "form-result")
    field(page, "None: before").first.check()
    field(page, "id").fill("r-17")
    field(page, "is_final").select_option("Yes")
    field(page, "fee").fill("0.10")
    settle(page)
    assert result_at(shop, location) == {"id": "r-17", "is_final": True, "fee": Decimal("0.10"), "before": None}
    assert shop.paid() == ["ada"]


def settle(page):
    button(page, "Record that it happened").click()


def test_a_form_that_is_malformed_outdated_or_not_the_person_s_answers_nothing(shop):
    _, id = asked(shop, "ada", "check", order=SECRETS | {"invoice": INVOICE})
    with shop.page("lee") as api:
        assert api.get(f"forms/{id}").status_code == 404
    with shop.page("ada") as api:
        described = api.get(f"forms/{id}")
        assert "first-" not in described.text
        stamp, when = described.json()["form"]["stamp"], api.get(f"requests/{id}").json()["asked"]
        unknown = {"value/invoice/terms/:variant": "Never"}
        forms = [[], {"entries": {"value": 1}}, {"stamp": "old", "entries": {}}, {"stamp": stamp, "entries": unknown}]
        for form in forms:
            reply = api.post(f"requests/{id}/answer", json={"asked": when, "approved": True, "form": form})
            assert reply.status_code == 422
    assert shop.answer(id).status_code == 200


def test_the_form_says_when_its_type_was_edited_or_the_program_is_missing(shop, page):
    location, id = asked(shop, "ada", "check", order=SECRETS | {"invoice": INVOICE})
    with started(shop.kavach, "ui", "agents/Desk") as address:
        owner_at(page, address, id)
        expect(page.get_by_text("This page was started without the program")).to_be_visible()
        expect(button(page, "Cancel the event…")).to_be_visible()
    shop.kavach.write({"src/main.kav": PROGRAM.replace("total: Decimal", "total: Bool").replace("due:", "pay_by:")})
    with started(shop.kavach, "ui") as address:
        owner_at(page, address, id)
        expect(page.get_by_text("the program has been edited")).to_be_visible()
        expect(page.get_by_text("This has another type in the program now")).to_be_visible()
        field(page, "payee").fill("Acme Ltd")
        approve(page)
        assert result_at(shop, location) == [INVOICE | {"payee": "Acme Ltd"}, [True, True, False]]


def owner_at(page, address, id):
    page.goto(address)
    button(page, "Log out").wait_for()
    page.goto(f"{address.partition('#')[0]}#inbox/{id}")
    button(page, "Correct the value").click()
