"""The private modules and the cache give what the installed `genai-prices` gives."""

import pickle
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from random import Random

import genai_prices
import pytest
from genai_prices.data_snapshot import DataSnapshot, get_snapshot, set_custom_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider

from kavach.ai import price_list

LIST = """
from decimal import Decimal
from .types import *
model = ModelInfo("m", ClauseEquals("m"), prices=ModelPrice(input_mtok=Decimal({rate})))
providers = [Provider("shop", "Shop", "https://shop", models=[model])]
"""
PRICE = """
import sys
from kavach.ai.prices import Tariff, Tokens
print(Tariff("OpenAi", "m", "shop").price(Tokens(1_000_000, 0)), "pydantic" in sys.modules)
print(any(name.endswith(("genai_prices_data", "genai_prices.data")) for name in sys.modules))
"""


def test_every_entry_gives_the_packages_own_price_after_being_kept():
    chance, now = Random(1), datetime.now(UTC)
    usage = price_list._private("types").Usage
    ours = pickle.loads(pickle.dumps(price_list._private("data").providers))
    pairs = [
        pair
        for sellers in zip(ours, get_snapshot().providers, strict=True)
        for pair in zip(*[seller.models for seller in sellers], strict=True)
    ]
    assert len(pairs) > 500
    for kept, listed in pairs:
        counts = {"input_tokens": chance.randrange(1000, 500_000), "output_tokens": 77, "cache_read_tokens": 500}
        tier = chance.choice([None, {"service_tier": "priority"}])
        expected = listed.get_prices(now, tier).calc_price(genai_prices.Usage(**counts))
        assert kept.get_prices(now, tier).calc_price(usage(**counts)) == expected


@pytest.fixture
def package(tmp_path):
    """A copy that a Python started in its parent imports in place of the installed one."""
    left_out = shutil.ignore_patterns("__pycache__", "data.py")
    return shutil.copytree(Path(genai_prices.__file__).parent, tmp_path / "genai_prices", ignore=left_out)


def priced(package):
    """The price, whether pydantic was imported, and whether the list was built."""
    return subprocess.check_output([sys.executable, "-Bc", PRICE], cwd=package.parent, text=True).split()


def test_an_entry_is_kept_until_the_package_changes(package):
    (package / "data.py").write_text(LIST.format(rate=3))
    assert priced(package) == ["3", "False", "True"]
    assert priced(package) == ["3", "False", "False"]
    (package / "data.py").write_text(LIST.format(rate=4))
    assert priced(package) == ["4", "False", "True"]


def test_a_release_that_needs_pydantic_for_its_prices_is_imported_as_usual(package):
    rate = "__import__('pydantic').TypeAdapter(int).validate_python('5')"
    (package / "data.py").write_text(LIST.format(rate=rate))
    assert priced(package) == ["5", "True", "True"]


def test_a_list_that_the_process_has_set_is_used():
    model = ModelInfo("m", ClauseEquals("m"), prices=ModelPrice(input_mtok=Decimal(3)))
    set_custom_snapshot(DataSnapshot([Provider("shop", "Shop", "https://shop", models=[model])], False))
    try:
        assert price_list.listing("shop", "m").model is model
    finally:
        set_custom_snapshot(None)
