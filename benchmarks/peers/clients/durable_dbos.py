"""The file is put in WAL mode first, like the other stores. DBOS is slower with the journal that it chooses."""

import asyncio
import sqlite3
from contextlib import closing
from typing import Any

import work
from dbos import DBOS

with closing(sqlite3.connect("steps.db")) as database:
    database.execute("PRAGMA journal_mode = WAL")
app = DBOS(config={"name": "walker", "system_database_url": "sqlite:///steps.db", "enable_otlp": False})


@DBOS.step()
async def advance(at: int) -> int:
    return at + 1


@DBOS.workflow()
async def walk(name: str, steps: int) -> Any:
    at = 0
    for _ in range(steps):
        at = await advance(at)
    return at


DBOS.launch()
try:
    with app._sys_db.engine.connect() as connection:
        work.require_full_sync(connection.exec_driver_sql("PRAGMA synchronous").scalar())
    asyncio.run(work.durable(walk, "SELECT count(*) FROM operation_outputs"))
finally:
    DBOS.destroy()
