"""`kavach erase`. Most tests run on one machine and in a cluster."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from kavach.agents.stores.rows import Case, Charge, EventRow, MessageRow, Note, Order, Remove, Subject
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.erasure import erase as erasure
from kavach.host.operator.in_folder import FolderVisit
from kavach.interp.errors import NotDone
from tests.ai.fake_server import FakeServer, anthropic_reply
from tests.durability.project import AUDITED, desk, until

ADA, NADA = "ada@example.com", "nada@example.com"
SHOP = f"""
use std.assistant
use std.json
use std.plugins

type Buyer {{ id: Int, mail: String }}
type Order {{ id: Int, buyer: Buyer, street: String }}

agent Depot {{
    {AUDITED}
    can Bank
    on ship(street: String) -> String ! Error once by street {{ try Bank.bonus(street) }}
}}

agent Desk {{
    {AUDITED}
    can Ai, Bank, Depot
    limit Bank.pay {{ count <= 1 per day by id }}
    on order(order: Order) -> String ! Error {{
        const receipt = try Bank.pay(order.buyer.mail)
        const _ = try Depot.ship(order.street)
        receipt
    }}
    on chat(mail: String, room: String, text: String) -> String ! Error {{
        const helper = assistant.Assistant(plugins: [plugins.memory(mail)])
        (try helper.run<String>(text, conversation: room)).output
    }}
}}

fn main() ! Error {{
    const desk = Desk.start(Bank: World(), Depot: Depot.start(Bank: World()))
    for send in cli.args() {{
        const words = send.split(",")
        if words.len() == 3 {{
            print(desk.chat(words[0], words[1], words[2]) catch e => "failed: {{e}}")
        }} else {{
            const buyer = Buyer(id: try json.decode<Int>(words[1]), mail: words[2])
            const order = Order(id: try json.decode<Int>(words[0]), buyer: buyer, street: words[3])
            print(desk.order(order) catch e => "failed: {{e}}")
        }}
    }}
}}
"""
ORDERS = [f"1,7,{ADA},ElmStreet", f"7,17,{NADA},OakStreet"]
alone = pytest.mark.parametrize("in_cluster", [False], ids=["local"], scope="session")


def kept(project):
    """All the bytes of the agents' folders, and all the rows of a cluster."""
    found = [path.read_bytes() for path in (project.folder / "agents").rglob("*") if path.is_file()]
    if database := getattr(project, "database", None):
        tables = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname LIKE 'kavach%'"
        found += [str(database.run(f"SELECT t::text FROM {s}.{t} t")).encode() for s, t in database.run(tables)]
    return b"\n".join(found).decode(errors="replace")


def calls(project):
    return sorted((entry["shown"], entry["result"]) for entry in project.audit() if "operator." not in entry["call"])


def as_the_release_left_it(project, in_cluster):
    stores = [project.shared(name) for name in ("Desk", "Depot")] if in_cluster else []
    statements = ["DELETE FROM @.subjects", "UPDATE @.events SET senders = ''"]
    statements += ["UPDATE @.said SET event = 0", "UPDATE @.notes SET event = 0"]
    for sql in statements:
        for store in stores:
            store.run(sql)
        for path in project.folder.glob("agents/*/store.db"):
            with closing(sqlite3.connect(path, isolation_level=None)) as store:
                store.execute(sql.replace("@.", ""))


@pytest.fixture
def shop(project):
    """Its model makes a note of whatever it is told."""

    async def model(exchange):
        last = exchange.json["messages"][-1]["content"]
        text = last if isinstance(last, str) else last[0].get("text")
        if text is None:
            return exchange.send(200, anthropic_reply("noted"))
        call = {"type": "tool_use", "id": "t", "name": "remember", "input": {"name": "fact", "text": text}}
        return exchange.send(200, anthropic_reply("", "tool_use") | {"content": [call]})

    with FakeServer(model) as server:
        project.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(SHOP)
        yield project


@pytest.mark.parametrize("has_hashes", [True, False])
def test_all_that_a_customer_left_goes_and_others_keep_theirs(shop, in_cluster, has_hashes):
    chats = [f"{ADA},s1,my cat is Tibbles", f"{NADA},s2,my friend is {ADA}"]
    with shop.live():
        assert shop.run(*ORDERS, *chats).out == f"r-{ADA}\nr-{NADA}\nnoted\nnoted\n"
        if not has_hashes:
            until(lambda: not in_cluster or shop.count("timelines WHERE ended IS NOT NULL") == 4)
            as_the_release_left_it(shop, in_cluster)
        code, out, err = shop.do("erase", "mail=Ada@Example.com", "--as", "kim")
        assert (code, err) == (0, "") and out.startswith("erased 3 events: ") and "found the value nowhere else" in out
        left = kept(shop)
        assert NADA in left and "OakStreet" in left and "my friend is <erased>" in left
        assert [text for text in (ADA, "ElmStreet", "Tibbles") if text in left.replace(NADA, "")] == []
        assert {row.conversation for row in shop.rows(MessageRow)} == {"s2"} and len(shop.rows(Note)) == 1
        assert [each for each in calls(shop) if each[0].startswith("Bank.pay")] == [
            ("Bank.pay(<erased>)", "<erased>"),
            (f'Bank.pay(id: "{NADA}")', f'"r-{NADA}"'),
        ]
        acts = [(e["request"], e["shown"], e["by"]) for e in shop.audit() if e["call"] == "operator.erase"]
        assert sorted(acts) == [(id, "operator.erase(mail)", "kim") for id in ("Depot-1", "Desk-1", "Desk-3")]
        over_the_limit, same_key = shop.run(f"2,7,{ADA},Elsewhere", "3,8,bo@example.com,ElmStreet").out.splitlines()
    assert "count <= 1 per day" in over_the_limit and "no longer kept" in same_key
    assert shop.effects().count("bonus ElmStreet") == 1


@alone
def test_a_short_value_is_erased_only_under_its_own_name(shop):
    shop.run(*ORDERS)
    before = kept(shop)
    for subject, words in [
        ("id=7", "as `order.order.buyer.id` and `order.order.id`, which may be different things"),
        ("mial=x@example.com", "no handler has a parameter or a field `mial`\nhint: did you mean `mail`?"),
        (f"buyer={ADA}", "hint: events have this value as `order.order.buyer.mail`"),
        ("mail=da@example.com", "nothing is kept of an event with this value as `mail`"),
        ("mail= ", "`mail` needs a value"),
        ("=7", "the name must be that of a parameter"),
        ("mail", "give a name and a value"),
    ]:
        code, out, err = shop.do("erase", subject)
        assert code and not out and words in err
    assert kept(shop) == before
    assert "too short to tell from others" in shop.do("erase", "buyer.id=7").out
    assert "ElmStreet" not in kept(shop) and ('Bank.bonus(id: "OakStreet")', '"r-OakStreet"') in calls(shop)


@alone
def test_a_shared_conversation_loses_only_the_turns_of_the_erased(shop):
    shop.run(f"{ADA},hall,Tibbles", f"{NADA},hall,Rex")
    assert shop.do("erase", f"mail={ADA}").code == 0
    assert [(row.position, row.event) for row in shop.rows(MessageRow)] == [(place, 2) for place in range(4)]
    assert "Tibbles" not in kept(shop) and shop.run(f"{NADA},hall,again").out == "noted\n"


def test_it_refuses_while_an_event_is_unfinished_and_keeps_a_doubt(project):
    project.install(desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"'))
    project.set(f"unknown-{ADA}")
    with project.live():
        run = project.start(ADA)
        request, subjects = run.request(), project.rows(Subject)
        code, _, err = project.do("erase", f"id={ADA}")
        assert code == 1 and "nothing was erased, since an unfinished event has this argument: Desk-1" in err
        assert (project.waiting(), project.rows(Subject)) == ([request], subjects)
        project.do("approve", request.id, "--as", "olga", "--reason", "she lives in ElmStreet")
        run.end()
        code, _, err = project.do("erase", f"id={ADA}")
        assert code == 0 and "stays in doubt" in err and f'Bank.pay(id: "{ADA}")' in err
        assert ADA not in kept(project) and "ElmStreet" not in kept(project)
        assert project.audit()[0]["verdict"] == "approved by olga (finance)"
        assert [(case.state, case.shown) for case in project.rows(Case)] == [("open", "Bank.pay(<erased>)")]
        again = project.start(ADA).request()
        assert (again.role, again.about) == ("operator", project.rows(Case)[0].id)
    assert project.effects() == [f"pay {ADA}"]


@alone
def test_a_running_agent_does_not_write_the_value_back(project):
    project.install(desk("try Bank.pay(id)", "can Bank\nlimit Bank.pay { count <= 9 per day by id }", "once by id"))
    value = 'Zoë\\"{4711'
    project.set("hold-b")
    run = project.start(value, "b", "c").until(lambda: "pay b" in project.effects())
    assert project.do("erase", f"id={value}").code == 0 and "{4711" not in kept(project)
    project.unset("hold-b")
    assert run.end().code == 0 and "{4711" not in kept(project)
    assert (len(project.rows(Charge)), len(project.audit())) == (3, 4)


@alone
def test_an_erasure_that_is_killed_at_any_commit_is_finished_by_the_next(shop, tmp_path_factory):
    shop.run(*ORDERS, f"{ADA},s1,Tibbles")
    as_the_release_left_it(shop, False)
    saved = shutil.copytree(shop.folder / "agents", tmp_path_factory.mktemp("saved") / "agents")
    for moment in count(1, 2):
        shutil.rmtree(shop.folder / "agents")
        shutil.copytree(saved, shop.folder / "agents")
        if shop.command("erase", f"mail={ADA}", kill_at=moment).end().code == 0:
            break
        shop.do("erase", f"mail={ADA}")
        left = kept(shop).replace(NADA, "")
        assert [text for text in (ADA, "ElmStreet", "Tibbles") if text in left] == [], moment
        assert shop.do("audit").out.count("operator.erase(mail)") == 3
    assert moment > 8


@alone
def test_old_logs_are_blanked_and_what_cannot_be_is_named(project):
    project.install(desk('const _ = try Bank.bonus("ElmStreet")\ntry Bank.pay(id)').replace("JsonLines", "Text"))
    project.run(ADA)
    project.change(Remove(Subject, "event", 1))
    folder = project.store.parent
    (folder / "timelines.db").unlink()
    (folder / "audit.log.2.gz").write_bytes(gzip.compress((folder / "audit.log").read_bytes()))
    (folder / "audit.log").rename(folder / "audit.log.1")
    code, out, err = project.do("erase", f"id={ADA}")
    assert out.startswith("erased 1 event: Desk-1\n") and "nowhere" not in out
    assert (code, err) == (1, "error: the value is still in agents/Desk/audit.log.2.gz\n")
    lines = [line.split(" ", 2)[2] for line in (folder / "audit.log.1").read_text().splitlines()]
    assert lines == [f"Bank.{method}(<erased>) | allowed | <erased>" for method in ("bonus", "pay")]


@alone
def test_a_run_that_starts_over_does_not_repeat_an_erased_send(project):
    program = desk("try Bank.pay(id)").replace('{e}") }\n', '{e}") }\nif fs.exists("quit") { cli.exit(3) }\n')
    project.install(f"{program}// The source has it too: {ADA}\n")
    project.set("quit")
    assert project.run(ADA).code == 3 and project.do("erase", f"id={ADA}").code == 0 and ADA not in kept(project)
    project.unset("quit")
    assert "its result has been erased" in project.do("run", "--resume", "--", ADA).out
    assert project.effects() == [f"pay {ADA}"]


@alone
def test_a_name_that_is_left_only_as_the_key_of_a_limit_is_hashed(project):
    project.install(desk('try Bank.pay("Ada Straße")', "can Bank\nlimit Bank.pay { count <= 1 per day by id }"))
    project.run("K1")
    project.do("erase", "id=K1")
    project.store.with_name("copy.db").write_bytes(project.store.read_bytes())
    assert [charge.key for charge in project.rows(Charge)] == ['"ada strasse"']
    code, _, err = project.do("erase", "id=Ada Straße")
    assert (code, err) == (1, "error: the value is still in agents/Desk/copy.db\n")
    assert "strasse" not in project.rows(Charge)[0].key and "count <= 1 per day" in project.run("K2").out


def test_the_reasons_of_a_pause_and_a_cancel_lose_the_value(project):
    project.install(desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"', "once by id"))
    with project.live():
        run = project.start("K1")
        run.request()
        assert project.do("events", "cancel", "Desk-1", "--reason", "Ada Byron has called").code == 0
        run.end()
        assert project.do("pause", "Desk", "--reason", "until Ada Byron calls").code == 0
        code, _, err = project.do("erase", "id=Ada Byron")
    assert (code, err) == (0, "") and "Byron" not in kept(project)
    assert [order.reason for order in project.rows(Order)] == ["until <erased> calls"]
    assert "<erased> has called" in project.rows(EventRow)[0].result


@alone
def test_a_refusal_for_an_event_that_comes_meanwhile_changes_nothing(project, monkeypatch):
    project.install(desk('const _ = try Bank.bonus(id)\ntry Bank.pay("x")', once="once by id"))
    project.set("decline-x")
    project.run(ADA)
    (failed,), subjects = project.rows(EventRow), project.rows(Subject)
    late = failed._replace(id=9, once="other", state="unfinished", ended=None, result=None)
    monkeypatch.setattr(erasure, "sleep", lambda _: project.change(late))
    with closing(SqliteStore(str(project.store))) as store, pytest.raises(NotDone, match="an unfinished event has"):
        erasure.erase([FolderVisit(str(project.store.parent), store, True)], "id", ADA, "kim", {}, None)
    assert failed.state == "failed" and (project.rows(EventRow), project.rows(Subject)) == ([failed, late], subjects)


def test_a_value_far_into_another_event_s_settled_call_goes_too(project, bank):
    long = bank.program('if id == "b" { try Payments.refund("{"x ".repeat(200)}C-{10427}") } else { "none" }')
    project.install(long.replace("amount: Decimal", "amount: String"))
    bank.replies = ["lost"]
    with project.live():
        project.run("C-10427", "b")
    assert "C-10427" in project.rows(Case)[0].attempts
    project.do("deny", "Desk-2-1", "--as", "olga")
    project.do("erase", "id=C-10427")
    assert "C-10427" not in repr(project.rows(Case))
