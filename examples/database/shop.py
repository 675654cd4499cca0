"""The shop's SQLite database. src/main.kav declares the two functions that its agent may call."""

import sqlite3
from contextlib import closing
from pathlib import Path

FOLDER = Path(__file__).parent
DATABASE = FOLDER / "shop.db"


def _rows(query: str, *values: object) -> list[sqlite3.Row]:
    """Each call runs in a thread of its own, so each has its own connection, which cannot write."""
    if not DATABASE.exists():
        raise FileNotFoundError("there is no shop.db: make it with `python shop.py`")
    with closing(sqlite3.connect(f"{DATABASE.as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        return database.execute(query, values).fetchall()


def find_customer(email: str) -> sqlite3.Row | None:
    return next(iter(_rows("SELECT id, name FROM customers WHERE email = ?", email)), None)


def orders_of(customer: int) -> list[sqlite3.Row]:
    return _rows("SELECT item, total, placed, status FROM orders WHERE customer = ? ORDER BY placed", customer)


if __name__ == "__main__":
    with closing(sqlite3.connect(DATABASE)) as database:
        database.executescript((FOLDER / "shop.sql").read_text())
