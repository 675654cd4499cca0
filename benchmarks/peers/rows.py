"""The work that is compared: who runs it, what is read from a run, and the target for Kavach."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.peers.clients.work import prompt
from benchmarks.peers.environments import KAVACH
from benchmarks.peers.runner import Job, Run, WrongResult

WARM_UP = 5  # requests that a figure for each request leaves out
DESCRIBED = ("category", "urgent", "summary", "order_id", "Billing", "Bug", "Question", "Other")


class Sizes(NamedTuple):
    in_turn: int
    at_once: int
    latency: float
    tool_steps: int
    durable: tuple[tuple[int, int], ...]  # tasks, and steps in each


FULL = Sizes(300, 1000, 0.2, 300, ((1, 500), (100, 20)))
TINY = Sizes(2, 5, 0.01, WARM_UP + 1, ((1, 3), (3, 2)))


class Figure(NamedTuple):
    title: str
    unit: str
    read: Callable[[Run], float]
    target: float | None  # for Kavach's figure divided by that of the best other entry
    more_is_better: bool = False


class Row(NamedTuple):
    """`close` entries run in every round. `distant` ones take many times as long, and run in the first only."""

    figures: list[Figure]
    close: dict[str, tuple[str, Job]]  # by label: who runs what. Kavach's own comes first
    distant: dict[str, tuple[str, Job]]


def each(job: Job, *names: str) -> dict[str, tuple[str, Job]]:
    return {name: (name, job) for name in names}


def milliseconds(run: Run) -> float:
    return run.seconds * 1000


def cpu(run: Run) -> float:
    return run.cpu * 1000


def megabytes(run: Run) -> float:
    return run.megabytes


def cpu_for_a_request(run: Run) -> float:
    clock = run.server.cpu_at_request[WARM_UP:]
    return (clock[-1] - clock[0]) / (len(clock) - 1) * 1000


def extra_bytes(run: Run) -> float:
    body = run.server.first_body
    if missing := [word for word in (prompt(0), *DESCRIBED) if word.encode() not in body]:
        raise WrongResult(f"a request lacks {missing}: {body!r}")
    return len(body) - len(prompt(0))


def asks(count: int, at_once: bool = False, latency: float = 0) -> Job:
    return Job("asks", (count, int(at_once)), f"{count} right", count, latency)


def durable(tasks: int, steps: int, target: float) -> Row:
    """Each client times itself, and prints the milliseconds before its result."""

    def rate(run: Run) -> float:
        return tasks * steps * 1000 / max(float(run.lines[-2]), 1)

    job = Job("durable", (tasks, steps), f"{tasks * steps} steps", 0)
    figure = Figure(f"durable steps, {tasks} at a time", "a second", rate, target, more_is_better=True)
    return Row([figure], each(job, KAVACH, "LangGraph"), each(job, "DBOS"))


def against_a_bare_ask(title: str, job: Job) -> Row:
    """Kavach does `job`, and BAML only makes one typed ask."""
    figures = [Figure(f"{title}, whole process", "ms", milliseconds, 1), Figure(f"{title}, CPU", "ms", cpu, None)]
    return Row(figures, each(job, KAVACH) | each(asks(1), "BAML"), {})


def rows(sizes: Sizes) -> dict[str, Row]:
    one, in_turn = asks(1), asks(WARM_UP + sizes.in_turn)
    crowd, throng = (asks(count, at_once=True, latency=sizes.latency) for count in (sizes.at_once, 10 * sizes.at_once))
    steps = sizes.tool_steps
    climb = Job("climb", (steps,), f"reached {steps}", steps + 1)
    sorter = Job("sorter", (), "1 right", 1)
    many, more = f"{sizes.at_once:,} asks at once", f"{10 * sizes.at_once:,} asks at once"
    heavy = "Anthropic SDK", "pydantic-ai", "instructor", "LangGraph"
    return {
        "one_ask": Row(
            [
                Figure("one typed ask, whole process", "ms", milliseconds, 0.5),
                Figure("one typed ask, CPU of the process", "ms", cpu, None),
                Figure("one typed ask, peak memory", "MB", megabytes, 1),
                Figure("request bytes beyond the prompt", "bytes", extra_bytes, 1),
            ],
            each(one, KAVACH, "BAML", "lovia"),
            each(one, *heavy),
        ),
        "tls": Row(
            [Figure("one typed ask over TLS, whole process", "ms", milliseconds, None)],
            each(one._replace(tls=True), KAVACH, "lovia"),  # BAML does not read SSL_CERT_FILE
            {},
        ),
        "new_agent": against_a_bare_ask("an agent that makes its store", sorter),
        "agent": against_a_bare_ask("an agent that opens its store", sorter._replace(earlier_runs=1)),
        "assistant": against_a_bare_ask("an assistant with a tool", Job("climb", (1,), "reached 1", 2)),
        "ask_cpu": Row(
            [Figure("CPU for a typed ask", "ms", cpu_for_a_request, 0.5)],
            each(in_turn, KAVACH, "BAML"),
            each(in_turn, "lovia", *heavy),
        ),
        "at_once": Row(
            [
                Figure(f"{many}, whole process", "ms", milliseconds, 1),
                Figure(f"{many}, CPU", "ms", cpu, 0.5),
                Figure(f"{many}, peak memory", "MB", megabytes, 1),
            ],
            each(crowd, KAVACH, "BAML"),
            each(crowd, "Anthropic SDK", "instructor"),
        ),
        "scaling": Row(
            [Figure(f"{more}, CPU", "ms", cpu, 11)],
            {KAVACH: (KAVACH, throng), f"Kavach with {sizes.at_once:,}": (KAVACH, crowd)},
            {},
        ),
        "tool_step": Row(
            [Figure(f"CPU for a tool step, over {steps} steps", "ms", cpu_for_a_request, 0.5)],
            each(climb, KAVACH, "lovia"),
            each(climb, "Anthropic SDK", "pydantic-ai", "LangGraph"),
        ),
        "durable_one": durable(*sizes.durable[0], target=5),
        "durable_many": durable(*sizes.durable[1], target=25),
    }
