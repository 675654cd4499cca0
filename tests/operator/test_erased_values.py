"""How erasure knows a value in stored text, and for how long an event's hashes are kept."""

import json
from random import Random

import pytest

from kavach.agents.stores.rows import Expire, MessageRow, Note, Subject
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.statements import SUBJECTS_KEPT
from kavach.agents.wording import clipped, one_line
from kavach.host.operator.erasure.wanted import Wanted, values_shown
from kavach.interp.printing import show_code

ADA = "ada@example.com"
PIECES = ["a", "Z", "7", " ", '"', "\\", "{", "\n", "ë", "İ", "系", "😀", "\u202e", ", id: ", ")", "%", "/"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(ADA, text) for text in ("to <V>.", "mailto:V", r"hi\nV\n", "a%20V", "请联系V谢谢", "'V'", r"\u7cfbV")]
    + [("C-1042", "/customers/V/orders"), ("Ada Byron", 'pay(name: "V")')],
)
def test_a_value_that_stands_by_itself_is_blanked(value, text):
    assert Wanted("id", value).without(text.replace("V", value)) == text.replace("V", "<erased>")


@pytest.mark.parametrize(
    ("value", "text"),
    [(ADA, text) for text in ("nV", "n.V", "o'V", "x+V", "V.au", "Vmunity", "éV")]
    + [("C-1042", "V1"), ("C-1042", "V-7"), ("7", "pay(amount: V)"), ("10000.00", "pay(amount: V)")]
    + [("Ann Lee", 'pay(name: "Mary V")'), ("2027-01-02", '"V"'), ("nada@example.com", "\\V")],
)
def test_what_may_be_another_value_is_left(value, text):
    assert Wanted("id", value).without(whole := text.replace("V", value)) == whole


def test_any_value_is_read_back_from_a_send_and_blanked_however_it_is_quoted():
    chance = Random(15)
    for _ in range(300):
        value, other = ["".join(["x1", *chance.choices(PIECES, k=5), "y"]) for _ in range(2)]
        long = clipped(f"note: Note(text: {show_code(other * 50)})", chance.randrange(20, 60))
        shown = one_line(f"Desk.job({long}, order: Order(lines: [17], id: {show_code(value)}), count: 7)")
        assert list(values_shown(shown))[-3:] == [("order.lines", "17"), ("order.id", value), ("count", "7")]
        stored = json.dumps({"shown": one_line(f"pay(id: {show_code(value)})")}, ensure_ascii=chance.random() < 0.5)
        assert json.loads(Wanted("id", value).without_in_json(stored)) == {"shown": 'pay(id: "<erased>")'}


def test_old_hashes_go_unless_they_lead_to_something_in_the_store():
    store, newest = SqliteStore(), SUBJECTS_KEPT + 4
    store.commit([*[Subject(event, 0, "job") for event in (1, 2, 3, 5, newest)], Subject(4, 100, "job")])
    store.commit([MessageRow("chat", 0, "{}", 2), Note("fact", "", 3), Expire(50)])
    assert [row.event for row in store.find(Subject)] == [2, 3, 4, 5, newest]
    store.close()
