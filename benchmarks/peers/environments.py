"""One environment for each peer, and one for a wheel of this tree."""

import shutil
import subprocess
import sys
from pathlib import Path

CLIENTS = Path(__file__).parent / "clients"
KAVACH = "Kavach"
SDK = "anthropic==2.25.0"
PINS = {
    "BAML": ["baml-py==0.226.3", "pydantic==2.14.4"],
    "lovia": ["lovia==0.9.119"],
    "Anthropic SDK": [SDK],
    "pydantic-ai": ["pydantic-ai-slim[anthropic]==2.85.0", SDK],
    "instructor": ["instructor==1.18.0", SDK],
    "LangGraph": ["langgraph==1.3.6", "langchain-anthropic==1.9.3", "langgraph-checkpoint-sqlite==3.2.0"],
    "DBOS": ["dbos==3.9.0"],
}


def slug(name: str) -> str:
    return name.lower().replace("-", "_").replace(" ", "_")


def uv(*words: str | Path) -> None:
    program = shutil.which("uv") or sys.exit("installing the peers needs `uv`")
    if subprocess.run([program, "--quiet", *words]).returncode:
        sys.exit(f"failed: uv {' '.join(map(str, words))}")


def install(name: str, envs: Path, scratch: Path, compiled: bool) -> None:
    """An environment that is there is brought up to its pins. Kavach is always built again."""
    python = envs / slug(name) / "bin" / "python"
    if not python.exists():
        uv("venv", "--python", sys.executable, python.parents[1])
    add: list[str | Path] = ["pip", "install", "--python", python, *(["--compile-bytecode"] if compiled else [])]
    if name == KAVACH:
        uv("build", "--out-dir", scratch / "dist", Path(__file__).parents[2])
        uv(*add, "--reinstall-package", "kavach", *(scratch / "dist").glob("*.whl"))
        return
    uv(*add, *PINS[name])
    if name == "BAML":
        (packages,) = python.parents[1].glob("lib/*/site-packages")
        (packages / "baml_src").mkdir(exist_ok=True)
        shutil.copy(CLIENTS / "triage.baml", packages / "baml_src")
        generate: list[str | Path] = [python.with_name("baml-cli"), "generate", "--no-version-check"]
        subprocess.run(generate, cwd=packages, env={"BAML_LOG": "error", "DO_NOT_TRACK": "1"}, check=True)
