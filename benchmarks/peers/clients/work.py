"""The work that every peer's client does. A client is run as `CLIENT.py WORK SIZE...`, in the peer's environment."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

MODEL = "claude-haiku-4-5"
MAX_TOKENS = 1024
MAX_STEPS = 10_000

Ask = Callable[[str], Awaitable[Any]]


def prompt(order: int) -> str:
    return f"Sort this ticket: I paid twice for order {order} and need the money back today."


async def step_up(n: int) -> str:
    """Gives the number after n."""
    return str(n + 1)


async def asks(ask: Ask, count: int, at_once: int) -> None:
    async def right(order: int) -> bool:
        ticket = await ask(prompt(order))
        found = ticket.category, ticket.urgent, ticket.summary, ticket.order_id
        return found == ("Billing", True, "Paid twice", order)

    checks = await asyncio.gather(*map(right, range(count))) if at_once else [await right(n) for n in range(count)]
    print(sum(checks), "right", flush=True)


async def climb(run: Ask, steps: int) -> None:
    print(await run(f"Climb to {steps}."))


def perform(ask: Ask, run: Ask | None = None) -> None:
    """`ask` gives a ticket, and `run` the last words of an agent that has the tool `step_up`."""
    sizes = map(int, sys.argv[2:])
    asyncio.run(climb(run, *sizes) if run and sys.argv[1] == "climb" else asks(ask, *sizes))


async def durable(walk: Callable[[str, int], Awaitable[int]], count_steps: str) -> None:
    """`count_steps` is a query of `steps.db`, which must find every step through a connection of its own."""
    import sqlite3

    tasks, steps = map(int, sys.argv[2:])
    await walk("warm-up", 1)
    started = time.perf_counter()
    total = sum(await asyncio.gather(*[walk(str(task), steps) for task in range(tasks)]))
    print((time.perf_counter() - started) * 1000)
    (stored,) = sqlite3.connect("steps.db").execute(count_steps).fetchone()
    print(total, "steps" if stored == total + 1 else f"steps, but {stored} stored")


def require_full_sync(level: object) -> None:
    if level != 2:
        sys.exit(f"`PRAGMA synchronous` is {level}, not FULL")
