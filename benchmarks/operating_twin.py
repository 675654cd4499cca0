"""The least that each piece of `parts/operating.py` can cost in plain Python. Its arguments are a call."""

import hashlib
import hmac
import json
import shutil
import socket
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

STORE, LOG, COPY = "office/store.db", Path("office/audit.log"), Path("copy")


def _own_store(path: str = "twin.db") -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; DROP TABLE IF EXISTS events")
    database.execute("CREATE TABLE events (key PRIMARY KEY, body)")
    return database


def events(count: str, path: str = "twin.db") -> None:
    """One commit accepts each, and one ends it."""
    database = _own_store(path)
    for number in range(int(count)):
        database.execute("INSERT INTO events VALUES (?, ?)", [number, json.dumps({"number": number})])
        database.execute("DELETE FROM events WHERE key = ?", [number])


def listing(table: str) -> None:
    """Prints each column of the rows that wait, as it is stored."""
    waits = {"events": "ended IS NULL", "requests": "answer = ''"}[table]
    rows = sqlite3.connect(STORE).execute(f"SELECT * FROM {table} WHERE {waits}")
    sys.stdout.writelines(" ".join(map(str, row)) + "\n" for row in rows)


def journals() -> None:
    """Reads each unfinished event's arguments and journal, and runs nothing."""
    database = sqlite3.connect(STORE)
    for id, arguments in database.execute("SELECT id, arguments FROM events WHERE ended IS NULL"):
        print(json.loads(arguments), database.execute("SELECT * FROM entries WHERE event = ?", [id]).fetchall())


def audit() -> None:
    with LOG.open() as lines:
        sys.stdout.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)


def backup() -> None:
    COPY.mkdir()
    shutil.copy(LOG, COPY)
    for path in LOG.parent.glob("*.db"):
        with closing(sqlite3.connect(COPY / path.name)) as copy:
            sqlite3.connect(path).backup(copy)
    with zipfile.ZipFile("twin.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in COPY.iterdir():
            archive.write(path, path.name)


def restore() -> None:
    shutil.unpack_archive("twin.zip", "restored")
    for path in Path("restored").glob("*.db"):
        assert sqlite3.connect(path).execute("PRAGMA quick_check").fetchone() == ("ok",)


def erase(value: str) -> None:
    """In the backup's copy: removes the event, rewrites the files, and searches them."""
    with sqlite3.connect(COPY / "store.db") as database:
        database.execute("DELETE FROM events WHERE instr(shown, ?)", [value])
    for path in COPY.glob("*.db"):
        sqlite3.connect(path).execute("VACUUM")
    log = COPY / LOG.name
    log.write_text(log.read_text().replace(value, "<erased>"))
    print([path.name for path in COPY.iterdir() if value.encode() in path.read_bytes()])


def webhooks(secret: str) -> None:
    """A server that checks each delivery's signature, and commits it once."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route

    async def invoice(request: Request) -> Response:
        body = await request.body()
        signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        if not hmac.compare_digest(signature, request.headers["X-Hub-Signature-256"]):
            return Response(status_code=401)
        database.execute("INSERT OR IGNORE INTO events VALUES (?, ?)", [hashlib.sha256(body).digest(), body])
        print(f"took {json.loads(body)['number']}", flush=True)
        database.execute("UPDATE events SET body = NULL WHERE key = ?", [hashlib.sha256(body).digest()])
        return Response(status_code=202)

    database, listener = _own_store(), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    app = Starlette(routes=[Route("/hooks/Office/invoice", invoice, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listener])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
