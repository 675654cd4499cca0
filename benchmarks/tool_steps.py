"""`tool_steps.py PROGRAM STEP` prints the microseconds of CPU for a step around a tenth of STEP, and around STEP.

It times from the end of one HTTP exchange to the start of the next: reading the reply, the tool, and all of building
the next request's bytes.
"""

import io
import sys
import time
from contextlib import redirect_stdout
from statistics import median
from typing import Any

from kavach.cli.commands import execute
from kavach.net.connections import Connections


def main(program: str, step: int) -> None:
    gaps: list[int] = []
    ended, exchange = 0, Connections.exchange

    async def timed(*args: Any, **options: Any) -> Any:
        nonlocal ended
        gaps.append(time.thread_time_ns() - ended)
        response = await exchange(*args, **options)
        ended = time.thread_time_ns()
        return response

    setattr(Connections, "exchange", timed)  # noqa: B010
    reach = step // 30
    with redirect_stdout(io.StringIO()) as out:
        execute(["run", program, "--", str(step + reach)])
    if out.getvalue() != f"Page {step + reach - 1}\n":
        sys.exit(f"wrong result: {out.getvalue()}")
    print(*[int(median(gaps[at - 1 - reach : at + reach])) // 1000 for at in (step // 10, step)])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
