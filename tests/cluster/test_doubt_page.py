"""A call in doubt is settled in a browser, against a cluster."""

from tests.ui.browser import browser, page  # noqa: F401
from tests.ui.test_request import SOURCE, Office, settle_a_doubt


def test_an_operator_says_that_a_call_in_doubt_happened(kavach, page, browser):  # noqa: F811
    with Office(kavach, SOURCE, in_cluster=True).serving() as office:
        settle_a_doubt(office, page, browser)
