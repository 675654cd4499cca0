"""The inbox as a list: finding one request among many, in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from kavach.agents.stores.folder import RESTORING
from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import ASYNC, Project
from tests.ui.browser import log_in
from tests.ui.looks import NARROW, look
from tests.ui.site import token

OFFICE = """
use std.agents

type PayError = Unknown | Denied(reason: String)
type Invoice { vendor: String, total: Decimal, lines: [String] }

capability Payments {
    fn refund(customer: String, amount: Decimal) -> String ! PayError
    fn wire(account: String, amount: Decimal, secret pin: String) -> String ! PayError
    fn write(to: String, body: String) -> String ! PayError
}

type Bank: Payments {
    fn refund(self, customer: String, amount: Decimal) -> String ! PayError { fail PayError.Unknown }
    fn wire(self, account: String, amount: Decimal, secret pin: String) -> String ! PayError { "wired" }
    fn write(self, to: String, body: String) -> String ! PayError { "written" }
}

agent Desk {
    can Payments
    approve Payments.refund when amount > 250 by "finance" within 2.days
    approve Payments.wire by 2 of "legal" within 3.hours
    approve Payments.write by "legal" within 1.days

    on pay(customer: String, amount: Decimal, note: String = "") -> String ! Error {
        try Payments.refund(customer, amount)
    }
    on wire(secret pin: String) -> String ! Error { try Payments.wire("DE02 1203 0000", 12_400.50, pin) }
    on write(to: String, body: String, padding: Int = 0) -> String ! Error {
        try Payments.write(to, "x".repeat(padding) + body)
    }
}

agent Depot {
    can Review

    on check(vendor: String, role: String, minutes: Int) -> Invoice ! Error {
        const invoice = Invoice(vendor: vendor, total: 980.10, lines: ["paper", "ink"])
        try agents.review(invoice, by: role, within: minutes.minutes)
    }
}

fn main() {
    agents.serve(Desk.start(Payments: Bank()))
    agents.serve(Depot.start())
}
"""
LETTER = "Dear Ann, " * 40 + 'Émile said "pay 100%",\nand left.'


def ask(office, agent, handler, **arguments):
    """Gives the id of the event's request, once that waits."""
    reply = office.http.post(f"/agents/{agent}/{handler}", json=arguments, headers=office.bearer("shop"))
    assert reply.json()["state"] == "waiting", reply.text
    return f"{reply.json()['id']}-1"


def review(office, role, minutes):
    return ask(office, "Depot", "check", vendor="Acme", role=role, minutes=minutes)


@contextmanager
def opened(kavach, refunds, in_cluster=False):
    """`finance` has the refunds. `legal` has a wire, two letters and a review, and `operator` a call in doubt."""
    office = Project(kavach, OFFICE, in_cluster)
    office.tokens["kim"] = token(kavach, "kim", "--role", "buyer", "--role", "auditor", "--role", "clerk")
    with office.serving():
        office.wire = ask(office, "Desk", "wire", pin="pin-4711")
        office.letter = ask(office, "Desk", "write", to="ann@example.com", body=LETTER)
        office.other = ask(office, "Desk", "write", to="bo@example.com", body="Please pay 1000 by Friday.")
        office.review = review(office, "legal", 90)
        assert office.answer(office.wire, "lee").status_code == 200
        assert office.send("pay", customer="Grace Hall", amount=80).is_error

        def send(number):
            office.send("pay", ASYNC, customer=f"customer {number}", amount=300 + number, note=f"ticket #{number}.")

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(send, range(refunds)))
        with office.page("ada") as http:
            eventually(lambda: http.get("frame").json()["count"] == refunds)
        yield office


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with opened(Kavach(tmp_path_factory.mktemp("inbox")), 252) as office:
        yield office


def enter(page, office, who, filters=""):
    """Gives the rows. The page's clock is the test's, so that a poll need not be waited for."""
    page.clock.install()
    log_in(page, f"{office.url}/ui/#inbox{filters}", office.tokens[who])
    return page.get_by_role("list", name="Requests").get_by_role("link")


def soon(page, locator, words):
    def has_them():
        page.clock.fast_forward(1000)
        return any(words in text for text in locator.all_inner_texts())

    eventually(has_them)


def tally(page):
    return page.locator(".inbox-bar p")


def ids(rows):
    return rows.evaluate_all("rows => rows.map((row) => row.dataset.key)")


def boxes(rows):
    return rows.evaluate_all("rows => rows.map((row) => row.getBoundingClientRect().toJSON())")


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    page.clock.fast_forward(1000)
    expect(page.locator(".results")).not_to_have_attribute("aria-busy", "true")


def test_each_of_252_requests_is_reached_on_pages_of_a_few_screens(office, page):
    rows, seen = enter(page, office, "ada"), []
    for first in range(1, 253, 50):
        if first > 1:
            page.get_by_role("link", name="Next").click()
        expect(tally(page)).to_have_text(f"{first} to {min(first + 49, 252)} of 252")
        assert page.evaluate("document.documentElement.scrollHeight") < 7 * NARROW["height"]
        seen += ids(rows)
    assert len(set(seen)) == 252
    expect(page.get_by_role("link", name="Next")).to_have_count(0)
    page.get_by_role("link", name="Previous").click()
    expect(tally(page)).to_have_text("201 to 250 of 252")
    page.reload()
    rows.nth(30).click()
    expect(page).to_have_url(f"{office.url}/ui/#inbox/{seen[230]}")
    page.go_back()
    expect(rows.nth(30)).to_be_in_viewport()
    assert ids(rows) == seen[200:250]


def test_rows_say_what_is_asked_with_doubts_first_and_then_the_soonest_deadline(office, page):
    rows = enter(page, office, "watcher")
    expected = [
        r"Payments.refund No deadline customer Grace Hall amount 80 May have happened operator · Desk-4-1",
        r"Invoice 1 h \d+ min left vendor Acme total 980.10 lines paper and 1 more Review legal · Depot-1-1",
        r"Payments.wire 2 h \d+ min left account DE02 1203 0000 amount 12400.50 pin <secret> 1 of 2 legal",
        r"Payments.write 23 h \d+ min left to ann@example.com body Dear Ann, .*… legal",
    ]
    for place, words in enumerate(expected):
        expect(rows.nth(place)).to_have_text(re.compile(words.replace(" ", r"\s+")))
    expect(page.locator("main button")).to_have_count(0)
    look(page, "inbox")
    for label, value, total in (("Role", "legal", 4), ("Agent", "Desk", 3), ("Role", "", 256), ("Kind", "doubt", 1)):
        page.get_by_label(label, exact=True).select_option(value)
        expect(tally(page)).to_have_text(f"1 to {min(total, 50)} of {total}")
    page.reload()
    expect(rows).to_have_count(1)
    expect(page.get_by_label("Agent", exact=True)).to_have_value("Desk")


def test_a_search_finds_any_text_of_a_call_or_its_event_and_back_keeps_it(office, page):
    rows = enter(page, office, "watcher")
    for words, right in (("grace", ["Desk-4-1"]), ("100%", [office.letter]), ("pin-4711", [])):
        search(page, words)
        assert ids(rows) == right
    expect(page.get_by_text("No request matches")).to_be_visible()
    search(page, "ticket #251.")
    expect(rows).to_contain_text(["customer 251"])
    search(page, words := 'EMILE said "pay 100%", and')
    rows.click()
    expect(page).to_have_url(f"{office.url}/ui/#inbox/{office.letter}")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value(words)
    expect(tally(page)).to_have_text("1 to 1 of 1")


def test_no_row_moves_and_a_new_short_deadline_is_seen(office, page):
    first, second = review(office, "buyer", 600), review(office, "buyer", 700)
    rows = enter(page, office, "kim", "?role=buyer")
    expect(rows).to_have_count(2)
    before = boxes(rows)
    office.answer(first, "kim")
    urgent, last = review(office, "buyer", 5), review(office, "buyer", 800)
    soon(page, rows, last)
    expect(rows.first).to_contain_text("No longer waits")
    assert (ids(rows), boxes(rows)[:2]) == ([first, second, last], before)
    expect(page.get_by_role("link", name="One ends in")).to_have_attribute("href", f"#inbox/{urgent}")
    look(page, "inbox-news")
    page.get_by_role("button", name="Show 1 new").click()
    expect(rows).to_contain_text([urgent, second, last])
    search(page, second)
    expect(page.get_by_role("link", name="One ends in")).to_be_visible()
    for id in (urgent, second, last):
        office.answer(id, "kim")
    soon(page, tally(page), "None left")


def test_an_answer_leads_to_the_next_request_of_the_filter_and_back_to_the_list(office, page):
    first, second, third = [review(office, "auditor", minutes) for minutes in (600, 700, 800)]
    enter(page, office, "kim", "?role=auditor").nth(1).click()
    for id, onward in ((second, "Next request"), (third, "Next request"), (first, "Back to the inbox")):
        expect(page).to_have_url(f"{office.url}/ui/#inbox/{id}")
        expect(page).to_have_title(re.compile(id))
        page.clock.fast_forward(1000)
        page.get_by_role("button", name="Approve").click()
        page.get_by_role("link", name=onward).click()
    expect(page).to_have_url(f"{office.url}/ui/#inbox?role=auditor")
    expect(page.get_by_text("No request matches")).to_be_visible()


def test_the_deadlines_of_a_paused_agent_stand_still_at_the_end(office, page):
    assert office.kavach("pause", "Depot").code == 0
    try:
        rows = enter(page, office, "lee")
        expect(rows).to_contain_text([office.wire, office.letter, office.other, "Paused, 1 h"])
        expect(rows.first).to_contain_text("1 of 2, with yours")
        with office.page("lee") as http:
            assert len({http.get("inbox").json()["requests"][-1]["left"] for _ in range(3)}) == 1
    finally:
        assert office.kavach("resume", "Depot").code == 0


def test_an_argument_of_9_mb_hides_no_request_and_is_not_downloaded(office, page):
    large = ask(office, "Desk", "write", to="cy@example.com", body="the end", padding=8_900_000)
    later, sizes = ask(office, "Desk", "write", to="di@example.com", body="Hello"), []
    page.on("response", lambda reply: "/api/" in reply.url and sizes.append(int(reply.headers["content-length"])))
    try:
        rows = enter(page, office, "lee")
        expect(rows).to_contain_text([large, later])
        search(page, "xxthe END")
        assert ids(rows) == [large]
        expect(page.locator("#problems")).to_be_empty()
        assert max(sizes) < 10_000
    finally:
        for id in (large, later):
            office.answer(id, "lee", approved=False)


def test_an_inbox_that_cannot_be_read_is_not_called_empty(office, page):
    rows = enter(page, office, "kim")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    look(page, "inbox-empty")
    id, restoring = review(office, "clerk", 600), office.kavach.folder / "agents/Depot" / RESTORING
    soon(page, rows, id)
    restoring.touch()
    try:
        soon(page, rows, "Not known")
        page.reload()
        expect(page.get_by_text("The inbox cannot be read")).to_be_visible()
        expect(page.get_by_text("Nothing is waiting")).to_have_count(0)
        look(page, "inbox-unreadable")
    finally:
        restoring.unlink()
    soon(page, rows, id)
    office.answer(id, "kim")


def test_nobody_counts_or_finds_what_their_token_may_not_see(office):
    with office.page("ada") as ada, office.page("shop") as shop:
        for filters in ({"q": "emile"}, {"role": "legal"}, {"kind": "doubt"}, {"agent": "Depot"}):
            found = ada.get("inbox", params=filters | {"shown": f"{office.letter} Desk-4-1"}).json()
            assert (found["count"], found["requests"], found["moved"]) == (0, [], [])
            assert found["urgent"]["left"] > 86_400_000
        assert [ada.get("inbox").json()[name] for name in ("roles", "agents")] == [["finance"], ["Desk"]]
        assert [shop.get("inbox").json()[name] for name in ("count", "urgent", "roles")] == [0, None, []]


def test_the_next_request_is_one_that_can_be_answered_and_goes_round(office):
    with office.page("lee") as http:
        positions = {row["id"]: row["position"] for row in http.get("inbox").json()["requests"]}

        def following(id, **filters):
            found = http.get("inbox/next", params={"from": id, "after": positions[id]} | filters).json()["request"]
            return found and found["id"]

        order = [office.review, office.letter, office.other]  # `lee` has approved the wire
        assert [*map(following, order)] == [*order[1:], order[0]]
        assert following(office.letter, q="emile") is None


@pytest.mark.parametrize("filters", [{"after": "1.9999999999999999999.x"}, {"kind": "x"}, {"q": "x" * 501}])
def test_a_bad_address_is_refused_by_name(office, filters):
    with office.page("ada") as http:
        assert http.get("inbox", params=filters).status_code == 422
