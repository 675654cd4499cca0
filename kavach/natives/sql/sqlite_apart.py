"""Runs a `query_unchecked` on SQLite in a process of its own.

SQLite bounds memory only for a whole process, and looks at no deadline inside a function such as `replace`. A child
can be given a bound and be killed, whatever the statement does.
"""

import json
import os
import pickle
import signal
import subprocess
import sys

import kavach
from kavach.natives.sql.sqlite import Connection, open_file
from kavach.natives.sql.work import Deadline, Query, Table, Trouble

_MOST_MEMORY = 500_000_000
_GRACE_SECONDS = 1  # for the child to start, and to say whether it was the statement or a lock that took the time
_LONGEST_SECONDS = 2_000_000  # that a wait for a process can be given
_START = f"import sys; sys.path.append(sys.argv[1]); import {__name__} as child; child.answer()"


def read_apart(source: str | bytes, query: Query, deadline: Deadline) -> Table:
    """`source` is a file's path, or the image of a database in memory."""
    command = [sys.executable, "-I", "-S", "-c", _START, os.path.dirname(os.path.dirname(kavach.__file__))]
    seconds = min(deadline.left, _LONGEST_SECONDS)
    try:
        child = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        raise Trouble("Failed", f"no process could be started for the query: {error.strerror}") from None
    with child:
        deadline.interrupt = child.kill
        try:
            deadline.check()
            output, _ = child.communicate(pickle.dumps((source, query, seconds)), seconds + _GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            raise Trouble("TimedOut") from None
        finally:
            child.kill()
    if child.returncode:
        deadline.check()
        raise Trouble("Failed", f"the process that ran the query ended with the code {child.returncode}")
    if output.startswith(b"!"):
        raise Trouble(*json.loads(output[1:]))
    return Table.of_text(output.decode())


def answer() -> None:
    """The child's work."""
    source, query, seconds = pickle.load(sys.stdin.buffer)
    if hasattr(signal, "alarm"):  # in case the parent is killed
        signal.alarm(int(seconds) + 2 * _GRACE_SECONDS + 1)
    try:
        connection = open_file(source) if isinstance(source, str) else Connection(":memory:")
        if isinstance(source, bytes) and source:
            connection.raw.deserialize(source)
        connection.raw.execute(f"pragma hard_heap_limit = {_MOST_MEMORY + len(source)}")
        connection.raw.execute("pragma temp_store = memory")  # so that the bound holds for sorting too
        text = connection.read(query, Deadline(seconds * 1000)).text()
    except Trouble as trouble:
        text = "!" + json.dumps(trouble.args)
    sys.stdout.buffer.write(text.encode())
