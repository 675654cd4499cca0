"""The inbox of a cluster, in Chromium."""

from playwright.sync_api import expect

from tests.ui.browser import browser, page  # noqa: F401
from tests.ui.test_inbox import enter, ids, opened, search, soon, tally


def test_requests_are_ordered_paged_searched_and_followed(kavach, page):  # noqa: F811
    with opened(kavach, 47, in_cluster=True) as office:
        rows = enter(page, office, "watcher")
        expect(tally(page)).to_have_text("1 to 50 of 52")
        assert ids(rows)[:4] == ["Desk-4-1", office.review, office.wire, office.letter]
        expect(rows).to_contain_text(["May have happened", "Review", "1 of 2"])
        office.answer(office.review, "lee")
        soon(page, rows.nth(1), "No longer waits")
        page.get_by_role("link", name="Next").click()
        expect(tally(page)).to_have_text("50 to 51 of 51")
        search(page, 'EMILE said "pay 100%", and')
        assert ids(rows) == [office.letter]
