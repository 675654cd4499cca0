"""Which edits leave a handler's `once by` key the same."""

import pytest

from kavach.cache import Cache
from kavach.check.once_keys import is_same_key, shown_key
from kavach.project.front_end import FrontEnd
from kavach.syntax.source import Source


@pytest.fixture(scope="module")
def written():
    front_end = FrontEnd(Cache())

    def of(params, key):
        source = Source("main.kav", f"agent Desk(shop: String) {{\n on claim({params}) once by {key} {{}}\n}}")
        program, _ = front_end.check("main", lambda name: [source] if name == "main" else [])
        (text,) = program.rules[program.agents[0]].once_written.values()
        return text

    return of


@pytest.mark.parametrize(
    ("params", "key", "is_same"),
    [
        ("id: Int, n: Int, who: String", '( id,\n "{who} x", ) within 1.days', True),
        ("claim: Int, n: Int, name: String", '(claim, "{name} x")', True),
        ("who: String, n: Int, id: Int", '(id, "{who} x")', True),
        ("first: Bool, name: String, n: Int, claim: Int", '(claim, "{name} x")', True),
        ("claim: Int, n: Int, who: String, more: Int", '(claim, "{who} x")', True),
        ("id: Int, n: Int, who: String", '(n, "{who} x")', False),
        ("n: Int, who: String", '(n, "{who} x")', False),
        ("id: Int, n: Int, who: String", '(id, "{who}x")', False),
        ("id: Int, n: Int, who: String", '(id, "{shop} x")', False),
        ("id: Int, n: Int, who: String", "id", False),
        ("id: String, n: Int, who: String", '(id, "{who} x")', False),
    ],
)
def test_an_edit(written, params, key, is_same):
    before = written("id: Int, n: Int, who: String", '(id, "{who} x")')
    assert is_same_key(before, written(params, key)) is is_same


def test_a_key_is_shown_as_written(written):
    assert shown_key(written("id: Int, who: String", "(id,\n  who) within 1.days")) == "(id, who)"
