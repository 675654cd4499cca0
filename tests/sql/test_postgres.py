"""PostgreSQL, on a real server: types, failures, lost replies, outages, and what a model's statement cannot do."""

import re
from urllib.parse import urlsplit

import psycopg
import pytest

from kavach.natives.sql import work
from tests.cluster.servers import shared_postgres
from tests.desk import eventually
from tests.serve.served import ASYNC, Project
from tests.sql.databases import Proxy, printed, unchecked


@pytest.fixture
def admin():
    """A connection to a new database, which has the table `paid`."""
    address = shared_postgres().new_database()
    with psycopg.connect(address, autocommit=True) as connection:
        connection.address = address
        connection.execute("create table paid (id int unique deferrable initially deferred, amount numeric)")
        yield connection


@pytest.fixture
def proxy():
    with Proxy(shared_postgres().port) as made:
        yield made


def through(proxy, admin, password="hunter2-first"):
    return f"postgresql://kavach:{password}@127.0.0.1:{proxy.port}{urlsplit(admin.address).path}"


def paid(admin):
    return [id for (id,) in admin.execute("select id from paid order by id")]


def test_an_insert_gives_its_id_and_text_goes_to_a_function_that_takes_any_type(kavach, admin):
    body = """
    print(try db.insert("insert into paid values (:id, 1) returning id", ["id": 7]))
    print("{db.insert("insert into paid values (8, 1) returning amount")}" catch e => e.name())
    print("{db.insert("insert into paid values (9, 1)")}" catch e => e.name())
    print(try db.query<Json>("select concat(abs(-1), :a) c, jsonb_build_object(:a, :a) j", ["a": "x"]))
    """
    assert printed(kavach, admin.address, body) == ["7", "Mismatch", "Mismatch", '[{"c":"1x","j":{"x":"x"}}]']
    assert paid(admin) == [7]


def test_values_go_in_and_come_out(kavach, admin):
    admin.execute(f"alter database {admin.info.dbname} set timezone = 'Asia/Tokyo'")
    admin.execute("create type status as enum ('Placed', 'Shipped')")
    admin.execute(
        "create table t (id uuid default gen_random_uuid(), total numeric, day date, at timestamptz, wall timestamp,"
        " is_paid bool, scan bytea, note varchar(9), status status, tags text[], extra jsonb)"
    )
    body = r"""
    type Status = Placed | Shipped
    type Extra { rate: Decimal }
    type All {
        id: String, total: Decimal, day: Date, at: DateTime, wall: DateTime, is_paid: Bool, scan: Bytes, note: String?
        status: Status, tags: [String], extra: Extra
    }
    const total: Decimal = 12345678901234567890.120
    const day = Date(year: 2026, month: 11, day: 4)
    const at = DateTime(year: 2026, month: 11, day: 4, hour: 23, minute: 30, second: 0, millisecond: 5)
    const extra: Json = ["rate": 0.10]
    print(try db.execute(
        "insert into t values (default, :total, :day, :at, :at, :yes, :scan, :note, :status, :tags, :extra)",
        ["total": total, "day": day, "at": at, "yes": true, "scan": "hi".bytes(), "note": none,
         "status": Status.Shipped, "tags": ["a", "'"], "extra": extra],
    ))
    const row = (try db.query<All>("select * from t"))[0]
    print((row.id.len(), row.total, row.day == day, row.at == at, row.wall == at, row.is_paid, row.scan, row.note))
    print((row.status, row.tags, row.extra))
    print(try db.query<Json>("select total, extra, day, :a * :a as n from t", ["a": 1000]))
    print(try db.query<String>("select $$:a$$ || E'\\':b%s' || :c::text /* /* :d */ :e */ || '%'", ["c": "';--"]))
    const nothing = [1].take(0)
    print(try db.query<Int>(
        "select n from generate_series(1, 3) n where n in (:some) and n not in (:no) or n in (:no) or :who is null",
        ["some": [2, 3], "no": nothing, "who": "Ada"],
    ))
    print((try db.query<Int>("select generate_series(1, 3000)")).sum())
    print("{db.query<Decimal>("select 0.1::float8")}" catch e => e.name())
    print("{db.query<Decimal>("select 'NaN'::numeric")}" catch e => e.name())
    """
    assert printed(kavach, admin.address, body) == [
        "1",
        "(36, 12345678901234567890.120, true, true, true, true, Bytes(6869), none)",
        '(Shipped, ["a", "\'"], Extra(rate: 0.10))',
        '[{"total":12345678901234567890.120,"extra":{"rate":0.10},"day":"2026-11-04","n":1000000}]',
        "[\":a':b%s';--%\"]",
        "[2, 3]",
        "4501500",
        "Mismatch",
        "Mismatch",
    ]


def tried(*calls):
    return "".join(f'print("{{db.{call}}}" catch e => e.name())\n' for call in calls)


def test_a_failure_before_the_commit_changes_nothing(kavach, admin, proxy):
    admin.execute("create table locked (n int)")
    insert = 'Statement("insert into paid values (1)")'
    proxy.cut_after = b"values (9)"
    calls = {
        f'transaction([{insert}, Statement("select 1 / 0")])': "Failed",
        f'transaction([{insert}, Statement("delete from paid where id = 2", changes: 1)])': "WrongCount",
        f"transaction([{insert}, {insert}])": "Constraint",  # which the server says at the commit
        f'transaction([{insert}, Statement("insert into paid values (9)")])': "Unreachable",
        f'transaction([{insert}, Statement("select pg_sleep(60)")], timeout: 300.ms)': "TimedOut",
        'query<Int>("select n from locked", timeout: 1.seconds)': "Unreachable",
        'query<Int>("with x as (insert into paid values (1) returning id) select id from x")': "Failed",
        'execute("create table a (); insert into paid values (1)")': "Failed",
        'execute("insert into paid values (:n)", ["n": "a\\u{0}"])': "Failed",
    }
    with admin.transaction():
        admin.execute("lock table locked")
        assert dict(zip(calls, printed(kavach, through(proxy, admin), tried(*calls)), strict=True)) == calls
    assert paid(admin) == []


def test_a_silent_server_and_a_cancelled_call_are_let_go_of(kavach, admin, proxy):
    proxy.silent_after = b"select 77"
    body = """
    const slow = spawn db.execute("insert into paid select 1 from pg_sleep(600)", timeout: 1.hours)
    const asleep = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    while try db.query<Int>(asleep) == [0] { time.sleep(10.ms) }
    slow.cancel()
    while try db.query<Int>(asleep) == [1] { time.sleep(10.ms) }
    """
    assert printed(kavach, through(proxy, admin), body + tried('query<Int>("select 77", timeout: 200.ms)')) == [
        "TimedOut"
    ]
    assert paid(admin) == []


def test_a_kept_connection_is_wiped_and_replaced_when_it_is_stale(kavach, admin):
    body = """
    const pid = "select pg_backend_pid()"
    const first = try db.query<Int>(pid)
    const _ = try db.execute("select set_config('work_mem', '77MB', false), pg_advisory_lock(1)")
    const _ = try db.query<String>("select pg_advisory_lock(2)::text")
    const locks = "select from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()"
    print(try db.query<Bool>("select current_setting('work_mem') = '77MB' or exists ({locks})"))
    print(try db.query<Int>(pid) == first)
    const other = Database("{db.address}?application_name=other")
    print(try other.query<Bool>("select pg_terminate_backend(:pid, 60000)", ["pid": first[0]]))
    print(try db.execute("insert into paid values (1)"))
    """
    assert printed(kavach, admin.address, body) == ["[false]", "true", "[true]", "1"]


def test_an_unchecked_query_is_refused_a_strong_login_and_held_with_a_weak_one(kavach, admin, tmp_path, monkeypatch):
    (dummy := tmp_path / "dummy.txt").write_text("not for a model")
    weak, member = f"weak_{admin.info.dbname}", f"member_{admin.info.dbname}"
    admin.execute(f"create role {weak} login; create role {member} login noinherit in role pg_read_server_files")
    admin.execute(
        f"grant all on paid to {weak}; grant execute on function pg_read_file(text), lo_import(text) to {weak}"
    )
    admin.execute("insert into paid values (1, 2.50); create extension dblink; create extension tablefunc")
    for login in ("kavach", member):
        said = unchecked(
            kavach, admin.address.replace("kavach@", f"{login}@"), [f"select pg_read_file('{dummy}')", "select 1"]
        )
        assert all("cannot hold a login" in answer for answer in said.values())
    address = admin.address.replace("kavach@", f"{weak}@")
    with psycopg.connect(address, autocommit=True) as beside:
        pid = beside.info.backend_pid
        denied = [
            f"select pg_read_file('{dummy}')",
            f"select lo_import('{dummy}')",
            f"select lo_export(1, '{tmp_path}/out')",
            "select set_config('transaction_read_only', 'off', false)",
            "select pg_advisory_lock(1)",
            "select pg_logical_emit_message(false, 'a', 'b')",
            f"select dblink_exec('{address}', 'delete from paid')",
            f'select PG_CATALOG . "pg_terminate_backend" /**/ ({pid})',
            f"select ({pid}).pg_terminate_backend",
            f"select ({pid}). -- a comment\n pg_terminate_backend",
            f'select U&"pg_terminate_b\\0061ckend"({pid})',
            f"select query_to_xml('select pg_termi' || 'nate_backend({pid})', true, true, '')",
            f"select * from crosstab('select 1, 1, pg_termi' || 'nate_backend({pid})') as c(a int, b bool)",
        ]
        failed = [
            "select 1; delete from paid",
            "select E'a'\n'\\''; commit; delete from paid; --'",
            "set default_transaction_read_only = off",
            f"copy paid to '{tmp_path}/out'",
            "do $$ begin delete from paid; end $$",
            "with x as (delete from paid returning id) select * from x",
            "select * into made from paid",
            "select * from paid for update",
        ]
        allowed = {
            "select sum(amount), lower('SET_CONFIG') as a from paid": '[{"sum":2.50,"a":"set_config"}]',
            "select id from paid where now() is null or random() > 2": "[]",
        }
        said = unchecked(kavach, address, [*denied, *failed, *allowed])
        expected = dict.fromkeys(denied, "Denied") | dict.fromkeys(failed, "Failed") | allowed
        assert {text: answer.partition("(")[0] for text, answer in said.items()} == expected
        assert beside.execute("select count(*) from paid").fetchone() == (1,)
    monkeypatch.setattr(work, "MOST_BYTES", 1_000_000)
    huge = "select repeat('x', 300000) from generate_series(1, 1000)"
    assert unchecked(kavach, address, [huge])[huge].startswith("TooLarge")
    assert not (tmp_path / "out").exists()


DESK = """
use std.agents
use std.sql

capability Books { idempotent fn count() -> Int ! SqlError }

type Table: Books {
    db: Database
    fn count(self) -> Int ! SqlError uses Sql.read { (try self.db.query<Int>("select count(*) from paid"))[0] }
}

agent Desk(db: Database) {
    settings AgentSettings(audit: Audit())
    can Sql, Books
    limit Sql.write { count <= 1 per day }
    approve Sql.execute when event.id == 7 by "finance"

    on pay(id: Int) -> Int ! Error once by id {
        const before = try db.query<Decimal>("select 1.50")
        try db.execute("insert into paid values (:id, :amount)", ["id": id, "amount": before[0]])
    }
    on add(id: Int) -> Int ! Error { try db.execute("insert into paid values (:id)", ["id": id]) }
    on count() -> Int ! Error { try Books.count() }
}

fn main() ! Error {
    const db = Database(try env("SHOP"))
    const desk = Desk.start(db, Books: Table(db: db))
    if let id = env("PAY") catch _ => none { print(try desk.pay(try Int(id))) } else { agents.serve(desk) }
}
"""


def assert_no_password_is_kept(kavach, *said):
    kept = [path.read_bytes() for path in kavach.folder.rglob("*") if path.is_file()]
    assert not [each for each in [*kept, *[repr(each).encode() for each in said]] if b"hunter2" in each]


@pytest.mark.parametrize("how", ["cut", "killed"])
def test_a_commit_whose_reply_is_lost_is_in_doubt_also_with_a_new_password(kavach, admin, proxy, monkeypatch, how):
    kavach.write({"kavach.toml": '[package]\nname = "desk"\n', "src/main.kav": DESK})
    monkeypatch.setenv("SHOP", through(proxy, admin))
    monkeypatch.setenv("PAY", "1")
    if how == "cut":
        proxy.cut_after = b"commit\0"
        first = kavach("run", "--trace")
        assert first.code == 1 and "Unknown" in first.err
    else:
        proxy.silent_after, first = b"commit\0", None
        with kavach.start("run") as child:
            assert proxy.has_swallowed.wait(120)
            child.kill()
    monkeypatch.setenv("SHOP", through(proxy, admin, "hunter2-second"))
    with kavach.start("run") as again:
        try:
            listed = eventually(lambda: re.search(r"Desk-1-2\S*", (out := kavach("approvals").out)) and out)
            assert "insert into paid values (:id, :amount)" in listed and '["id": 1, "amount": 1.50]' in listed
            id = re.search(r"Desk-1-2[.\d]*", listed)[0]
            assert kavach("settle", id, "--result", "1", "--as", "ada").code == 0
            said = again.communicate(timeout=120)
        finally:
            again.kill()
    assert (said[0], paid(admin)) == ("1\n", [1])
    assert_no_password_is_kept(kavach, first, listed, said)


def test_a_served_event_waits_for_its_database_and_outlasts_a_crash(
    kavach, admin, proxy, monkeypatch, in_cluster, request
):
    if in_cluster and not request.config.getoption("thorough"):
        pytest.skip("a cluster has the same gate, so this runs with --thorough")
    monkeypatch.setenv("SHOP", through(proxy, admin))
    project, proxy.is_down = Project(kavach, DESK, in_cluster), True
    log = kavach.folder / ("worker.log" if in_cluster else "serve.log")
    with project.serving():
        added = project.send("add", ASYNC, id=7).headers["location"]
        project.answer(eventually(lambda: project.get("/approvals", "ada").json())[0]["id"])
        eventually(lambda: "is away, so `Sql.execute` waits and tries again" in log.read_text())
        counted = project.send("count", ASYNC).headers["location"]
        if in_cluster:
            proxy.is_down = False
            assert (project.end_of(added)["result"], project.end_of(counted)["state"]) == (1, "done")
    if not in_cluster:
        monkeypatch.setenv("SHOP", through(proxy, admin, "hunter2-second"))
        with project.serving():
            eventually(lambda: "is away" in log.read_text())
            proxy.is_down = False
            assert (project.end_of(added)["result"], project.end_of(counted)["state"]) == (1, "done")
    assert paid(admin) == [7]
    assert kavach("audit").out.count("Sql.execute(") == 1
    assert_no_password_is_kept(kavach)


def test_a_program_is_told_at_once_that_its_database_is_away(kavach, admin, proxy, monkeypatch):
    kavach.write({"kavach.toml": '[package]\nname = "desk"\n', "src/main.kav": DESK})
    monkeypatch.setenv("SHOP", through(proxy, admin))
    monkeypatch.setenv("PAY", "1")
    proxy.is_down = True
    first = kavach("run")
    assert first.code == 1 and "Unreachable" in first.err
    proxy.is_down = False
    assert kavach("run").out == "1\n"
    assert_no_password_is_kept(kavach, first)
