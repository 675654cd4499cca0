"""Hidden characters, in the interfaces that are text."""

import json
import sys
import unicodedata

import pytest

from kavach.agents.answers.listing import printable_json
from kavach.agents.audit.reading import AuditEntry
from kavach.agents.stores.restored import Trace, logged_mark
from kavach.cli.drawing import escaped
from kavach.host.operator.erasure.wanted import Wanted
from kavach.syntax.hidden import count_hidden, one_line, printable
from tests.desk import at_terminal, project


def tags(text):
    return "".join([chr(0xE0000 + ord(letter)) for letter in text])


ORDINARY = {
    "Persian": "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 \u06a9\u062a\u0627\u0628\u200c\u0647\u0627",
    "a Persian plural after any letter": "\u0631\u0648\u0632\u200c\u0647\u0627",
    "a Hijri date": "\u06f1\u06f4\u06f0\u06f3 \u0647\u200d.\u0634",
    "Hindi": "\u0915\u094d\u200d\u0937 \u0915\u094d\u200c\u0937",
    "Bengali": "\u09b0\u200d\u09cd\u09af\u09be\u09ac",
    "Sinhala": "\u0dc1\u0dca\u200d\u0dbb\u0dd3",
    "a family": "👨\u200d👩\u200d👧\u200d👦",
    "a skin tone and a job": "👩🏽\u200d⚕\ufe0f",
    "a rainbow flag": "🏳\ufe0f\u200d🌈",
    "a heart": "❤\ufe0f",
    "a keycap": "1\ufe0f\u20e3",
    "Scotland": f"🏴{tags('gbsct')}\U000e007f",
}
MISUSED = {
    "a\u034fb\u3164c\u115fd\uffa0e\u00adf\u2060g": 6,
    "a\ufe0f": 1,
    "1\ufe0f0": 1,
    "❤\ufe0f\ufe0f\ufe0e": 2,
    "😀\U000e0100\U000e0101\ufe00": 3,
    "😀\u200d😀": 1,
    "👩\u200d": 1,
    "👩\u200d\u200d👧": 2,
    "pay\u200cpal\u200d": 2,
    "\u0645\u06cc\u200c\u200c\u062e": 2,
    "\u062f\u200c\u0631": 1,  # these letters would not have joined
    "\u0915\u094d\u200d\u200c\u200d": 2,
    f"🏴{tags('pay me')}\U000e007f": 7,
    f"🏴{tags('gbsct!')}\U000e007f": 7,
    "\u202egpj.exe\u200f": 2,
    "over\rwritten\x1b[2J\x85": 3,
}


@pytest.mark.parametrize("text", ORDINARY.values(), ids=list(ORDINARY))
def test_ordinary_writing_and_emoji_stay_as_they_are(text):
    assert count_hidden(text) == 0
    assert one_line(text) == printable(text) == escaped(text) == text
    assert printable_json(text) == f'"{text}"'


@pytest.mark.parametrize(("text", "count"), MISUSED.items(), ids=ascii)
def test_the_same_characters_elsewhere_or_in_runs_are_shown(text, count):
    assert count_hidden(text) == count
    assert [show(text).count("\\") for show in (one_line, printable, escaped)] == [count] * 3
    assert count_hidden(printable_json(text)) == 0
    assert json.loads(printable_json(text)) == text


def test_no_control_or_format_character_reaches_a_terminal_by_itself():
    kinds = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
    unsafe = [each for each in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(each) in kinds]
    assert one_line("x".join(unsafe)).isascii()


def test_a_line_that_an_earlier_release_wrote_to_the_audit_log_is_printed_with_codes():
    fields = {"time": "2027-01-02T12:00:00.000Z", "shown": 'Pay.send(to: "a\u034f")'}
    entry = AuditEntry(fields, "JsonLines", json.dumps(fields, ensure_ascii=False))
    assert "a\\u034f" in entry.as_line()


def test_a_restore_and_an_erasure_know_text_as_the_first_release_escaped_it():
    name = "\u0645\u06cc\u200c\u062e\u034f7"
    first = 'Pay.send(to: "\u0645\u06cc\\u{200C}\u062e\u034f7")'
    today = one_line(f'Pay.send(to: "{name}")')
    assert first != today
    assert logged_mark(Trace.MADE, first, "", "") == logged_mark(Trace.MADE, today, "", "")
    assert all(Wanted("to", name).is_in(shown) for shown in (first, today))


def test_the_terminal_question_and_kavach_approvals_show_hidden_characters(kavach):
    project(kavach, 'pay(desk, "a\\u{34F}d\\u{FE0F}a\\u{3164}", 400)', settings="audit: Audit()")
    shown = '"a\\u{34F}d\\u{FE0F}a\\u{3164}"'
    with at_terminal(kavach) as person:
        assert shown in person.sees("[y/n")
        listed, as_json = kavach("approvals").out, kavach("approvals", "--format", "json").out
        assert listed.count(shown) == 2  # in the call, and in its event
        assert (listed + as_json).isascii()
        assert json.loads(as_json)[0]["arguments"]["to"] == "a\u034fd\ufe0fa\u3164"
        person.types("y\n")
        assert person.child.wait(30) == 0
    assert shown in kavach("audit").out
