"""`turns.py PROGRAM TURNS WORDS WINDOW [twin]` holds a stored conversation, and prints each turn's CPU time in µs.

It prints those of the first turns, of the turns at a tenth of the way, and of the last ones. With `twin` it prints the
same for plain Python, which takes turns with it, keeps its messages in SQLite and sends them with httpx.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Callable
from statistics import median

import httpx

import kavach


def plain_python() -> Callable[[str], str]:
    client, database = httpx.Client(base_url=os.environ["KAVACH_AI_URL"]), sqlite3.connect(f"twin-{os.getpid()}.db")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute("CREATE TABLE said (room, position, role, text, PRIMARY KEY (room, position))")

    def say(text: str) -> str:
        rows = database.execute("SELECT role, text FROM said WHERE room = 'c' ORDER BY position").fetchall()
        messages = [{"role": role, "content": content} for role, content in [*rows, ("user", text)]]
        response = client.post("/twin", json={"model": "m", "max_tokens": 4096, "messages": messages})
        reply: str = response.json()["content"][0]["text"]
        with database:
            new = [(len(rows), "user", text), (len(rows) + 1, "assistant", reply)]
            database.executemany("INSERT INTO said VALUES ('c', ?, ?, ?)", new)
        return reply

    return say


def main(program: str, turns: int, words: int, window: int, has_twin: bool) -> None:
    with kavach.load(program).Chat.start() as chat:
        sides: list[Callable[[str], str]] = [lambda text: chat.say(str(os.getpid()), text, window)]
        sides += [plain_python()] if has_twin else []
        times: list[list[int]] = [[] for _ in sides]
        for turn in range(turns):
            for say, taken in zip(sides, times, strict=True):
                began = time.process_time_ns()
                reply = say(f"question {turn}: " + "word " * words)
                taken.append(time.process_time_ns() - began)
                if not reply.startswith(f"answer {turn}: "):
                    sys.exit(f"wrong result in turn {turn}: {reply}")
    span = max(turns // 50, 1)
    print(*[int(median(taken[end - span : end])) // 1000 for taken in times for end in (span + 1, turns // 10, turns)])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), "twin" in sys.argv[5:])
