"""Totals that workers of two versions of a program share."""

from decimal import Decimal
from itertools import count
from types import SimpleNamespace

from kavach.agents.cluster.totals import SharedTally
from kavach.agents.gate.tallies import Spent
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import Charge
from tests.cluster import servers
from tests.durability.project import desk
from tests.edits.project import edited

DAY = 86_400_000


def test_old_and_new_workers_count_each_others_calls(project):
    old = desk('Bank.pay(id) catch "refused"', "can Bank\nlimit Bank.pay { count <= 4 per hour by event.id.len() }")
    new = edited(old, ("limit Bank.pay", "limit Bank"), ("per hour", "per week"), ("id", "name"))
    for source in (old, new):
        project.install(source)
        project.worker()
    answers = []
    for source, id in zip([old, new] * 3, "abcdef", strict=True):
        project.install(source)
        answers.append(project.run(id).out.strip())
    assert answers == ["r-a", "r-b", "r-c", "r-d", "refused", "refused"]


def test_merging_keeps_a_short_window_exact_and_a_call_can_still_be_taken_back(tmp_path):
    store = PostgresStore.create(servers.shared_database(), str(tmp_path))
    now, ids = store.now(), count(1)
    old = [now - 2 * DAY - 50 * number for number in range(5000)]
    store.commit([Charge(next(ids), 0, "total", "", at, "1", 1) for at in [*old, now - 2 * DAY // 3, now - DAY // 2]])

    def weigh(span):
        sql = "SELECT counted FROM @.weigh('lock', '{total}', %s::bigint[], '', %s)"
        return store.run(sql, [DAY, 30 * DAY], span)[0][0]

    assert (weigh(DAY), weigh(30 * DAY)) == (2, 5002)
    assert len(store.find(Charge)) <= 4
    writes = SimpleNamespace(write=lambda *changes: store.commit(changes), store=SimpleNamespace(query=store.run))
    tally, one = SharedTally("total", writes, ids, 1), Decimal(1)
    assert tally.charged("", one, old[-1] - 1) is None
    for at in (old[2500], now - DAY // 2):
        tally.amend("", Spent(one, 1).negated, tally.charged("", one, at))
    assert tally.charged("", one, now - DAY // 2) is None
    assert (weigh(DAY), weigh(30 * DAY)) == (1, 5000)
