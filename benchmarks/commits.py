"""The least that a durable step can cost: one row and one commit, with the settings of an agent's store."""

import sqlite3
import sys

steps = int(sys.argv[1])
database = sqlite3.connect("commits.db", isolation_level=None)
database.execute("PRAGMA journal_mode = WAL")
database.execute("PRAGMA synchronous = FULL")
database.execute("DROP TABLE IF EXISTS steps")
database.execute("CREATE TABLE steps (number INTEGER PRIMARY KEY, outcome TEXT)")
for number in range(steps):
    database.execute("INSERT INTO steps VALUES (?, ?)", (number, str(number + 1)))
print(*database.execute("SELECT count(*) FROM steps").fetchone())
database.close()
