"""The Limits view, as people use it in Chromium."""

from contextlib import closing
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from kavach.agents.stores.rows import Charge
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.ai.prices import Tariff
from kavach.ai.settings import Price
from kavach.host.operator.places import Places
from kavach.host.ui.limits import Totals
from kavach.host.ui.stores import Stores
from kavach.interp.effects import Tokens
from kavach.observe.timelines.changes import Called, Usage
from kavach.observe.timelines.file import FileDestination
from tests.command import Kavach
from tests.serve.served import ASYNC, Project
from tests.ui.browser import log_in, phone
from tests.ui.looks import look

SOURCE = """
use std.agents
use std.time

type PayError = Denied(reason: String)
capability Payments {
    fn refund(customer: String, amount: Decimal) ! PayError
    fn hold(long: Duration) ! PayError
}
type Bank: Payments {
    fn refund(self, customer: String, amount: Decimal) ! PayError {}
    fn hold(self, long: Duration) ! PayError uses Clock { time.sleep(long) }
}

agent Desk {
    can Payments
    limit Payments.refund { sum(amount) <= 100 per day by customer }
    limit Payments.hold {
        held <= 1
        sum(long) < 8.hours per day
    }
    on many(count: Int) ! Error {
        for n in 1..count + 1 { try Payments.refund("customer {n}", 1 + Decimal(n)) }
        try Payments.refund("Émile", 0.10000000000000000001)
    }
    on quiet(secret customer: String) ! Error { try Payments.refund(reveal(customer), 1) }
    on hold() ! Error { try Payments.hold(1.hours) }
}

agents.serve(Desk.start(Payments: Bank()))
"""
ZONES = "Asia/Kathmandu", "Pacific/Marquesas"  # off by 45 and 30 minutes. One of them is always far from midnight
MINUTE = 60_000


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Project(Kavach(tmp_path_factory.mktemp("desk")), SOURCE).serving() as desk:
        assert desk.send("many", count=40).status_code == 200
        assert desk.send("quiet", customer="Grace Hopper").status_code == 200
        for _ in range(3):
            desk.send("hold", ASYNC)
        yield desk


def card(page, rule):
    return page.locator(".limit").filter(has_text=rule)


def test_any_key_is_found_or_said_to_have_used_nothing(desk, page):
    log_in(page, f"{desk.url}/ui/#limits", desk.tokens["watcher"])
    refunds, box = card(page, "by customer"), page.get_by_role("searchbox")
    expect(refunds.locator(".gauge").first).to_have_text('41 of 100"customer 40"')
    expect(card(page, "held <=").locator(".gauge")).to_have_text("1 of 1 in flight, 2 waiting")
    expect(card(page, "sum(long)").locator(".gauge")).to_have_text("1 hour of less than 8 hours")
    box.fill("emile")
    expect(refunds.locator(".gauge")).to_have_text(['0.10000000000000000001 of 100"émile"'])
    look(page, "limits-found")
    box.fill("Grace HOPPER")
    expect(refunds.locator(".gauge")).to_contain_text(["1 of 100hidden key"])
    expect(refunds).not_to_contain_text("Nothing used")
    box.fill("Kim")
    expect(refunds).to_contain_text('Nothing used by "kim".')
    expect(refunds.locator(".gauge")).to_have_count(0)
    box.fill("")
    page.get_by_role("link", name="All 42 totals").click()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("26 to 42 of 42")).to_be_visible()
    expect(refunds.locator(".gauge").last).to_contain_text("émile")


def asked(at, dollars=None):
    """A request of a million tokens. With no `dollars`, its price is not known."""
    own = dollars and Price(*[Decimal(dollars)] * 2)
    return Called(999, at, None, Usage(Tariff("Anthropic", "home-made", "", own), Tokens(1_000_000, 0)))


def test_today_is_a_figure_for_the_readers_own_day_and_the_chosen_toggle_stands_out_in_the_dark(desk, browser):
    now = next(now for now in map(datetime.now, map(ZoneInfo, ZONES)) if 1 <= now.hour <= 21)
    midnight = int(now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp() * 1000)
    with closing(FileDestination(str(desk.kavach.folder / "agents/Desk"))) as file:
        file.write([asked(midnight - 1, 7), asked(midnight, 2), asked(midnight - 3 * 1440 * MINUTE)], 1000)

    with phone(browser, timezone_id=now.tzinfo.key, color_scheme="dark") as page:
        log_in(page, f"{desk.url}/ui/#limits", desk.tokens["watcher"])
        expect(page.locator(".stat b")).to_have_text(["$2.00", "1,000,000", "1"])
        expect(page.locator(".spend tbody tr")).to_contain_text(["12:00 AM$2.00", "11:00 PM$7.00"])
        chosen, other = page.get_by_role("button", name="30 days"), page.get_by_role("button", name="24 hours")
        chosen.click()
        expect(page.locator(".spend tbody tr")).to_contain_text(["$2.00", "$7.00", "unknown"])
        expect(page.locator(".spend tfoot")).to_contain_text("over $9.00")
        assert page.url.endswith("range=days")
        assert contrast(chosen.evaluate(BACKGROUND), other.evaluate(BACKGROUND)) > 3
        look(page, "limits")


BACKGROUND = """(element) => {
    while (getComputedStyle(element).backgroundColor === "rgba(0, 0, 0, 0)") element = element.parentElement;
    return getComputedStyle(element).backgroundColor.match(/\\d+/g).map(Number);
}"""


def contrast(*colours):
    """As WCAG reckons it, near enough."""
    lights = [sum(w * (part / 255) ** 2.2 for w, part in zip((0.21, 0.72, 0.07), c, strict=True)) for c in colours]
    return (max(lights) + 0.05) / (min(lights) + 0.05)


def test_many_totals_are_not_added_up_at_each_poll_and_their_age_is_given(kavach):
    kavach.write({"kavach.toml": "", "src/main.kav": SOURCE.replace("agents.serve(", "try (").rstrip() + ".many(0)"})
    assert kavach("run").code == 0
    with closing(SqliteStore(str(kavach.folder / "agents/Desk" / FILE_NAME))) as store:
        (charge,) = store.find(Charge)
        store.commit([charge._replace(id=n, key=f'"customer {n}"', amount="1") for n in range(1, 61)])
        places = Places(str(kavach.folder))
        with closing(Stores(places.project, places.program, [], False)) as stores:
            fresh, resting = Totals(places.program, quick_seconds=600), Totals(places.program, 0, rest=10**9)
            assert [each.shown(stores, "", "", 0)["limits"][0]["count"] for each in (fresh, resting)] == [61, 61]
            store.commit([charge._replace(id=99, key='"new"')])
            replies = [each.shown(stores, "", "", 0) for each in (fresh, resting)]
    assert [(reply["limits"][0]["count"], reply["as_of"] is None) for reply in replies] == [(62, True), (61, False)]


def test_totals_that_only_memory_has_are_not_shown_as_0(kavach):
    source = SOURCE.replace("can Payments\n", "settings AgentSettings(state: false)\n    can Payments\n")
    kavach.write({"kavach.toml": "", "src/main.kav": source})
    places = Places(str(kavach.folder))
    with closing(Stores(places.project, places.program, [], False)) as stores:
        limits = Totals(places.program).shown(stores, "", "", 0)["limits"]
    assert [limit["is_stored"] for limit in limits] == [False, True, False]


@pytest.mark.parametrize("path", ["limits?after=-1", "spend", "spend?today=now&starts=1"])
def test_a_bad_address_is_refused(desk, path):
    with desk.page("watcher") as watcher, desk.page("shop") as shop:
        assert [who.get(path).status_code for who in (watcher, shop)] == [400, 403]
