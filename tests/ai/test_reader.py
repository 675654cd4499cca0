import json
import os
import re
from decimal import Decimal
from functools import cache
from pathlib import Path
from random import Random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kavach.ai.answers import loose_json
from kavach.ai.answers.reader import Misfit, Reader
from kavach.ai.answers.writing import as_answer
from kavach.data import codec, json_text
from kavach.data.samples.samples import sample
from tests.ai.answers import ACCEPTED, PACKAGINGS, REFUSED, T, U
from tests.ai.harness import Types

NAMES = sorted({name for name, _, _ in ACCEPTED + REFUSED} | {"Invoice"})
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@cache
def types():
    return Types(NAMES)


def read(name, answer, wrapped=False, among=None):
    """The value as compact JSON, or the `Misfit`."""

    def work(type):
        try:
            return json_text.write(codec.encode(Reader(type).read(answer, wrapped)))
        except Misfit as misfit:
            return misfit

    return (among or types()).apply(name, work)


@pytest.mark.parametrize(("name", "answer", "value"), ACCEPTED)
def test_packaging_with_one_reading_is_accepted(name, answer, value):
    assert read(name, answer) == value


@pytest.mark.parametrize(("name", "answer", "reason"), REFUSED)
def test_anything_else_is_refused_with_its_reason(name, answer, reason):
    misfit = read(name, answer)
    assert isinstance(misfit, Misfit)
    assert reason in str(misfit)


def test_a_wrapper_that_was_asked_for_is_not_the_records_own_field():
    assert read("Slot?", '{"value": null}', wrapped=True) == "null"
    assert read("Slot?", '{"value": {"value": 3}}', wrapped=True) == '{"value":3}'


@pytest.mark.parametrize("name", NAMES)
def test_a_value_written_as_it_was_asked_for_is_always_read(name):
    trees = types().apply(name, lambda type: [codec.encode(sample(type, Random(seed))) for seed in range(5)])
    for tree in trees:
        text = json_text.write(tree)
        assert read(name, text) == read(name, json_text.write({"value": tree}), wrapped=True) == text


def test_cases_from_a_file():
    """Each line has `name`, `type`, `answer`, and either `expect` (with decimals as text) or `reask`."""
    path = os.environ.get("KAVACH_ANSWER_CASES")
    if not path:
        pytest.skip("KAVACH_ANSWER_CASES names no file of cases")
    cases = [json.loads(line) for line in Path(path).read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    among = Types({case["type"] for case in cases})

    def holds(case):
        def work(type):
            try:
                value = Reader(type).read(case["answer"])
            except Misfit:
                return case.get("reask", False)
            return "expect" in case and _plain(value) == case["expect"]

        return among.apply(case["type"], work)

    assert cases
    assert [case["name"] for case in cases if not holds(case)] == []


def _plain(value):
    if variant := getattr(value, "variant", None):
        fields = {field.name: _plain(part) for field, part in zip(variant.fields, value, strict=True)}
        if variant.name == variant.owner.name:
            return fields
        return {variant.name: fields} if fields else variant.name
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Decimal) else value


PIECES = [
    *"{}[]\"',:\\/*`\n -.17e",
    "```json\n",
    "<think>",
    "</think>",
    "null",
    "true",
    '"value"',
    "is ",
    "Close",
    T,
    U,
]
noise = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@quick
@given(st.lists(st.integers(0, 1500), max_size=4), st.sampled_from(["None", "n/a", "\frac", "C:\temp"]) | noise)
def test_a_fake_model_can_give_any_value(numbers, text):
    def read_back(name, tree):
        return json.loads(read(name, types().apply(name, lambda type: as_answer(type, tree, wrapped=False))))

    assert read_back("[Int]", numbers) == numbers
    assert read_back("Contact", {"name": text, "phone": None}) == {"name": text, "phone": None}


@quick
@given(
    st.recursive(
        st.integers(0, 1500) | noise, lambda inner: st.lists(inner) | st.dictionaries(noise, inner), max_leaves=6
    ),
    st.booleans(),
)
def test_the_quick_reading_of_plain_json_is_the_full_one(value, is_compact):
    text = json.dumps([value], separators=(",", ":") if is_compact else None)
    if plain := loose_json.read_plain(f"So: {text} [2]", 4):
        assert loose_json.read(f"So: {text} [2]", 4) == plain


@quick
@given(st.sampled_from(NAMES), noise)
def test_any_text_gives_a_value_that_reads_back_or_a_reason(name, answer):
    result = read(name, answer)
    assert str(result) if isinstance(result, Misfit) else read(name, result) == result


@quick
@given(st.sampled_from([each for each in PACKAGINGS if T in each]), noise, st.booleans())
def test_no_text_inside_a_value_changes_how_it_is_found(packaging, summary, escaped):
    assume(not re.search("[\b\f\r][A-Za-z]", summary))  # which has two readings
    ticket = {"category": "Bug", "urgent": True, "summary": summary, "order_id": None}
    assert json.loads(read("Ticket", packaging.replace(T, json.dumps(ticket, ensure_ascii=escaped)))) == ticket


@quick
@given(
    st.sampled_from(["Invoice", "Line", "[Line]", "Contact", "String?", "Int"]),
    noise,
    st.sampled_from([None, 0, 2]),
    st.data(),
)
def test_no_part_of_a_cut_off_value_is_an_answer(name, item, indent, data):
    whole = json.dumps({"vendor": "A", "total": 1, "lines": [{"item": item, "quantity": 1}] * 2}, indent=indent)
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    assert isinstance(read(name, f"Here it is:\n```json\n{cut}"), Misfit)
