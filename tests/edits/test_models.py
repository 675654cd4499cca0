"""Seeded histories of calls, restarts and edits, against a list of every call."""

from decimal import Decimal
from functools import cache
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest

from kavach.agents.edits.carrying import carry, wanted_by
from kavach.agents.gate.limits import Counted, Reservation, judge
from kavach.agents.gate.rules import Claim
from kavach.agents.gate.tallies import LocalTally, Spent
from kavach.agents.gate.totals import SPANS, load_totals
from kavach.agents.stores.rows import Charge
from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.effects import Call
from kavach.project.entry import entry_for
from kavach.project.loader import Loader

MINUTE, DAY, MONTH = SPANS["minute"], SPANS["day"], SPANS["month"]
METHODS = ("refund", "bonus")
PAUSES = [1, 1, 1, 20_000, MINUTE - 1, MINUTE, SPANS["hour"], DAY - 1, DAY, 3 * DAY, 20 * DAY]
SOURCE = """
type E = Denied(reason: String)
capability Pay { fn refund(WHO: String, SIZE: Int) ! E
    fn bonus(WHO: String, SIZE: Int) ! E }
agent Desk {
    can Pay
    LIMITS
    on work() {}
}"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Each has some limits, and names of its own for the parameters."""
    path = tmp_path_factory.mktemp("edits") / "main.kav"

    @cache
    def program(seed):
        random, limits = Random(seed), []
        for _ in range(random.randint(1, 4)):
            target, rule = (
                random.choice(["Pay", "Pay.refund", "Pay.bonus"]),
                random.choice(["count <= 4", "sum(SIZE) <= 20"]),
            )
            limits.append(
                f"limit {target} {{ {rule} per {random.choice(list(SPANS))} {random.choice(['', 'by WHO'])} }}"
            )
        path.write_text(
            SOURCE.replace("LIMITS", "\n".join(limits)).replace("WHO", f"who{seed}").replace("SIZE", f"n{seed}")
        )
        return Loader().load(entry_for(str(path), with_tests=False)).program

    return program


class Agent:
    """The limits of one store, and beside them the calls that were made, each with what was measured of it."""

    def __init__(self):
        self.writes, self.tallies, self.calls = WriteQueue(), [], []
        self.storage = SimpleNamespace(ids=count(1), saw=lambda _: None)

    def start(self, program):
        [agent] = program.agents
        self.limits = program.rules[agent].limits
        self.tallies, plan, _ = carry(wanted_by(program, agent, self.tallies), self.tallies)
        self.totals = load_totals(self.limits, plan, self.storage, self.writes)

    def claims(self, method, who, size):
        bound = [limit for limit in self.limits if limit.target in ("Pay", f"Pay.{method}")]
        numbers = {"count": (Decimal(1), Decimal(4)), "sum": (Decimal(size), Decimal(20))}
        return [Claim(m, who * bool(m.key), *numbers[m.measure], call=Call("Pay", method)) for m in bound]

    def used(self, claim, now, but):
        limit = claim.limit
        return sum(
            amount
            for call in self.calls
            for (measure, key), (at, amount) in call.charges.items()
            if (measure, key) == (limit.measure, claim.key) and now - at < SPANS[limit.window]
            if limit.target in ("Pay", f"Pay.{call.what[0]}") and not (call is but and at == call.at)
        )


@pytest.mark.parametrize("seed", range(40))
def test_totals_agree_with_a_list_of_every_call_through_edits_restarts_and_repeats(programs, seed):
    random, agent, now = Random(seed), Agent(), 10**12
    verdicts = set()
    for step in range(200):
        if step == 0 or random.random() < 0.08:
            agent.start(programs(random.randrange(25)))
        now += random.choice(PAUSES) if random.random() < 0.3 else 1
        earlier = random.choice(agent.calls[-5:]) if agent.calls and random.random() < 0.25 else None
        what = earlier.what if earlier else (random.choice(METHODS), random.choice("ab"), random.randint(1, 9))
        claims, counted = agent.claims(*what), earlier and Counted(earlier.at, False)
        broken = [claim for claim in claims if agent.used(claim, now, earlier) + claim.amount > claim.bound]
        check = judge(claims, agent.totals, "Average", now, counted)
        assert check.reasons == [f"limit broken: {claim.limit.text}" for claim in broken]
        assert all(used + asked > allowed for used, asked, allowed in check.numbers.values())
        verdicts.add(bool(broken))
        if broken:
            continue
        reservation = Reservation(claims, agent.totals, "Average", None, now, counted)
        if random.random() < 0.15:
            reservation.cancel()
            continue
        charges = {(claim.limit.measure, claim.key): (now, claim.amount) for claim in claims}
        if earlier:  # what no limit measures now keeps its charge
            earlier.charges = {k: v for k, v in earlier.charges.items() if k not in charges or v[0] != earlier.at}
        agent.calls = [call for call in agent.calls if call.charges]
        agent.calls.append(SimpleNamespace(what=what, at=now, charges=charges))
    assert verdicts == {True, False}


@pytest.mark.parametrize("seed", range(3))
def test_a_crowded_tally_is_small_never_too_low_and_only_briefly_too_high(seed):
    random, writes, ids, times, now = Random(seed), WriteQueue(), count(1), [], 10**12
    spans, gaps = [MINUTE, SPANS["hour"], MONTH], random.sample([0, 1, 3, 20, 61, 900, 2500], 3)
    for number in range(9000):
        if number % 3000 == 0:
            tally = LocalTally("calls", spans, writes, ids)
            for charge in sorted(writes.find(Charge), key=lambda charge: charge.at):
                tally.restore(charge)
        now += random.choice(gaps)
        tally.add("", Spent(Decimal(1), 1), now)
        times.append(now)
        for span in spans if number % 500 == 0 else ():
            least, most = [sum(now - at < length for at in times) for length in (span, span + span // 1000 + 1)]
            assert least <= tally.within("", span, now).amount <= most
    assert len(writes.find(Charge)) <= 2001 * len(spans) < len(times)
    assert all(tally.charged("", Decimal(1), at) >= at for at in random.sample(times, 20))
    assert tally.charged("", Decimal(1), times[0] - 1) is None
    assert tally.within("", MONTH, now + MONTH).amount == 0
    assert writes.find(Charge) == []
