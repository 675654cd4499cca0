import os
import pty
import re
import subprocess
from contextlib import suppress

BARS = """
use std.term
const bar = term.progress(3, label: "[red]Rating\\n")
print("[bold]" + "long ".repeat(30))
bar.advance()
term.write("half ")
bar.advance()
print("a line")
debug("note")
"""
LONG = "[bold]" + "long " * 30


def at_a_terminal(kavach, source, streams):
    """The lines left on a terminal that has these streams, all that was sent to it, and the piped output."""
    kavach.write({"main.kav": source})
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": "1"}
    with kavach.start("run", "main.kav", env=environment, **dict.fromkeys(streams, theirs)) as run:
        os.close(theirs)
        sent = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                sent += chunk
        piped, _ = run.communicate()
    screen = ""
    for piece in re.split(r"(\x1b\[1A\x1b\[2K)", sent.decode().replace("\r\n", "\n")):
        screen = screen[: screen.rfind("\n", 0, -1) + 1] if piece == "\x1b[1A\x1b[2K" else screen + piece
    return screen.splitlines(), sent.decode(), piped


def test_printed_lines_stay_whole_above_the_bar(kavach):
    (*printed, bar), sent, _ = at_a_terminal(kavach, BARS, ["stdout", "stderr"])
    assert printed == [LONG, "half a line", '"note"']
    assert re.fullmatch(r"\[red\]Rating +━+ +2/3 \d+:\d\d", bar)
    assert " 1/3 " in sent


def test_piped_output_stays_out_of_the_terminal(kavach):
    screen, _, piped = at_a_terminal(kavach, BARS + "bar.advance(5)\ndebug(0)", ["stderr"])
    assert piped == f"{LONG}\nhalf a line\n"
    assert (screen[0], " 3/3 " in screen[1], screen[2:]) == ('"note"', True, ["0"])


def test_a_prompt_lets_tasks_run_and_loses_no_line_when_cancelled(kavach):
    source = """
        use std.term
        const unanswered = spawn term.prompt("first? ") within 20.ms
        print(unanswered.wait() catch e => "{e}")
        const asked = [spawn term.prompt("a? "), spawn term.prompt("b? ")]
        print(try asked.map(task => try task.wait()))
        print([term.prompt(), term.prompt(), term.prompt()])
    """
    kavach.write({"main.kav": source})
    with kavach.start("run", "main.kav", stdin=subprocess.PIPE) as run:
        assert run.stdout.readline().endswith("timed out after 20 ms\n")
        run.stdin.buffer.write(b"\xef\xbb\xbfone\r\n\ncaf\xe9\nlast")
        run.stdin.close()
        assert run.stdout.read() == 'a? b? ["one", ""]\n["caf\ufffd", "last", none]\n'
