"""What holds on every view: the way in, the end of a session, and a server that does not answer."""

import re

import pytest
from playwright.sync_api import expect

from kavach.host.serve.problems import Problem
from kavach.host.ui.access import MOST_SESSIONS, Person, Sessions
from tests.command import Kavach
from tests.serve.served import Project
from tests.ui.browser import log_in
from tests.ui.looks import look
from tests.ui.site import started, token


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Project(Kavach(tmp_path_factory.mktemp("frame"))).serving() as shop:
        yield shop


def tabs(page):
    return page.get_by_role("navigation", name="Views").get_by_role("link")


@pytest.mark.parametrize("path", ["/", "/ui"])
def test_the_root_leads_to_the_page_and_a_login_to_the_address_that_was_opened(shop, page, path):
    assert shop.http.get(path).headers["location"] == "ui/"
    log_in(page, f"{shop.url}{path}#events?q=kettle", shop.tokens["ada"])
    expect(page.get_by_role("heading", name="Timelines")).to_be_visible()
    assert page.url == f"{shop.url}/ui/#events?q=kettle"


def test_a_proxy_that_changes_the_host_is_told_what_to_pass_on(shop):
    reply = shop.http.post("/ui/api/login", json={"secret": ""}, headers={"origin": "https://desk.example"})
    assert (reply.status_code, "pass on the browser's `Host`" in reply.json()["detail"]) == (403, True)


def test_a_revoked_token_is_named_as_the_end_of_its_session(shop, page):
    secret = token(shop.kavach, "temp", "--role", "finance")
    log_in(page, shop.url, secret)
    assert shop.kavach("token", "revoke", "temp").code == 0
    expect(page.get_by_text("Your session ended because its token was revoked.")).to_be_visible()
    expect(tabs(page)).to_have_count(0)
    page.get_by_label("Token").fill(secret)
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token is unknown, or revoked.")).to_be_visible()
    look(page, "login")


def test_logging_out_ends_the_session_in_every_tab(shop, page):
    log_in(page, shop.url, shop.tokens["ada"])
    other = page.context.new_page()
    other.goto(f"{shop.url}/ui/#events")
    expect(other.get_by_role("heading", name="Timelines")).to_be_visible()
    key = page.evaluate("localStorage.getItem('kavach session /ui/')")
    with page.expect_response("**/api/logout"):
        page.get_by_role("button", name="Log out").click()
    for tab in (page, other):
        expect(tab.get_by_text("You have logged out")).to_be_visible()
        assert tab.evaluate("sessionStorage.length") == 0
    assert shop.http.get("/ui/api/frame", headers={"x-kavach-session": key}).json()["ending"] == "logged_out"


def test_a_view_that_is_not_for_this_token_says_so(shop, page):
    log_in(page, f"{shop.url}/ui/#inbox/Desk-1-1", shop.tokens["shop"])
    expect(page.get_by_text("You are logged in as shop. This needs a token with a role")).to_be_visible()
    expect(tabs(page)).to_have_text(["Chat", "Timelines"])
    page.goto(f"{shop.url}/ui/#%zz/%")
    expect(page.get_by_text("The page has nothing at this address.")).to_be_visible()


def test_a_screen_that_is_out_of_date_says_so_and_recovers(shop, page):
    page.clock.install()
    log_in(page, shop.url, shop.tokens["ada"])
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    problems, held = page.locator("#problems"), []
    place = page.get_by_text("Nothing is waiting").bounding_box()
    page.route("**/api/frame", lambda route: held.append(route))
    with page.expect_request("**/api/frame"):
        page.clock.fast_forward(1000)
    page.clock.fast_forward(5000)
    expect(problems).to_contain_text("Kavach is slow to answer. What you see is from")
    assert page.get_by_text("Nothing is waiting").bounding_box() == place
    look(page, "out-of-date")
    page.route("**/api/frame", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    held[0].abort()
    expect(problems).to_contain_text("HTTP status 502")
    page.unroute("**/api/frame")
    expect(problems).to_be_empty()


def test_a_restart_and_a_used_login_are_named(shop, page):
    with started(shop.kavach, "ui") as address:
        page.goto(address)
        expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
        assert "login" not in page.url
    expect(page.locator("#problems")).to_contain_text("Kavach does not answer.")
    with started(shop.kavach, "ui", "--port", re.search(r":(\d+)/", address)[1]) as new_address:
        expect(page.get_by_text("Your session ended because Kavach was restarted")).to_be_visible()
        page.goto(address)
        expect(page.get_by_text("That login is wrong, or was used.")).to_be_visible()
        page.goto(new_address)
        expect(page.get_by_role("heading", name="Inbox")).to_be_visible()


def test_past_the_most_sessions_the_longest_unused_ends():
    sessions, person = Sessions(), Person("pat", None)
    used, unused = sessions.begin(lambda: person), sessions.begin(lambda: person)
    sessions.person(used)
    for _ in range(MOST_SESSIONS - 1):
        sessions.begin(lambda: person)
    assert sessions.person(used) == person
    with pytest.raises(Problem, match="1,000 others"):
        sessions.person(unused)


def test_scripts_are_kept_for_a_release_and_a_login_after_an_upgrade_loads_the_page_again(shop, page):
    index = shop.http.get("/ui/")
    script = shop.http.get("/ui/" + re.search(r'<script type="module" src="(.*?)"', index.text)[1])
    assert (index.headers["cache-control"], "immutable" in script.headers["cache-control"]) == ("no-store", True)
    assert shop.http.get("/ui/0123456789ab/main.js").status_code == 404
    page.route("**/api/login", lambda route: route.fulfill(json=route.fetch().json() | {"release": "another"}))
    page.goto(f"{shop.url}/ui/#events")
    page.get_by_label("Token").fill(shop.tokens["ada"])
    with page.expect_request(lambda request: request.is_navigation_request()):
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Timelines")).to_be_visible()
