import json
import re
from pathlib import Path
from random import Random

import pytest

from kavach.project.problems import BadInput
from kavach.testing.recording_file import load, outcome_of
from tests.ai.fake_server import fails, hangs, says

FIXTURES = Path(__file__).parent / "fixtures"
KEY = "sk-ant-not-a-real-key"
ASK = 'print(try ask<Int>("How many?"))'


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


def write_test(kavach, body):
    kavach.write({"main.kav": f'use std.ai\ntest "a/b" with Ai = ai.Recorded() {{\n{body}\n}}'})


def recorded(kavach):
    [path] = (kavach.folder / "recordings" / "main").iterdir()
    return path.read_text()


async def doubles(exchange):
    exchange.say(str(2 * int(re.search(r"Double (\d+)", exchange.body.decode())[1])))


def test_concurrent_asks_replay_in_any_order_with_no_key(kavach, serve, monkeypatch):
    server = serve(doubles)
    body = 'assert try {}.parallel_map(n => try ask<Int>("Double {{n}}")) == {}'
    write_test(kavach, body.format([1, 2, 3], [2, 4, 6]))
    assert "hint: run `kavach test --record`" in kavach("test", "main.kav").err
    assert kavach("test", "main.kav", "--record") == (0, "1 passed, 0 failed\n", "")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    write_test(kavach, body.format([3, 1, 2], [6, 2, 4]))
    assert kavach("test", "main.kav") == (0, "1 passed, 0 failed\n", "")
    write_test(kavach, body.format([3, 1], [6, 2]))
    assert "has 1 exchange that no request used" in kavach("test", "main.kav").err
    assert len(server.requests) == 3


def test_equal_requests_go_back_to_their_own_tasks(kavach, serve):
    serve(says("1"), says("2"))
    source = """use std.time
        fn later(ms: Int) -> Int ! AiError {{ time.sleep(ms.ms)\ntry ask<Int>("Pick") }}
        print(try {}.parallel_map(ms => try later(ms)))"""
    first = kavach.run(source.format([0, 20]), "--record", "r.json")
    assert first.out in ("[1, 2]\n", "[2, 1]\n")
    assert kavach.run(source.format([20, 0]), "--replay", "r.json") == first


def test_a_changed_prompt_fails_with_a_diff_even_if_it_is_caught(kavach, serve):
    serve(says("7"))
    body = 'const task = spawn ask<Int>("Count the\\n{}\\nplease")\nconst _ = task.wait() catch 0'
    write_test(kavach, body.format("cats"))
    assert kavach("test", "main.kav", "--record").code == 0
    write_test(kavach, body.format("dogs"))
    code, _, err = kavach("test", "main.kav")
    assert code == 1
    assert '-"cats",\n    +"dogs",' in err


@pytest.mark.parametrize("step", [says("8"), fails(503), fails(401), None])
def test_a_failed_recording_keeps_the_old_file(kavach, serve, monkeypatch, step):
    server = serve(says("7"), step or says("7"))
    write_test(kavach, 'assert (ask<Int>("How many?") catch 7) == 7')
    kavach("test", "main.kav", "--record")
    before = recorded(kavach)
    if step is None:  # no key, which only a server on another machine needs
        monkeypatch.setenv("HTTPS_PROXY", server.url)  # so that nothing could leave this one
        monkeypatch.setenv("KAVACH_AI_URL", "https://model.invalid")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
    code, _, err = kavach("test", "main.kav", "--record")
    assert (code, recorded(kavach)) == (1, before)
    assert "was not written" in err


def test_keys_and_secrets_stay_out_and_may_differ_later(kavach, serve, monkeypatch):
    server = serve(says(f"{KEY} and hunter-two"))
    monkeypatch.setenv("PASSWORD", "hunter-two")
    write_test(kavach, 'const word = try env("PASSWORD")\nassert (try ask<String>("Rate {word}")).contains(" and ")')
    assert kavach("test", "main.kav", "--record").code == 0
    assert not [text for text in (KEY, "hunter-two", server.url) if text in recorded(kavach)]
    monkeypatch.setenv("PASSWORD", "another-one")
    assert kavach("test", "main.kav").code == 0


def test_two_recorded_tests_cannot_share_a_name(kavach):
    kavach.write({"main.kav": "use std.ai\n" + 'test "a" with Ai = ai.Recorded() { assert true }\n' * 2})
    assert "needs a name that no other test" in kavach("test", "main.kav", "--record").err


def test_a_run_is_replayed_and_a_failed_one_is_set_aside(kavach, serve):
    serve(says("7"), says("no"))
    assert kavach.run(ASK, "--record", "r.json") == (0, "7\n", "")
    assert kavach.run(ASK, "--record", "r.json").code == 1
    assert kavach.run(ASK, "--replay", "r.json") == (0, "7\n", "")
    assert "InvalidOutput" in kavach.run(ASK, "--replay", "r.json.failed").err
    code, _, err = kavach.run(ASK.replace("many", "few"), "--replay", "r.json")
    assert (code, err.count('+"How few?"')) == (1, 1)


def test_a_request_that_was_given_up_is_given_up_again(kavach, serve):
    serve(hangs)
    source = 'const slow = spawn ask<Int>("How many?") within 200.ms\nprint(slow.wait() catch 0)'
    assert kavach.run(source, "--record", "r.json") == kavach.run(source, "--replay", "r.json") == (0, "0\n", "")


@pytest.mark.parametrize("path", ["main.kav", "missing/r.json", "."])
def test_a_bad_destination_is_refused_before_any_request(kavach, serve, path):
    server = serve(says("7"))
    assert kavach.run(ASK, "--record", path).code == 1
    assert (server.requests, (kavach.folder / "main.kav").read_text()) == ([], ASK)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "it is not JSON"),
        ("[]", "it needs `kavach_recording`"),
        ('{"kavach_recording": 2, "exchanges": []}', "has format 2"),
        ('{"kavach_recording": 1, "exchanges": [{"request": 1}]}', "exchange 1 of `r.json` is damaged"),
    ],
)
def test_a_bad_recording_is_named(kavach, text, complaint):
    kavach.write({"r.json": text})
    code, _, err = kavach.run(ASK, "--replay", "r.json")
    assert code == 1
    assert complaint in err


@pytest.mark.parametrize("resave", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_recording_of_format_1_still_replays(kavach, resave):
    """Never record this fixture again: it stands for the files that users keep."""
    text = (FIXTURES / "format_1.json").read_text(encoding="utf-8")
    assert json.loads(text)["kavach_recording"] == 1
    kavach.write({"r.json": resave(text)})
    printed = kavach.run((FIXTURES / "format_1.kav").read_text(), "--replay", "r.json")
    assert printed == (0, "नमस्ते\nPune\n7\nIt is 31 degrees.\n[[0.5, -1.0]]\n12\n", "")


def test_a_variable_is_kept_by_name_and_a_revealed_secret_not_at_all(kavach, serve, monkeypatch):
    serve(says("400"))
    monkeypatch.setenv("MOST", "400")
    source = """type Login { secret word: String }
        const most = reveal(try env("MOST"))
        print(try ask<Int>("At most {most}, says {reveal(Login(word: "hunter22").word)}"))"""
    assert kavach.run(source, "--record", "r.json") == (0, "400\n", "")
    assert "At most <secret MOST>, says <secret>" in (kavach.folder / "r.json").read_text()
    assert "400" not in (kavach.folder / "r.json").read_text()
    assert kavach.run(source, "--replay", "r.json") == (0, "400\n", "")


def test_a_damaged_recording_can_be_recorded_again(kavach, serve):
    serve(says("1"), says("2"))
    assert kavach.run(ASK, "--record", "r.json").code == 0
    kavach.write({"r.json": (kavach.folder / "r.json").read_text()[:60]})
    assert kavach.run(ASK, "--record", "r.json") == kavach.run(ASK, "--replay", "r.json") == (0, "2\n", "")


def places(tree):
    for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_any_damage_is_refused_or_leaves_usable_answers(tmp_path):
    random, path, refused = Random(1), tmp_path / "r.json", 0
    for _ in range(400):
        tree = json.loads((FIXTURES / "format_1.json").read_text())
        holder, key = random.choice(list(places(tree)))
        holder[key] = random.choice([None, -1, 1e999, "", "x", [], [[]], {}, {"a": 1}, True])
        path.write_text(json.dumps(tree))
        try:
            exchanges = load(str(path), "record it")
        except BadInput as bad:
            assert "r.json" in bad.problem.message
            refused += 1
        else:
            assert all(outcome_of(each) is not None or not each.outcome for each in exchanges)
    assert 0 < refused < 400
