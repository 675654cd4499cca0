"""`kavach.load`: values, errors, threads and loops, and closing."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pydantic
import pytest

import kavach as package
from kavach import CheckError, Failure, Panic, load


def python(code, *args):
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True, timeout=60)


def test_the_public_names():
    assert package.__all__ == [
        "CheckError",
        "Failure",
        "Module",
        "Panic",
        "__version__",
        "call_key",
        "load",
        "register_provider",
    ]
    assert dir(package) == package.__all__
    assert all(getattr(package, name) for name in package.__all__)


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import kavach; print(set(sys.modules) - before)"
    assert python(code).stdout == "{'kavach'}\n"


def test_extern_python_does_not_import_pydantic(kavach):
    kavach.write(
        {"main.kav": 'extern python "sys.modules.__contains__" fn has(n: String) -> Bool\nprint(has("pydantic"))'}
    )
    assert kavach.process("run", "main.kav") == (0, "false\n", "")


def test_a_mistake_is_a_check_error(loaded, tmp_path):
    with pytest.raises(CheckError, match=r"main\.kav:2:") as raised:
        loaded('\npub fn f() -> Int { "one" }')
    assert [(each.level, each.line) for each in raised.value.diagnostics] == [("error", 2)]
    with pytest.raises(CheckError, match=r"absent\.kav"):
        load(tmp_path / "absent.kav")


def test_defaults_and_exact_decimals(shop):
    item = shop.Item(price="0.10", count=3)
    assert isinstance(item, pydantic.BaseModel)
    assert (item.tags, item.size) == (["new"], None)
    assert repr(shop.total([item, {"price": 1}], discount=Decimal("0.05"))) == "Decimal('1.25')"
    assert shop.total.__doc__ == "Adds the prices up."


def test_a_model_refuses_a_float_that_may_be_rounded(shop):
    assert shop.Item(price=19.99).price == Decimal("19.99")
    with pytest.raises(ValueError, match="over 15 digits"):
        shop.Item(price=0.1 + 0.2)


def test_every_kind_of_value_comes_back_as_it_went(shop):
    inner = shop.Everything(
        item=shop.Item(price=Decimal("12345678901234567890.1234567890"), size=shop.Size.None_),
        shape=shop.Shape.Group(parts=[shop.Shape.Dot(), shop.Shape.Circle(radius=1.5)]),
        day=date(2026, 2, 28),
        moment=datetime(2026, 1, 2, 3, 4, 5, 6000, UTC),
        wait=timedelta(days=400, milliseconds=1),
        data=b"\x00\xff",
        letter="é",
        table={date(2026, 1, 1): (1, True)},
        sizes={shop.Size.Small},
        json_={"a": [1, 2.5, None, True, "x"]},
        from_="keyword",
        list=[1],
    )
    value = inner.model_copy(update={"next": inner})
    assert shop.echo(value) == value
    assert shop.echo(value.model_dump()) == value
    assert shop.Everything.model_validate_json(shop.echo(value).model_dump_json()) == value
    assert isinstance(shop.echo(value).shape, shop.Shape)
    assert "from" in shop.Everything.model_json_schema()["$defs"]["Everything"]["properties"]
    assert shop.moment(datetime(2026, 1, 1, 1, tzinfo=timezone(timedelta(hours=2)))) == "2025-12-31T23:00:00Z"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda shop: shop.total([{"price": 0.1}]), r"`items\[0\].price` must be an exact, finite number"),
        (lambda shop: shop.total([{"price": Decimal("NaN")}]), "finite"),
        (lambda shop: shop.total([{"price": 1, "cont": 2}]), "the key `cont`"),
        (lambda shop: shop.total([{}]), "lacks the field `price`"),
        (lambda shop: shop.total([{"price": 1, "size": "Huge"}]), "one of `Small`, `Large` or `None`"),
        (lambda shop: shop.total([shop.Item(price=1, count=0)]), "where `count > 0`"),
        (lambda shop: shop.total([shop.Login(user="a", password="b")]), "must be a `Item`"),
        (lambda shop: shop.total("text"), "must be a list, not `str`"),
        (lambda shop: shop.total(), "needs the argument `items`"),
        (lambda shop: shop.total([], rebate=1), "rebate"),
        (lambda shop: shop.divide(2**63, 1), "fits 64 bits"),
        (lambda shop: shop.divide(True, 1), "not `bool`"),
        (lambda shop: shop.moment(datetime(2026, 1, 1)), "with a time zone"),
        (lambda shop: shop.login({"user": "\ud800", "password": ""}), "UTF-8"),
    ],
)
def test_a_wrong_argument_is_refused(shop, call, message):
    with pytest.raises(TypeError, match=message):
        call(shop)


def test_a_returned_model_is_like_one_that_python_made(shop):
    given = shop.Login(user="ada", password="pw")
    assert shop.login(given).__getstate__() == shop.Login.model_construct(**dict(given)).__getstate__()


def test_a_long_list_is_checked_to_its_end(shop):
    items = [{"price": 1}] * 600
    assert shop.total(items) == 600
    with pytest.raises(TypeError, match=r"`items\[600\].price` must be"):
        shop.total([*items, {"price": 0.5}])


def test_a_secret_is_in_no_repr_dump_or_error(shop):
    login = shop.login(shop.Login(user="ada", password="hunter2"))
    assert login.password == "hunter2"
    with pytest.raises(pydantic.ValidationError) as raised:
        shop.Login(password="hunter2")
    assert "hunter2" not in f"{login!r} {login} {login.model_dump_json()} {raised.value}"


def test_failures_and_panics(shop):
    with pytest.raises(Failure, match="no funds") as raised:
        shop.decline()
    assert raised.value.value == shop.PayError.Declined(reason="no funds")
    with pytest.raises(Failure) as raised:
        shop.words()
    assert raised.value.value == "only words"
    with pytest.raises(Panic, match=r"(?s)zero.*main\.kav:\d+"):
        shop.divide(1, 0)
    with pytest.raises(Panic, match="deadlock"):
        shop.stuck()
    assert shop.divide(6, 3) == 2


def test_a_name_that_is_not_there_says_why(shop):
    for name, why in {"hidden": "not `pub`", "apply": "no form in Python", "nothing": "declares no"}.items():
        with pytest.raises(AttributeError, match=why):
            getattr(shop, name)


def test_threads_and_loops_share_a_module(shop):
    async def both(n):
        return shop.divide(n, 1) + sum(await asyncio.gather(*[shop.aio.divide(n, 1) for _ in range(9)]))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: asyncio.run(both(n)), range(40))) == [10 * n for n in range(40)]


def test_cancelling_a_call_stops_its_task(shop):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(shop.aio.nap(), 0.01)
        await shop.aio.close(timeout=3_600)  # it would wait for a task that still slept

    asyncio.run(main())
    with pytest.raises(RuntimeError, match="has been closed"):
        shop.divide(1, 1)


def test_a_close_ends_what_outlasts_its_time(shop):
    async def main():
        napping = asyncio.ensure_future(shop.aio.nap())
        await shop.aio.divide(1, 1)
        await asyncio.sleep(0)
        await shop.aio.close(timeout=0)
        with pytest.raises(RuntimeError, match="has been closed"):
            await napping

    asyncio.run(main())


def test_an_exit_ends_the_program_and_not_its_host(shop):
    for _ in range(2):
        with pytest.raises(Panic, match="exit code 3"):
            shop.quit()


def test_env_files_last_while_any_program_needs_them(loaded, tmp_path):
    (tmp_path / ".env").write_text("KAVACH_TEST_WORD=one")
    source = 'pub fn word() -> String ! Error uses Env { try env("KAVACH_TEST_WORD") }'
    first, second = loaded(source), loaded(source)
    first.close()
    assert second.word() == "one"
    (tmp_path / ".env").write_text("KAVACH_TEST_WORD=two")
    with pytest.raises(RuntimeError, match="KAVACH_TEST_WORD a different value"):
        loaded(source)
    second.close()
    assert "KAVACH_TEST_WORD" not in os.environ


def test_a_process_that_closes_nothing_still_exits(shop, shop_folder):
    code = """if True:
        import sys, threading, kavach
        called = threading.Event()
        class Stuck:
            def refund(self, amount):
                called.set()
                threading.Event().wait()
        desk = kavach.load(sys.argv[1]).Desk.start(Payments=Stuck()).open()
        def claim():
            try:
                desk.claim(1, 5)
            except RuntimeError:
                pass
        threading.Thread(target=claim, daemon=True).start()
        called.wait()
    """
    done = python(code, shop_folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert "may have happened" in (shop_folder / "agents/Desk/audit.log").read_text()
