"""What someone at the command line sees."""

import pytest

from tests.ai.fake_server import hangs, says


def test_a_missing_key_says_what_to_do(kavach, serve, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", serve(says("7")).url)  # so that nothing could leave this machine
    monkeypatch.setenv("KAVACH_AI_URL", "https://model.invalid")
    code, _, printed = kavach.run('print(try ask<Int>("How many?"))')
    assert code == 1
    assert printed.startswith('error: NoKey(variable: "ANTHROPIC_API_KEY")\nhint: set ANTHROPIC_API_KEY in')


def test_a_run_that_ends_while_a_request_is_open_ends_quietly(kavach, serve):
    serve(hangs)
    source = 'const slow = spawn ask<Int>("How many?") within 500.ms\nprint(slow.wait() catch 0)'
    kavach.write({"main.kav": source})
    assert kavach.process("run", "main.kav") == (0, "0\n", "")


def test_a_process_that_ends_right_after_a_reply_ends_cleanly(kavach, serve):
    """The transport's thread races with the exit, so one run proves little."""
    serve(says("7"))
    kavach.write({"main.kav": 'print(try ask<Int>("How many?"))'})
    assert {kavach.process("run", "main.kav") for _ in range(8)} == {(0, "7\n", "")}


@pytest.mark.parametrize(
    ("steps", "body", "complaint"),
    [
        ("ai.reply(1), ai.reply(2)", 'assert try ask<Int>("A") == 1', "1 step that no request used, from step 2"),
        ('ai.text("hm")', 'assert try ask<Int>("A") == 1', "has 1 step, and none for request 2"),
        ("", 'const task = spawn ask<Int>("A")\nconst _ = task.wait() catch 0', "has 0 steps, and none for request 1"),
    ],
)
def test_a_script_must_be_used_up_exactly(kavach, steps, body, complaint):
    kavach.write({"main.kav": f'use std.ai\ntest "t" with Ai = ai.Script([{steps}]) {{\n{body}\n}}'})
    code, out, err = kavach("test", "main.kav")
    assert code == 1
    assert complaint in out + err
