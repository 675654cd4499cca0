"""Fills the state of `programs/states.kav` with keys whose values are 0, or prints what those now add up to.

A program would take minutes to store a million, so this writes the rows itself.
"""

import sys
from contextlib import closing

from kavach.agents.state.keys import id_of
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.states import StateRow, entries_of

with closing(SqliteStore(sys.argv[1])) as store:
    if sys.argv[2] == "sum":
        print(sum(int(row.value) for row in entries_of(store.find, "counts")))
    else:
        store.commit(sorted(StateRow(id_of("counts", key), "counts", str(key), "0") for key in range(int(sys.argv[2]))))
