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
            expect(approve := page.get_by_role("button", name="Approve")).to_be_enabled()
            approve.press("Enter")
            assert output(child) == f"{MARKUP}\n"
        page.get_by_role("link", name="Desk-1", exact=True).first.press("Enter")
        expect(page.get_by_text(MARKUP).first).to_be_attached()
        assert page.locator("main img").count() == 0
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>x</b>'")
