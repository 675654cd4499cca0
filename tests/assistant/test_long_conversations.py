"""What the turns of a stored conversation send and read, once it has outgrown its window."""

import random
import shutil
from contextlib import closing
from itertools import pairwise

import pytest

from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import MessageRow
from kavach.agents.stores.sqlite import SqliteStore
from kavach.ai.assistant import recall
from tests.ai.fake_server import fails, says
from tests.assistant.talking import CHAT, Model, is_summary, turns

IN_MEMORY = "use std.cli\n" + CHAT
PROGRAM = IN_MEMORY.replace("can Ai", 'settings AgentSettings(folder: "agents/Desk")\ncan Ai')


@pytest.fixture
def model(serve):
    model = Model()
    model.server = serve(model)
    return model


@pytest.fixture
def talk(kavach, model):
    return lambda sends, program=PROGRAM: kavach.run(program, "--", *sends).out.splitlines()


@pytest.fixture
def read(monkeypatch):
    """The messages that each read of the store gave."""
    read, messages = [], Conversations.messages
    monkeypatch.setattr(Conversations, "messages", lambda *given: read.append(messages(*given)) or read[-1])
    return read


def messages_in(exchange):
    body = exchange.body
    return body[body.rindex(b'"messages":[') : body.rindex(b"]")]


def test_a_summary_is_written_once_and_each_request_begins_with_the_last_until_the_next(talk, model):
    assert talk(turns(range(46)), IN_MEMORY) == ["ok"] * 46
    assert [text.count("turn 0 x") for text in model.summed_up] == [1, 0]
    assert "From turn 0 to turn" in model.last
    for before, after in pairwise(model.server.requests[1:]):
        if not is_summary(before.json) and not is_summary(after.json):
            assert messages_in(after).startswith(messages_in(before))


def test_a_new_process_sends_what_the_old_one_would_have_and_reads_no_more(talk, model, kavach, read):
    chance = random.Random(19)
    endings = ["", "", "read 50", "read 900", "fail", "y" * 900]
    sends = [f"{chance.choice([3000] * 5 + [9000])},bo,turn {n} {'x' * 90} {chance.choice(endings)}" for n in range(24)]
    talk(sends)
    in_one, model.bodies = model.bodies, []
    shutil.rmtree(kavach.folder / "agents")
    for start in range(0, len(sends), 5):
        talk(sends[start : start + 5])
    assert model.bodies == in_one and len(model.summed_up) > 1
    for body in model.bodies:
        blocks = [block for message in body["messages"] for block in message["content"] if isinstance(block, dict)]
        calls = [block["id"] for block in blocks if "id" in block]
        assert [block["tool_use_id"] for block in blocks if "tool_use_id" in block] == calls == [*dict.fromkeys(calls)]

    read.clear()
    talk(turns([24, 25], window=4000, size=1))
    with closing(SqliteStore(str(kavach.folder / "agents/Desk/store.db"))) as store:
        stored = [row.message for row in store.find(MessageRow)]
    assert len(read[0]) < len(stored) / 2 and len(read[1]) == 2
    assert all(any(send.split(",")[2] in text for text in stored) for send in sends)


@pytest.mark.parametrize(("most", "counts"), [(2**20, [2, 2, 2]), (100, [2, 4, 6])])
def test_a_process_keeps_a_view_only_while_it_has_room(talk, read, monkeypatch, most, counts):
    monkeypatch.setattr(recall, "_MOST_KEPT", most)
    talk(turns(range(4)), IN_MEMORY)
    assert list(map(len, read)) == counts


@pytest.mark.parametrize("trouble", [fails(400), says("")])
def test_a_history_of_many_windows_is_summed_up_once_though_a_piece_fails(talk, model, trouble):
    talk(turns(range(12), window=0, size=600))
    model.instead[3] = trouble
    failed, *rest = talk(turns(range(12, 15), size=1))
    assert failed.startswith("failed") and rest == ["ok", "ok"] and "From turn 0 to turn" in model.last
    assert [sum(f"turn {n} x" in text for text in model.summed_up) for n in range(4)] == [1] * 4
    assert [is_summary(body) for body in model.bodies[-3:]] == [True, False, False]


def test_a_turn_that_fails_after_its_summary_keeps_it(talk, model):
    talk(turns(range(6), window=0, size=400))
    assert talk(["3000,bo,fail", *turns([6], size=1)])[1] == "ok" and len(model.summed_up) == 1


def test_a_turn_whose_summary_fell_back_goes_on_with_the_fallback(talk, model):
    models = 'model: Model(name: "first", retries: 0, fallbacks: [Model(name: "second")]), tools:'
    model.instead[1] = fails(503)
    assert talk(turns(range(6), size=400), IN_MEMORY.replace("tools:", models)) == ["ok"] * 6
    assert [body["model"] for body in model.bodies[-3:]] == ["first", "second", "second"]


def test_a_turn_with_a_small_window_does_not_cost_a_large_one_its_messages(talk, model):
    talk([*turns(range(8), window=9000, size=600), *turns([8], size=1)])
    assert "turn 0 x" not in model.last
    summaries = len(model.summed_up)
    for window, is_whole in [(9000, True), (3000, False), (5000, False), (0, True)]:
        talk(turns([9], window, size=1))
        assert ("turn 0 x" in model.last, len(model.summed_up)) == (is_whole, summaries)


def test_a_larger_window_does_not_sum_up_a_long_past_again(talk, model):
    assert talk([*turns(range(10), size=1900), *turns([10], window=7000)], IN_MEMORY) == ["ok"] * 11
    assert not any(map(is_summary, model.bodies[-2:]))


def test_a_model_whose_context_is_not_known_overflows_once(talk, model):
    program = PROGRAM.replace("Window(max_chars: window)", "Window()")
    program = program.replace("can Ai", 'model Model(name: "m")\ncan Ai')
    talk(turns(range(8)), program)
    model.on_turn = fails(400, "prompt is too long")
    assert talk(turns([8, 9]), program) == ["ok", "ok"] and "turn 0 x" not in model.last
    assert not any(map(is_summary, model.bodies[-2:]))


def test_a_stored_summary_holds_no_secret(talk, model, kavach):
    program = PROGRAM.replace("agent Desk {", "agent Desk(secret key: String) {")
    model.instead[1] = says("The key is k-9731842.")
    talk(turns(range(7), size=400), program.replace("start()", 'start(key: "k" + "-9731842")'))
    assert "The key is <secret>" in model.last
    assert b"k-9731842" not in (kavach.folder / "agents/Desk/store.db").read_bytes()
