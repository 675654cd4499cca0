from typing import Any

import work
from anthropic import AsyncAnthropic, beta_async_tool
from ticket import Ticket

client = AsyncAnthropic()


def request(prompt: str) -> dict[str, Any]:
    return {"model": work.MODEL, "max_tokens": work.MAX_TOKENS, "messages": [{"role": "user", "content": prompt}]}


async def ask(prompt: str) -> Any:
    return (await client.messages.parse(**request(prompt), output_format=Ticket)).parsed_output


async def run(prompt: str) -> Any:
    """Without `thread=False` the provider would hold the history."""
    runner = client.beta.messages.tool_runner(**request(prompt), tools=[beta_async_tool(work.step_up)], thread=False)
    last = await runner.until_done()
    return last.content[0].text


work.perform(ask, run)
