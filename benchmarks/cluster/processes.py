"""The CPU time of running processes, from Linux's `/proc`."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def cpu_seconds(groups: Mapping[str, Sequence[int]]) -> dict[str, float]:
    """Of each group of process ids, with their children, living or ended."""
    ticks, children = {}, defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):  # it has ended since
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            ticks[pid] = sum(map(int, fields[11:15]))  # utime, stime, cutime and cstime
            children[int(fields[1])].append(pid)

    def total(pid: int) -> int:
        return ticks[pid] + sum(map(total, children[pid]))

    return {name: sum(map(total, pids)) / os.sysconf("SC_CLK_TCK") for name, pids in groups.items()}


def machine_seconds() -> float:
    """Of all processes, and what the host has taken from this machine."""
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + irq + softirq + steal) / os.sysconf("SC_CLK_TCK")
