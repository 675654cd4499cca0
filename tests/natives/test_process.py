import os
import signal
import subprocess

import pytest

# Holds the pipe `alive` open from a grandchild, so the pipe reaches its end only when the whole group is dead.
FAMILY = 'process.run("sh", ["-c", "(echo started; sleep 600) > alive & wait"])'


@pytest.fixture
def alive(tmp_path):
    os.mkfifo(tmp_path / "alive")
    return tmp_path / "alive"


def test_the_child_gets_no_provider_key(kavach, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "IN_MODEL", "IN_CONST", "IN_WITH", "IN_AGENT", "OTHER"):
        monkeypatch.setenv(name, "marker")
    result = kavach.run("""
        use std.process
        const variable = "IN_CONST"
        fn models() -> [Model] {
            const first = Model(name: "claude-haiku-5-5", api_key_env: "IN_MODEL")
            [first with { api_key_env: "IN_WITH" }, Model(name: "claude-haiku-5-5", api_key_env: variable)]
        }
        agent Desk { model Model(name: "claude-haiku-5-5", api_key_env: "IN_AGENT") }
        const seen = try process.run("env", env: ["GIVEN": "marker"]).stdout
        print(seen.lines().filter(.ends_with("=marker")).sort())
    """)
    assert (result.out, result.err) == ('["GIVEN=marker", "OTHER=marker"]\n', "")


def test_other_tasks_run_and_a_cancel_kills_the_whole_group(kavach, alive):
    os.mkfifo(alive.with_name("ready"))
    source = f"""
        use std.fs
        use std.process
        const child = spawn {FAMILY}
        print(try fs.read_text("ready"))
        child.cancel()
        print(child.wait().stdout catch e => String(e))
        print(try fs.read_text("ready"))
    """
    kavach.write({"main.kav": source})
    with kavach.start("run", "main.kav") as run, alive.open() as pipe:
        assert pipe.readline() == "started\n"
        alive.with_name("ready").write_text("cancel")
        assert pipe.read() == ""
        alive.with_name("ready").write_text("end")
        assert run.communicate() == ("cancel\nthe task was cancelled\nend\n", "")


def test_a_signal_kills_the_child_and_runs_the_hook_inside_its_grants(kavach, alive):
    source = f"""
        use std.cli
        use std.fs
        use std.process
        fn prepare() uses Console, Fs("./data") {{ cli.on_interrupt(() => print(fs.exists("main.kav"))) }}
        prepare()
        print(try {FAMILY})
    """
    kavach.write({"main.kav": source})
    with kavach.start("run", "main.kav") as run, alive.open() as pipe:
        assert pipe.readline() == "started\n"
        run.send_signal(signal.SIGTERM)
        assert pipe.read() == ""
        assert (*run.communicate(), run.returncode) == ("false\n", "", 143)


def test_the_child_does_not_read_our_input_and_odd_arguments_become_text(kavach):
    source = (
        'use std.cli\nuse std.process\nuse std.term\nprint((try process.run("cat").stdout, term.prompt(), cli.args()))'
    )
    kavach.write({"main.kav": source})
    with kavach.start("run", "main.kav", "--", b"caf\xe9", stdin=subprocess.PIPE) as run:
        assert run.communicate("mine\n") == ('("", "mine", ["caf\ufffd"])\n', "")
