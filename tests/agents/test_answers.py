"""Answers that race, and long queues, on the stores themselves."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from kavach.agents import answers
from kavach.agents.answers.queue import START, count_waiting, mark_of, oldest
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.agents.stores.sqlite import SqliteStore
from tests.cluster import servers


def request(number, role="finance", asked=1, until=10**6, needed=1):
    return ApprovalRow(f"Desk-{number}-1", number, "", f"{role} ", "Desk", "", role, "", asked, until, needed=needed)


@pytest.fixture
def connect(tmp_path, in_cluster):
    """Opens one store again and again, as processes do."""
    if not in_cluster:
        SqliteStore.create(path := str(tmp_path / "store.db"))
        yield lambda: closing(SqliteStore(path))
        return
    from kavach.agents.stores.database import Database
    from kavach.agents.stores.postgres import PostgresStore

    with closing(Database(servers.shared_postgres().new_database())) as database:
        yield lambda: closing(PostgresStore.create(database, "desk/Desk"))


def test_answers_that_race_are_neither_lost_nor_counted_twice(connect):
    names = ["kim", "KIM", "bo", "cy", "di", "ed"]
    rows = [request(number, needed=2 + number % 5) for number in range(1, 11)]
    with connect() as store:
        store.commit(rows)
    together = Barrier(len(names))

    def answer_all(now, name):
        counted = []
        with connect() as store:
            for row in rows:
                together.wait(60)
                try:
                    counted.append(answers.give(store, row, Answer(row.id, "approved", name), now))
                except answers.AnsweredBefore:
                    counted.append(False)
        return counted

    with ThreadPoolExecutor(len(names)) as pool:
        told = list(pool.map(answer_all, range(len(names)), names))
    with connect() as store:
        for place, row in enumerate(rows):
            (stored,) = store.find(ApprovalRow, id=row.id)
            people = [each.by for each in answers.approvals_of(stored, 0)]
            assert sorted(people) == sorted([name for name, own in zip(names, told, strict=True) if own[place]])
            assert len({name.lower() for name in people}) == len(people) == min(row.needed, 5)
            assert stored.answer == ("approved" if row.needed <= 5 else "")


def test_pages_hold_each_request_once_and_in_order(connect):
    chance = random.Random(1)
    rows = [
        request(number, chance.choice("abc"), chance.choice([5, chance.randrange(1, 99)]), chance.choice([100, 10**6]))
        for number in range(1, 900)
    ]
    with connect() as store:
        store.commit(rows)
        for roles in (None, ["a", "c"], []):
            seen, after = [], START
            while page := oldest(store, 100, 70, roles, after):
                seen, after = seen + page, mark_of(page[-1])
            theirs = [row for row in rows if roles is None or row.role in roles]
            assert seen == sorted([row for row in theirs if row.until > 100], key=mark_of)
            assert count_waiting(store, 99, roles) == len(theirs)


def test_a_page_of_a_long_queue_reads_few_rows():
    class Counting(SqliteStore):
        rows = 0

        def first(self, *args, **equal):
            self.rows += len(found := super().first(*args, **equal))
            return found

        def find(self, *args, **equal):
            self.rows += len(found := super().find(*args, **equal))
            return found

    with closing(Counting()) as store:
        store.commit([request(number, asked=number) for number in range(1, 5_001)])
        assert (len(oldest(store, 0, 100)), count_waiting(store, 0)) == (100, 5_000)
        (one,) = answers.requests(store.find, 0, id="Desk-4000-1")
        assert answers.give(store, one, Answer(one.id, "approved", "kim"), 0)
        assert store.rows < 300
