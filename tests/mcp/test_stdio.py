import json
import signal
import time

import pytest

pytestmark = pytest.mark.sandbox

NAMES = "shop_echo shop_fail shop_die shop_hang shop_env"
ECHO = 'show("echo", ["text": "hi"])'


@pytest.mark.parametrize("habit", ["plain", "noisy"])
def test_every_page_and_a_call_share_one_process(use, rough, habit):
    assert use(rough(habit), f"names(); {ECHO}") == [NAMES, "hi"]
    assert rough.noted("requests").count("initialize") == 1


def test_results_and_failures(use, rough):
    body = 'show("data", ["n": [1, 2.5]]); show("fail", [:]); show("other", [:]); show("echo", [1]); '
    assert use(rough(), body + f'show("nonsense", [:]); show("cut", [:]); {ECHO}') == [
        '{"n":[1,2.5]}',
        'Failed(tool: "fail", message: "no such order")',
        'Failed(tool: "other", message: "no such thing")',
        'Failed(tool: "echo", message: "the arguments must be a JSON object")',
        'Unknown(message: "`nonsense` of `shop` may have run, but its answer does not follow the protocol")',
        "half \ufffd",
        "hi",
    ]


def test_calls_at_once_get_their_own_answers(use, rough):
    body = 'print((0..40).parallel_map(n => (server.call("echo", ["text": "{n}"]) catch _ => Json.Null).text() ?? ""))'
    assert use(rough(), body) == [json.dumps([str(n) for n in range(40)])]
    assert rough.noted("requests").count("initialize") == 1


def test_a_child_gets_only_what_it_is_given(use, rough, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-not-for-children")
    monkeypatch.setenv("MY_OWN_KEY", "nor-this")
    (tmp_path / "inner").mkdir()
    seen = json.loads(use(rough(more=', env: ["GIVEN": "yes"], cwd: "inner"'), 'show("env", [:])')[0])
    assert (seen["GIVEN"], seen["cwd"]) == ("yes", str(tmp_path / "inner"))
    assert "PATH" in seen and not {"ANTHROPIC_API_KEY", "MY_OWN_KEY"} & set(seen)


def test_a_dead_server_fails_its_calls_until_it_is_listed_again(use, rough):
    why = "its process ended with status 1, after writing: out of cheese <secret>"
    server = rough(more=', env: ["PASSWORD": "swordfish-1"]')
    assert use(server, f'show("die", [:]); {ECHO}; names(); {ECHO}') == [
        f'Unknown(message: "`die` of `shop` may have run, but {why}")',
        f'Unavailable(server: "shop", message: "{why}")',
        NAMES,
        "hi",
    ]


def test_a_call_that_hangs(use, rough):
    assert use(rough() + " with { timeout: 2.seconds }", 'show("hang", [:])') == [
        'Unknown(message: "`hang` of `shop` may have run, but no answer came within 2 seconds")'
    ]


def test_a_line_without_end(use, rough):
    assert "it wrote a line of more than 32 MB" in use(rough(), 'show("flood", [:])')[0]


@pytest.mark.parametrize(
    ("habit", "more", "why"),
    [
        ("circles", "", "its list of tools goes round in a circle"),
        ("broken", "", "its process ended with status 1, after writing: cannot read settings.ini"),
        ("plain", ', cwd: "nowhere"', "there is no folder `nowhere` to start it in"),
        ("plain", ', env: ["A=B": ""]', "no variable's name an `=`"),
    ],
)
def test_a_server_that_gives_no_list(use, rough, habit, more, why):
    line = use(rough(habit, more), "names()")[0]
    assert line.startswith("Unavailable(") and why in line


def test_a_server_that_never_answers_and_ignores_sigterm(use, rough):
    line = use(rough("mute") + " with { timeout: 1.seconds }", ECHO)[0]
    assert line == 'Unavailable(server: "shop", message: "no answer came within 1 seconds")'


def test_a_missing_program(use):
    assert "there is no program `no-such-server -x`" in use('McpServer.stdio("a", "no-such-server -x")', "names()")[0]


def test_a_dry_run_starts_nothing(use, rough):
    assert use(rough(), f"names(); {ECHO}", "--dry-run")[0] == "shop_tool"
    assert rough.noted("started") == []


def test_a_signal_ends_the_server_too(kavach, rough):
    kavach.write({"main.kav": f'use std.mcp\nfn main() ! Error {{ print(try {rough()}.call("hang")) }}'})
    with kavach.start("run", "main.kav") as child:
        while "tools/call" not in rough.noted("requests") and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(signal.SIGTERM)
        _, err = child.communicate(timeout=60)
    assert child.returncode == 143 and "Traceback" not in err
