"""Times `programs/json_data.kav` and pydantic in turns, in one process, and prints the seconds of each row as JSON."""

import gc
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from random import Random
from typing import Any

import httpx
from json_documents import article, counts, document, order, vector
from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

import kavach

Timing = tuple[str, float, float]  # a row's name, and the seconds of Kavach and of pydantic


class Status(StrEnum):
    Open = "Open"
    Paid = "Paid"
    Shipped = "Shipped"


class Customer(BaseModel):
    name: str
    email: str | None = None


class Line(BaseModel):
    sku: str
    quantity: int
    price: Decimal


class Order(BaseModel):
    id: int
    customer: Customer
    status: Status
    placed: date
    weight: float
    note: str | None = None
    lines: list[Line]
    tags: list[str]


class Article(BaseModel):
    title: str
    body: str


ORDERS, VECTORS = TypeAdapter(list[Order]), TypeAdapter(list[list[float]])


def timed(work: Callable[..., Any], *args: object, times: int = 1) -> tuple[float, Any]:
    gc.collect()
    began = time.perf_counter()
    for _ in range(times):
        result = work(*args)
    return time.perf_counter() - began, result


def check(is_right: bool, row: str) -> None:
    if not is_right:
        sys.exit(f"wrong result for: {row}")


def texts(program: Any, size: int, rounds: int) -> Iterator[Timing]:
    small = size // 2000
    for what, ours, adapter, text, times in [
        (f"{size / 1e6:g} MB of records", program.orders, ORDERS, document(order, size), 1),
        (f"{size / 1e6:g} MB of prose", program.articles, TypeAdapter(list[Article]), document(article, size), 1),
        (f"{size / 1e6:g} MB of floats", program.floats, VECTORS, document(vector, size), 1),
        (f"{size / 1e6:g} MB of integers", program.ints, TypeAdapter(list[list[int]]), document(counts, size), 1),
        (f"one record, {small:,} times", program.orders, ORDERS, document(order, 1), small),
    ]:
        for _ in range(rounds):
            gc.collect()
            spent, written = ours(text, times)
            check(written == text, what)
            parsing = timed(from_json, text, times=times)[0]
            decoding, value = timed(adapter.validate_json, text, times=times)
            writing, dumped = timed(adapter.dump_json, value, times=times)
            check(adapter.validate_json(dumped) == value, what)
            del value
            for name, ms, theirs in zip(
                ("parse", "decode", "stringify"), spent, (parsing, decoding, writing), strict=True
            ):
                yield f"`json.{name}`, {what}", ms / 1000, theirs


def answers(program: Any, size: int, rounds: int) -> Iterator[Timing]:
    """The server takes the prompt for the name of its answer."""
    client = httpx.Client(base_url=os.environ["KAVACH_AI_URL"])

    def theirs(prompt: str) -> tuple[int, Decimal]:
        body = {"model": "claude-haiku-5-5", "max_tokens": 4096, "messages": [{"role": "user", "content": prompt}]}
        text = client.post("/v1/messages", json=body).json()["content"][0]["text"]
        fenced = re.search(r"(?s)```json\n(.*)\n```", text)
        found = ORDERS.validate_json(fenced[1] if fenced else text)
        return len(found), found[-1].lines[0].price

    for how in ("bare", "fenced"):
        what = f"an answer of {size / 1e6:g} MB, {how}"
        for round in range(1 + rounds):
            (ours, got), (peer, wanted) = timed(program.answer, f"#{how}#"), timed(theirs, f"#{how}#")
            check(got == wanted, what)
            if round:
                yield what, ours, peer


def from_python(program: Any, size: int, rounds: int) -> Iterator[Timing]:
    random, number = Random(1), TypeAdapter(int)
    vectors, orders = [vector(random) for _ in range(size)], ORDERS.validate_json(document(order, size * 1000))
    plain = ORDERS.dump_python(orders)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(rounds):
            what = f"{size:,} vectors of 1,536 floats, from Python and back"
            ours, got = timed(program.same_vectors, vectors)
            theirs, wanted = timed(lambda: VECTORS.dump_python(VECTORS.validate_python(vectors)))
            check(got == wanted == vectors, what)
            yield what, ours, theirs

            what = f"{len(plain):,} records, from Python and back"
            ours, got = timed(program.same_orders, plain)
            check([each.model_dump() for each in got] == plain, what)
            del got, wanted
            yield what, ours, timed(lambda: ORDERS.dump_python(ORDERS.validate_python(plain)))[0]

            what = f"{size:,} small calls from Python, against a thread pool"
            ours, got = timed(program.next, 1, times=size)
            theirs, wanted = timed(lambda: pool.submit(lambda: number.validate_python(1) + 1).result(), times=size)
            check(got == wanted == 2, what)
            yield what, ours, theirs


if __name__ == "__main__":
    with kavach.load(Path(__file__).with_name("programs") / "json_data.kav") as loaded:
        gc.freeze()  # so that no side pays for walking the modules
        text_size, answer_size, vectors, rounds = map(int, sys.argv[1:])
        parts = (texts, text_size), (answers, answer_size), (from_python, vectors)
        print(json.dumps([row for part, size in parts for row in part(loaded, size, rounds)]))
