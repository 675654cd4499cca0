"""A reviewer's edits never move a secret to another item, lose one, or leave a mask in the value."""

import json
import random

PROGRAM = """
use std.agents
use std.json

type Card { owner: String, cap: Int, secret number: String }
type Pay = Cash | By(card: Card, fee: Int = 0)
type Wallet { cards: [Card], named: [String: Card], pay: Pay }

fn card(n: Int) -> Card { Card(owner: "o{n}", cap: n, number: "number-{n}") }

fn corrected(change: String) -> String {
    const wallet = Wallet(cards: [card(0), card(1), card(2)], named: ["x": card(3)], pay: Pay.By(card(4), 7))
    const left = agents.review(wallet, by: change) catch error => { return "{error}" }
    const pay = match left.pay {
        Pay.Cash => []
        Pay.By(each, _) => [each]
    }
    (left.cards + left.named.values() + pay).map(each => "{each.cap}={reveal(each.number)}").join(" ")
}
"""


def card(n, **changed):
    return {"owner": f"o{n}", "cap": n, "number": "<secret>"} | changed


def trial(number, change, wanted):
    reviewer = f'agents.Reviewer(_ => json.parse(r"""{json.dumps(change)}""") catch _ => Json.Null)'
    return f'test "{number}" with Review = {reviewer} {{ assert corrected("f") == "{" ".join(wanted)}" }}\n'


def test_items_keep_their_own_secrets(kavach):
    chance, trials = random.Random(3), []
    for number in range(30):
        if number % 2:  # moved, repeated and removed
            kept = [(n, n) for n in chance.choices(range(3), k=chance.randrange(5))]
        else:  # changed in place
            kept = [(n, n + chance.choice([0, 10])) for n in range(3)]
        change = {"cards": [card(n, cap=cap) for n, cap in kept], "named": {"x": card(3, cap=30)}}
        change["pay"] = chance.choice(["Cash", {"By": {"card": {"cap": 40}}}])
        wanted = [*kept, (3, 30), *[(4, 40)] * (change["pay"] != "Cash")]
        trials.append(trial(number, change, [f"{cap}=number-{n}" for n, cap in wanted]))
    kavach.write({"main.kav": PROGRAM + "".join(trials)})
    result = kavach("test", "main.kav")
    assert (result.code, "30 passed" in result.out) == (0, True), result


def test_a_mask_whose_secret_is_unclear_is_refused(kavach):
    changes = [
        {"cards": [card(1, cap=9), card(2)]},
        {"cards": [card(1), card(0, cap=9), card(2)]},
        {"named": {"y": card(3)}},
    ]
    kavach.write({"main.kav": PROGRAM + "".join([trial(number, each, []) for number, each in enumerate(changes)])})
    assert kavach("test", "main.kav").err.count("number: expected no mask here") == len(changes)
