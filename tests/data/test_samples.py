from random import Random

import pytest

from kavach.data.samples.samples import NoSample, sample
from kavach.interp.machine import current_machine
from kavach.interp.printing import show

DECLARATIONS = """
const LEAST = 1_000_000
type Contact {
    customer_email: String
    summary: String
    /// From 50 to 60.
    warmth: Int
    /// "calm" or "angry".
    mood: String
    confidence: Float
}
type Ranges {
    big: Int
    low: Decimal
    tiny: Float
    from: Int
    to: Int
    invariant big >= LEAST and big < LEAST + 3
    invariant low < -5000
    invariant 0.0 < tiny < 0.001
    invariant 100 <= from < to <= 105
}
type Line { price: Decimal }
type Invoice {
    lines: [Line]
    total: Decimal
    invariant lines.len() >= 5
    invariant total == lines.sum(.price)
}
type Words {
    code: String
    unit: String
    size: String
    title: String
    invariant code.starts_with("INV-")
    invariant unit == "kg" or unit == "g"
    invariant ["S", "M"].contains(size)
    invariant title.len() <= 5
}
type Stay {
    from: Date
    to: Date
    invariant from < to
}
type Sum = Add(left: Sum, right: Sum) | Mul(left: Sum, right: Sum) | Neg(inner: Sum) | Leaf(value: Int)
type Impossible {
    n: Int
    invariant n > 5 and n < 3
}
"""
RULED = ["Ranges", "Invoice", "Words", "Stay"]


@pytest.fixture(scope="module")
def types(declare):
    return declare(DECLARATIONS, [*RULED, "Contact", "Sum", "Impossible", "fn() -> Int"])


def samples(types, written):
    return types.run(lambda: [sample(types[written], Random(seed)) for seed in range(20)])


def test_the_seed_decides_the_value(types):
    first, second = samples(types, "Contact"), samples(types, "Contact")
    assert first == second
    assert len({show(contact) for contact in first}) > 10


def test_names_and_doc_comments_guide_the_fields(types):
    for email, summary, warmth, mood, confidence in samples(types, "Contact"):
        assert email.endswith("@example.com")
        assert summary == "A sample summary."
        assert 50 <= warmth <= 60
        assert mood in ("calm", "angry")
        assert 0 <= confidence <= 1


@pytest.mark.parametrize("written", RULED)
def test_invariants_that_chance_would_miss_are_kept(types, written):
    values = samples(types, written)
    assert types.run(lambda: {current_machine().broken_invariant(value) for value in values}) == {None}


def test_a_recursive_type_ends(types):
    assert max(len(show(value)) for value in samples(types, "Sum")) < 1000


def test_no_sample_says_why(types):
    with pytest.raises(
        NoSample, match="`Impossible`: all 100 candidates broke an invariant, such as `n > 5 and n < 3`"
    ):
        samples(types, "Impossible")
    with pytest.raises(NoSample, match="is not data"):
        samples(types, "fn() -> Int")
