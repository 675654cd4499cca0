"""The seeded data of the JSON benchmarks."""

import json
from collections.abc import Callable
from random import Random
from typing import Any


def order(random: Random) -> dict[str, Any]:
    id, pick = random.randrange(10**7), random.randint
    return {
        "id": id,
        "customer": {"name": f"Customer {id}", "email": f"c{id}@example.com" if id % 3 else None},
        "status": random.choice(["Open", "Paid", "Shipped"]),
        "placed": f"{pick(2020, 2026)}-{pick(1, 12):02}-{pick(1, 28):02}",
        "weight": pick(1, 99_999) / 1000,
        "note": None if id % 4 else 'Ring twice.\nAsk for "Zoë".',
        "lines": [
            {"sku": f"SKU-{pick(1, 99_999)}", "quantity": pick(1, 20), "price": pick(1, 99_999) / 100}
            for _ in range(pick(1, 3))
        ],
        "tags": random.sample(["gift", "rush", "repeat", "export"], pick(0, 3)),
    }


def article(random: Random) -> dict[str, str]:
    words = ["the", "invoice", "was", "paid", "in", "March,", "and", "goods", "arrived.", "It", "isn\u2019t", "late"]
    lines = [" ".join(random.choices(words, k=40)) + ' "Good."' for _ in range(10)]
    return {"title": lines[0][:40], "body": "\n".join(lines)}


def vector(random: Random) -> list[float]:
    return [random.gauss(0, 0.03) for _ in range(1536)]


def counts(random: Random) -> list[int]:
    return [random.randrange(100_000) for _ in range(100)]


def document(item: Callable[[Random], object], size: int) -> str:
    """A compact list of as many items as make `size` characters."""
    random, texts = Random(1), []
    while size > 0:
        texts.append(json.dumps(item(random), ensure_ascii=False, separators=(",", ":")))
        size -= len(texts[-1]) + 1
    return f"[{','.join(texts)}]"
