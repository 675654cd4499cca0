"""Databases as people have them: amounts are right or an error, and other SQL keeps its meaning and its indexes."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from kavach.natives.sql.sqlite import Connection, Memory
from kavach.natives.sql.sqlite_numbers import decimal_in
from kavach.natives.sql.work import Deadline, Query, Statement, Trouble

# Its amounts are quarters, with which floats are exact. So plain SQLite is the judge.
SHOP = """
create table people (id integer primary key, name text collate nocase, code text unique);
create table orders (id integer primary key, who int, price real, total numeric, qty int, sent int,
day text, state text);
create index by_who on orders (who); create index by_total on orders (total); create index by_price on orders (price);
create index by_day on orders (day); create index by_state on orders (state); create index by_qty on orders (qty);
create index by_rest on orders (qty - sent); create index by_worth on orders (price * qty);
create index unsent on orders (sent) where qty + sent > 5; create index by_name on people (name);
create table stock (a int, b int, n numeric); create unique index once on stock (a + b);
create view lines as select *, price * qty as worth from orders;
create view spent (who, total) as select who, sum(worth) from lines group by who;
create trigger cut instead of update on lines begin update orders set qty = new.qty where id = old.id; end;
create trigger gone instead of delete on lines begin delete from orders where id = old.id; end;
insert into people values (1, 'Ada', '007'), (2, 'bob', '7'), (3, 'Eve', '1.10');
with recursive n(i) as (select 1 union all select i + 1 from n limit 24) insert into orders
select i, i % 3 + 1, i * 7 % 23 * 0.25, i * 11 % 29 * 0.75, i % 5, i % 2,
datetime('2025-12-20 10:00:07', (i * 30) || ' hours'), iif(i % 2, 'paid', 'open') from n;
"""
VALUES = ["o.total", "o.qty * o.price", "total - price", "coalesce(total, 0) + 1", "round(price * 0.5, 2)", "-total"]
VALUES += ["case when state = 'paid' then total else 0 end", "total * (state = 'paid')", "iif(day > '2026', total, 0)"]
VALUES += ["(select sum(total) from orders x where x.who = o.who)", "sum(total) over (partition by who order by day)"]
VALUES += ["(select max(total) from orders x, people p where p.id = x.who and code = '007' and name = 'ADA')"]
TESTS = ["total > 6", "total between 3 and 9", "total = 7.5", "price <= :n", "o.id = :n + 1", "who in (1, 1 + 1)"]
TESTS += ["qty - sent = 2", "qty + sent > 5 and sent = 1", "day >= '2026-01-05'", "state = 'paid'", "qty > :n - 1"]
TESTS += ["julianday(day, '+30 days') - julianday(day) <= 30", "o.id / 10 = 1", "o.id % 4 = 0", "not total < 2 * 3"]
TESTS += ["who = (select id from people where name = 'BOB')", "who in (select id from people where code = '7')"]
ORDERS = ["o.id", "total desc, o.id", "o.price", "day", "qty - sent, o.id", "price * qty, o.id", "2, 1"]
SHAPES = [
    "select o.id, {value} as total from {table} o where {test} order by {order}",
    "select o.id, {value}, total from {table} o where {test} order by {order} limit :n * 2",
    "with c(n, total) as (select o.id, {value} from {table} o where {test}) select * from c where total > 1",
    "select who, sum(total) total, count(*) * 2 from {table} o where {test} group by who having sum(qty) + 1 > 2",
    "select o.id, {value} total from {table} o where {test} union select who, total from spent order by total, 1",
]
QUERIES = [
    "select max(total) as total from orders",
    "select id, total from orders order by total desc limit 1",
    "with orders as (select 1 as total) select orders.total, worth from orders, lines order by 2",
    "with recursive n(i) as (select 1 union all select i + 1 from n limit 3) select total from n join spent on who = i",
    "select name, s.total from people left join main.spent s on s.who = id where code > '1'",
]
CHANGES = [
    "insert into stock values (1, 2, 0.5), (2, 1, 0.25) on conflict (a + b) do update set n = n + excluded.n * 2",
    "insert into stock select who, who * 9, total from spent where true on conflict do nothing",
    "update lines set qty = qty + 1 where worth > 5",
    "update orders set total = price - s.total * 0.25 from spent s where s.who = orders.who and qty > 2",
    "with big as (select id from lines where worth > 9) delete from orders where id in big returning total * 2",
    "delete from lines where worth < 1",
]


def connected(script):
    connection = Connection(":memory:")
    connection.raw.executescript(script)
    return connection


def plan(raw, text, values):
    steps = [row[3] for row in raw.execute(f"explain query plan {text}", values)]
    return sorted([step for step in steps if " USING " in step or "FOR ORDER BY" in step])


def test_a_query_gives_the_rows_and_uses_the_indexes_that_it_does_in_plain_sqlite(request):
    seeded, ours = random.Random(17), connected(SHOP)
    parts = {"value": VALUES, "test": TESTS, "order": ORDERS, "table": ["orders", "orders", "lines"]}
    made = [
        seeded.choice(SHAPES).format(**{name: seeded.choice(each) for name, each in parts.items()})
        for _ in range(3_000 if request.config.getoption("thorough") else 150)
    ]
    with closing(sqlite3.connect(":memory:")) as plain, closing(ours.raw):
        plain.executescript(SHOP)
        for text in [*QUERIES, *made]:
            statement = Statement(text, {"n": 3} if ":n" in text else {})
            amounts = seeded.choice([None, frozenset(["total"]), frozenset(["total"])])
            table = ours.read(Query(statement, amounts=amounts, is_for_json=amounts is None), Deadline(9_000))
            cursor = plain.execute(text, statement.params)
            names = [column[0].replace(":n", "?") for column in cursor.description]
            assert (table.columns, table.rows) == (names, cursor.fetchall()), text
            bound = ours.bind(statement, True, amounts)
            assert plan(ours.raw, bound.text, bound.values) == plan(plain, text, statement.params), text


def test_a_change_leaves_what_it_does_in_plain_sqlite():
    ours = connected(SHOP)
    with closing(sqlite3.connect(":memory:")) as plain, closing(ours.raw):
        plain.executescript(SHOP)
        for text in CHANGES:
            ours.write([Statement(text, {})], Deadline(9_000))
            plain.execute(text).fetchall()
            for all in ("select * from orders", "select * from stock"):
                assert ours.raw.execute(all).fetchall() == plain.execute(all).fetchall(), text


BOOKS = """
create table t (id integer primary key, amt text, price real, whole numeric, at text, less as (price - 100));
insert into t values (1, '9.50', 100.1, 10, '2026-01-02T10:00:00Z'), (2, '100.00', 0.1, 12, '2026-01-03T10:00:00Z');
create view net as select id, price - 100 as net, price * 3 as thrice, whole / 4 as quarter from t;
create view top (most) as select max(amt) from t;
"""


def amounts(text, database=None, **params):
    """What `query<Decimal>` comes to: None for a cell that is no `Decimal`."""
    query = Query(Statement(text, params), amounts=frozenset([""]))
    cells = [cell for (cell,) in (database or Memory(BOOKS)).read(query, Deadline(9_000)).rows]
    return [decimal_in(cell) if isinstance(cell, float) else Decimal(cell) for cell in cells]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select net from net", ["0.1", "-99.9"]),
        ("select id from net where thrice = 0.3", ["2"]),
        ("select most from top", ["100.00"]),
        ("select m from (select max(amt) m from t)", ["100.00"]),
        ("with c(a) as (select amt from t) select a from c order by a desc", ["100.00", "9.50"]),
        ("select (select amt from t order by amt limit 1)", ["9.50"]),
        ("select id from t where amt > 10", ["2"]),
        ("select id from t where 2 * 5 > t.amt or amt not between -1 and 500", ["1"]),
        ("select id from t where at < 2027 and at > 2026", ["1", "2"]),
        ("select round(1.005, 2) union all select round('-2.675', 2)", ["1.01", "-2.68"]),
    ],
)
def test_amounts_in_views_and_text_are_right(text, expected):
    assert amounts(text) == list(map(Decimal, expected))


def test_what_sqlite_computed_in_floats_is_right_or_no_decimal():
    seeded = random.Random(17)
    for _ in range(3_000):
        a, b = [seeded.randint(0, 10 ** seeded.randint(2, 8)) for _ in range(2)]
        assert decimal_in((a + b) / 100 - b / 100) in (None, Decimal(a) / 100)
    assert amounts("select less from t") == [None, Decimal("-99.9")]


def test_an_amount_that_is_whole_loses_no_remainder():
    with pytest.raises(Trouble, match="remainder of 10 / 4"):
        amounts("select quarter from net")
    with pytest.raises(Trouble, match="remainder of 10 / 4"):
        Memory(BOOKS).write([Statement("update t set whole = whole / 4", {})], Deadline(9_000))


def test_a_moment_is_not_compared_with_times_that_are_written_otherwise():
    noon = datetime(2026, 1, 2, 12, tzinfo=UTC)
    with pytest.raises(Trouble, match=r"compare `datetime\(at\)`"):
        amounts("select id from t where at < :noon", noon=noon)
    assert amounts("select id from t where datetime(at) < :noon", noon=noon) == [1]


def test_a_view_is_read_as_it_is_defined_now():
    database, redefine = Memory(BOOKS), ["drop view top", "create view top as select 0.1 * 3 as most"]
    undone = ["drop view top", "create view top as select 1 + 1 as most", "delete from t where id in top", "wrong"]
    assert amounts("select most from top", database) == [100]
    with pytest.raises(Trouble):
        database.write([Statement(text, {}) for text in undone], Deadline(9_000))
    database.write([Statement(text, {}) for text in redefine], Deadline(9_000))
    assert amounts("select most from top", database) == [Decimal("0.3")]
