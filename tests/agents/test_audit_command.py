"""`kavach audit` on one machine."""

import csv
import io
import json
import random
import tracemalloc
from contextlib import redirect_stdout
from datetime import datetime

import pytest

from kavach.agents.audit.entries import as_line
from kavach.agents.audit.parsing import fields_of
from kavach.agents.audit.since import moment_of
from kavach.cli.commands import execute
from kavach.interp.errors import NotDone
from tests.desk import project

LOG = "agents/Desk/audit.log"
SETTINGS = {"Text": "audit: Audit()", "JsonLines": "audit: Audit(format: AuditFormat.JsonLines)"}
each_format = pytest.mark.parametrize("format", SETTINGS)
RELEASED = {  # as the first release wrote them
    "Text": """\
2026-12-30T10:00:00.000Z Desk-1-1 Pay.send(to: "a | refused | b", amount: 4) | allowed | "paid | 4"
2026-12-31T10:00:00.000Z Desk-2-1 Ai.ask("hi") | allowed | "hello" model=m input_tokens=11 output_tokens=7 cost=4.6e-05
""",
    "JsonLines": r"""{"time": "2026-12-30T10:00:00.000Z", "agent": "Desk", "request": "Desk-1-1", """
    r""""call": "Pay.send", """
    r""""shown": "Pay.send(to: \"a | refused | b\", amount: 4)", "verdict": "allowed", "result": "\"paid | 4\""}"""
    "\n"
    r"""{"time": "2026-12-31T10:00:00.000Z", "agent": "Desk", "request": "Desk-2-1", "call": "Ai.ask", """
    r""""shown": "Ai.ask(\"hi\")", "verdict": "allowed", "result": "\"hello\"", "model": "m", "input_tokens": 11, """
    r""""output_tokens": 7, "cost": 4.6e-05}"""
    "\n",
}


def entry(request, day=1, **fields):
    start = {"time": f"2026-12-{day:02}T10:00:00.000Z", "agent": request.partition("-")[0], "request": request}
    return start | {"call": "Pay.send", "shown": "Pay.send()", "verdict": "allowed", "result": "done"} | fields


def text_of(entries, format):
    return "".join(f"{as_line(fields, format)}\n" for fields in entries)


def with_log(kavach, log, format="JsonLines"):
    project(kavach, settings=SETTINGS[format])
    kavach.write({LOG: text_of(log, format) if isinstance(log, list) else log})


def requests(kavach, *flags):
    code, out, err = kavach("audit", "--format", "json", *flags)
    assert (code, err) == (0, "")
    return [json.loads(line)["request"] for line in out.splitlines()]


@each_format
def test_it_prints_what_the_agent_wrote(kavach, format):
    project(kavach, 'pay(desk, "ada", 4)\npay(desk, "bö", 400)', "limit Pay.send { amount <= 100 }", SETTINGS[format])
    assert kavach("audit") == (0, "", "warning: the audit log has no entry yet\n")
    kavach("run")
    for place in ([], ["src/main.kav"], ["agents/Desk"], [LOG]):
        assert kavach("audit", *place) == (0, (kavach.folder / LOG).read_text(), "")
    assert requests(kavach, "--since", "1h", "--agent", "Desk", "--event", "Desk-2") == ["Desk-2-1"]


@each_format
def test_a_released_log_is_read_whole_in_either_format(kavach, format):
    with_log(kavach, RELEASED[format], format)
    assert kavach("audit", "--format", "text") == (0, RELEASED["Text"], "")
    assert kavach("audit", "--format", "json") == (0, RELEASED["JsonLines"], "")


def test_a_log_whose_format_was_changed_is_printed_in_one(kavach):
    with_log(kavach, RELEASED["Text"] + RELEASED["JsonLines"])
    assert kavach("audit").out == RELEASED["JsonLines"] * 2


@each_format
def test_filters_go_by_fields_and_not_by_values_or_order(kavach, format):
    decoy = entry("Desk-170-1", 9, shown='Pay.send(to: " Desk-17-1 ")')
    with_log(kavach, [entry("Desk-17-1", 5), decoy, entry("Desk-1-17", 2), entry("Desk-17", 7)], format)
    assert requests(kavach, "--event", "Desk-17") == ["Desk-17-1", "Desk-17"]
    assert requests(kavach, "--since", "2026-12-07") == ["Desk-170-1", "Desk-17"]
    assert requests(kavach, "--since", "2026-12-07T11:00+01:00", "--event", "Desk-17") == ["Desk-17"]
    assert "no entry since 2026-12-10 00:00:00 UTC" in kavach("audit", "--since", "2026-12-10").err


def test_logs_are_merged_by_time_and_one_that_is_shared_is_read_once(kavach):
    shared = 'audit: Audit(file: "all.log")'
    agents = {"A": shared, "AB": shared, "C": "audit: Audit()", "D": ""}
    source = [f"agent {name} {{\nsettings AgentSettings({it})\non go() {{}}\n}}\n" for name, it in agents.items()]
    kavach.write({"kavach.toml": "", "src/main.kav": "".join(source) + "fn main() {}"})
    kavach.write({"all.log": text_of([entry("A-1-1", 1), entry("AB-1-1", 3)], "Text")})
    kavach.write({"agents/C/audit.log": text_of([entry("C-1-1", 2)], "Text")})
    _, out, err = kavach("audit")
    assert [line.split()[1] for line in out.splitlines()] == ["A-1-1", "C-1-1", "AB-1-1"]
    assert err == "warning: agent `D` keeps no audit log, so its calls are missing here\n"
    assert requests(kavach, "--agent", "A") == requests(kavach, "--event", "A-1") == ["A-1-1"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--agent", "Dsk"], "the program has no agent `Dsk`\nhint: it has Desk"),
        (["--agent", ""], "is not an agent's name"),
        (["--event", "Dsk-1"], "the program has no agent `Dsk`"),
        (["--event", "Desk-9"], "no entry of event `Desk-9`"),
        (["--event", "17"], "`17` is not an event's id"),
        (["--event", "Desk-1-1"], "its event is `Desk-1`"),
        (["--event", "Desk-1", "--agent", "Other"], "is not one of agent `Other`"),
        (["--since", "01/02/2027"], "hint: write 2027-01-02 or 2027-02-01"),
        (["nothing.log"], "there is no file `nothing.log`"),
    ],
)
def test_a_wrong_filter_is_named(kavach, flags, said):
    with_log(kavach, [entry("Desk-1-1")])
    code, out, err = kavach("audit", "--format", "csv", *flags)
    assert (code, out) == (1, "") and said in err


def test_an_agent_with_no_log_says_how_to_get_one(kavach):
    project(kavach, 'pay(desk, "ada", 4)')
    kavach("run")
    code, out, err = kavach("audit")
    assert (code, out) == (1, "") and "agent `Desk` keeps no audit log" in err and "`audit: Audit()`" in err


def test_a_damaged_store_or_program_does_not_hide_the_log(kavach):
    with_log(kavach, RELEASED["JsonLines"])
    kavach.write({"agents/Desk/store.db": "not a store" * 100, "src/main.kav": "agent {"})
    code, out, err = kavach("audit")
    assert (code, out) == (0, RELEASED["JsonLines"]) and "is damaged" in err


@each_format
def test_a_line_that_is_torn_at_any_byte_is_told_of(kavach, format):
    first, last = (text_of([entry(f"Desk-{n}-1", n, result='"é"')], format).encode() for n in (1, 2))
    for length in range(1, len(last) - 1):
        kavach.write({"a.log": first + last[:length]})
        code, out, err = kavach("audit", "a.log")
        assert code == 0 and out.startswith(first.decode())
        assert "no whole entry" in err or ("cut short" in err and format == "Text"), length
        if last[:length].isascii():
            kavach.write({"a.log": first + last[:length] + b"\n" + last})  # as the next start leaves it
            assert kavach("audit", "a.log").out == (first + last).decode()


def test_a_closed_pipe_ends_it_quietly(kavach):
    with_log(kavach, [entry("Desk-1-1")] * 5_000)
    with kavach.start("audit") as child:
        assert child.stdout.readline()
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == ("", 141)


def test_memory_does_not_grow_with_the_log(kavach):
    with_log(kavach, [entry("Desk-1-1", result="x" * 2_000)] * 10_000)
    kavach("audit", "--event", "Desk-2")  # imports all that it needs
    with open(copy := kavach.folder / "copy", "w") as out, redirect_stdout(out):
        tracemalloc.start()
        try:
            execute(["audit", str(kavach.folder / LOG)])
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < copy.stat().st_size / 8


def test_csv_cells_stay_text(kavach):
    texts = ["=1+1", " @x", "-2+3", "\uff1d1", "007", "1e5", "3/4", 'a;"=1', '\t=1,\r\n"x"', "plain, é"]
    approvals = [{"by": "ada", "reason": "=1"}]
    with_log(kavach, [entry("Desk-1-1", result=text, used=-5, approvals=approvals) for text in texts])
    rows = list(csv.DictReader(io.StringIO(kavach("audit", "--format", "csv").out)))
    assert [row["result"] for row in rows] == [
        *[f"'{text}" for text in texts[:7]],
        *["a;'\"=1", r'\u{9}=1,\u{D}\u{A}"x"', "plain, é"],
    ]
    assert (rows[0]["event"], rows[0]["used"], rows[0]["cost"]) == ("Desk-1", "-5", "")
    assert json.loads(rows[0]["approvals"]) == approvals


def test_no_value_moves_the_bounds_of_a_field():
    chance, pieces = random.Random(15), [" | ", "|", " ", "allowed", "refused: ", '"', "\\", "x", " model=m", "\n"]
    for _ in range(3_000):
        a, b, c = (json.dumps("".join(chance.choices(pieces, k=chance.randrange(6)))) for _ in range(3))
        c = chance.choice([c, f"failed: {c[1:-1]}"])
        fields = entry("Desk-1-1", shown=f"Pay.send({a})", verdict=f"refused: {b}", result=c, version=None)
        read = fields_of(as_line(fields, "Text"))
        plain = {name: str(value).replace(r"\u{7C}", "|").replace(r"\u{3D}", "=") for name, value in read.items()}
        assert plain | {"version": None} == fields


def ms(time):
    return round(datetime.fromisoformat(f"{time}Z").timestamp() * 1000)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2h", "2027-03-10T10:00"),
        ("1h30m", "2027-03-10T10:30"),
        ("1.5 days", "2027-03-09T00:00"),
        ("2.weeks", "2027-02-24T12:00"),
        ("999999999999w", "1970-01-01T00:00"),
        ("2027-01-31", "2027-01-31T00:00"),
        ("0001-01-01T00:00+05:00", "1970-01-01T00:00"),
        ("2027-01-31 09:30:05 UTC", "2027-01-31T09:30:05"),
        ("2027-01-31T09:30:00.250+05:30", "2027-01-31T04:00:00.250"),
        ("09:30", "2027-03-10T09:30"),
        ("13:00", "2027-03-09T13:00"),
    ],
)
def test_since_is_a_length_a_date_or_a_time(text, meant):
    assert moment_of(text, ms("2027-03-10T12:00")) == ms(meant)


@pytest.mark.parametrize(
    "text", ["", "2", "2M", "3 months", "-2h", "2h ago", "1.2.27", "31/01/2027", "2027-02-30", "25:00", "2027-01-01+01"]
)
def test_since_guesses_nothing(text):
    with pytest.raises(NotDone, match=r"ambiguous|not a date|no date"):
        moment_of(text, 0)
