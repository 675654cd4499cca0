"""The page, as a person uses it in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.ai.fake_server import says
from tests.desk import output, running
from tests.ui.site import MARKUP, desk, started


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
