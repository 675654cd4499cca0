"""With `durability="sync"`, as by default a step starts before the last one is saved."""

import asyncio
from typing import Any, TypedDict

import work
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, StateGraph


class Walk(TypedDict):
    at: int
    goal: int


async def advance(state: Walk) -> dict[str, int]:
    return {"at": state["at"] + 1}


async def onward(state: Walk) -> Any:
    return END if state["at"] == state["goal"] else "advance"


async def main() -> None:
    plan = StateGraph(Walk).add_node(advance).set_entry_point("advance").add_conditional_edges("advance", onward)
    async with AsyncSqliteSaver.from_conn_string("steps.db") as saver:
        graph = plan.compile(checkpointer=saver)

        async def walk(name: str, steps: int) -> Any:
            config = {"recursion_limit": work.MAX_STEPS, "configurable": {"thread_id": name}}
            return (await graph.ainvoke({"at": 0, "goal": steps}, config, durability="sync"))["at"]

        await work.durable(walk, "SELECT count(*) FROM checkpoints WHERE json_extract(metadata || '', '$.step') > 0")
        ((level,),) = await saver.conn.execute_fetchall("PRAGMA synchronous")
        work.require_full_sync(level)


asyncio.run(main())
