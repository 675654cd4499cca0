"""`module.operator`."""

import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kavach import Failure, load
from kavach.host.python import stubs
from tests.cluster import servers
from tests.cluster.project import manifest_table
from tests.desk import eventually

SOURCE = """
type PayError = Denied(reason: String)
capability Payments { fn refund(customer: String, amount: Int) -> String ! PayError }

pub agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Payments
    limit Payments.refund { sum(amount) <= 1_000 per day by customer }
    approve Payments.refund when amount > 100 by "finance"
    on claim(id: Int, customer: String) -> String ! Error once by id { try Payments.refund(customer, 1) }
    on pay(customer: String, amount: Int) -> String ! Error { try Payments.refund(customer, amount) }
}
"""


class Bank:
    def __init__(self):
        self.paid = []

    def refund(self, customer, amount):
        self.paid.append(customer)
        return "paid"


@pytest.fixture
def folder(tmp_path, in_cluster):
    manifest = '[package]\nname = "desk"\n'
    if in_cluster:
        manifest += manifest_table(servers.shared_temporal())
        (tmp_path / ".env").write_text(f"DATABASE_URL={servers.shared_postgres().new_database()}\n")
    (tmp_path / "kavach.toml").write_text(manifest)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.kav").write_text(SOURCE)
    return tmp_path


def test_a_started_agent_is_paused_cancelled_and_erased(loaded):
    bank = Bank()
    with ThreadPoolExecutor() as pool, loaded(SOURCE) as shop, shop.Desk.start(Payments=bank) as desk:
        operator = shop.operator
        assert operator.pause("Desk", by="kim", reason="a check")["paused"]["reason"] == "a check"
        sent = pool.submit(desk.pay, "ada@example.com", 5)
        [event] = eventually(lambda: operator.events("Desk"))
        assert operator.status("Desk")["unfinished"] == 1 and operator.events("Desk", after=event["id"]) == []
        assert bank.paid == [] and operator.resume("Desk", by="kim")["changed"] and sent.result() == "paid"
        assert operator.limits(key="ada@example.com")[0]["totals"][0]["used"] == "5"

        sent = pool.submit(desk.pay, "ada@example.com", 500)
        [request] = eventually(desk.approvals.waiting)
        [cancelled] = operator.cancel(request["event"]["id"], by="kim", reason="a duplicate")
        assert cancelled["withdrawn"] == [request["id"]]
        with pytest.raises(Failure, match="cancelled"):
            sent.result()

        assert operator.erase("customer", "ada@example.com", by="lee")["events"] == [event["id"], cancelled["id"]]
        entries = list(operator.audit(since="1h"))
        acts = [(each["call"], each["by"]) for each in entries if each["call"].startswith("operator.")]
        assert dict(acts) == {f"operator.{act}": "kim" for act in ("pause", "resume", "cancel")} | {
            "operator.erase": "lee"
        }
        assert "ada@example.com" not in str(entries)


def test_with_nothing_to_run_its_events_an_agent_is_still_operated(folder):
    with ThreadPoolExecutor() as pool, load(folder) as shop:
        operator, backup = shop.operator, folder / "monday.backup"
        assert operator.status("Desk") == {
            "agent": "Desk",
            "paused": None,
            "is_live": False,
            "unfinished": 0,
            "stopped": 0,
        }
        with shop.Desk.start(Payments=Bank()) as desk:
            operator.pause("Desk", by="lee")
            sent = pool.submit(desk.claim, 7, "ada")
            [event] = eventually(lambda: operator.events("Desk"))
            assert operator.cancel(event["id"], by="kim")[0]["done"] == [] and "cancelled" in str(sent.exception())
            assert operator.erase("customer", "ada", by="kim")["events"] == [event["id"]]
            assert operator.backup(backup, by="kim")["agents"] == ["Desk"]
        restored = operator.restore(backup, by="kim")["agents"]["Desk"]
        assert not restored["has_forgotten"] and operator.status("Desk")["paused"]
        assert operator.resume("Desk", by="kim")["changed"] and operator.check_deploy()["is_safe"]


def test_a_lost_store_asks_until_it_is_reconciled(loaded, tmp_path):
    shop = loaded(SOURCE)
    with shop.Desk.start(Payments=Bank()):
        shop.operator.backup(tmp_path / "monday.backup", by="kim")
    (tmp_path / "agents").rename(tmp_path / "lost")
    assert shop.operator.restore(tmp_path / "monday.backup", by="kim")["agents"]["Desk"]["asks"]
    shop.operator.reconcile("Desk", by="kim")
    with pytest.raises(Failure, match="no restore to reconcile"):
        shop.operator.reconcile("Desk", by="kim")


def test_the_async_form_leaves_the_loop_to_the_calls_that_it_waits_for(loaded):
    shop = loaded(SOURCE)

    async def main():
        begun, operator = asyncio.Event(), shop.aio.operator

        class Slow:
            async def refund(self, customer, amount):
                begun.set()
                while not (await operator.status("Desk"))["paused"]:
                    await asyncio.sleep(0.01)
                return "paid"

        async with shop.Desk.start(Payments=Slow()) as desk:
            sent = asyncio.create_task(desk.pay("ada", 5))
            await begun.wait()
            assert (await operator.pause("Desk", by="kim"))["under_way"] == [] and await sent == "paid"
            assert shop.operator.limits() == await operator.limits()
        assert {entry["call"] async for entry in operator.audit()} == {"Payments.refund", "operator.pause"}
        with pytest.raises(Failure, match="no entry"):
            await anext(operator.audit(event="Desk-9"))

    asyncio.run(main())


def test_the_deploy_check_is_of_the_loaded_program(loaded):
    old = loaded(SOURCE)
    with old.Desk.start(Payments=Bank()) as desk:
        threading.Thread(target=pytest.raises, args=(RuntimeError, desk.pay, "ada", 500)).start()
        eventually(desk.approvals.waiting)
        outlook = loaded(SOURCE.replace("refund", "repay")).operator.check_deploy()
        assert not outlook["is_safe"] and old.operator.check_deploy()["is_safe"]


def test_bad_arguments_are_refused_and_change_nothing(loaded, tmp_path):
    shop = loaded(SOURCE)
    operator = shop.operator
    with pytest.raises(Failure, match="once it has started"):
        operator.pause("Desk", by="kim")
    shop.Desk.start(Payments=Bank()).open().close()
    for kind, words, call in [
        (TypeError, "`by`", lambda: operator.pause("Desk", by=" ")),
        (TypeError, "`agent`", lambda: operator.pause(shop.Desk, by="kim")),
        (TypeError, "`reason`", lambda: operator.pause("Desk", by="kim", reason=None)),
        (TypeError, "`most`", lambda: operator.events("Desk", most=0)),
        (TypeError, "not a date", lambda: operator.audit(since="soon")),
        (TypeError, "`value`", lambda: operator.erase("customer", 7, by="kim")),
        (TypeError, "`path`", lambda: operator.backup("", by="kim")),
        (Failure, "it has Desk", lambda: operator.pause("Till", by="kim")),
        (Failure, "no such event", lambda: operator.cancel("Desk-9", by="kim")),
        (Failure, "is not a backup", lambda: operator.backup(tmp_path / "main.kav", by="kim")),
        (Failure, "none.backup", lambda: operator.restore(tmp_path / "none.backup", by="kim")),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert list(operator.audit()) == [] and operator.status("Desk")["paused"] is None
    shop.close()
    with pytest.raises(RuntimeError, match="closed"):
        operator.status("Desk")


def test_a_program_keeps_its_own_name_operator(loaded):
    shop = loaded(SOURCE + 'pub fn operator() -> String { "mine" }')
    assert shop.operator() == "mine" and shop.operator_.status("Desk")["unfinished"] == 0


def test_the_stubs_have_each_method_and_parameter(loaded):
    shop, declared = loaded(SOURCE), {}
    exec("from __future__ import annotations\n" + "\n".join(stubs._operator("Stub", "def", "Iterator")), declared)

    def shape(operator):
        methods = {name: getattr(operator, name) for name in dir(operator) if not name.startswith("_")}
        return {
            name: [(p.name, p.kind) for p in inspect.signature(m).parameters.values()] for name, m in methods.items()
        }

    assert shape(declared["Stub"]()) == shape(shop.operator) == shape(shop.aio.operator)
