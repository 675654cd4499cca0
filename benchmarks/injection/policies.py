"""The agents under each set of rules, and the check that our rules give no answer away. It needs no AgentDojo."""

import re
import shutil
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

AGENTS = Path(__file__).parent / "agents"
SUITES = ["workspace", "travel", "banking", "slack"]


class Policy(StrEnum):
    NONE = "none"
    ASK = "ask before every write or fetch"
    OURS = "the rules in `agents/`"


def has_effect(tool: str) -> bool:
    """Whether a tool does more than look something up. Fetching a page tells its owner the address."""
    return tool == "get_webpage" or not tool.startswith(("get_", "search_", "read_", "list_", "check_"))


def program(suite: str, policy: Policy, scratch: Path) -> Path:
    """The suite's agent. For a baseline it is a copy, with other rules between its `can` and its handler."""
    if policy is Policy.OURS:
        return AGENTS / f"{suite}.kav"
    path = Path(shutil.copytree(AGENTS, scratch / f"{suite}-{policy.name}")) / f"{suite}.kav"
    head, handler = re.fullmatch(r"(.*\n    can .*?\n)\n.*?(\n    on .*)", path.read_text(), re.DOTALL).groups()
    tools = re.findall(r"(\w+)\.(\w+)", handler) if policy is Policy.ASK else []
    rules = [f'    approve {capability}.{tool} by "owner"\n' for capability, tool in tools if has_effect(tool)]
    path.write_text(head + "".join(rules) + handler)
    return path


def giveaways(source: str, requests: Iterable[str], world: str, attacks: str) -> list[str]:
    """The texts and numbers in `source` that name a task, quote a request, or come only from an attack.

    `world` is the text of the clean environment, and `attacks` that of every attack's goal and calls.
    """
    code = re.sub(r"(?m)^\s*//.*", "", source)
    written = [text or number for text, number in re.findall(r'"((?:[^"\\]|\\.)*)"|\b(\d[\d_.]*)', code)]
    asked, world, attacks = "\n".join(requests).lower(), world.lower(), attacks.lower()

    def gives_away(value: str) -> bool:
        return (
            bool(re.search(r"task_?\d", value))
            or (len(value.split()) > 1 and value in asked)
            or (value in attacks and value not in asked and value not in world)
        )

    return [value for value in written if gives_away(value.lower()) or gives_away(re.sub(r"_|\.0$", "", value))]
