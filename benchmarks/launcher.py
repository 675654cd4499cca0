"""`launcher.py COMMAND...` prints the command's process id, and then its exit code, seconds, CPU seconds and peak KB.

A process inherits its parent's peak memory, so commands start from this small one. Their output goes to two files.
"""

import os
import sys
import time

afresh = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
files = [(os.POSIX_SPAWN_OPEN, n, name, afresh, 0o600) for n, name in ((1, "out"), (2, "err"))]
started = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=files)
print(child, flush=True)
_, status, usage = os.wait4(child, 0)
seconds = time.perf_counter() - started
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
