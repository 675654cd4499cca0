from typing import Any

import work
from pydantic_ai import Agent, UsageLimits
from ticket import Ticket

model, settings = f"anthropic:{work.MODEL}", {"max_tokens": work.MAX_TOKENS}
sorter = Agent(model, name="sorter", model_settings=settings, output_type=Ticket)


async def ask(prompt: str) -> Any:
    return (await sorter.run(prompt)).output


async def run(prompt: str) -> Any:
    climber = Agent(model, name="climber", model_settings=settings, tools=[work.step_up])
    return (await climber.run(prompt, usage_limits=UsageLimits(request_limit=work.MAX_STEPS))).output


work.perform(ask, run)
