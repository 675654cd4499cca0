"""The tables that outlast a process. A backup copies each of them, and so does a move to a cluster."""

from kavach.agents.stores.rows import TABLES
from kavach.agents.stores.running import Hold, Logged, News, ParkedSender, Room, Woken

_OF_A_PROCESS = (Woken, Hold, News, Room, ParkedSender)  # they tell of what runs now
LASTING_TABLES = [table for table in TABLES if table not in (*_OF_A_PROCESS, Logged)]  # a log is copied in its own way
