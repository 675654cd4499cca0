"""The list of timelines, as people use it in Chromium."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import time_ns

import httpx
import pytest
from playwright.sync_api import expect

from kavach.observe.timelines.file import FileDestination
from tests.ai.fake_server import FakeServer, says
from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import Project
from tests.ui.browser import log_in
from tests.ui.looks import look
from tests.ui.test_event_search import event

SOURCE = """
use std.agents
use std.time

agent Desk {
    can Ai
    on claim(customer: String, note: String, secret pin: String) -> String ! Error {
        const _ = try ask<String>("What does {customer} want?")
        "filed"
    }
}

agent Till {
    settings AgentSettings(journal: false)
    can Clock
    on count() { time.sleep(1.hours) }
}

agents.serve(Desk.start())
agents.serve(Till.start())
"""
NOTE = "Dear desk. " * 40 + 'The parcel said "fragile",\nand came broken. <b>Help</b>'
OTHERS = 260


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """`shop` has sent Desk-1 and Till-1, whose process was then killed. `rival` has many newer events.

    `gone` had one, which those have pushed out.
    """
    shop = Project(kavach := Kavach(tmp_path_factory.mktemp("shop")), SOURCE)
    shop.tokens["gone"] = kavach("token", "new", "gone", "--send").out.strip()
    with FakeServer(says("A replacement teapot.")) as model:
        kavach.write({"kavach.toml": f'[ai]\nprovider = "ollama"\nmodel = "small"\napi_url = "{model.url}"\n'})
        with ThreadPoolExecutor() as threads, shop.serving(), shop.page("shop") as page:
            assert shop.send("claim", customer="Émile", note=NOTE, pin="pin-0123456789").status_code == 200
            threads.submit(httpx.post, f"{shop.url}/agents/Till/count", json={}, headers=shop.bearer("shop"))
            eventually(lambda: [each["state"] for each in page.get("events").json()["events"]] == ["running", "done"])
    now = time_ns() // 1_000_000
    changes = event(2, at=now - 86_400_000, token="gone")
    for id in range(3, 3 + OTHERS):
        changes += event(id, at=now + id, token="rival", state="failed" if id % 100 == 0 else "done")
    with closing(FileDestination(str(kavach.folder / "agents/Desk"))) as file:
        file.write(changes, history=OTHERS + 1)
    with shop.serving():
        yield shop


def listed(page):
    return page.locator(".event-row > b")


def test_the_oldest_of_many_events_is_reached_and_the_list_says_how_far_back_it_goes(shop, page):
    log_in(page, f"{shop.url}/ui/#events", shop.tokens["watcher"])
    for newest in range(OTHERS + 2, 25, -25):
        expect(listed(page).first).to_have_text(f"Desk-{newest}")
        page.get_by_role("link", name="Older").click()
    expect(listed(page).last).to_have_text("Desk-1")
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    expect(page.get_by_text("last 1,000 ended events")).to_contain_text("have been removed")
    look(page, "events")
    page.get_by_label("State").select_option("Failed")
    page.get_by_label("Agent").select_option("Desk")
    expect(listed(page)).to_have_text(["Desk-200", "Desk-100"])
    assert page.url.endswith("#events?state=failed&agent=Desk")
    page.reload()
    expect(listed(page)).to_have_text(["Desk-200", "Desk-100"])
    expect(page.get_by_label("State")).to_have_value("failed")


def test_a_sender_sees_their_own_behind_newer_ones_and_a_killed_event_is_not_running(shop, page):
    log_in(page, f"{shop.url}/ui/#events", shop.tokens["shop"])
    expect(listed(page)).to_have_text(["Till-1", "Desk-1"])
    expect(page.locator(".event-row .pill")).to_have_text(["outcome unknown", "done"])
    expect(page.locator(".event-row .sent").first).to_have_text("Till.count()")
    expect(page.get_by_text("last 1,000 ended events")).not_to_contain_text("removed")


def test_a_sender_whose_timelines_were_removed_is_told_so(shop, page):
    log_in(page, f"{shop.url}/ui/#events", shop.tokens["gone"])
    expect(page.get_by_role("heading", name="Your timelines are no longer kept")).to_be_visible()


def test_search_finds_answers_late_text_quotes_and_accents_and_back_keeps_it(shop, page):
    log_in(page, f"{shop.url}/ui/#events", shop.tokens["watcher"])
    box = page.get_by_role("searchbox")
    for typed, found in {
        "émile": "Émile",
        "teapot": "teapot",
        "emile": "Émile",
        "what does": "What does",
        'said "fragile", and': 'said "fragile", and',
    }.items():
        box.fill(typed)
        expect(page.locator(".snippet mark")).to_have_text([found])
    expect(page.locator(".snippet")).to_contain_text("came broken. <b>Help</b>")
    look(page, "events-found")
    listed(page).click()
    expect(box).to_have_count(0)
    page.go_back()
    expect(listed(page)).to_have_text(["Desk-1"])
    expect(box).to_have_value('said "fragile", and')
    box.fill("pin-0123")
    expect(page.get_by_role("heading", name="No timeline matches")).to_be_visible()


@pytest.mark.parametrize("query", ["state=asleep", "before=yesterday", f"before={'9' * 30}.Desk-1"])
def test_an_address_that_names_no_page_is_refused_in_words(shop, query):
    with shop.page("watcher") as page:
        reply = page.get(f"events?{query}")
    assert (reply.status_code, reply.json()["detail"].startswith("the address")) == (400, True)
