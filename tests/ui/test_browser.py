"""The page, as a person uses it in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.ai.fake_server import says
from tests.desk import eventually, output, running
from tests.serve.served import Project
from tests.serve.test_reviews import SOURCE as TWO_PEOPLE
from tests.serve.test_settling import LOSSY_BANK
from tests.ui.looks import look
from tests.ui.site import MARKUP, SERVE, answer_to, client, desk, started, token


def test_a_request_arrives_is_approved_by_keyboard_and_its_event_is_shown(kavach, page):
    with desk(kavach, says("no idea"), says("400"), says(MARKUP)), started(kavach, "ui", "--as", "pat") as address:
        page.goto(address)
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        assert "login" not in page.url
        look(page, "inbox-empty")
        with running(kavach) as child:
            card = page.get_by_role("article", name="Request Desk-1-3")
            for words in ('Payments.refund(customer: "ada", amount: 400)', "amount > 250", "my 400 euros", "h left"):
                expect(card).to_contain_text(words)
            card.get_by_role("textbox").focus()
            for key in ("Tab", "Tab", "Enter"):
                page.keyboard.press(key)
            expect(card).to_contain_text("Approved")
            card.get_by_role("link", name="Desk-1").press("Enter")
            expect(page.locator(".title .pill")).to_have_text("done")
            assert output(child) == f"{MARKUP}\n"
        expect(page.locator(".step .label b")).to_have_text(["Ai.ask", "Re-ask", "Payments.refund", "Ai.ask"])
        expect(page.locator(".step").nth(2)).to_contain_text("approved by pat (finance)")
        last = page.locator(".step").last
        last.locator("summary").press("Enter")
        expect(last.get_by_text(MARKUP, exact=True)).to_be_visible()
        expect(last).to_contain_text("11 tokens in, 7 out")
        assert page.locator("main img, main pre *").count() == 0
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>x</b>'")


def test_a_sender_chats_and_only_the_right_role_approves(kavach, page):
    with desk(kavach, says("400"), says(MARKUP), main=SERVE):
        sender = token(kavach, "shop", "--send")
        finance, legal = token(kavach, "pat", "--role", "finance"), token(kavach, "lee", "--role", "legal")
        with started(kavach, "serve", "--port", "0") as address:
            page.goto(address)
            page.get_by_label("Token").fill(sender)
            page.keyboard.press("Enter")
            page.get_by_label("customer").fill("ada")
            page.get_by_label("Message").fill("<i>400</i> euros")
            page.keyboard.press("Enter")
            expect(page.get_by_text("waits for a person")).to_be_visible()
            with client(address, sender) as shop, client(address, legal) as lee, client(address, finance) as pat:
                (request,) = pat.get("inbox").json()["requests"]
                answer = answer_to(request, approved=True)
                for other, status in ((shop, 403), (lee, 409)):
                    assert other.get("inbox").json()["requests"] == []
                    assert other.post("answer", json=answer).status_code == status
                chat = {"agent": "Desk", "handler": "claim", "arguments": {"customer": "bo", "note": "hi"}}
                assert pat.post("chat", json=chat).status_code == 403
                assert pat.post("answer", json=answer).status_code == 200
                expect(page.locator(".said p")).to_have_text(["<i>400</i> euros", MARKUP])
                page.get_by_role("link", name="Desk-1").click()
                expect(page.get_by_text("approved by pat (finance)").first).to_be_visible()
                assert [shop.get(path).status_code for path in ("events/0/1", "limits")] == [200, 403]
            assert kavach("token", "revoke", "shop").code == 0
            expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_chats_that_wait_leave_the_browser_a_connection(kavach, page):
    with desk(kavach, says("400"), main=SERVE):
        sender = token(kavach, "shop", "--send")
        with started(kavach, "serve", "--port", "0") as address:
            page.goto(address)
            page.get_by_label("Token").fill(sender)
            page.keyboard.press("Enter")
            for number in range(1, 8):
                page.get_by_label("Message").fill("400 euros")
                page.keyboard.press("Enter")
                expect(page.get_by_role("link", name=f"Desk-{number}")).to_be_visible()
            expect(page.get_by_text("This event goes on")).to_have_count(4)


def test_an_operator_says_that_a_call_in_doubt_happened(kavach, page):
    with Project(kavach, LOSSY_BANK).serving() as bank:
        location = bank.send("pay", customer="bo", amount=600).headers["location"]
        assert bank.answer("Desk-1-1").status_code == 200
        page.goto(f"{bank.url}/ui/")
        page.get_by_label("Token").fill(bank.tokens["olga"])
        page.keyboard.press("Enter")
        card = page.get_by_role("article").filter(has_text="A repeat of this call")
        (request,) = eventually(lambda: bank.get("/approvals", "olga").json())
        for words in (
            "may have happened",
            'customer: "bo"',
            "Attempt 1",
            "approved by ada",
            request["doubt"]["call_key"],
        ):
            expect(card).to_contain_text(words)
        expect(card.get_by_role("button")).to_have_count(3)
        expect(page.get_by_role("link", name="Limits")).to_be_hidden()
        exact = '{"id":"first","fee":0.10000000000000000001}'
        for typed, said in (("first", "not JSON"), ('{"id": "first"}', "fee"), (exact, "It happened")):
            card.get_by_label("Result of").fill(typed)
            card.get_by_role("button", name="It happened").click()
            expect(card.locator(".wrong, .outcome").filter(has_text=said)).to_be_visible()
        assert bank.end_of(location)["state"] == "done"
        assert (exact in bank.get(location).text, bank.paid()) == (True, ["bo"])


def test_a_token_that_watches_sees_a_request_and_has_no_button(kavach, page):
    with Project(kavach).serving() as shop:
        shop.send("pay", customer="bo", amount=600)
        page.goto(f"{shop.url}/ui/")
        page.get_by_label("Token").fill(shop.tokens["watcher"])
        page.keyboard.press("Enter")
        expect(page.get_by_role("article")).to_contain_text("Only finance can answer.")
        expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Inbox 1", "Timelines", "Limits"])


def test_a_value_is_corrected_and_two_people_approve(kavach, page):
    office = Project(kavach, TWO_PEOPLE)
    office.tokens["bo"] = token(kavach, "bo", "--role", "finance")
    with office.serving():
        checking = office.send("check", part={"name": MARKUP, "weight": 1})
        paying = office.send("pay", customer="ada", amount=400)
        page.goto(f"{office.url}/ui/")
        page.get_by_label("Token").fill(office.tokens["ada"])
        page.keyboard.press("Enter")
        review, call = (page.get_by_role("article", name=f"Request Desk-{number}-1") for number in (1, 2))
        value = review.get_by_label("Value of Desk-1-1")
        shown = value.input_value()
        for weight, said in (
            ("true", "expected a number"),
            ("0.1234567890123456789", "Corrected and approved"),
        ):
            value.fill(shown.replace('"weight": 1', f'"weight": {weight}'))
            review.get_by_role("button", name="Approve").click()
            expect(review).to_contain_text(said)
        assert office.end_of(checking.headers["location"])["result"]["name"] == MARKUP
        assert "0.1234567890123456789" in office.get(checking.headers["location"]).text
        for words in ("0 of 2", "Gives money back."):
            expect(call).to_contain_text(words)
        call.get_by_role("button", name="Approve").click()
        expect(call).to_contain_text("That is 1 of 2 approvals. It waits for 1 more person.")
        office.answer("Desk-2-1", "bo")
        assert office.end_of(paying.headers["location"])["state"] == "done"
