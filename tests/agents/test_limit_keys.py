"""The one spelling of the value after a limit's `by`."""

import pytest

from kavach.agents.gate.limit_keys import keys_of, normal_key
from kavach.agents.masking import Masks
from kavach.interp.printing import show_plainly

PROGRAM = """
use std.cli
type E = Denied(reason: String)
capability Pay { fn refund(who: String) ! E }
type Bank: Pay { fn refund(self, who: String) ! E {} }
type Customer { name: String }
agent Desk {
    settings AgentSettings(folder: "desk")
    can Pay
    limit Pay { count <= 1 per day by KEY }
    on claim(who: String) -> Bool once by who {
        Pay.refund(who) catch _ => { return false }
        true
    }
}
const desk = Desk.start(Pay: Bank())
for who in cli.args() { print(try desk.claim(who)) }
"""


@pytest.mark.parametrize("key", ["who", "(1, who)", "Customer(name: who)"])
def test_spellings_of_a_text_share_a_total_but_are_sends_of_their_own(kavach, key):
    same = ["Zoë", "ZOË", " zoë\t", "zoe\u0308", "\uff3aoë\u00a0", "zo\u200bë"]
    result = kavach.run(PROGRAM.replace("KEY", key), "--", *same, "zoe")
    assert result.out.split() == ["true"] + ["false"] * (len(same) - 1) + ["true"]


@pytest.mark.parametrize("value", ['\n"Ada" {\\N\x01', (" A\u2028", b"B ", True, None), ["Straße", "'"], 7])
def test_a_stored_key_becomes_the_one_that_its_value_now_has(value):
    key, _ = keys_of(value, Masks())
    assert normal_key(show_plainly(value)) == key == normal_key(key)


def test_only_text_is_folded():
    assert keys_of(('\n"Ada" {\\N', b"B "), Masks())[0] == show_plainly(('"ada" {\\n', b"B "))


def test_each_secret_has_a_total_under_its_hash():
    masks = Masks()
    masks.add("sk-First-Key")
    masks.add("sk-other-key")
    first, other = keys_of((1, "sk-First-Key"), masks), keys_of((1, "SK-OTHER-KEY"), masks)
    assert first[0] != other[0]
    assert "sk-" not in (first[0] + other[0]).lower()
    assert keys_of((1, "sk-First-Key"), Masks()) == first[::-1]
