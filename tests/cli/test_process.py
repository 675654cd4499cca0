"""What only a real process shows."""

import os
import pty
import signal

import pytest

ENDLESS = 'while true { print("line") }'


def test_a_repeat_run_imports_no_parser_checker_or_heavy_library(kavach):
    kavach.run('print("hello")')
    code, out, err = kavach.process("run", "main.kav", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert (code, out) == (0, "hello\n")
    assert "kavach.interp.machine" in imported
    assert not imported & {"lark", "kavach.syntax.ast", "kavach.check.checker", "asyncio", "httpx", "rich", "pydantic"}


def test_output_is_utf8_in_any_locale(kavach):
    kavach.write({"kavach.toml": "", ".env": "WORD=é漢", "ü.kav": 'print(try env("WORD"))\nfail Error("ü")'})
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    assert kavach.process("run", "ü.kav", env=os.environ | ascii_only) == (1, "é漢\n", "error: ü\n")


@pytest.mark.parametrize(("command", "source"), [("run", ENDLESS), ("test", f'test "t" {{ {ENDLESS} }}')])
def test_a_closed_pipe_ends_the_program_quietly(command, source, kavach):
    kavach.write({"main.kav": source})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert kavach.process(command, "main.kav", stdout=pipe) == (141, None, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error(kavach):
    kavach.write({"main.kav": "print(1)"})
    with open("/dev/full", "wb") as full:
        result = kavach.process("run", "main.kav", stdout=full)
    assert result == (1, None, "error: standard output cannot be written: No space left on device\n")


def test_a_closed_standard_output_is_an_error(kavach):
    kavach.write({"main.kav": "print(1)"})
    result = kavach.process("run", "main.kav", preexec_fn=lambda: os.close(1))
    assert result == (1, "", "error: standard output cannot be written: Bad file descriptor\n")


@pytest.mark.parametrize(
    ("number", "command", "source"),
    [(signal.SIGINT, "run", "{}"), (signal.SIGTERM, "run", "{}"), (signal.SIGINT, "test", 'test "t" {{\n{}\n}}')],
)
def test_a_signal_ends_it_silently_with_output_flushed(number, command, source, kavach):
    kavach.write({"main.kav": source.format('print("kept")\ndebug(0)\nwhile true { }')})
    with kavach.start(command, "main.kav") as child:
        try:
            assert child.stderr.readline() == "0\n"
            child.send_signal(number)
            assert child.communicate(timeout=60) == ("kept\n", "")
        finally:
            child.kill()
    assert child.returncode == 128 + number


@pytest.mark.parametrize(("no_color", "start"), [("", b"\x1b[1;31merror:\x1b[0m "), ("1", b"error: ")])
def test_colour_at_a_terminal(no_color, start, kavach):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        kavach.process("run", "absent.kav", stderr=terminal, env=os.environ | {"TERM": "xterm", "NO_COLOR": no_color})
        assert screen.read(1000).startswith(start)
