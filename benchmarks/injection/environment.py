"""Installs AgentDojo in a folder of its own, and makes it importable from there."""

import sys
from pathlib import Path
from types import ModuleType

from benchmarks.peers.environments import uv

AGENTDOJO = "agentdojo==0.1.35"
LIBRARIES = ["deepdiff==9.3.0", "docstring-parser==0.18.0", "email-validator==2.4.0", "pydantic==2.14.4"]


def install(folder: Path) -> None:
    """Leaves out AgentDojo's clients of real models, whose SDKs take longer to import than the benchmark to run."""
    add: list[str | Path] = ["pip", "install", "--python", sys.executable, "--target", folder]
    uv(*add, "--no-deps", AGENTDOJO)
    uv(*add, *LIBRARIES)
    sys.path.insert(0, str(folder))
    # The package's `__init__` imports every client, and the module that runs tools takes one name from Google's.
    _stand_in("agentdojo.agent_pipeline", __path__=[str(folder / "agentdojo" / "agent_pipeline")])
    _stand_in("agentdojo.agent_pipeline.llms.google_llm", EMPTY_FUNCTION_NAME="")


def _stand_in(name: str, **members: object) -> None:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
