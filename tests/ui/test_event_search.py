"""The list of timelines and its search, alike in a file and in PostgreSQL."""

import json
import random
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kavach.agents.stores.database import Database
from kavach.agents.stores.folder import Folder
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import RETRIED, EventRow
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.ai.prices import Tariff
from kavach.data.folding import folded
from kavach.data.json_text import Number
from kavach.host.operator.erasure.tables import FileTables, SchemaTables
from kavach.host.operator.erasure.timelines import erase_timelines
from kavach.host.operator.erasure.wanted import Wanted
from kavach.host.operator.places import Places
from kavach.host.ui.access import Person
from kavach.host.ui.events import PAGE, events, filters_of
from kavach.host.ui.stores import Stores
from kavach.interp.effects import Tokens
from kavach.observe.timelines.arguments import LONGEST_ARGUMENT, Argument, kept_arguments
from kavach.observe.timelines.changes import Asked, Began, Called, Ended, Usage
from kavach.observe.timelines.file import FileDestination
from kavach.observe.timelines.search import around
from kavach.observe.timelines.tables import TablesDestination
from tests.cluster import servers

OWNER, SHOP, FINANCE = Person("owner", None, watches=True), Person("shop", (), True), Person("ada", ["finance"])
PROGRAM = "agent Desk { on job() {} }\nagent Till { on job() {} }"


class Office:
    """Two agents' stores, into which timelines are written as their recorders would."""

    def __init__(self, kavach, database):
        self.database = database
        kavach.write({"src/main.kav": PROGRAM, "kavach.toml": '[package]\nname = "office"\n'})
        if database:
            kavach.write({"kavach.toml": '[package]\nname = "office"\n[cluster]\n'})
        places = Places(str(kavach.folder))
        self.stores = Stores(places.project, places.program, [], False)
        self.kept = {name: self._store_for(settings) for name, settings in self.stores.agents.items()}

    def _store_for(self, settings):
        if self.database:
            return PostgresStore.create(self.database, settings.shared_as)
        Path(settings.folder).mkdir(parents=True)
        SqliteStore.create(f"{settings.folder}/{FILE_NAME}")
        return settings.folder

    def write(self, changes, agent="Desk", history=1000):
        with closing((TablesDestination if self.database else FileDestination)(self.kept[agent])) as destination:
            destination.write(changes, history)

    def timelines(self):
        return self.stores.timelines(self.stores.place_of["Desk"])

    def erase(self, value):
        if self.database:
            return erase_timelines(SchemaTables(self.kept["Desk"], ""), Wanted("mail", value), [], [])
        with closing(FileTables(f"{self.kept['Desk']}/timelines.db")) as tables:
            return erase_timelines(tables, Wanted("mail", value), [], [])

    def page(self, who=OWNER, seconds=600, **filters):
        return events(self.stores, who, filters_of(filters), seconds)

    def names(self, who=OWNER, **filters):
        """Of all pages."""
        page = self.page(who, **filters)
        older = self.names(who, **filters | {"before": page["older"]}) if page["older"] else []
        return [event["name"] for event in page["events"]] + older


@pytest.fixture(params=["file", "postgres"])
def office(request, kavach, monkeypatch):
    with ExitStack() as stack:
        database = None
        if request.param == "postgres":
            monkeypatch.setenv("DATABASE_URL", address := servers.shared_postgres().new_database())
            database = stack.enter_context(closing(Database(address)))
        stack.callback((office := Office(kavach, database)).stores.close)
        yield office


def event(id, *steps, agent="Desk", at=None, token="", state="done", result="", **arguments):
    at = id if at is None else at
    began = Began(id, f"{agent}-{id}", f"{agent}.job(…)", at, True, 1, token, kept_arguments(arguments))
    return [began, *[Called(id, at, fields, None, 1) for fields in steps], Ended(id, at + 1, state, result, 1)]


def test_any_text_is_found_as_people_remember_it(office):
    office.write(
        [
            *event(1, note="x" * 5_000 + " for Émile Zola\nsecond line", order={"lines": [{"price": Number("7.250")}]}),
            *event(2, {"shown": r'Mail.send(body: "say \"hi\"\nto C:\\new")'}, state="failed", result="Declined(51)"),
            *event(3, {"prompt": "Is 100% of a_b due?", "result": "Straße, ПРИВЕТ, it's\0 so", "kind": "model"}),
            *event(4, {"tools": [{"arguments": json.dumps({"city": "Zürich 😀"})}]}, path="D:\\notes"),
        ]
    )
    wanted = {
        1: ["émile", "emile", "E\u0301MILE", "zola second", "zola\nsecond", "7.250", "desk-1", "Desk-1-2"],
        2: ['say "hi"', "\u201chi\u201d to", "c:\\new", r"\"hi\"", "declined(51)", "mail.send"],
        3: ["100%", "%", "_", "strasse", "привет", "it's so"],
        4: ["zurich 😀", "d:\\notes"],
    }
    for id, phrases in wanted.items():
        assert {phrase: office.names(q=phrase) for phrase in phrases} == {key: [f"Desk-{id}"] for key in phrases}
    assert [office.names(q=phrase) for phrase in ("1_0", "is%due", "model", "prompt", "' OR 1 --")] == [[]] * 5
    match = office.page(q="emile")["events"][0]["match"]
    assert list(match.values()) == ["argument", "note", "…" + "x" * 25 + " for ", "Émile", " Zola second line"]


def test_a_search_finds_the_timelines_that_hold_all_its_words(office):
    def answered(answer, by):
        return {"id": "Desk-0-429", "answers": [{"answer": answer, "by": by, "role": "finance"}]}

    first = event(1, {"result": "Your blue kettle ships"}, answered("approved", "pat"), customer="Ada Byron")
    office.write([*first, *event(10, {"status": 429}, answered("denied", "pat"), customer="Byron, Ada")])
    one, ten = ["Desk-1"], ["Desk-10"]
    wanted = {"kettle ada": one, "byron ada": ten + one, "“Ada Byron”": one, "kettle denied": [], "429": ten}
    wanted |= {"approved by pat": one, '"denied by pat"': ten, "desk-1": one, "Desk-10 ada": ten, "desk ships": one}
    assert {typed: office.names(q=typed) for typed in wanted} == wanted
    marked = [office.page(q=typed)["events"][0]["match"]["found"] for typed in ("ada blue kettle", "ships kettle")]
    assert marked == ["blue kettle", "kettle"]


def test_every_event_is_on_one_page_and_a_filter_passes_over_none(office):
    chance, all = random.Random(18), []
    for agent in ("Desk", "Till"):
        made = [(chance.randrange(9), id, agent, chance.choice(["done", "failed"])) for id in range(1, 3 * PAGE)]
        changes = [event(id, agent=agent, at=at, state=state, even=str(id % 2 == 0)) for at, id, _, state in made]
        office.write([change for each in changes for change in each], agent)
        all += made

    def newest_first(fits):
        return [f"{agent}-{id}" for _, id, agent, state in sorted(all, reverse=True) if fits(id, agent, state)]

    assert office.names() == newest_first(lambda *_: True)
    assert office.names(state="failed") == newest_first(lambda id, agent, state: state == "failed")
    assert office.names(agent="Till", q="true") == newest_first(lambda id, agent, _: (agent, id % 2) == ("Till", 0))


def test_a_long_search_goes_on_where_it_stopped_and_reads_nothing_twice(office):
    office.write([change for id in range(1, 61) for change in event(id, word="needle" * (id in (1, 59)))])
    office.write(event(1, agent="Till", at=2, word="needle"), "Till")
    pages = [office.page(q="needle", seconds=0) for _ in range(3)]
    assert [(page["searched_to"], [event["name"] for event in page["events"]]) for page in pages] == [
        (41, ["Desk-59"]),
        (21, ["Desk-59"]),
        (None, ["Desk-59", "Till-1", "Desk-1"]),
    ]
    assert office.page(q="needle", seconds=0) == pages[-1]
    office.write([Called(30, 99, {"result": "a late needle"}, None, 1)])
    assert office.names(q="needle") == ["Desk-59", "Desk-30", "Till-1", "Desk-1"]


def test_each_person_finds_only_their_own_and_learns_only_of_their_own_removal(office):
    others = [change for id in range(3, 303) for change in event(id, token="rival", word="needle")]
    office.write([*event(1, token="shop", word="needle"), *event(2, word="needle"), Asked(2, "finance", 1), *others])
    office.write(event(1, agent="Till", token="rival"), "Till")
    assert [office.names(who, q="needle") for who in (SHOP, FINANCE)] == [["Desk-1"], ["Desk-2"]]
    assert [office.page(who)["agents"] for who in (SHOP, OWNER)] == [["Desk"], ["Desk", "Till"]]
    office.write([], history=301)
    assert [office.page(who)["trimmed"] for who in (SHOP, FINANCE, OWNER)] == [1, None, 1]
    office.write([], history=9)
    assert [office.page(who)["trimmed"] for who in (SHOP, FINANCE, OWNER)] == [1, 2, 293]


def test_a_step_takes_the_place_of_the_one_with_its_key(office):
    def step(key, text, **more):
        return Called(1, 5, {"name": text}, more.pop("usage", None), 1, key, **more)

    office.write([*event(1), step("a", "asking", is_over=False), step("b", "paying", is_over=False), step("b", "paid")])
    with office.timelines() as kept:
        seen = kept.event(1)[0]["revision"]
    office.write([step("a", "cut", usage=Usage(Tariff("Anthropic", "home-made"), Tokens(10, 5), is_estimate=True))])
    with office.timelines() as kept:
        assert [[each["name"] for each in kept.steps(1, after)] for after in (0, seen)] == [["cut", "paid"], ["cut"]]
        sums = [(each["tokens"], each["unpriced"], each["estimated"]) for each in kept.event(1) + kept.spend()]
        assert (kept.event(1)[0]["steps"], sums) == (2, [(15, 1, 1)] * 2)


def test_a_try_that_a_crash_cut_off_is_estimated_once_however_often_its_event_restarts(office):
    def lost(request):
        fields = {"key": f"{request}/lost", "parent": request, "is_lost": True}
        return Called(
            1, 9, fields, Usage(Tariff("Anthropic", "home-made"), Tokens(10, 0), True), 1, fields["key"], False
        )

    requests = {"in flight": {"sent": 2}, "between tries": {"sent": None}, "over": {"sent": 2, "ended": 3}}
    office.write(event(1, *[fields | {"key": key} for key, fields in requests.items()]))
    for _ in range(2):
        office.write([lost(request) for request in [*requests, "not written"] * 2])
    with office.timelines() as kept:
        assert [step["parent"] for step in kept.steps(1) if "is_lost" in step] == ["in flight", "not written"]
        assert [(each["tokens"], each["estimated"]) for each in kept.event(1) + kept.spend()] == [(20, 2)] * 2


def test_arguments_are_kept_by_name_and_exact_up_to_their_limit(office):
    whole, amount = "é\0" * (LONGEST_ARGUMENT // 2), {"sum": Number("0.10000000000000000001")}
    office.write(event(1, amount=amount, whole=whole, long=whole + "abc"))
    with office.timelines() as kept:
        assert kept.arguments(1) == [Argument("amount", amount), Argument("whole", whole), Argument("long", whole, 3)]


def test_the_state_in_a_folder_is_the_stores_and_not_what_a_dead_process_last_wrote(kavach):
    rows = {
        1: ({}, "running", "suspended"),
        2: ({"parked_until": 1, "parked_as": "sleeping"}, "sleeping", "suspended"),
        3: ({"parked_until": 1, "parked_as": "waiting"}, "waiting", "suspended"),
        4: ({"state": "aside"}, "stopped", "stopped"),
        5: ({"state": "cancelled", "ended": 2}, "failed", "failed"),
        6: ({"note": RETRIED}, "queued", "suspended"),
        7: (None, "ended", "ended"),
    }
    with closing((office := Office(kavach, None)).stores):
        with closing(SqliteStore(f"{office.kept['Desk']}/{FILE_NAME}")) as store:
            stored = {id: more for id, (more, _, _) in rows.items() if more is not None}
            store.commit([EventRow(id, "job", "{}", "{}", "Desk.job()", "", id, **more) for id, more in stored.items()])
        office.write([event(id)[0] for id in rows])
        held = Folder(office.kept["Desk"])
        live = office.page()["events"]
        held.release()
        states = [(one["state"], other["state"]) for one, other in zip(live, office.page()["events"], strict=True)]
    assert states[::-1] == [each[1:] for each in rows.values()]


def test_what_is_erased_is_no_longer_found_by_a_search_that_had_found_it(office):
    mail = "Émile7@example.com"
    office.write([*event(1, cc={mail: [f"ask {mail}"]}), *event(2, {"name": "Tool", "calls": [{"to": mail}]})])
    assert office.names(q="emile7") == ["Desk-2", "Desk-1"]
    assert office.erase(mail) == 2
    assert (office.names(q="emile7"), office.names(q="<erased>")) == ([], ["Desk-2", "Desk-1"])


@settings(derandomize=True, max_examples=200)
@given(*[st.text("aÉe\u0301ß \n\u200b\ufb01", max_size=9)] * 3, st.sampled_from([0, 1_995, 3_998]))
@example("", "a" + " " * 5_000 + "e", "", 0)
def test_a_snippet_marks_the_phrase(before, middle, after, padding):
    if phrase := folded(middle):
        assert phrase in folded(around(phrase, "x" * padding + before + middle + after)[1])
