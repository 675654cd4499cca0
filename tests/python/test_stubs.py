"""`kavach doc --stubs`."""

import re
import subprocess
import sys
from pathlib import Path

USER = """
from decimal import Decimal
from typing import assert_type
import shop_kav as shop

class Bank:
    async def refund(self, sum: Decimal) -> str:
        return ""

async def main() -> None:
    assert_type(shop.total([shop.Item(price=Decimal(1), size=shop.Size.Small)]), Decimal)
    assert_type(await shop.aio.divide(1, 2), int)
    shape: shop.Shape = shop.Shape.Circle(radius=1.0)
    async with shop.Desk.start(Payments=Bank()) as desk:
        assert_type(await desk.claim(1, Decimal(1)), str)
    with shop.Desk.start("#", Payments=shop.FixedBank(receipt="")) as plain:
        assert_type(plain.claim(1, Decimal(1)), str)
    assert shop.operator.pause("Desk", by="kim")["changed"] and await shop.aio.operator.check_deploy()
    assert [entry["call"] async for entry in shop.aio.operator.audit(since="1h")]
    shop.operator.resume("Desk")  # wrong
    shop.divide("1", 2)  # wrong
    shop.Item(count=1)  # wrong
    shop.Desk.start(Payments=object())  # wrong
    shop.hidden()  # wrong
"""


def test_mypy_accepts_the_stubs_and_finds_only_the_mistakes(kavach):
    kavach.write({"shop.kav": Path(__file__).with_name("shop.kav").read_text(), "user.py": USER})
    assert kavach("doc", "--stubs", "shop.kav")[:2] == (0, "shop_kav.pyi\n")
    command = [sys.executable, "-m", "mypy", "--strict", "user.py", "shop_kav.pyi"]
    out = subprocess.run(command, cwd=kavach.folder, capture_output=True, text=True).stdout
    wrong = [f"user.py:{number}" for number, line in enumerate(USER.split("\n"), 1) if line.endswith("# wrong")]
    assert re.findall(r"^(\S+): error", out, re.MULTILINE) == wrong, out


def test_only_its_own_file_is_replaced(kavach):
    kavach.write({"a.kav": "pub fn f() {}"})
    assert [kavach("doc", "--stubs", "a.kav").code for _ in range(2)] == [0, 0]
    kavach.write({"a_kav.pyi": "mine"})
    assert "left alone" in kavach("doc", "--stubs", "a.kav").err
    assert (kavach.folder / "a_kav.pyi").read_text() == "mine"
    assert kavach("doc", "a.kav").out.startswith("module a\n")
