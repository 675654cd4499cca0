"""Pause, resume and cancel on the page."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from kavach.host.ui.api import Api
from kavach.host.ui.stores import Stores
from kavach.project import project
from tests.command import Kavach
from tests.desk import PATIENCE, eventually
from tests.serve.served import ASYNC, Project
from tests.ui.browser import log_in, phone
from tests.ui.looks import look
from tests.ui.site import client, started, token


@contextmanager
def serving(folder, in_cluster=False):
    shop = Project(Kavach(folder), in_cluster=in_cluster)
    shop.tokens["kim"] = token(shop.kavach, "kim", "--role", "operator", "--watch")
    shop.tokens["bo"] = token(shop.kavach, "bo", "--role", "operator", "--role", "finance")
    with shop.serving():
        yield shop


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("controls")) as shop:
        yield shop


@pytest.fixture
def shop(served):
    yield served
    (served.kavach.folder / "hold").unlink(missing_ok=True)
    served.http.post("/operator/agents/Desk/resume", json={}, headers=served.bearer("kim"))


def visit(page, shop, who, address):
    log_in(page, f"{shop.url}/ui/#{address}", shop.tokens[who])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def waiting(shop, customer):
    """Sends an event that waits for finance, and gives its id and that of its request."""
    assert shop.send("pay", customer=customer, amount=400).status_code == 202
    request = shop.get("/approvals", "ada").json()[-1]
    return request["event"]["id"], request["id"]


def under_way(shop, customer):
    """Sends an event whose first call goes on for as long as the file `hold` is there."""
    (shop.kavach.folder / "hold").touch()
    begun = shop.paid().count("begun")
    shop.send("twice", ASYNC, customer=customer)
    eventually(lambda: shop.paid().count("begun") > begun)


def acts(shop):
    entries = [json.loads(line) for line in shop.get("/operator/audit", "kim").text.splitlines()]
    return [(each["call"], each["by"]) for each in entries if "act" in each and "operator" in each["call"]]


def lose_replies(page, pattern):
    """Each order reaches the server, and its reply does not come back."""

    def lose(route):
        if route.request.method != "POST":
            return route.continue_()
        route.fetch()
        return route.abort()

    page.route(pattern, lose)


def test_an_operator_pauses_with_a_reason_that_others_see(shop, page, browser):
    _, request = waiting(shop, "during")
    under_way(shop, "slow")
    with phone(browser) as other:
        visit(other, shop, "ada", f"inbox/{request}")
        visit(page, shop, "kim", "agents")
        desk = page.get_by_role("region", name="Desk")
        expect(desk).to_contain_text("running")
        button(page, "Pause…").click()
        page.get_by_label("Reason for the pause").fill("the bank is down")
        page.reload()
        button(page, "Pause Desk").click()
        expect(desk).to_contain_text("1 call began before the pause, and is still under way.")
        expect(desk).to_contain_text('Payments.slowly(customer: "slow")')
        expect(other.locator("#paused")).to_contain_text("Desk is paused by kim since")
        expect(other.locator("#paused")).to_contain_text("the bank is down")
        expect(other.get_by_role("link", name="Agents")).to_have_count(0)
    look(page, "agents-paused")
    (shop.kavach.folder / "hold").unlink()
    expect(desk).to_contain_text("You have paused Desk.")
    expect(desk).to_contain_text("No call is under way.")
    assert "after" not in shop.paid()
    button(page, "Resume Desk").click()
    expect(desk).to_contain_text("You have resumed Desk.")
    expect(page.locator("#paused")).to_be_empty()
    eventually(lambda: "after" in shop.paid())
    assert acts(shop)[-2:] == [("operator.pause", "kim"), ("operator.resume", "kim")]


def test_a_stalled_order_shows_as_sent_and_a_lost_reply_is_told_from_a_lost_order(shop, page):
    visit(page, shop, "olga", "agents")
    held = []
    page.route("**/pause", lambda route: held.append(route))
    button(page, "Pause…").click()
    button(page, "Pause Desk").click()
    expect(page.get_by_text("Sending your order to pause…").or_(page.get_by_text("has not confirmed"))).to_be_visible()
    expect(button(page, "Pause Desk")).to_be_disabled()
    held[0].abort()
    expect(page.get_by_text("No reply came to your order to pause.")).to_be_visible()
    expect(page.locator("#paused")).to_be_empty()
    lose_replies(page, "**/pause")
    button(page, "Pause Desk").click()
    expect(page.get_by_text("The reply to your order to pause was lost, but Desk is paused now.")).to_be_visible()


def test_an_operator_finds_any_unfinished_event_and_cancels_it_after_being_told_what_that_does(shop, page):
    for number in range(26):
        shop.send("pay", customer=f"filler {number}", amount=400)
    event, request = waiting(shop, "Dear " * 70 + "Émile")
    visit(page, shop, "kim", "agents")
    page.get_by_role("link", name="unfinished events").click()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("region", name=event)).to_be_visible()
    page.get_by_role("searchbox").fill("émile")
    expect(page.get_by_role("region")).to_have_count(1)
    button(page, "Cancel the event…").click()
    expect(page.get_by_text("nothing that it has done is undone.")).to_be_visible()
    expect(page.get_by_text("So far it has completed no call that changes")).to_be_visible()
    page.get_by_label("Reason for cancelling").fill("a duplicate")
    look(page, "cancel-question")
    assert shop.get(f"/approvals/{request}", "ada").status_code == 200
    button(page, f"Cancel {event}").click()
    expect(page.get_by_role("region", name=event)).to_contain_text(f"{event} is cancelled. 1 request withdrawn.")
    assert shop.get(f"/approvals/{request}", "ada").status_code == 404
    assert acts(shop)[-1] == ("operator.cancel", "kim")


def test_a_cancel_from_a_request_whose_reply_is_lost_is_still_told_and_other_roles_have_no_button(shop, page):
    event, request = waiting(shop, "unwanted")
    visit(page, shop, "ada", f"inbox/{request}")
    expect(button(page, "Approve")).to_be_enabled()
    expect(page.locator(".cancel")).to_be_hidden()
    button(page, "Log out").click()
    visit(page, shop, "bo", f"inbox/{request}")
    lose_replies(page, "**/cancels/*")
    button(page, "Cancel the event…").click()
    button(page, f"Cancel {event}").click()
    expect(page.get_by_text(f"The reply to your order was lost. Event {event} was cancelled by bo.")).to_be_visible()


def test_a_cancel_from_a_timeline_names_the_call_that_it_cuts_off(shop, page):
    under_way(shop, "cut")
    with shop.page("kim") as api:
        [event] = [each["id"] for each in api.get("agents/Desk/events?q=twice+cut").json()["events"]]
    visit(page, shop, "kim", f"events/{event}")
    button(page, "Cancel the event…").click()
    expect(page.locator(".cancel")).to_contain_text('and then in doubtPayments.slowly(customer: "cut")')
    button(page, f"Cancel {event}").click()
    expect(page.locator(".cancel")).to_contain_text(f"{event} is cancelled.")
    expect(page.locator(".cancel")).to_contain_text("In doubt: it may have happened")
    expect(page.locator(".cancel")).not_to_contain_text("completed no call")
    look(page, "cancel-done")


def test_only_an_operator_gives_orders_and_the_role_widens_nothing_that_they_see(shop):
    event, _ = waiting(shop, "private")
    orders = {"agents/Desk/pause": {"reason": ""}, "agents/Desk/resume": {"paused_at": 1}}
    orders[f"cancels/{event}"] = {"reason": ""}
    for who in ("ada", "watcher", "shop"):
        with shop.page(who) as api:
            assert [api.post(path, json=body).status_code for path, body in orders.items()] == [403] * 3
            assert api.get(f"cancels/{event}").status_code == 403
            assert api.get("agents").status_code == (200 if who == "watcher" else 403)
    with shop.page("olga") as api:
        assert api.get("agents/Desk/events").status_code == 403
        assert api.get(f"cancels/{event}").json()["event"] is None
        assert api.post(f"cancels/{event}", json={"reason": ""}).status_code == 404
        assert api.post("agents/Nobody/pause", json={"reason": ""}).status_code == 404
        assert api.post("agents/Desk/pause", json={"reason": "a\0b"}).status_code == 422
        assert api.post("agents/Desk/pause", json={"reason": "an audit"}).json()["changed"]
    seen = {}
    for who in ("ada", "lee", "shop"):
        with shop.page(who) as api:
            seen[who] = [(pause["agent"], pause.get("reason")) for pause in api.get("frame").json()["paused"]]
    assert seen == {"ada": [("Desk", "an audit")], "lee": [], "shop": [("Desk", None)]}


def test_an_order_that_waits_holds_up_no_answer_and_no_other_order():
    async def act():
        is_over = threading.Event()
        with closing(Api(None, lambda: Stores(project.Project(), None, [], False))) as api:
            slow = asyncio.ensure_future(api.apart(lambda _: is_over.wait(PATIENCE)))
            await asyncio.gather(*[way(lambda _: None) for way in (api.act, api.read, api.apart)])
            is_over.set()
            return await slow

    with ThreadPoolExecutor() as thread:  # this one has the browser's event loop
        assert thread.submit(asyncio.run, act()).result()


def test_a_late_resume_does_not_end_a_newer_pause(shop):
    with shop.page("kim") as api:
        at = api.post("agents/Desk/pause", json={"reason": ""}).json()["state"]["paused"]["at"]
        assert api.post("agents/Desk/resume", json={"paused_at": at - 1}).status_code == 409
        assert api.get("frame").json()["paused"] != []


def test_a_call_that_a_kill_cut_off_is_named_by_a_cancel_as_in_doubt_and_once_settled_as_done(tmp_path):
    shop = Project(Kavach(tmp_path))
    with shop.serving():
        under_way(shop, "killed")
        shop.child.kill()
    with started(shop.kavach, "ui") as address, client(address) as api:
        assert api.get("cancels/Desk-1?calls").json()["event"]["in_doubt"]["ids"] == ["Desk-1-1"]
        assert shop.kavach("settle", "Desk-1-1", "--result", '"paid"', "--as", "olga").code == 0
        [cancelled] = api.post("cancels/Desk-1", json={"reason": ""}).json()["cancelled"]
    assert (cancelled["done"]["first"], cancelled["in_doubt"]["ids"]) == (['Payments.slowly(customer: "killed")'], [])


def test_pause_resume_and_cancel_in_a_cluster(tmp_path):
    with serving(tmp_path, in_cluster=True) as shop, shop.page("kim") as api:
        event, _ = waiting(shop, "far")
        state = api.post("agents/Desk/pause", json={"reason": "a move"}).json()["state"]
        assert (state["is_live"], state["unfinished"], state["paused"]["by"]) == (True, 1, "kim")
        assert api.get("agents").json()["agents"] == [state]
        assert [pause["reason"] for pause in api.get("frame").json()["paused"]] == ["a move"]
        assert [each["id"] for each in api.get("agents/Desk/events?q=FAR").json()["events"]] == [event]
        [cancelled] = api.post(f"cancels/{event}", json={"reason": "twice"}).json()["cancelled"]
        assert (cancelled["id"], cancelled["withdrawn"]) == (event, 1)
        again = api.post(f"cancels/{event}", json={"reason": ""}).json()
        assert (again["cancelled"], again["event"]["why"]) == ([], f"event {event} was cancelled by kim: twice")
        assert api.post("agents/Desk/resume", json={"paused_at": state["paused"]["at"]}).json()["changed"]
        assert acts(shop) == [(f"operator.{act}", "kim") for act in ("pause", "cancel", "resume")]
