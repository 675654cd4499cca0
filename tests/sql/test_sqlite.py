"""SQLite: what a model's statement cannot do, which files an address reaches, limits, and exact amounts."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import pytest

from kavach.natives.sql import sqlite, work
from kavach.natives.sql.addresses import split
from kavach.natives.sql.sqlite import Memory
from kavach.natives.sql.sqlite_numbers import decimal_in
from kavach.natives.sql.work import Deadline, Query, Statement, Trouble
from tests.sql.databases import in_sqlite, printed, unchecked

SHOP = "sqlite:///shop.db"
ENDLESS = "with recursive c(x) as (select 1 union all select x + 1 from c)"


@pytest.fixture
def shop(kavach):
    in_sqlite(path := kavach.folder / "shop.db", "create table t (n); insert into t values (1)")
    return path


def test_an_unchecked_query_reads_its_own_file_and_nothing_else(kavach, shop):
    in_sqlite(kavach.folder / "other.db", "create table hidden (n)")
    before = shop.read_bytes()
    refused = [
        "attach 'other.db' as other",
        "vacuum into 'copy.db'",
        "pragma query_only = 0",
        "pragma user_version = 7",
        "select * from pragma_database_list",
        "select load_extension('nothing')",
        "with x as (select 1) delete from t returning n",
        "create temp table kept as select 1",
        "select 1; delete from t",
        "create view v as select 1; delete from t",
    ]
    allowed = {"select name from pragma_table_info('t') -- a comment": '[{"name":"n"}]'}
    allowed["select value from t, json_each('[2]');"] = '[{"value":2}]'
    said = unchecked(kavach, SHOP, [*refused, *allowed])
    assert {text: answer for text, answer in said.items() if not answer.startswith("Failed(")} == allowed
    assert shop.read_bytes() == before
    assert sorted(os.listdir(kavach.folder)) == ["main.kav", "other.db", "shop.db"]


def test_an_unchecked_query_cannot_take_all_memory_or_time(kavach, shop):
    wide = ", ".join(f"zeroblob(9e7 + n) as c{column}" for column in range(100))
    assert all(
        answer.startswith("TooLarge(")
        for answer in unchecked(kavach, SHOP, ["select randomblob(1e9)", f"select {wide} from t"]).values()
    )
    one_long_step = "select instr(printf('%.*c', 4000000, 'a'), printf('%.*c', 2000000, 'a') || 'b')"
    said = unchecked(kavach, SHOP, [f"{ENDLESS} select count(*) from c", one_long_step], ms=50)
    assert set(said.values()) == {"TimedOut(after: Duration(ms: 50))"}


def test_a_result_past_a_limit_is_an_error(kavach, shop, monkeypatch):
    monkeypatch.setattr(work, "MOST_ROWS", 2_000)
    monkeypatch.setattr(work, "MOST_BYTES", 1_000_000)
    body = f"""
    print((try db.query<Int>("{ENDLESS} select x from c limit 2000")).len())
    print("{{db.query<Int>("{ENDLESS} select x from c")}}" catch e => "{{e}}")
    print("{{db.query<Bytes>("{ENDLESS} select zeroblob(9999) from c")}}" catch e => e.name())
    print("{{db.execute("{ENDLESS} insert into t select x from c", timeout: 30.ms)}}" catch e => e.name())
    """
    too_many = 'TooLarge(message: "the result has more than 2,000 rows")'
    assert printed(kavach, SHOP, body) == ["2000", too_many, "TooLarge", "TimedOut"]
    assert in_sqlite(shop, query="select * from t") == [(1,)]


def test_a_call_lets_other_tasks_run_and_stops_when_it_is_cancelled(kavach, shop):
    body = f"""
    const slow = spawn db.execute("{ENDLESS} insert into t select count(*) from c", timeout: 1.hours)
    time.sleep(50.ms)
    slow.cancel()
    print(try db.execute("insert into t values (2)"))
    """
    assert printed(kavach, SHOP, body) == ["1"]
    assert in_sqlite(shop, query="select * from t") == [(1,), (2,)]


def test_only_a_create_statement_makes_a_file(kavach):
    body = """
    print("{db.query<Int>("select 1")}" catch e => "{e}")
    print("{db.query_unchecked<Int>("create table t (n)")}" catch e => e.name())
    print("{db.execute("delete from t")}" catch e => e.name())
    """
    missing = f'Failed(message: "there is no database at {kavach.folder.resolve()}/shop.db")'
    assert printed(kavach, SHOP, body) == [missing, "Failed", "Failed"]
    assert os.listdir(kavach.folder) == ["main.kav"]


def test_a_locked_database_is_unreachable_and_a_killed_writer_leaves_it_readable(kavach, shop):
    body = 'print("{db.query<Int>("select count(*) from t", timeout: 200.ms)}" catch e => e.name())'
    with closing(sqlite3.connect(shop, isolation_level=None)) as writer:
        writer.executescript(f"pragma cache_size = 1; begin; {ENDLESS} insert into t select x from c limit 50000")
        assert printed(kavach, SHOP, body) == ["Unreachable"]
        for end in ("", "-journal"):
            shutil.copy(f"{shop}{end}", kavach.folder / f"left.db{end}")
    assert printed(kavach, "sqlite:///left.db", body) == ["[1]"]


GUARDED = """
use std.cli
use std.sql

agent Desk {
    can Sql, Fs.read("data"), Fs.write("data/out")
    on read(address: String) -> String { "{Database(address).query<Int>("select 1")}" catch e => e.name() }
    on write(address: String) -> String { "{Database(address).execute("create table u (n)")}" catch e => e.name() }
}

agent Free {
    can Sql
    on read(address: String) -> String { "{Database(address).query_unchecked<Int>("select 1")}" catch e => e.name() }
    on write(address: String) -> String { "{Database(address).execute("create table u (n)")}" catch e => e.name() }
}

fn narrowly(free: Free, address: String) -> String ! Error uses Sql, Fs.read("data/out") { try free.read(address) }

fn main() ! Error {
    const (desk, free) = (Desk.start(), Free.start())
    for path in cli.args() {
        const at = "sqlite:///{path}"
        print("{try desk.read(at)} {try desk.write(at)} {try free.write(at)} {try narrowly(free, at)}")
    }
}
"""


def test_an_address_is_no_way_around_the_guards_on_files(kavach, shop):
    kavach.write({"kavach.toml": '[package]\nname = "shop"\n', "src/main.kav": GUARDED, "data/out/.keep": ""})
    shutil.copy(shop, kavach.folder / "data/in.db")
    assert kavach("run").code == 0
    (store,) = [path.relative_to(kavach.folder) for path in kavach.folder.glob("agents/Free/*.db")]
    (kavach.folder / "data/out/store.db").symlink_to(kavach.folder / store)
    (kavach.folder / "data/out/shop.db").symlink_to(shop)
    expected = {
        "data/in.db": "[1] Denied 0 Denied",
        "data/out/new.db": "Failed 0 Failed [1]",
        "data/out/shop.db": "Denied Denied 0 Denied",
        "data/out/store.db": "Denied Denied Denied Denied",
        f"data/../{store}": "Denied Denied Denied Denied",
        "data/out/.env": "Denied Denied Denied Denied",
        "src/main.test.kav": "Denied Denied Denied Denied",
        f"file:{store}": "Denied Denied Failed Denied",
        "data/in.db?vfs=unix-none": "Failed Failed Failed Failed",
    }
    code, out, err = kavach("run", "--", *expected)
    assert (code, err, dict(zip(expected, out.splitlines(), strict=True))) == (0, "", expected)


def test_a_test_reaches_no_real_database_and_a_dry_run_writes_none(kavach, shop):
    wipe = 'const _ = Database("sqlite:///shop.db").execute("delete from t") catch _ => 0'
    kavach.write({"main.kav": f'use std.sql\nfn main() {{ {wipe} }}\ntest "wipes" {{ {wipe} }}\n'})
    tested = kavach("test", "main.kav")
    assert tested.code == 1 and "nothing fakes this database" in tested.err and "sql.Fake" in tested.err
    assert kavach("run", "--dry-run", "main.kav").code == 0
    assert in_sqlite(shop, query="select * from t") == [(1,)]


def test_a_test_can_send_every_call_to_a_database_of_its_own(kavach, shop):
    wipe = 'assert try Database("postgresql://db.invalid/real").execute("delete from t") == 1'
    kavach.write({"main.kav": f'use std.sql\ntest "wipes" with Sql = Database("{SHOP}") {{ {wipe} }}\n'})
    assert kavach("test", "main.kav") == (0, "1 passed, 0 failed\n", "")
    assert in_sqlite(shop, query="select * from t") == []


RESUMED = """
use std.sql

type Row { amount: Decimal, scan: Bytes, note: String? }

agent Desk(db: Database) {
    can Sql
    limit Sql.execute { earlier(Sql.query, by: "all", within: 1.days).all(read => read.params["n"] == Param(1)) }

    on copy() -> String ! Error once by "all" {
        const rows = try db.query<Row>("select n * 0.1 amount, x'ff' scan, null note from t where n = :n", ["n": 1])
        const _ = try db.execute("update t set n = n + 1")
        const _ = try db.execute("insert into later values (1)")
        "{rows}"
    }
}

fn main() ! Error { print(try Desk.start(Database("sqlite:///shop.db")).copy()) }
"""


def test_a_replay_gets_the_stored_rows_and_changes_nothing_again(kavach, shop):
    kavach.write({"kavach.toml": '[package]\nname = "shop"\n', "src/main.kav": RESUMED})
    assert "no such table: later" in kavach("run").err
    in_sqlite(shop, "create table later (n)")
    assert kavach("run").out == "[Row(amount: 0.1, scan: Bytes(ff), note: none)]\n"
    assert in_sqlite(shop, query="select * from t") == [(2,)]


@pytest.mark.parametrize(
    ("url", "address", "passwords"),
    [
        ("postgresql://ada:p%40ss@db:5432/shop", "postgresql://ada@db:5432/shop", {"password": "p@ss"}),
        ("postgres://ada:p@s/s?#@[::1]/shop?a=b", "postgres://ada@[::1]/shop?a=b", {"password": "p@s/s?#"}),
        ("postgresql://db/shop?%70assword=p@ss&a=b", "postgresql://db/shop?a=b", {"password": "p@ss"}),
        ("postgresql:///shop?sslpassword=pass", "postgresql:///shop", {"sslpassword": "pass"}),
        ("postgresql://ada:pa?s=s@db/shop", "postgresql:", {}),
        ("postgresql://ada:pass/shop", "postgresql:", {}),
        ("host=db password=pass", "", {}),
        ("mysql://ada:pass@db/shop", "mysql://", {}),
    ],
)
def test_no_password_stays_in_an_address(url, address, passwords):
    assert split(url) == (address, passwords)


def expression(seeded, leaves, depth=3):
    """SQL, and its exact value."""
    if not depth or seeded.random() < 0.2:
        return seeded.choice(list(leaves.items()))
    parts = [expression(seeded, leaves, depth - 1) for _ in range(seeded.randint(2, 3))]
    marks = ["", *[seeded.choice(["+", " - ", "*", " * -"]) for _ in parts[1:]]]
    text = "".join([mark + part for mark, (part, _) in zip(marks, parts, strict=True)])
    value = eval("".join([mark + repr(part) for mark, (_, part) in zip(marks, parts, strict=True)]))
    forms = ["({})", "coalesce(null, {})", "case when 1 - 1 then 0 else {} end"]
    return seeded.choice(forms).format(text), value


def test_arithmetic_on_amounts_is_exact_or_gives_no_decimal():
    seeded, exact = random.Random(17), 0
    database = Memory("create table t (n numeric, s text, i integer); insert into t values (0, 0, 0)")
    for _ in range(300):
        n, s, p = [Decimal(seeded.randint(-99_999, 99_999)).scaleb(-seeded.choice([0, 2, 2, 6])) for _ in range(3)]
        database.write([Statement("update t set n = :n, s = :s, i = 7", {"n": n, "s": s})], Deadline(9_000))
        leaves = {"t.n": n, '"s"': s, "i": 7, ":p": p, "0.1": Decimal("0.1"), "(select sum(n) from t)": n}
        text, value = expression(seeded, {name: Fraction(each) for name, each in leaves.items()}, seeded.randint(1, 3))
        query = Query(Statement(f"select {text} from t", {"p": p} if ":p" in text else {}), amounts=frozenset([""]))
        try:
            [(cell,)] = database.read(query, Deadline(9_000)).rows
        except Trouble as trouble:
            assert "keep 15 digits" in trouble.fields[0]
            continue
        if (read := decimal_in(cell) if isinstance(cell, float) else Decimal(cell)) is not None:
            assert read == value, text
            exact += 1
    assert exact > 150


def test_changing_a_statement_for_amounts_keeps_what_it_means():
    script = 'create table t (a, b, "offset", total); insert into t values (7, 2, 3, 1), (-5, 3, 4, 2), (null, 1, 0, 3)'
    texts = [
        "select *, t.*, a * b + 1, a - -b, - a * b, a / b, a % b * 2, 2 * a % b + 1, a / 0 from t",
        "select a || b * 2, a * b || 1, a + b << 1, ~a + 1, a + b collate nocase, 1e2 - 0x10, offset * 2 + 1 from t",
        "select count(*) * 2, sum(distinct b) + 1, total(a), sum(a) filter (where b > 9), total(total), avg(b) from t",
        "select sum(a) over w - 1, sum(b) over (order by b rows 1 preceding) * 2 from t window w as (order by b)",
        "select a from t where a + 1 between b - 9 and b * 4 and not a - 7 or a in (1 + 6, 2) order by -a + b",
        "select case a + 1 when 8 then b * 2 else -b end * 3, cast(a + b as text), a is not null + 0, [a] + `b` from t",
        "select '[1]' ->> 0 + 1, exists (select 1) + 1, (a, b) = (3 + 4, 2), x'01', sum(b) from t group by a + b",
        "with c(x) as (values (1 + 1), (2 * 3)) select distinct x - 1 y from c union all select -1 order by 1",
    ]
    with closing(sqlite3.connect(":memory:")) as plain:
        plain.executescript(script)
        for text in texts:
            table, cursor = (
                Memory(script).read(Query(Statement(text, {}), is_for_json=True), Deadline(9_000)),
                plain.execute(text),
            )
            assert (table.columns, table.rows) == ([column[0] for column in cursor.description], cursor.fetchall())


def test_a_query_that_was_quick_needs_no_thread_until_it_is_slow_or_must_wait(shop, monkeypatch):
    monkeypatch.setattr(sqlite, "_AT_ONCE_MS", 100)
    counted = f"select count(*) from ({ENDLESS} select x from c limit :n), t"
    quick, endless = [Query(Statement(counted, {"n": n})) for n in (1, -1)]

    def is_learnt():
        return database.read(quick, Deadline(9_000)) and database.read_at_once(quick)

    with closing(sqlite.File(os.path.realpath(shop))) as database, closing(sqlite3.connect(shop)) as other:
        assert database.read_at_once(quick) is None
        assert next(filter(None, (is_learnt() for _ in range(50)))).rows == [(1,)]
        assert (database.read_at_once(endless), database.read_at_once(quick)) == (None, None)
        assert any(is_learnt() for _ in range(50))
        other.execute("begin exclusive")
        assert database.read_at_once(quick) is None


def test_a_task_that_asks_again_and_again_lets_others_run(kavach, shop):
    body = """
    const later = spawn db.execute("insert into t values (2)")
    while try db.query<Int>("select count(*) from t") == [1] {}
    print(try later.wait())
    """
    assert printed(kavach, SHOP, body) == ["1"]


AUDITED = f"""
use std.sql

type User {{ id: Int, secret token: String }}

agent Desk(db: Database) {{
    settings AgentSettings(audit: Audit(file: "audit.log"))
    can Sql.read

    on look() -> Int ! Error {{
        const users = try db.query<User>("select 7 id, hex('key') token, hex('hash') unused")
        users.len() + (try db.query<Int>("{ENDLESS} select x from c limit 5000")).len()
    }}
}}

fn main() ! Error {{ print(try Desk.start(Database("{SHOP}")).look()) }}
"""


def test_the_audit_log_shows_the_first_rows_and_no_secret_field(kavach, shop):
    assert kavach.run(AUDITED).out == "5001\n"
    one, many = [line.rpartition(" | ")[2] for line in (kavach.folder / "audit.log").read_text().splitlines()]
    assert one == "1 row: [User(id: 7, token: <secret>)]"
    assert many.startswith("5,000 rows: [1, 2, 3, ") and many.endswith(", …]") and len(many) < 1_100
