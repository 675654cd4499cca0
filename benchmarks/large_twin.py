"""Does the work of `programs/large.kav` with pydantic and SQLite, and sends to that program from Python.

With a number, it does each thing so many times, and prints what `large.kav` prints. Without one it is a server.
"""

import hashlib
import json
import os
import socket
import sqlite3
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel


class Line(BaseModel):
    id: int
    name: str
    price: Decimal
    paid: bool
    note: str


class Load(BaseModel):
    text: str
    lines: list[Line]

    def size(self) -> int:
        return len(self.text) + len(self.lines)


class Sent(BaseModel):
    number: int
    load: Load


class Depot:
    """Commits what it is to do before it does it, and then the result."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.log = (folder / "audit.log").open("ab", buffering=0)
        self.database = sqlite3.connect(folder / "store.db", isolation_level=None)
        self.database.execute("PRAGMA journal_mode = WAL")
        self.database.execute("PRAGMA synchronous = FULL")
        self.database.execute("CREATE TABLE work (id INTEGER PRIMARY KEY, key UNIQUE, hash, arguments, result)")

    def run(self, arguments: str, work: Callable[[], str], key: str | None = None, is_audited: bool = False) -> str:
        execute, digest = self.database.execute, key and hashlib.sha256(arguments.encode()).hexdigest()
        if key and (known := execute("SELECT hash, result FROM work WHERE key = ?", [key]).fetchone()):
            return str(known[1]) if known[0] == digest else sys.exit("the key has other arguments")
        id = execute("INSERT INTO work VALUES (NULL, ?, ?, ?, NULL)", [key, digest, arguments]).lastrowid
        execute("UPDATE work SET arguments = NULL, result = ? WHERE id = ?", [result := work(), id])
        if is_audited:
            self.log.write(f"{time.time()} {arguments[:10_000]} | {result[:10_000]}\n".encode())
            os.fsync(self.log.fileno())
        return result

    def take(self, sent: Sent, key: str | None = None, is_audited: bool = False) -> int:
        return int(self.run(sent.model_dump_json(), lambda: str(sent.load.size()), key, is_audited))

    def get(self, number: int, load: Load, is_audited: bool = False) -> int:
        self.run(str(number), load.model_dump_json, None, is_audited)
        return load.size()

    def fetch(self, number: int, load: Load) -> int:
        self.run(str(number), lambda: self.run(str(number), load.model_dump_json), f"fetch {number}")
        return load.size()


def timed(times: int, work: Callable[[int], int]) -> tuple[int, float]:
    work(times)
    began = time.perf_counter()
    return sum(map(work, range(times))), (time.perf_counter() - began) * 1000


def main(times: int) -> None:
    import kavach

    depot, load = Depot(Path("large/twin")), Load.model_validate_json(Path("load.json").read_text())
    plain = load.model_dump()
    works: dict[str, Callable[[int], int]] = {
        "argument": lambda n: depot.take(Sent(number=n, load=load)),
        "result": lambda n: depot.get(n, load),
        "audited argument": lambda n: depot.take(Sent(number=n, load=load), is_audited=True),
        "audited result": lambda n: depot.get(n, load, is_audited=True),
        "send": lambda n: depot.take(Sent(number=n, load=load)),
        "keyed send": lambda n: depot.take(Sent(number=n, load=load), f"send {n}"),
        "handler's result": lambda n: depot.fetch(n, load),
        "Python": lambda n: depot.take(Sent(number=n, load=plain)),
        "keyed Python": lambda n: depot.take(Sent(number=n, load=plain), f"Python {n}"),
    }
    print(json.dumps({name: timed(times, work) for name, work in works.items()}))
    large = kavach.load("large.kav")
    with large.Depot.start("sk-4fJ8s0Qm2LxVb7Ne", Shelf=large.Held(load=plain)) as ours:
        works = {"Python": lambda n: ours.take(n, plain), "keyed Python": lambda n: ours.take_once(-1 - n, plain)}
        print(json.dumps({name: timed(times, work) for name, work in works.items()}))


def serve() -> None:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def take(request: Request) -> JSONResponse:
        sent = Sent.model_validate_json(await request.body())
        return JSONResponse(depot.take(sent, request.headers.get("Idempotency-Key")))

    depot, listener = Depot(Path("large/served")), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    app = Starlette(routes=[Route("/agents/Depot/take", take, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1])) if sys.argv[1:] else serve()
