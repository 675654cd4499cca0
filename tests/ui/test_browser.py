"""The page, as a person uses it in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.ai.fake_server import says
from tests.desk import output, running
from tests.ui.site import MARKUP, SERVE, client, desk, give_answer, started, token


def test_a_request_arrives_is_approved_by_keyboard_and_its_event_is_shown(kavach, page):
    with desk(kavach, says("no idea"), says("400"), says(MARKUP)), started(kavach, "ui", "--as", "pat") as address:
        page.goto(address)
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        assert "login" not in page.url
        with running(kavach) as child:
            page.get_by_role("link", name="Desk-1-3").press("Enter")
            page.get_by_role("button", name="Approve").press("Enter")
            page.get_by_role("link", name="Back to the inbox").wait_for()
            page.goto(f"{address.partition('#')[0]}#events/Desk-1")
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
                for other, status in ((shop, 403), (lee, 404)):
                    assert other.get("inbox").json()["requests"] == []
                    assert give_answer(other, request, approved=True).status_code == status
                chat = {"agent": "Desk", "handler": "claim", "arguments": {"customer": "bo", "note": "hi"}}
                assert pat.post("chat", json=chat).status_code == 403
                assert give_answer(pat, request, approved=True).status_code == 200
                expect(page.locator(".said p")).to_have_text(["<i>400</i> euros", MARKUP])
                page.get_by_role("link", name="Desk-1").click()
                expect(page.get_by_text("approved by pat (finance)").first).to_be_visible()
                assert [shop.get(path).status_code for path in ("events/Desk-1", "limits")] == [200, 403]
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
