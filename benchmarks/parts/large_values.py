"""Durable steps and sends that carry 1 MB, and 1 KB."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from statistics import median
from typing import Any

from benchmarks.bench import HERE, Bench, Row
from benchmarks.served import Server, started

Times = dict[str, tuple[int, float]]
"""For each kind of work, the sum of the sizes that it reported, and its milliseconds."""

_TITLES = {
    "argument": "a call's argument",
    "audited argument": "a call's argument, with an audit log",
    "result": "a call's result",
    "audited result": "a call's result, with an audit log",
    "handler's result": "the result of a call and of its handler, with a key",
    "send": "a send from a program",
    "keyed send": "a send from a program, with a key",
    "Python": "a send from Python",
    "keyed Python": "a send from Python, with a key",
    "HTTP": "a send over HTTP",
    "keyed HTTP": "a send over HTTP, with a key",
}
_SENTENCE = 'The kettle came on the 3rd with a dent, and the café wrote: "we will send 50% back."\n'


def _load(shape: str, size: int) -> dict[str, Any]:
    """About so many bytes of JSON."""
    if shape == "text":
        return {"text": _SENTENCE * (size // len(_SENTENCE)), "lines": []}
    lines = [
        {
            "id": n,
            "name": f"Item {n}",
            "price": n * 7 % 10_000 / 100,
            "paid": n % 3 == 0,
            "note": f"shelf {n % 97}, north",
        }
        for n in range(size // 82)
    ]
    return {"text": "", "lines": lines}


def _posted(server: Server, load: dict[str, Any], times: int) -> Times:
    found, text = {}, json.dumps(load, ensure_ascii=False, separators=(",", ":"))
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:

        def post(number: int, is_keyed: bool) -> int:
            key = {"Idempotency-Key": f"key-{number}"} if is_keyed else {}
            body = f'{{"number":{number},"load":{text}}}'.encode()
            connection.request("POST", "/agents/Depot/take", body, {"Authorization": f"Bearer {server.token}"} | key)
            return int(connection.getresponse().read())

        for name, is_keyed in (("HTTP", False), ("keyed HTTP", True)):
            post(times, is_keyed)
            began = time.perf_counter()
            found[name] = sum(post(n, is_keyed) for n in range(times)), (time.perf_counter() - began) * 1000
    return found


def _round(bench: Bench, load: dict[str, Any], times: int) -> list[dict[str, float]]:
    """The milliseconds of one piece of each kind of work, for Kavach and for its twin. Both begin with no store."""

    def printed(*words: Any) -> list[Times]:
        lines = subprocess.check_output(words, cwd=bench.folder, env=bench.environment).splitlines()
        return list(map(json.loads, lines))

    def served(*words: Any) -> Times:
        with started(words, bench.folder / "served.log", bench.environment) as server:
            return _posted(server, load, times)

    for left in ("large", "agents"):
        shutil.rmtree(bench.folder / left, ignore_errors=True)
    (bench.folder / "load.json").write_text(json.dumps(load))
    program, twin = bench.copy("large"), HERE / "large_twin.py"
    (ours,), (theirs, from_python) = printed(*bench.kavach(program, times)), printed(bench.python, twin, str(times))
    ours |= from_python | served(bench.python.with_name("kavach"), "serve", program, "--port", "0")
    theirs |= served(bench.python, twin)
    if {total for total, _ in [*ours.values(), *theirs.values()]} != {times * (len(load["text"]) + len(load["lines"]))}:
        sys.exit(f"wrong sizes: {ours}, {theirs}")
    return [{name: ms / times for name, (_, ms) in side.items()} for side in (ours, theirs)]


def large_values(bench: Bench) -> Iterator[Row]:
    """1 MB takes at most three rounds and 1 KB one. Each round times several pieces of work."""
    sizes = [("1 KB", 1_000, 2, 1)] if bench.is_tiny else [("1 MB", 1_000_000, 5, 3), ("1 KB", 1_000, 50, 1)]
    for shape in ["records"] if bench.is_tiny else ["text", "records"]:
        for label, size, times, most in sizes:
            rounds = [_round(bench, _load(shape, size), times) for _ in range(min(bench.rounds, most))]
            for name, title in _TITLES.items():
                ours, theirs = [median(each[name] for each in side) for side in zip(*rounds, strict=True)]
                against = f"pydantic and SQLite: {theirs:.2f} ms"
                yield f"{label} of {shape} as {title}", f"{ours:.2f} ms", against, f"{ours / theirs:.1f}"


PARTS = [large_values]
