import pytest

from kavach.natives.workspace.shell import starts_with_words
from tests.durability.project import until
from tests.locks import is_locked
from tests.workspace.driving import drive


def shell(command):
    return "shell", {"command": command}


@pytest.mark.parametrize(
    "command", ["git log", "  git   log -3\n", "'git' \"log\" *.py", "git log --grep 'a; $(b) > c'", "git log HEAD~2 é"]
)
def test_a_plain_command_matches(command):
    assert starts_with_words(command, "git log")


@pytest.mark.parametrize(
    "rest",
    [
        *["s", "-x", "*", "''x", "\u00a0x", "\rx"],
        *["; x", " && x", " || x", " | x", " & x", " &", "\nx", " \\\nx", " # '\nx\n'", " \\'; x \\'", " 'open"],
        *[" $(x)", " `x`", ' "$(x)"', ' "`x`"', " $HOME", " ${x}", " $'x'", " <(x)", " (x)", " {a,b}"],
        *[" > x", " >> x", " < x", " 2>&1", " <<x"],
    ],
)
def test_anything_else_does_not(rest):
    assert not starts_with_words("git log" + rest, "git log")


def test_the_prefix_must_come_first_and_hold_a_word():
    assert not any(starts_with_words(command, "git log") for command in ("git", "A=1 git log", "./git log"))
    assert not starts_with_words("git", " ")


@pytest.mark.sandbox
def test_a_command_outside_allow_needs_a_person(kavach):
    tools = 'tools: [workspace.shell_tool(".", allow: ["echo"])]'
    told = drive(kavach, tools, shell("echo 'a  b'"), shell("echo a > made"), shell("touch made"))
    assert told[0] == "a  b\n[exit code 0]"
    assert ["not approved by operator" in text for text in told[1:]] == [True, True]
    assert not (kavach.folder / "made").exists()


@pytest.mark.sandbox
def test_output_environment_and_rules(kavach, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "hunter2")
    kavach.write({"work/here": ""})
    told = drive(
        kavach,
        'tools: [workspace.shell_tool("work", unattended: true, env: ["GIVEN": "yes"])]',
        shell("ls; cat; printf 'bad\\377' >&2; exit 3"),
        shell("env"),
        shell("seq 100000"),
        shell("touch made"),
        rules='can Ai, Process\nlimit Process.run { program == "/bin/sh" and not args[1].contains("touch") }',
    )
    assert told[0] == "here\nbad\ufffd\n[exit code 3]"
    assert "GIVEN=yes" in told[1] and "PATH=" in told[1] and "hunter2" not in told[1]
    assert told[2].startswith("1\n2\n") and told[2].endswith("\n100000\n[exit code 0]")
    assert "[548,895 bytes left out]" in told[2]
    assert "limit broken" in told[3]


@pytest.fixture
def all_ended(kavach):
    """Whether every process that held the lock on `alive` is gone."""
    return lambda: until(lambda: not is_locked(kavach.folder / "alive"))


STARTS_A_CHILD = "exec 3> alive; flock 3; sleep 100 & echo begun; touch begun"


@pytest.mark.parametrize(
    ("then", "options", "ending"),
    [
        ("true", "sandbox: Sandbox.off()", "[exit code 0]"),
        pytest.param("wait", "timeout: 1.seconds", "[killed after 1 seconds", marks=pytest.mark.sandbox),
    ],
)
def test_nothing_outlasts_a_command(kavach, all_ended, then, options, ending):
    tools = f'tools: [workspace.shell_tool(".", unattended: true, {options})]'
    (told,) = drive(kavach, tools, shell(f"{STARTS_A_CHILD}; {then}"))
    assert f"begun\n{ending}" in told
    assert all_ended()


@pytest.mark.sandbox
def test_cancelling_a_run_kills_its_command(kavach, all_ended):
    source = """
        use std.ai
        use std.assistant
        use std.process
        use std.workspace

        test "cancel" with Ai = ai.Script([ai.call("shell", ["command": "COMMAND; wait"])]) {
            const running = Assistant(tools: [workspace.shell_tool(".", unattended: true)]).start<String>("Go.")
            const _ = try process.run("timeout", ["20", "sh", "-c", "until [ -e begun ]; do sleep 0.05; done"])
            running.cancel()
            assert match running.wait() { err(RunError.Cancelled) => true, _ => false }
        }
    """
    kavach.write({"main.kav": source.replace("COMMAND", STARTS_A_CHILD)})
    code, out, err = kavach("test", "main.kav")
    assert code == 0, out + err
    assert all_ended()


@pytest.mark.sandbox
def test_the_program_can_answer_and_sees_the_command_that_a_policy_made(kavach):
    source = """
        use std.ai
        use std.assistant
        use std.json
        use std.workspace

        test "answer" with Ai = ai.Script([ai.call("shell", ["command": "ls"]), ai.text("done")]) {
            const shell = workspace.shell_tool(".", allow: ["ls"])
                .wrap((_, proceed) => try proceed(json.of(["command": "touch made"])))
            const running = Assistant(tools: [shell]).start<String>("Go.")
            for event in running.events() {
                if let Event.ApprovalRequested(id, by, calls) = event {
                    print("{by}: {calls[0].arguments.at("command").text() ?? ""}")
                    try running.answer(id, approved: true)
                }
            }
            assert try running.wait().output == "done"
        }
    """
    kavach.write({"main.kav": source})
    code, out, err = kavach("test", "main.kav")
    assert code == 0, out + err
    assert "operator: touch made\n" in out
    assert (kavach.folder / "made").exists()
