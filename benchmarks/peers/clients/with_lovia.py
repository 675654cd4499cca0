import os
from typing import Any

import lovia
import work
from lovia.providers.anthropic import AnthropicProvider
from ticket import Ticket

url, key = f"{os.environ['ANTHROPIC_BASE_URL']}/v1", os.environ["ANTHROPIC_API_KEY"]
model = AnthropicProvider(
    work.MODEL, api_key=key, base_url=url, official_dialect=True, default_max_tokens=work.MAX_TOKENS
)
sorter = lovia.Agent(name="sorter", model=model, output_type=Ticket)


async def ask(prompt: str) -> Any:
    return (await lovia.Runner.run(sorter, prompt)).output


async def run(prompt: str) -> Any:
    climber = lovia.Agent(name="climber", model=model, tools=[lovia.tool(work.step_up)])
    return (await lovia.Runner.run(climber, prompt, max_turns=work.MAX_STEPS)).output


work.perform(ask, run)
