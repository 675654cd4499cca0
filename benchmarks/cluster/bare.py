"""The floor under an event: a Temporal workflow with one activity that does nothing, and no Kavach.

Run as a script, with Temporal's address and a queue, this is a worker.
"""

import asyncio
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar
from uuid import uuid4

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

T = TypeVar("T")


@activity.defn
async def twice(n: int) -> int:
    return 2 * n


@workflow.defn(sandboxed=False)
class Bare:
    @workflow.run
    async def run(self, n: int) -> int:
        return await workflow.execute_activity(twice, n, start_to_close_timeout=timedelta(minutes=1))


async def work(address: str, queue: str) -> None:
    client, runner = await Client.connect(address), UnsandboxedWorkflowRunner()
    await Worker(
        client, task_queue=queue, workflows=[Bare], activities=[twice], workflow_runner=runner, build_id="bare"
    ).run()


async def send(address: str, queue: str, lanes: int, batches: tuple[int, ...], measure: Callable[[], T]) -> list[T]:
    """Runs batches of so many workflows in each lane, and measures after each batch."""
    client, measured = await Client.connect(address), []

    async def lane(workflows: int) -> None:
        for n in range(workflows):
            if await client.execute_workflow(Bare.run, n, id=uuid4().hex, task_queue=queue) != 2 * n:
                sys.exit("wrong result of a bare workflow")

    for workflows in batches:
        await asyncio.gather(*[lane(workflows) for _ in range(lanes)])
        measured.append(measure())
    return measured


if __name__ == "__main__":
    asyncio.run(work(*sys.argv[1:]))
