"""Text from outside is read to the right value or refused with a Kavach error, and nothing else happens."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.cache import Cache
from kavach.data.scalars import iso
from kavach.interp.errors import Failure
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.printing import show
from kavach.interp.values import INT_MAX, INT_MIN
from kavach.natives import numbers, random, regex, strings, time
from kavach.natives.registry import StandardLibrary
from kavach.project.front_end import FrontEnd
from kavach.syntax.source import Source

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
number_like = st.text("0123456789+-.eE_ ,\uff11²nainf", max_size=8)


@pytest.fixture(scope="module")
def program():
    source = Source("main.kav", "use std.time\nuse std.regex\nuse std.random\n")
    program, _ = FrontEnd(Cache()).check("main", lambda _: [source])
    return program


def call(program, native, *args, seed=None):
    """The native's result, or None when it fails."""
    try:
        return Machine(program, StandardLibrary(), RunOptions(seed=seed)).run(lambda: native(*args))
    except Failure:
        return None


@quick
@given(text=number_like)
def test_the_readers_of_numbers_agree(program, text):
    whole, real, exact = (call(program, f, text) for f in (numbers.new_int, numbers.new_float, numbers.new_decimal))
    if set(text) & set("_,\uff11²naif"):
        assert (whole, real, exact) == (None, None, None)
    if whole is not None:
        assert whole == real == exact == int(text)
    if real is not None and exact is not None:
        assert float(exact) == real
        assert exact == Decimal(text)


@quick
@given(
    whole=st.integers(INT_MIN, INT_MAX),
    real=st.floats(allow_nan=False, allow_infinity=False),
    exact=st.decimals(allow_nan=False, allow_infinity=False),
)
def test_a_printed_number_reads_back(program, whole, real, exact):
    assert call(program, numbers.new_int, show(whole)) == whole
    assert call(program, numbers.new_float, show(real)) == real
    assert show(call(program, numbers.new_decimal, show(exact))) == show(exact)


@quick
@given(day=st.dates(), noise=st.text("0123456789-/T: ", max_size=11))
def test_dates_read_back_and_nothing_else_is_one(program, day, noise):
    assert call(program, time.parse_date, day.isoformat()) == [day.year, day.month, day.day]
    if (found := call(program, time.parse_date, noise)) is not None:
        assert iso(found) == noise.strip()


@quick
@given(ms=st.integers(-62_135_596_800_000, 253_402_300_799_999))
def test_a_moment_keeps_its_millisecond(program, ms):
    moment = call(program, time.utc, ms)
    assert time.to_ms(moment) == ms
    since = datetime.fromisoformat(iso(moment)) - datetime(1970, 1, 1, tzinfo=UTC)
    assert round(since.total_seconds() * 1000) == ms


@quick
@given(lines=st.lists(st.text("a \x0b\x85\u2028", max_size=3)), end=st.sampled_from(["\n", "\r\n"]))
def test_lines_gives_back_what_was_joined(lines, end):
    assert strings.lines("".join(line + end for line in lines)) == lines


@quick
@given(pattern=st.text("aé,()|*+?[]^$\\bBC", max_size=6), text=st.text("aé, 😀", max_size=8))
def test_any_pattern_is_refused_or_loses_no_text(program, pattern, text):
    if (compiled := call(program, regex.new, pattern)) is not None:
        assert regex.replace_all(compiled, text, "$0") == text
        assert "".join(regex.split(compiled, text)) == regex.replace_all(compiled, text, "")
        assert regex.is_match(compiled, text) == bool(regex.find_all(compiled, text))


def test_re2_writes_nothing_to_standard_error(program, capfd):
    assert call(program, regex.new, "(never compiled before") is None
    assert capfd.readouterr().err == ""


def test_only_a_seed_repeats_random_numbers(program):
    drawn = [call(program, random.random_uuid, seed=seed) for seed in (1, 1, 2, None, None)]
    assert drawn[0] == drawn[1]
    assert len(set(drawn)) == 4
