"""Agents that Python starts, and capabilities that it implements."""

import asyncio
import json
from decimal import Decimal

import pytest

from kavach import Failure, Panic, call_key, load


class Bank:
    def __init__(self, problem=None):
        self.paid, self.problem = [], problem

    def refund(self, amount):
        self.paid.append(amount)
        if self.problem:
            raise self.problem
        return f"receipt-{len(self.paid)}"


class BrokenMail:
    def send(self, to):
        raise OSError("no route")


async def until_waiting(kavach, folder):
    while not (requests := json.loads(kavach("approvals", folder, "--format", "json").out)):
        await asyncio.sleep(0.01)
    return requests


def test_rules_and_keys_hold_across_starts(shop, shop_folder):
    bank = Bank()
    for _ in range(2):
        with shop.Desk.start("#", Payments=bank) as desk:
            assert desk.claim(1, Decimal("40.10")) == "#receipt-1"
    with pytest.raises(RuntimeError, match="has stopped"):
        desk.claim(2, 1)
    with shop.Desk.start(Payments=bank) as desk, pytest.raises(Failure) as raised:
        desk.claim(2, 5_000)
    assert isinstance(raised.value.value, shop.PayError.Denied)
    assert bank.paid == [Decimal("40.10")]
    assert (shop_folder / "agents/Desk/audit.log").read_text().count("Payments.refund") >= 2


def test_an_async_method_runs_on_the_loop_that_started_the_agent(shop):
    class AsyncBank:
        async def refund(self, amount):
            return str(id(asyncio.get_running_loop()))

    async def main():
        own = str(id(asyncio.get_running_loop()))
        async with shop.Desk.start(Payments=AsyncBank()) as desk:
            assert await desk.claim(1, 5) == own
        with shop.Desk.start(Payments=AsyncBank()) as desk:  # this blocks the loop, so the method must not need it
            assert desk.claim(2, 5) != own

    asyncio.run(main())


def test_a_declared_failure_may_be_tried_again(shop):
    bank = Bank(Failure(shop.PayError.Declined(reason="closed")))
    with shop.Desk.start(Payments=bank) as desk, pytest.raises(Failure, match="closed"):
        desk.insist(5)
    assert len(bank.paid) == 2


@pytest.mark.parametrize("problem", [ConnectionError("reset"), SystemExit(1), Failure("no PayError")])
def test_any_other_exception_leaves_the_call_in_doubt(shop, shop_folder, kavach, problem):
    async def main():
        bank = Bank(problem)
        async with shop.Desk.start(Payments=bank) as desk:
            with pytest.raises(Failure) as raised:
                await desk.claim(1, 5)
            assert isinstance(raised.value.value, shop.PayError.Unknown)
            insisting = asyncio.ensure_future(desk.insist(5))
            while not (requests := desk.approvals.waiting())[0]["doubt"]["is_waiting"]:
                await asyncio.sleep(0.01)
        assert "may have happened" in requests[0]["why"]
        assert len(bank.paid) == 1
        with pytest.raises(RuntimeError, match="stopped before this event ended"):
            await insisting

    asyncio.run(main())


def test_a_waiting_event_goes_on_after_a_restart(shop, shop_folder, kavach):
    async def main():
        bank = Bank()
        async with shop.Desk.start(Payments=bank) as desk:
            claim = asyncio.ensure_future(desk.claim(1, 400))
            await until_waiting(kavach, shop_folder)
            claim.cancel()
        await asyncio.sleep(0.3)  # the stopped agent's last look for answers
        desk = await shop.Desk.start(Payments=bank)
        while not await shop.aio.approve_all():
            await asyncio.sleep(0.01)
        assert (await desk.claim(1, 400), bank.paid) == ("receipt-1", [400])

    asyncio.run(main())


def test_agents_and_kavach_values_as_implementations(shop, shop_folder, kavach):
    desk = shop.Desk.start(Payments=shop.FixedBank(receipt="fixed")).open()
    with shop.Front.start(Desk=desk, Mail=BrokenMail()) as front:
        assert front.pass_(1) == "fixed"
        with pytest.raises(RuntimeError, match="must be closed first"):
            desk.close()
        with pytest.raises(Panic, match=r"OSError: no route.*not known whether `Mail.send` took effect"):
            front.mail()
    assert "in doubt" in kavach("events", shop_folder).out


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs the argument `Payments`"),
        ({"Payments": Bank}, "not its class"),
        ({"Payments": 1}, "refund.self, amount"),
    ],
)
def test_a_wrong_implementation_is_refused_at_the_start(shop, given, message):
    with pytest.raises(TypeError, match=message):
        shop.Desk.start(**given).open()


def test_a_start_that_fails_leaves_the_module_working(shop, shop_folder):
    with shop.Desk.start(Payments=Bank()), load(shop_folder) as other:
        with pytest.raises(Panic, match="already running"):
            shop.Desk.start(Payments=Bank()).open()
        with pytest.raises(Panic, match="cannot start"):
            other.Desk.start(Payments=Bank()).open()
        assert other.divide(4, 2) == 2


def test_a_journaled_extern_call_is_not_repeated(loaded, tmp_path):
    (tmp_path / "counter.py").write_text("calls = []\ndef count():\n    calls.append(1)\n    return len(calls)")
    source = """
        use std.time
        extern python "counter.count" fn count() -> Int
        pub agent A {
            can Foreign, Clock
            on go(id: Int) -> Int once by id {
                const n = count()
                time.sleep(300.ms)
                n
            }
        }
        pub fn now() -> Int uses Foreign { count() }
    """

    async def main():
        module = loaded(source)
        async with module.A.start() as agent:
            first = asyncio.ensure_future(agent.go(1))
            await asyncio.sleep(0)
        await asyncio.gather(first, return_exceptions=True)
        async with module.A.start() as agent:
            assert (await agent.go(1), module.now()) == (1, 2)

    asyncio.run(main())


def test_python_settles_a_call_in_doubt_and_the_resend_gets_that_result(shop):
    bank = Bank(TimeoutError())
    with shop.Desk.start(Payments=bank) as desk:
        with pytest.raises(Failure):
            desk.claim(1, 5)
        [doubt] = desk.approvals.waiting()
        with pytest.raises(TypeError, match="result"):
            desk.approvals.settle(doubt["id"], 881, by="olga")
        desk.approvals.settle(doubt["id"], "ref 881", by="olga")
        with pytest.raises(Failure, match="no request"):
            desk.approvals.answer(doubt["id"], True, by="kim")
        assert (desk.claim(1, 5), len(bank.paid)) == ("ref 881", 1)


def test_a_plain_and_an_async_method_each_get_their_call_key(shop):
    class Plain:
        def refund(self, amount):
            return call_key()

    class Async:
        async def refund(self, amount):
            await asyncio.sleep(0)
            return call_key()

    keys = set()
    for id, bank in enumerate([Plain(), Plain(), Async(), Async()]):
        with shop.Desk.start(Payments=bank) as desk:
            keys.add(desk.claim(id, 5))
    assert len(keys) == 4 and call_key() is None


def test_python_corrects_a_review_and_gives_two_approvals(loaded):
    module = loaded("""
        use std.agents
        pub type Bill { amount: Decimal, payee: String }
        type E = Denied(reason: String)
        pub capability Payments { fn refund(amount: Decimal) -> String ! E }
        pub agent Desk {
            can Review, Payments
            approve Payments.refund by 2 of "finance"
            on pay(bill: Bill) -> String ! Error {
                const once = try agents.review(bill, by: "clerk")
                try Payments.refund(try agents.review(once, by: "finance").amount)
            }
        }
    """)
    bank = Bank()

    async def main():
        async with module.Desk.start(Payments=bank) as desk:

            async def asked():
                while not (found := desk.approvals.waiting(most=1)):
                    await asyncio.sleep(0.01)
                return found[0]

            paying = asyncio.ensure_future(desk.pay(module.Bill(amount=Decimal("9.10"), payee="a")))
            first = await asked()
            assert first["review"]["value"] == {"amount": Decimal("9.10"), "payee": "a"}
            with pytest.raises(TypeError, match="amount: expected a number"):
                desk.approvals.answer(first["id"], True, by="kim", value={"amount": []})
            desk.approvals.answer(first["id"], True, by="kim", value=module.Bill(amount=Decimal(8), payee="b"))
            second = await asked()
            assert second["review"]["value"] == {"amount": 8, "payee": "b"}
            desk.approvals.answer(second["id"], True, by="kim", value={"amount": Decimal("7.25")})
            id = (await asked())["id"]
            assert desk.approvals.answer(id, True, by="kim")["note"].startswith("That is 1 of 2 approvals")
            with pytest.raises(Failure, match="already approved"):
                desk.approvals.answer(id, True, by="Kim")
            assert not desk.approvals.answer(id, True, by="bo")["is_open"]
            assert await paying == "receipt-1"

    asyncio.run(main())
    assert bank.paid == [Decimal("7.25")]


def test_a_send_that_waits_for_a_signal_or_its_turn_holds_up_no_other(loaded):
    module = loaded("""
use std.agents
pub agent Desk {
    can Clock
    on ask() -> Int? in turn by 1 { agents.wait_for("k", within: 1.days) }
    on tell(number: Int) { agents.signal("k", number) }
}""")

    async def main():
        async with module.Desk.start() as desk:
            return await asyncio.gather(desk.ask(), desk.ask(), desk.tell(1), desk.tell(2))

    assert asyncio.run(main()) == [1, 2, None, None]
