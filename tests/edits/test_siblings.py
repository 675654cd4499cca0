"""Limits share their charges, and each must still count just the calls that it binds."""

import pytest

from tests.edits.project import Edited

WRITER = """
use std.cli
use std.fs
agent Desk {
    can Fs
    LIMITS
    on work(how: String) -> Bool {
        if how == "write" { fs.write_text("out.txt", "x") catch { return false } }
        if how == "append" { fs.append_text("out.txt", "x") catch { return false } }
        if how == "read" { const _ = fs.read_text("out.txt") catch { return false } }
        true
    }
}
const desk = Desk.start()
for how in cli.args() { print(try desk.work(how)) }
"""


def test_a_call_that_three_limits_bind_counts_once_in_each(kavach):
    limits = [
        f"limit {target} {{ count <= {most} per day }}"
        for target, most in (("Fs.write_text", 2), ("Fs.append_text", 9), ("Fs", 4))
    ]
    desk = Edited(kavach, WRITER.replace("LIMITS", "\n".join(limits)))
    assert desk.claims("append", "write", "write", "read", "read", "read") == [
        "true",
        "true",
        "false",
        "true",
        "true",
        "false",
    ]


@pytest.mark.parametrize(
    ("before", "after"), [("Fs.write_text", "Fs"), ("Fs", "Fs.write_text"), ("Fs.write", "Fs.append_text")]
)
def test_a_siblings_calls_are_carried_to_a_wider_or_narrower_target(kavach, before, after):
    desk = Edited(kavach, WRITER.replace("LIMITS", f"limit {before} {{ count <= 3 per day }}"))
    desk.claims("append", "write")
    desk.edit((f"limit {before}", f"limit {after}"))
    assert desk.claims("write", "write") == ["true", "false"]
