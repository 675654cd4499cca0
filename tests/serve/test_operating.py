"""The routes under `/operator`, on one machine and in a cluster. Each reply is held to the OpenAPI document."""

import csv
import json
import re
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import jsonschema
import pytest

from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import ASYNC, PROGRAM, Project

SOURCE = PROGRAM.replace(
    "    approve Payments.refund",
    """    limit Payments.refund { sum(amount) <= 5_000 per day by customer }
    approve Payments.refund when amount == 77 by "operator"
    approve Payments.refund""",
)
DESK = "/agents/Desk"
ACTING = [("POST", f"{DESK}/pause"), ("POST", f"{DESK}/resume"), ("POST", "/events/Desk-1/cancel"), ("GET", DESK)]
SEEING = [("GET", path) for path in (f"{DESK}/events", "/limits", "/audit", "/deploy-check")]
SEEING += [("POST", path) for path in ("/limits", "/erase", "/backups")]


class Operated(Project):
    def ask(self, method, path, who="kim", **request):
        reply = self.http.request(method, f"/operator{path}", headers=self.bearer(who), **request)
        shaped = re.sub(r"^/agents/[^/]+", "/agents/{agent}", re.sub(r"^/events/[^/]+", "/events/{id}", path))
        operation = self.document["paths"][f"/operator{shaped}".partition("?")[0]][method.lower()]
        media = reply.headers["content-type"].partition(";")[0]
        if shape := operation["responses"][str(reply.status_code)]["content"][media].get("schema"):
            jsonschema.validate(reply.json(), shape | {"components": self.document["components"]})
        return reply

    def read(self, path, who="kim", **params):
        return self.ask("GET", path, who, params=params or None)

    def do(self, path, who="kim", **body):
        return self.ask("POST", path, who, json=body)

    def acts(self):
        entries = map(json.loads, self.read("/audit").text.splitlines())
        return [(each["call"], each["by"]) for each in entries if each["call"].startswith("operator.")]

    def gauge(self, name):
        return float(re.search(rf'^kavach_{name}{{agent="Desk"}} (.*)', self.get("/metrics").text, re.M)[1])

    def waiting(self, customer, amount=600):
        return self.send("pay", customer=customer, amount=amount).json()["id"]

    @contextmanager
    def edited(self, source):
        self.kavach.write({"src/main.kav": source})
        try:
            yield
        finally:
            self.kavach.write({"src/main.kav": SOURCE})


@pytest.fixture(scope="module")
def desk(tmp_path_factory, own_environment, in_cluster):
    project = Operated(Kavach(tmp_path_factory.mktemp("operated")), SOURCE, in_cluster)
    project.tokens["kim"] = project.kavach("token", "new", "kim", "--role", "operator", "--watch").out.strip()
    with project.serving():
        project.document = project.get("/openapi.json").json()
        yield project


def test_acting_needs_the_role_and_seeing_all_events_needs_a_watcher_too(desk):
    before = desk.acts()
    for method, path in ACTING + SEEING:
        assert desk.http.request(method, f"/operator{path}").status_code == 401
        assert {desk.ask(method, path, who).status_code for who in ("shop", "ada", "watcher")} == {403}
    for method, path in SEEING:
        assert "--role operator --watch" in desk.ask(method, path, "olga").json()["detail"]
    assert desk.acts() == before


def test_a_paused_agent_accepts_events_and_calls_only_once_resumed(desk):
    paused = desk.do(f"{DESK}/pause", "olga", reason="the bank is down").json()
    assert paused["changed"] and (paused["paused"]["by"], paused["paused"]["reason"]) == ("olga", "the bank is down")
    assert desk.do(f"{DESK}/pause").json() == paused | {"changed": False}
    location = desk.send("pay", customer="held", amount=1).headers["location"]
    status = desk.read(DESK, "olga").json()
    assert (status["paused"], status["unfinished"], desk.gauge("agent_paused")) == (paused["paused"], 1, 1)
    assert "held" not in desk.paid()
    assert [desk.do(f"{DESK}/resume").json()["changed"] for _ in range(2)] == [True, False]
    assert desk.end_of(location)["result"] == "paid 1" and desk.gauge("agent_paused") == 0
    assert desk.acts()[-2:] == [("operator.pause", "olga"), ("operator.resume", "kim")]


def test_a_pause_waits_for_a_call_in_flight_and_holds_nothing_else_up(desk):
    (hold := desk.kavach.folder / "hold").touch()
    location = desk.send("twice", ASYNC, customer="slow").headers["location"]
    eventually(lambda: "begun" in desk.paid())
    with ThreadPoolExecutor() as pool:
        pausing = pool.submit(desk.do, f"{DESK}/pause")
        eventually(lambda: desk.read(DESK).json()["paused"])
        hold.unlink()
        assert pausing.result().json()["under_way"] == []  # the call could end only if its scheduler ran meanwhile
    assert desk.paid()[-1] == "slow"
    desk.do(f"{DESK}/resume")
    assert desk.end_of(location)["result"] == "paid 2"


def test_events_come_in_pages_and_a_cancel_ends_one(desk):
    ids, pages, path = [desk.waiting("paged") for _ in range(3)], [], f"{DESK}/events?limit=2"
    while path:
        pages.append((reply := desk.read(path)).json())
        path = reply.links.get("next", {}).get("url", "").removeprefix("/operator")
    assert [[each["id"] for each in page] for page in pages] == [ids[:2], ids[2:]]
    assert pages[0][0]["requests"] == [f"{ids[0]}-1"] and '"paged"' in pages[0][0]["event"]
    for id in ids:
        [cancelled] = desk.do(f"/events/{id}/cancel", reason="a duplicate").json()
        assert (cancelled["id"], cancelled["withdrawn"], cancelled["done"]) == (id, [f"{id}-1"], [])
    assert desk.read(f"{DESK}/events").json() == [] and desk.acts()[-1] == ("operator.cancel", "kim")
    assert desk.get(f"/events/{ids[0]}").json()["problem"]["status"] == 424
    assert "has been cancelled" in desk.do(f"/events/{ids[0]}/cancel").json()["detail"]
    assert desk.answer(f"{ids[0]}-1").status_code in (404, 409) and "paged" not in desk.paid()


def test_a_token_that_does_not_watch_cancels_only_an_event_that_it_sees(desk):
    hidden, seen = desk.waiting("hidden"), desk.waiting("seen", 77)
    refused, never = [desk.do(f"/events/{id}/cancel", "olga") for id in (hidden, "Desk-99999")]
    assert (refused.status_code, refused.text) == (404, never.text)
    assert desk.do(f"/events/{seen}/cancel", "olga").status_code == 200
    assert desk.do(f"/events/{hidden}/cancel").status_code == 200


def test_a_stopped_event_is_counted_and_listed(desk):
    id = desk.send("divide", by=0).json()["event"]
    [event] = desk.read(f"{DESK}/events").json()
    assert (event["id"], event["state"]) == (id, "aside") and "zero" in event["why"]
    assert desk.gauge("events_stopped") == desk.read(DESK).json()["stopped"] == 1
    assert desk.do(f"/events/{id}/cancel").status_code == 200 and desk.gauge("events_stopped") == 0


def test_limits_are_those_of_the_running_program(desk):
    desk.send("pay", customer="counted", amount=40)
    with desk.edited("half an edit"):
        [limit], [by_key] = desk.read("/limits").json(), desk.do("/limits", key="counted").json()
    assert limit["bound"] == "5000" and [total["used"] for total in by_key["totals"]] == ["40"]
    assert by_key["totals"][0] in limit["totals"]


def test_the_audit_log_is_what_the_command_prints(desk):
    id = desk.send("pay", ASYNC, customer="=logged", amount=3).headers["location"].removeprefix("/events/")
    desk.end_of(f"/events/{id}")
    assert eventually(lambda: desk.read("/audit", event=id, since="1h").text).count("\n") == 1
    assert desk.read("/audit", format="text").text == desk.kavach("audit", "--format", "text").out
    [row] = csv.DictReader(desk.read("/audit", event=id, format="csv").text.splitlines())
    assert (row["event"], row["call"]) == (id, "Payments.refund")
    later = desk.read("/audit", since="2999-01-01")
    assert (later.status_code, later.text, later.headers.get("kavach-warning")) == (200, "", None)


def test_a_long_log_comes_whole_and_a_torn_line_is_named(desk):
    if desk.in_cluster:
        pytest.skip("a cluster's log is a table")
    log = desk.kavach.folder / "agents/Desk/audit.log"
    assert desk.do(f"{DESK}/pause").is_success and desk.do(f"{DESK}/resume").is_success
    before = log.read_text()
    log.write_text(before[:40] + "\n" + before + before.splitlines(keepends=True)[-1] * 1_200)
    reply = desk.read("/audit")
    log.write_text(before[:40] + "\n" + before)
    short = desk.read("/audit")
    log.write_text(before)
    assert reply.text.count("\n") == before.count("\n") + 1_200
    assert eventually(lambda: "is left out" in (desk.kavach.folder / "serve.log").read_text())
    assert "is left out" in short.headers["kavach-warning"]


def test_an_erased_value_is_in_no_file_and_no_reply_and_the_agent_goes_on(desk):
    value = "ada@example.com"
    id = desk.waiting(value)
    eventually(lambda: any(value in log.read_text() for log in desk.kavach.folder.glob("*.log")))
    printed = {log: len(log.read_text()) for log in desk.kavach.folder.glob("*.log")}  # the request, with its call
    refused = desk.do("/erase", name="customer", value=value)
    assert refused.status_code == 409 and id in refused.text and value not in refused.text
    desk.answer(f"{id}-1", approved=False)
    desk.end_of(f"/events/{id}")
    erased = desk.do("/erase", name="customer", value=value)
    assert erased.json()["events"] == [id] and value not in erased.text + desk.get(f"/events/{id}").text
    assert desk.acts()[-1] == ("operator.erase", "kim") and value not in desk.read("/audit").text
    assert desk.kavach("events").code == 0  # which would delete the `-wal` had the server lost its locks
    location = desk.send("pay", ASYNC, customer="afterwards", amount=600).headers["location"]
    assert "afterwards" in desk.kavach("events").out
    desk.do(f"{location}/cancel")
    files = [file for file in desk.kavach.folder.rglob("*") if file.is_file() and file not in printed]
    assert not any(value in log.read_text()[length:] for log, length in printed.items())
    assert [file for file in files if value.encode() in file.read_bytes()] == []


def test_an_erasure_that_leaves_the_value_somewhere_is_no_success(desk):
    if desk.in_cluster:
        pytest.skip("an agent in a cluster has no folder")
    desk.send("pay", customer="lee@example.com", amount=1)
    (copy := desk.kavach.folder / "agents/Desk/copy.txt").write_text("lee@example.com")
    reply = desk.do("/erase", name="customer", value="lee@example.com")
    copy.unlink()
    assert reply.status_code == 424 and reply.json()["erased"]["remains"][0]["place"].endswith("copy.txt")


def test_a_backup_stays_on_the_server_where_no_handler_reads_it(desk):
    first, second = [Path(desk.do("/backups").json()["file"]) for _ in range(2)]
    assert first != second and first.parent.samefile(desk.kavach.folder / "agents/.serve/backups")
    assert zipfile.ZipFile(first).testzip() is None and stat.S_IMODE(first.stat().st_mode) == 0o600
    assert desk.send("size", path=str(first)).status_code == 424
    assert desk.acts()[-1] == ("operator.backup", "kim")


def test_the_deploy_check_tries_the_source_on_disk(desk):
    id = desk.waiting("deployed")
    outlook = desk.read("/deploy-check").json()
    assert outlook["is_safe"] and [(each["id"], each["fate"]) for each in outlook["events"]] == [(id, "new")]
    with desk.edited(SOURCE.replace("Desk", "Till")):
        assert not desk.read("/deploy-check").json()["is_safe"]
    with desk.edited("fn main() { missing() }"):
        refused = desk.read("/deploy-check")
    assert refused.status_code == 409 and "main.kav:1" in refused.json()["detail"]
    assert desk.answer(f"{id}-1").status_code == 200 and desk.end_of(f"/events/{id}")["result"] == "paid 600"


def test_bad_input_is_refused_and_changes_nothing(desk):
    before = desk.acts()
    for status, method, path, body in [
        (404, "POST", "/agents/Nobody/pause", "{}"),
        (404, "GET", "/agents/Nobody/events", ""),
        (400, "POST", f"{DESK}/pause", "{"),
        (422, "POST", f"{DESK}/pause", "[]"),
        (422, "POST", f"{DESK}/pause", '{"reason": 1}'),
        (422, "POST", f"{DESK}/pause", r'{"reason": "\u0000"}'),
        (422, "POST", f"{DESK}/pause", '{"by": "someone else"}'),
        (404, "POST", "/events/Desk/cancel", ""),
        (404, "POST", f"/events/Desk-{10**30}/cancel", ""),
        (400, "GET", f"{DESK}/events?limit=0", ""),
        (400, "GET", f"{DESK}/events?after=7", ""),
        (400, "GET", f"{DESK}/events?after=Till-7", ""),
        (400, "GET", "/limits?key=ada", ""),
        (409, "POST", "/limits", '{"key": "nobody"}'),
        (400, "GET", "/audit?since=soon", ""),
        (400, "GET", "/audit?since=1h&since=2h", ""),
        (400, "GET", "/audit?event=17", ""),
        (400, "GET", "/audit?format=xml", ""),
        (404, "GET", "/audit?event=Desk-99999&format=csv", ""),
        (404, "GET", "/audit?agent=Nobody", ""),
        (400, "POST", "/erase?name=customer&value=x", ""),
        (422, "POST", "/erase", '{"name": "customer"}'),
        (422, "POST", "/erase", '{"name": "customer", "value": " "}'),
        (422, "POST", "/erase", '{"name": "a b", "value": "x"}'),
        (409, "POST", "/erase", '{"name": "custmer", "value": "nobody"}'),
        (422, "POST", "/backups", '{"file": "here.backup"}'),
    ]:
        reply = desk.ask(method, path, content=body)
        assert reply.status_code == status, (path, body, reply.text)
    assert desk.acts() == before and desk.read(DESK).json()["paused"] is None
