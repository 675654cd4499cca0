"""Nothing that walks a value may recurse."""

import sys

import pytest

from kavach.interp.equality import equal, from_key, to_key
from kavach.interp.errors import Panic
from kavach.interp.printing import show
from kavach.interp.values import KeySet
from tests.interp.harness import run


def nested(wrap, depth, core):
    for _ in range(depth):
        core = wrap(core)
    return core


@pytest.mark.parametrize(
    ("wrap", "depth", "width"),
    [
        (lambda inner: [inner], 200_000, len("[]")),
        (lambda inner: {1: (inner, 2)}, 20_000, len("[1: (, 2)]")),
        (lambda inner: KeySet({to_key(inner): None}), 20_000, len("Set.of()")),
    ],
)
def test_a_deep_value_compares_hashes_and_prints(wrap, depth, width):
    value, same, other = (nested(wrap, depth, core) for core in (0, 0, 1))
    assert not equal(value, other)
    assert {to_key(value): "found"}[to_key(same)] == "found"
    assert len(show(value)) == depth * width + 1


def test_keys_whose_hashes_collide_stay_apart():
    one, two = to_key([-1]), to_key([-2])
    assert hash(one) == hash(two)
    assert equal({one: "a", two: "b"}, {two: "b", one: "a"})
    assert not equal({one: "a", two: "b"}, {one: "b", two: "a"})
    assert not equal({one: "a"}, {two: "a"})


def test_a_nan_key_is_never_found():
    nan = float("nan")
    table = {to_key(nan): 1}
    assert to_key(nan) not in table
    assert from_key(next(iter(table))) is nan


@pytest.mark.parametrize(
    "program",
    [
        "fn f(n: Int) -> Int { [n].sort_by(f).len() }\nprint(f(0))",
        "fn f(n: Int) -> Int { Shared(n).update(f) }\nprint(f(0))",
        "fn f(a: Int, b: Int, c: Int) -> Int { const g = f\n g(a, b, c) }\nprint(f(1, 2, 3))",
        'type D: Display { fn display(self) -> String { "{[self]}" } }\nprint(D())',
        "type R { n: Int, invariant g(n) }\nfn g(n: Int) -> Bool { R(n: n).n > 0 }\nprint(R(n: 0))",
        "fn f(n: Int) -> Int { " + "1 + (" * 15 + "f(n)" + ")" * 15 + " }\nprint(f(0))",
    ],
)
def test_endless_recursion_by_any_route_panics(program):
    limit = sys.getrecursionlimit()
    with pytest.raises(Panic, match="recursion too deep") as caught:
        run(program)
    assert sys.getrecursionlimit() == limit
    assert len(caught.value.report().splitlines()) < 10
