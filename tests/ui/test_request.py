"""The view of one request, with no timelines and no audit log to fall back on."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import ASYNC, Project
from tests.ui.browser import log_in, phone
from tests.ui.looks import look
from tests.ui.site import give_answer, started, token

SOURCE = """
use std.agents
use std.fs
use std.time

type PayError = Declined | Unknown | Denied(reason: String)
type Receipt { id: String, fee: Decimal }

capability Payments {
    /// Gives money back
    /// to a customer.
    fn refund(customer: String, amount: Decimal) -> Receipt ! PayError
}

/// It loses its reply to the first payment to a customer whose name says so.
type Bank: Payments {
    fn refund(self, customer: String, amount: Decimal) -> Receipt ! PayError uses Fs, Clock {
        if customer.starts_with("declined") {
            agents.nothing_happened()
            fail PayError.Declined
        }
        const before = fs.read_text("bank.txt") catch _ => ""
        fs.append_text("bank.txt", "{customer}\\n") catch _ => { fail PayError.Unknown }
        while fs.exists("hold {customer}") { time.sleep(10.ms) }
        if customer.starts_with("lost") and not before.contains("{customer}\\n") { fail PayError.Unknown }
        if customer == "always lost" { fail PayError.Unknown }
        Receipt(id: "r-{customer}", fee: 0)
    }
}

agent Desk {
    can Payments, Review
    limit Payments.refund { sum(amount) <= 2_000 per day by customer }
    approve Payments.refund when amount > 250 and amount < 1_500 by "finance" within 2.days
    approve Payments.refund when amount == 999 by "legal"
    approve Payments.refund when amount == 1_500 by 2 of "finance"
    approve Payments.refund when amount == 7 by "finance" within 1.ms

    on pay(customer: String, amount: Decimal, note: String = "") -> Receipt ! Error {
        try Payments.refund(customer, amount)
    }
    on claim(customer: String) -> Receipt ! Error once by customer { try Payments.refund(customer, 400) }
    on insist(customer: String, first: Decimal, then: Decimal) -> Receipt ! Error {
        Payments.refund(customer, first) catch _ => try Payments.refund(customer, then)
    }
    on switch(customer: String, other: String) -> Receipt ! Error {
        Payments.refund("{customer}.", 5) catch _ => try Payments.refund(other, 5)
    }
    on check(receipt: Receipt) -> Receipt ! Error { try agents.review(receipt, by: "finance") }
}

fn main() { agents.serve(Desk.start(Payments: Bank())) }
"""
ANSWERS = "**/api/requests/*/answer"
NUMBERS = count()


class Office(Project):
    def begin(self, handler, who="ada", **arguments):
        """Sends an event, and gives the id of the first request that it makes for this person."""
        event = self.send(handler, ASYNC, **arguments).json()["id"]
        return self.request_of(event, who)

    def request_of(self, event, who):
        def found():
            listed = self.get("/approvals", who).json()
            return [each["id"] for each in listed if (each["event"] or {}).get("id") == event]

        return eventually(found)[0]

    def payment(self, customer="", amount=400, **more):
        return self.begin("pay", customer=customer or f"c{next(NUMBERS)}", amount=amount, **more)

    def end(self, id):
        return self.end_of(f"/events/{event_of(id)}")

    def open(self, page, id, who="ada"):
        log_in(page, f"{self.url}/ui/#inbox/{id}", self.tokens[who])
        return page.get_by_role("region", name="Answer")


def event_of(id):
    return id.rpartition("-")[0]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@pytest.fixture(scope="module")
def office(tmp_path_factory, own_environment):
    office = Office(Kavach(tmp_path_factory.mktemp("office")), SOURCE)
    office.tokens["bo"] = token(office.kavach, "bo", "--role", "finance")
    with open(office.kavach.folder / "kavach.toml", "a") as manifest:
        manifest.write("[agents]\nhistory = 0\n")
    with office.serving():
        yield office


def test_an_approver_reads_a_request_approves_it_and_sees_it_run(office, page):
    id = office.payment("kim", note=f"{'Please. ' * 60}The end.")
    (hold := office.kavach.folder / "hold kim").touch()
    said = office.open(page, id)
    for words in ("Gives money back to a customer.", "kim", "amount > 250", "The end.", "1 d 23 h left"):
        expect(page.get_by_role("article")).to_contain_text(words)
    expect(button(page, "Approve")).to_be_enabled()
    look(page, "request")
    button(page, "Approve").press("Enter")
    expect(said.get_by_role("heading", name="Running")).to_be_visible()
    hold.unlink()
    for words in ("Your approval counted.", "You approved", "It ran", 'Receipt(id: "r-kim", fee: 0)'):
        expect(said).to_contain_text(words)
    look(page, "request-ran")


def test_a_call_that_a_limit_refuses_after_approval_says_so_with_its_numbers(office, page):
    first, second = office.payment("max", 1_200), office.payment("max", 1_100)
    said = office.open(page, second)
    office.answer(first)
    office.end(first)
    button(page, "Approve").click()
    for words in ("You approved", "Refused, so it did not run", "Used 1200, asked for 1100, allowed 2000."):
        expect(said).to_contain_text(words)
    assert office.paid().count("max") == 1
    look(page, "request-refused")


def test_a_stalled_approval_shows_at_once_and_a_following_denial_is_sent(office, page):
    said, held = office.open(page, id := office.payment("stalled")), []
    page.route(ANSWERS, lambda route: held.append(route), times=1)
    expect(button(page, "Approve")).to_be_enabled()
    at_once = button(page, "Approve").evaluate("(approve) => (approve.click(), document.body.textContent)")
    assert "Sending your approval" in at_once
    expect(said).to_contain_text("It has been sent, so it cannot be called back.")
    look(page, "request-stalled")
    button(page, "Deny after all").click()
    expect(said).to_contain_text("Your denial counted.")
    with page.expect_response(ANSWERS):
        held[0].continue_()
    expect(said).to_contain_text("Your approval did not count.")
    assert (office.end(id)["state"], "stalled" in office.paid()) == ("failed", False)


def test_a_denial_that_comes_after_a_stalled_approval_is_told_that_it_was_late(office, page):
    said, held = office.open(page, office.payment()), []
    page.route(ANSWERS, lambda route: held.append(route))
    button(page, "Approve").click()
    button(page, "Deny after all").click()
    expect(said).to_contain_text("Kavach has not confirmed your denial yet.")
    for route in held:
        with page.expect_response(ANSWERS):
            route.continue_()
    for words in ("Your approval counted.", "Your denial did not count. Another answer of yours got there first."):
        expect(said).to_contain_text(words)


def lose_the_reply(route):
    route.fetch()
    route.abort()


def test_a_lost_reply_to_your_own_answer_says_that_it_counted_after_a_reload_too(office, page):
    said = office.open(page, office.payment())
    page.route(ANSWERS, lose_the_reply)
    page.route("**/status?*", lambda route: route.abort())
    button(page, "Approve").click()
    expect(said).to_contain_text("No reply came to your approval.")
    page.reload()
    expect(said).to_contain_text("Your approval counted.")
    expect(said).to_contain_text("It ran")


def test_an_answer_that_never_arrived_is_not_taken_for_that_of_another(office, page):
    said = office.open(page, id := office.payment())
    page.route(ANSWERS, lambda route: route.abort())
    page.get_by_label("Reason").fill("no receipt")
    button(page, "Deny").click()
    expect(said).to_contain_text("No reply came to your denial.")
    page.get_by_role("link", name="← Inbox").click()
    page.go_back()
    expect(page.get_by_label("Reason")).to_have_value("no receipt")
    page.reload()
    expect(page.get_by_label("Reason")).to_have_value("no receipt")
    expect(said).to_contain_text("It is safe to send it again.")
    office.answer(id, "bo")
    for words in ("Your denial did not count.", "bo approved"):
        expect(said).to_contain_text(words)


def test_two_approvals_show_their_progress_and_a_resend_counts_once(office, page):
    said = office.open(page, id := office.payment("pair", 1_500))
    expect(page.locator("article .pill")).to_have_text("0 of 2 approvals")
    with page.expect_request(ANSWERS) as sent:
        button(page, "Approve").dblclick(delay=60)
    expect(said).to_contain_text("It waits for 1 more person.")
    with office.page("ada") as http:
        again = http.post(f"requests/{id}/answer", json=sent.value.post_data_json).json()
    assert (again["counted"], len(again["status"]["answers"]), again["status"]["stage"]) == (True, 1, "open")
    expect(page.locator("article .pill")).to_have_text("1 of 2 approvals")
    expect(button(page, "Approve")).to_be_hidden()
    look(page, "request-one-of-two")
    office.answer(id, "bo", approved=True, reason="checked")
    expect(said.get_by_role("listitem")).to_contain_text(["You approved", "checked"])
    expect(said).to_contain_text("It ran")


def test_a_double_tap_answers_only_one_request_and_the_next_is_offered(office, page):
    ids = office.payment(), office.payment()
    said, sent = office.open(page, ids[0]), []
    page.on("request", lambda request: request.url.endswith("/answer") and sent.append(request.url))
    button(page, "Approve").dblclick()
    expect(said).to_contain_text("Your approval counted.")
    page.evaluate("""() => new MutationObserver((_, observer) => {
        const approve = document.querySelector(".choices:not([hidden]) .main");
        if (approve) { approve.click(); observer.disconnect(); window.hasTapped = true; }
    }).observe(document.querySelector("main"), { childList: true, subtree: true })""")
    page.get_by_role("link", name="Next request").click()
    expect(button(page, "Approve")).to_be_enabled()
    assert (page.evaluate("window.hasTapped"), len(sent), page.url.endswith(ids[0])) == (True, 1, False)


def test_a_link_that_is_opened_after_the_event_has_ended_tells_what_happened(office, page):
    failed, denied, cancelled = office.payment("declined"), office.payment(), office.payment()
    expired = office.send("pay", ASYNC, customer="late", amount=7).json()["id"] + "-1"
    office.answer(failed, "bo")
    office.answer(denied, "bo", approved=False, reason="No receipt.")
    office.kavach("events", "cancel", event_of(cancelled), "--as", "olga", "--reason", "sent twice")
    for id in (failed, denied, expired):
        office.end(id)
    said = office.open(page, failed)
    for id, *words in [
        (failed, "bo approved", "It failed", "Declined"),
        (expired, "Ran out of time"),
        (cancelled, "its event was cancelled", "By olga: sent twice"),
        (denied, "bo denied", "No receipt.", "The call does not run."),
    ]:
        page.goto(f"{office.url}/ui/#inbox/{id}")
        for each in words:
            expect(said).to_contain_text(each)
    look(page, "request-over")
    page.goto(f"{office.url}/ui/#inbox/Desk-9999-1")
    expect(page.get_by_text("Nothing is kept of it")).to_be_visible()


def test_a_paused_agent_and_an_earlier_denial_show_beside_the_request(office, page):
    office.answer(id := office.begin("claim", customer="again"), "bo", approved=False, reason="No receipt.")
    office.end(id)
    assert office.kavach("events", "retry", event_of(id), "--as", "olga").code == 0
    said = office.open(page, office.begin("claim", customer="again"))
    expect(page.locator(".note", has_text="bo denied this call before.")).to_contain_text("No receipt.")
    office.kavach("pause", "Desk", "--as", "olga", "--reason", "audit")
    try:
        expect(said).to_contain_text("the time left stands still, because olga has paused Desk: audit")
        look(page, "request-denied-before")
        button(page, "Approve").click()
        expect(said).to_contain_text("Not run yet")
    finally:
        office.kavach("resume", "Desk", "--as", "olga")
    expect(said).to_contain_text("It ran")


def test_a_lost_reply_to_a_correction_is_known_again(office, page):
    said = office.open(page, id := office.begin("check", receipt={"id": "r", "fee": 1}))
    button(page, "Correct the value").click()
    page.get_by_label("fee").fill("0.1234567890123456789")
    page.route(ANSWERS, lose_the_reply)
    button(page, "Approve with 1 change").click()
    for words in ("Your approval counted.", "The handler got the value", "0.1234567890123456789"):
        expect(said).to_contain_text(words)
    assert office.end(id)["state"] == "done"


def settle_a_doubt(office, page, browser):
    """A payment's reply is lost, its repeat waits, and the operator finds that it happened."""
    id = office.begin("insist", customer="lost once", first=600, then=600)
    with phone(browser) as approvers:
        told = office.open(approvers, id)
        button(approvers, "Approve").click()
        expect(told).to_contain_text("The call may or may not have happened.")
        expect(told.get_by_role("link", name="Open the doubt")).to_have_count(0)
        waiting = office.get(f"/approvals/{office.request_of(event_of(id), 'olga')}", "olga").json()
        said = office.open(page, waiting["doubt"]["id"], "olga")
        for words in ("Did Payments.refund happen?", waiting["doubt"]["call_key"], "approved by ada (finance)"):
            expect(page.get_by_role("article")).to_contain_text(words)
        expect(page.get_by_text("only if the program sent it")).to_be_visible()
        expect(said.get_by_role("radio", checked=False)).to_have_count(3)
        expect(said.locator("button.main, button:enabled:visible")).to_have_count(0)
        said.get_by_role("radio", name="so run it").check()
        expect(button(page, "Run the call again")).to_be_disabled()
        said.get_by_role("radio", name="It happened").check()
        said.get_by_label("id", exact=True).fill("first")
        said.get_by_label("fee").fill("0.10000000000000000001")
        look(page, "doubt")
        page.route(ANSWERS, lose_the_reply)
        button(page, "Record that it happened").click()
        for words in ("Your answer counted.", "You found that it happened", "0.10000000000000000001"):
            expect(said).to_contain_text(words)
        expect(page.get_by_text("may or may not have happened")).to_be_hidden()
        expect(told).to_contain_text("An operator found that it happened")
    assert (office.end(id)["result"]["id"], office.paid().count("lost once")) == ("first", 1)


def test_a_call_in_doubt_shows_what_to_check_and_no_one_tap_pays_twice(office, page, browser):
    settle_a_doubt(office, page, browser)


def test_a_call_that_follows_a_doubt_shows_where_the_two_differ(office, page):
    said = office.open(page, id := office.begin("insist", "olga", customer="lost too", first=10, then=20), "olga")
    rows = page.get_by_role("table", name="Where the two differ").get_by_role("row")
    expect(rows).to_have_text(["ArgumentEarlierWaiting", "amount1020"])
    said.get_by_role("radio", name="so run the waiting call").check()
    said.get_by_label("I looked it up").check()
    look(page, "doubt-other-call")
    button(page, "Run the waiting call").click()
    expect(said).to_contain_text("The call that waited ran")
    assert office.end(id)["state"] == "done"


def test_a_long_call_in_doubt_is_shown_searched_compared_and_erased_in_full(office):
    long, huge = "lost " * 100, "lost, " * 4_000
    ids = [office.begin("switch", "olga", customer=f"{each}Zoé-17", other=f"{each}Max.") for each in (long, huge)]
    with office.page("olga") as http:

        def found():
            return [each["id"] for each in http.get("inbox", params={"q": "zoe-17."}).json()["requests"]]

        whole, cut = [http.get(f"requests/{id}").json()["doubt"]["differences"] for id in ids]
        assert ([row["name"] for row in whole["rows"]], whole["unsure"]) == (["customer"], [])
        assert (cut["rows"], cut["unsure"], found()) == ([], ["customer"], ids[:1])
        office.kavach("events", "cancel", event_of(ids[0]))
        assert found() == [alone := f"{event_of(ids[0])}-1"] and "-17." in http.get(f"requests/{alone}").text
        assert office.kavach("erase", f"customer={long}Zoé-17").code == 0
        assert found() == [] and "lost" not in http.get(f"requests/{alone}").text


def test_a_doubt_for_which_a_repeat_has_come_to_wait_is_asked_anew(office, page):
    first = office.send("pay", ASYNC, customer="lost alone", amount=10).json()["id"]
    office.end(f"{first}-1")
    said = office.open(page, f"{first}-1", "olga")
    said.get_by_role("radio", name="and may run").check()
    repeat = office.begin("pay", "olga", customer="lost alone", amount=10)
    expect(said).to_contain_text("the question has changed")
    button(page, f"Open the doubt {first}-1").click()
    expect(page.get_by_role("article", name=repeat)).to_contain_text("A repeat of this call waits.")
    said.get_by_role("radio", name="and must not").check()
    button(page, "Deny the call").click()
    expect(said).to_contain_text("The call that waited does not run.")
    assert (office.end(repeat)["state"], office.paid().count("lost alone")) == ("failed", 1)


def test_a_token_that_watches_sees_a_request_and_has_no_button(office, page):
    said = office.open(page, office.payment(), "watcher")
    expect(said).to_contain_text("Only finance can answer.")
    expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)


def test_another_role_learns_nothing_of_a_request(office):
    id = office.payment("private", 999)
    with office.page("ada") as ada, office.page("lee") as lee, office.page("shop") as shop:
        request = ada.get(f"requests/{id}").json()

        def seen_by(http, id):
            replies = [http.get(f"requests/{id}{part}") for part in ("", "/status", "/values?at=0&download")]
            replies.append(give_answer(http, request | {"id": id}, approved=True))
            return [(each.status_code, each.text) for each in replies]

        assert [seen_by(http, id) for http in (lee, shop)] == [seen_by(http, "Desk-9999-1") for http in (lee, shop)]
        give_answer(ada, request, approved=True)
        second = office.request_of(event_of(id), "lee")
        waits = ada.get(f"requests/{id}/status").json()["status"]
        assert (waits["stage"], waits["then"]) == ("other_request", None)
        office.answer(second, "lee", approved=False, reason="hush")
        office.end(id)
        assert seen_by(lee, id) == seen_by(lee, "Desk-9999-1")
        over = ada.get(f"requests/{id}")
        assert (over.json()["status"]["stage"], "hush" in over.text, "lee" in over.text) == (
            "not_approved",
            False,
            False,
        )


def test_a_resend_never_answers_a_newer_attempt(office, page):
    id = office.begin("insist", "olga", customer="always lost", first=10, then=10)
    with office.page("olga") as http:
        request = http.get(f"requests/{id}").json()
        assert give_answer(http, request, approved=True).json()["counted"]
        office.end(id)
        again, denial = [give_answer(http, request, approved=word).json() for word in (True, False)]
        assert (again["counted"], denial["counted"], again["status"]["finding"]) == (True, False, "open")
        newer = http.get(f"requests/{again['status']['then']}").json()
        assert (newer["status"]["stage"], len(newer["doubt"]["attempts"])) == ("open", 2)
        assert not give_answer(http, newer | {"asked": request["asked"]}, approved=True).json()["counted"]
    assert office.paid().count("always lost") == 2
    expect(office.open(page, id, "olga")).to_contain_text("In doubt againIt was then run again")


def test_a_request_whose_event_has_stopped_says_why_an_approval_runs_nothing_yet(kavach, page):
    with (own := Office(kavach, SOURCE)).serving():
        id = own.payment()
    with closing(sqlite3.connect(kavach.folder / "agents/Desk/store.db")) as store, store:
        store.execute("UPDATE events SET note = 'its method is gone'")
    with started(kavach, "ui") as address:
        page.goto(address)
        page.get_by_role("link", name=id).click()
        said, note = page.get_by_role("region", name="Answer"), "because its event is stopped: its method is gone"
        expect(said).to_contain_text(note)
        button(page, "Approve").click()
        for words in ("Your approval counted.", "Not run yet", note):
            expect(said).to_contain_text(words)


def test_the_status_of_a_huge_request_is_small(office):
    id = office.payment("h" * 300_000)
    with office.page("ada") as http:
        assert len(http.get(f"requests/{id}/status").content) < 500
        give_answer(http, http.get(f"requests/{id}").json(), approved=True)
        office.end(id)
        assert len(http.get(f"requests/{id}").content) < 10_000
