"""Without a checkpointer, as the other clients keep nothing on disk for this work."""

import os
from typing import Any, TypedDict

import work
from langchain_anthropic import ChatAnthropic
from langgraph.graph import MessagesState, StateGraph
from ticket import Ticket


class Sorting(TypedDict, total=False):
    prompt: str
    ticket: Ticket


async def sort(state: Sorting) -> Sorting:
    return {"ticket": await typed_model.ainvoke(state["prompt"])}


model = ChatAnthropic(model=work.MODEL, max_tokens=work.MAX_TOKENS, base_url=os.environ["ANTHROPIC_BASE_URL"])
typed_model = model.with_structured_output(Ticket)
sorter = StateGraph(Sorting).add_node(sort).set_entry_point("sort").compile()


async def ask(prompt: str) -> Any:
    return (await sorter.ainvoke({"prompt": prompt}))["ticket"]


async def run(prompt: str) -> Any:
    from langgraph.prebuilt import ToolNode, tools_condition

    climber = model.bind_tools([work.step_up])

    async def decide(state: MessagesState) -> Any:
        return {"messages": [await climber.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(decide).add_node("tools", ToolNode([work.step_up]))
    graph.set_entry_point("decide").add_conditional_edges("decide", tools_condition).add_edge("tools", "decide")
    end = await graph.compile().ainvoke({"messages": [("user", prompt)]}, {"recursion_limit": work.MAX_STEPS})
    return end["messages"][-1].text


work.perform(ask, run)
