"""Copy on write must look like copying everything, and cost like copying nothing."""

import json
from copy import deepcopy
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.interp.library import Native
from kavach.natives.registry import StandardLibrary
from tests.interp.harness import run

PRELUDE = """
use std.json
type Box { rows: [[Int]], text: String, pair: ([Int], Int), named: [String: [Int]] }
fn grown(box: Box) -> Box {
    let mine = box
    mine.rows[0].push(-1)
    mine
}
let a = Box(rows: [[1], [2]], text: "t", pair: ([3], 4), named: ["k": [5]])
let b = a
let c = a
let row = a.rows[0]
let recall = () => a
"""

# Each step in Kavach, and in Python, where `copy` is a deep copy. {x} and {y} are boxes, {i} and {j} are 0 or 1.
STEPS = [
    ("{x} = {y}", "{x} = copy({y})"),
    ("{x} = grown({y})", "{x} = copy({y}); {x}['rows'][0].append(-1)"),
    ("{x} = {y} with {{ rows: {x}.rows }}", "{x} = copy({y} | dict(rows={x}['rows']))"),
    ("{x}.rows = {y}.rows", "{x}['rows'] = copy({y}['rows'])"),
    ("{x}.rows[{i}] = {y}.rows[{j}]", "{x}['rows'][{i}] = copy({y}['rows'][{j}])"),
    ("{x}.rows[{i}][0] = {n}", "{x}['rows'][{i}][0] = {n}"),
    ("{x}.rows[{i}][0] += {n}", "{x}['rows'][{i}][0] += {n}"),
    ("{x}.rows[{i}].push({y}.rows[{j}].len())", "{x}['rows'][{i}].append(len({y}['rows'][{j}]))"),
    ("{x}.rows.push({y}.rows[{j}])", "{x}['rows'].append(copy({y}['rows'][{j}]))"),
    ("{x}.rows[{i}] += {y}.rows[{j}].take(2)", "{x}['rows'][{i}] += {y}['rows'][{j}][:2]"),
    ("{x}.rows[{i}] = {y}.rows[{j}] + [{n}]", "{x}['rows'][{i}] = {y}['rows'][{j}] + [{n}]"),
    ('{x}.text = {y}.text + "{n}"', "{x}['text'] = {y}['text'] + '{n}'"),
    ('{x}.text += "{n}"', "{x}['text'] += '{n}'"),
    ("{x}.pair = ({y}.rows[{j}], {n})", "{x}['pair'] = [copy({y}['rows'][{j}]), {n}]"),
    ("{x}.pair = {y}.pair", "{x}['pair'] = copy({y}['pair'])"),
    ("{x}.pair.0.push({n})", "{x}['pair'][0].append({n})"),
    ("{x}.pair.1 -= {n}", "{x}['pair'][1] -= {n}"),
    ('{x}.named["{i}"] = {y}.pair.0', "{x}['named']['{i}'] = copy({y}['pair'][0])"),
    (
        '{x}.named["{i}"] = ({y}.named["{j}"] ?? []) + [{n}]',
        "{x}['named']['{i}'] = {y}['named'].get('{j}', []) + [{n}]",
    ),
    ("row = {y}.rows[{j}]", "row = copy({y}['rows'][{j}])"),
    ("{x}.rows[{i}] = row", "{x}['rows'][{i}] = copy(row)"),
    ("row.push({n})", "row.append({n})"),
    ("row[0] = {n}", "row[0] = {n}"),
    ("row = row + [{n}]", "row = row + [{n}]"),
    ("recall = () => {y}", "recall = copy({y})"),
    ("{x} = recall()", "{x} = copy(recall)"),
    (
        "for r in {y}.rows {{ {x}.rows[{i}].push(r.len()) }}",
        "for r in copy({y}['rows']): {x}['rows'][{i}].append(len(r))",
    ),
    (
        "for _ in 0..2 {{ const r = {y}.rows[{j}]\n {x}.rows[{i}].push({n})\n row.push(r.len()) }}",
        "for _ in range(2): r = copy({y}['rows'][{j}]); {x}['rows'][{i}].append({n}); row.append(len(r))",
    ),
]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.randoms(use_true_random=True))
def test_changes_agree_with_a_model_that_copies_everything(random):
    start = {"rows": [[1], [2]], "text": "t", "pair": [[3], 4], "named": {"k": [5]}}
    model = {name: deepcopy(start) for name in ("a", "b", "c", "recall")} | {"row": [1], "copy": deepcopy}
    lines, expected = [], []
    for n in range(80):
        kavach, python = random.choice(STEPS)
        names = dict(zip("xyij", [*random.choices("abc", k=2), *random.choices("01", k=2)], strict=True), n=n)
        lines += kavach.format(**names), "print(json.stringify((a, b, c, recall(), row)))"
        exec(python.format(**names), model)
        expected.append(deepcopy([model[name] for name in ("a", "b", "c", "recall", "row")]))
    assert [json.loads(line) for line in run(PRELUDE + "\n".join(lines))] == expected


class Watching(StandardLibrary):
    """`debug(value)` notes where the value is in memory. A copy is somewhere else, as the original is still there."""

    def __init__(self):
        self.addresses = []

    def native(self, function):
        if function.qualified == "debug":
            return Native(lambda value: self.addresses.append(id(value)))
        return super().native(function)


GROWING = """
type User { tags: [Int], text: String, invariant tags.len() >= 0 }
fn risky(xs: [Int]) -> Int ! Error { fail Error("{xs.len()}") }
fn count(extra: Int, xs: [Int]) -> Int { xs.len() + extra }
let xs = [0]
let s = "start"
let m = [0: [0]]
let grid = [[0]]
let pair = ([0], 0)
let user = User(tags: [], text: "start")
let n = 0
for i in 0..400 {
    CHANGE
    const _ = debug(WATCHED) == WATCHED
}
"""


def copies(change, watched):
    library = Watching()
    run(GROWING.replace("CHANGE", change).replace("WATCHED", watched), library=library)
    return sum(before != after for before, after in pairwise(library.addresses))


@pytest.mark.parametrize(
    ("change", "watched"),
    [
        ("xs.push(xs.len())", "xs"),
        ("xs += [i]", "xs"),
        ("xs = xs + [xs.len()] + [i]", "xs"),
        ("xs[0] = i", "xs"),
        ("m[i] = [m.len()]", "m"),
        ("m[i * 0] = (m[i * 0] ?? []) + [i]", "m[0]"),
        ("grid[0].push(grid[0].len())", "grid[0]"),
        ("pair.0.push(i)", "pair.0"),
        ("user.tags = user.tags + [i]", "user.tags"),
        ("const row = grid[0]\n n += row.len()\n grid[0].push(i)", "grid[0]"),
        ("for row in grid { n += row.len() }\n n += grid.first()?.len() ?? 0\n grid[0].push(i)", "grid[0]"),
        ("match xs { _ if i < 0 => { }, _ => xs.push(i) }", "xs"),
        ("n += count(xs: xs, extra: i) + (risky(xs) context s catch 0)\n xs.push(i)", "xs"),
        ("n += [1].count(k => xs.contains(k)) + ((spawn xs.len()).wait() catch 0)\n xs.push(i)", "xs"),
        ("n += (spawn risky(xs)).wait() catch 0\n xs.push(i)", "xs"),
    ],
)
def test_a_container_changes_in_place(change, watched):
    assert copies(change, watched) <= 1


@pytest.mark.parametrize(
    ("change", "watched"),
    [('s += "a"', "s"), ('s = s + "a" + ""', "s"), ('s = "{s}{i % 2}"', "s"), ('user.text += "a"', "user.text")],
)
def test_text_grows_in_place(change, watched):
    assert copies(change, watched) < 60  # the allocator moves a short string for each 16 bytes


def test_a_value_that_is_really_shared_is_copied_each_time():
    assert copies("grid[0] = xs\n xs.push(i)", "xs") == 399
