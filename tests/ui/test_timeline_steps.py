"""The steps of a timeline, as the page gets them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.agents.masking import Masks
from kavach.agents.stores.origins import Origin
from kavach.ai.assistant.tools import shortened
from kavach.host.serve.problems import Problem
from kavach.host.ui import timeline
from kavach.host.ui.access import Person
from kavach.host.ui.stores import Stores
from kavach.observe.timelines.changes import Asked, Began
from kavach.observe.timelines.file import TimelineFile
from kavach.observe.timelines.texts import Texts
from kavach.project.project import find_project
from tests import desk
from tests.ai.fake_server import FakeServer, fails, hangs, says
from tests.assistant.test_on_the_wire import replies
from tests.mcp.conftest import rough  # noqa: F401
from tests.ui.test_timeline_view import use

OWNER = Person("pat", None, watches=True)


def read(kavach, work, *args, person=OWNER, id="Desk-1", folder="agents/Desk"):
    with closing(Stores(find_project(str(kavach.folder)), None, [str(kavach.folder / folder)], False)) as stores:
        return json.loads(json.dumps(work(stores, person, id, *args), default=str))


def polled(kavach, seen="", replies=None, **who):
    return read(kavach, timeline.timeline, seen, replies or timeline.Replies(), **who)


def outline(kavach, **who):
    """Each step as its name and its state, indented below the one that it is part of."""
    try:
        steps = polled(kavach, **who)["steps"]
    except Problem:
        return []

    def below(key, depth):
        inside = [step for step in steps if step.get("parent", "") == key]
        for step in sorted(inside, key=lambda step: (step["began"], step["run"], step["order"])):
            name = step.get("waits_for") or step.get("name") or step["kind"]
            yield f"{'  ' * depth}{name} {step.get('state', '')}".rstrip()
            yield from below(step["key"], depth + 1)

    return list(below("", 0))


def steps(kavach, kind, **who):
    return [step for step in polled(kavach, **who)["steps"] if step["kind"] == kind]


def project(kavach, model, source):
    ai = f'[ai]\nprovider = "anthropic"\nmodel = "claude-haiku-5-5"\napi_url = "{model.url}"\n'
    kavach.write({"kavach.toml": ai, ".env": "ANTHROPIC_API_KEY=key-0123456789\n", "src/main.kav": source})


def agent(body, can="Ai", uses="", rules=""):
    handler = f"on job() -> String ! Error {{\n{body}\n}}"
    return f"{uses}\nagent Desk {{\ncan {can}\n{rules}\n{handler}\n}}\nprint(try Desk.start().job())"


def test_a_fallback_is_named_and_a_try_that_was_turned_away_costs_nothing(kavach):
    with FakeServer(fails(429), fails(429), says("Hello")) as model:
        place = f'api_url: "{model.url}", api_key_env: "ANTHROPIC_API_KEY"'
        other = f'Model(name: "claude-sonnet-5-5", {place})'
        first = f'Model(name: "claude-haiku-5-5", retries: 1, {place}, fallbacks: [{other}])'
        project(kavach, model, agent(f'try ask<String>("Hi", model: {first})'))
        assert kavach("run") == (0, "Hello\n", "")
    assert outline(kavach) == ["Ai.ask failed", "  try failed", "  try failed", "Ai.ask done"]
    first, second = steps(kavach, "model")
    assert (first["status"], "use" in first, second["in_place_of"]) == (429, False, "claude-haiku-5-5")
    used = polled(kavach)["event"]["use"]
    assert (used["tokens"], used["estimated"], used["unknown"]) == (18, 0, 0)


def test_a_request_that_a_crash_cut_off_stays_beside_its_repeat_and_is_charged(kavach):
    source = agent('const _ = try ask<String>("One")\ntry ask<String>("Two")')
    with FakeServer(says("1"), hangs, says("2")) as model:
        project(kavach, model, source)
        with desk.running(kavach):
            desk.eventually(lambda: len(model.requests) == 2 and outline(kavach) == ["Ai.ask done", "Ai.ask running"])
        assert outline(kavach) == ["Ai.ask done", "Ai.ask cut_off"]
        assert kavach("run").out == "2\n"
    assert outline(kavach) == ["Ai.ask done", "Ai.ask cut_off", "resumed", "Ai.ask done"]
    used = polled(kavach)["event"]["use"]
    assert (used["tokens"], used["estimated"], used["unknown"]) == (18 + 2 + 18, 1, 0)


def test_a_replay_shows_no_tool_twice_and_one_wait_for_a_person(kavach):
    tools = 'Tool.of((n: Int) => n + 1, name: "next"), Tool.of(() => "", name: "send") with { needs_approval: "boss" }'
    body = f'(try Assistant(instructions: "Go on.", tools: [{tools}]).run<String>("Go.")).output'
    before = ["instructions", "Ai.ask done", "next done", "Ai.ask done"]
    with FakeServer(replies(use("a", "next", n=1)), replies(use("b", "send")), says("Done.")) as model:
        project(kavach, model, agent(body, uses="use std.assistant"))
        waiting = [*before, "send waiting", "  tool.send waiting", "    person waiting"]
        with desk.running(kavach):
            desk.eventually(lambda: outline(kavach) == waiting and steps(kavach, "wait")[0]["key"] != "Desk-1-3")
        assert outline(kavach) == waiting
        other, boss = Person("lee", ["legal"], watches=False), Person("bo", ["boss"])
        assert (outline(kavach, person=other), steps(kavach, "wait", person=boss)[0]["request"]) == ([], "Desk-1-3")
        assert kavach("approve", "Desk-1-3", "--as", "bo").code == 0
        assert kavach("run").out == "Done.\n"
    after = [line for line in outline(kavach) if line != "resumed"]  # which it lacks if it had been parked
    assert after == [*before, "send done", "  tool.send done", "    person done", "Ai.ask done"]
    ((answer,),) = [step["answers"] for step in steps(kavach, "call")]
    assert (answer["by"], answer["at"]) == ("bo", steps(kavach, "wait")[0]["ended"])


def test_a_call_in_doubt_and_its_settling(kavach):
    desk.project(kavach, rules="")
    kavach.write({"stall": ""})
    with desk.running(kavach):
        desk.eventually(lambda: desk.paid(kavach) and outline(kavach) == ["Pay.send running"])
    assert [step["doubt"] for step in steps(kavach, "call")] == [{"is_open": True, "request": "Desk-1-1"}]
    assert kavach("settle", "Desk-1-1", "--result", '"paid 400"', "--as", "olga").code == 0
    (doubt,) = [step["doubt"] for step in steps(kavach, "call")]
    assert (doubt["answer"], doubt["who"]) == ("happened", "olga")
    assert kavach("run").out == "paid 400\n"
    assert outline(kavach) == ["Pay.send cut_off", "resumed", "Pay.send done"]
    assert [(s.get("verdict_kind"), "doubt" in s) for s in steps(kavach, "call")] == [(None, True), ("settled", False)]


def test_a_pause_and_a_cancel(kavach):
    desk.project(kavach, rules="", main='pay(desk, "ada", 1)')
    assert (kavach("run").code, kavach("pause", "Desk").code) == (0, 0)
    with desk.running(kavach) as child:
        desk.eventually(lambda: outline(kavach, id="Desk-2") == ["Pay.send waiting", "  operator waiting"])
        assert kavach("events", "cancel", "Desk-2", "--as", "olga").code == 0
        child.wait(desk.PATIENCE)
    assert outline(kavach, id="Desk-2") == ["Pay.send cancelled", "  operator cancelled"]
    assert polled(kavach, id="Desk-2")["event"]["is_cancelled"]


def test_states_signals_and_turns(kavach):
    source = """
    use std.agents
    agent Desk {
        can Clock
        state seen: [String: Int]
        on wait(key: String) -> Int? in turn by key { agents.wait_for<Int>(key, within: 1.hours) }
        on late(key: String) -> Int? in turn by key { agents.wait_for<Int>("never", within: 0.ms) }
        on tell(key: String) {
            seen.set(key, 7)
            agents.signal(key, 7)
        }
    }
    const desk = Desk.start()
    const sends = [spawn desk.wait("a"), spawn desk.late("a")]
    try desk.tell("b")
    try desk.tell("a")
    for each in sends { print(try each.wait()) }
    """
    kavach.write({"kavach.toml": "", "src/main.kav": source})
    assert kavach("run") == (0, "7\nnone\n", "")
    ids = {polled(kavach, id=f"Desk-{n}")["event"]["shown"][:9]: f"Desk-{n}" for n in range(1, 5)}
    assert outline(kavach, id=ids["Desk.wait"]) == ["Clock.wait_for done"]
    assert outline(kavach, id=ids["Desk.late"]) == ["turn done", "Clock.wait_for done"]
    assert steps(kavach, "timer", id=ids["Desk.late"])[0]["timed_out"]
    assert outline(kavach, id=ids["Desk.tell"]) == ["state.seen.set done", "agents.signal done"]


@pytest.mark.parametrize(
    ("token", "person", "said"),
    [
        (Origin.SCHEDULE, OWNER, {"origin": "schedule"}),
        (Origin.WEBHOOK, OWNER, {"origin": "webhook"}),
        (Origin.MAILBOX, OWNER, {"origin": "mailbox"}),
        ("shop", OWNER, {"sender": "shop"}),
        ("shop", Person("ada", ["finance"]), {}),
    ],
)
def test_what_woke_an_event(kavach, token, person, said):
    kavach.write({"kavach.toml": "", "agents/Desk/lock": ""})
    with closing(TimelineFile.create(str(kavach.folder / "agents/Desk"))) as file:
        file.write([Began(1, "Desk-1", "Desk.job()", 1, True, token=token), Asked(1, "finance")], 9)
    event = polled(kavach, person=person)["event"]
    assert {name: event[name] for name in ("origin", "sender") if name in event} == said


def test_a_long_result_keeps_both_ends_and_steps_past_the_bound_are_counted(kavach):
    body = 'for _ in 0..610 { const _ = Pay.send(to, 1) catch _ => "" }\n"a{"-".repeat(5_000)}z"'
    desk.project(kavach, rules="limit Pay.send { amount < 0 }", settings="journal: false", body=body)
    assert kavach("run").code == 0
    event, result = polled(kavach)["event"], read(kavach, timeline.result_of)
    assert (event["steps"], event["missing"]) == (610, 10)
    assert (result["text"][0], result["left_out"], result["end"][-1]) == ("a", 1_002, "z")


def test_a_request_in_flight_shows_with_its_tries_after_any_number_of_steps(kavach):
    body = 'for _ in 0..650 { const _ = env("NO") catch _ => "" }\ntry ask<String>("Go")'
    with FakeServer(fails(500), hangs) as model:
        project(kavach, model, agent(body, "Ai, Env"))
        with desk.running(kavach):
            desk.eventually(lambda: outline(kavach)[-3:] == ["Ai.ask running", "  try failed", "  try running"])
            event = polled(kavach)["event"]
    assert (event["steps"], event["missing"], event["use"]["unknown"]) == (651, 51, 1)


@pytest.mark.parametrize("rule", ["tokens <= 90_000 per day", "held <= 1"])
def test_a_request_that_a_limit_holds_back_waits_for_room_and_does_not_run(kavach, rule):
    body = '(try ["One", "Two"].parallel_map(text => try ask<String>(text))).join("")'
    with FakeServer(hangs) as model:
        project(kavach, model, agent(body, rules=f"limit Ai {{ {rule} }}"))
        with desk.running(kavach):
            desk.eventually(lambda: outline(kavach) == ["Ai.ask running", "Ai.ask waiting", "  room waiting"])


def test_an_mcp_tool_has_its_gated_call_below_it(kavach, rough):  # noqa: F811
    body = f'(try Assistant(tools: try mcp.tools({rough()})).run<String>("Go.")).output'
    with FakeServer(replies(use("a", "shop_echo", text="hi")), says("Done.")) as model:
        project(kavach, model, agent(body, "Ai, Mcp", "use std.assistant\nuse std.mcp"))
        assert kavach("run").out == "Done.\n"
    assert outline(kavach) == ["Mcp.list done", "Ai.ask done", "shop_echo done", "  Mcp.call done", "Ai.ask done"]
    (tool,) = steps(kavach, "tool")
    assert read(kavach, timeline.step_of, tool["key"])["parts"][1] == {"name": "result", "text": "hi"}


def test_a_poll_gets_only_the_steps_that_have_changed(kavach):
    desk.project(kavach, body="for n in 0..50 { const _ = try Pay.send(to, n) }\ntry Pay.send(to, amount)")
    replies = timeline.Replies()
    with desk.running(kavach) as child:
        desk.eventually(lambda: outline(kavach)[50:] == ["Pay.send waiting", "  person waiting"])
        first = polled(kavach, replies=replies)
        assert kavach("approve", "Desk-1-51", "--as", "pat").code == 0
        assert desk.output(child) == "paid 400\n"
    second = polled(kavach, first["stamp"], replies)
    assert [(step["kind"], step["state"]) for step in second["steps"]] == [("call", "done"), ("wait", "done")]
    assert polled(kavach, second["stamp"], replies) == {"stamp": second["stamp"]}
    assert len(polled(kavach, "unknown", replies)["steps"]) == 52


def test_no_secret_is_left_where_a_providers_error_or_a_tools_result_was_cut(kavach, monkeypatch):
    monkeypatch.setenv("PIN", pin := "pin-9876543210")
    tool = 'Tool.of(() => pin.repeat(9), name: "pin") with { max_output_chars: 65 }'
    body = f'const pin = try env("PIN")\n(try Assistant(tools: [{tool}]).run<String>("Go.")).output'
    with FakeServer(fails(500, "x" * 1_990 + pin), replies(use("a", "pin")), says("Done.")) as model:
        project(kavach, model, agent(body, "Ai, Env", "use std.assistant"))
        assert kavach("run").out == "Done.\n"
    stored = b"".join([path.read_bytes() for path in (kavach.folder / "agents/Desk").glob("timelines*")])
    assert b"<env PIN>" in stored
    assert not any(pin[at : at + 4].encode() in stored for at in (0, 1, 2))
    assert b"3210<env" not in stored


@settings(max_examples=60, derandomize=True)
@given(st.integers(0, 40), st.integers(0, 40), st.integers(35, 90))
def test_a_cut_at_any_place_leaves_no_piece_of_a_secret(before, after, most):
    (masks := Masks()).add(secret := "QWERTYUIOPASDFGHJKLZ")
    text = "x" * before + secret + "y" * after
    for cut in (shortened(text, most), text[: most - 30] + "..."):
        hidden = Texts(masks).hide(cut)
        assert not any(secret[at : at + 3] in hidden for at in range(len(secret) - 2))


@pytest.mark.parametrize("format", ["format_1", "format_2"])
def test_old_timelines_show_with_their_texts(kavach, format):
    shutil.copytree(Path(__file__).with_name(format), kavach.folder / "agents/Desk")
    kavach.write({"kavach.toml": ""})
    first = polled(kavach)["steps"][0]
    assert (first["kind"], first["state"]) == ("call", "done")
    assert [part["name"] for part in read(kavach, timeline.step_of, first["key"])["parts"]] == ["shown", "result"]
    assert "value" in read(kavach, timeline.result_of)


@pytest.mark.parametrize("id", ["Desk-99", "Other-1", "Desk", "Desk-" + "9" * 30, "Desk-١"])  # noqa: RUF001
def test_an_id_that_names_no_timeline(kavach, id):
    shutil.copytree(Path(__file__).with_name("format_1"), kavach.folder / "agents/Desk")
    kavach.write({"kavach.toml": ""})
    with pytest.raises(Problem, match="no timeline"):
        polled(kavach, id=id)
