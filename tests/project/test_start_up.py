"""What a repeat run leaves unimported, which is most of what makes it quick."""

import subprocess
import sys

SCRIPT = (
    "import sys; before = set(sys.modules); from kavach.cli.commands import execute;"
    "execute(sys.argv[1:]); print(*set(sys.modules) - before)"
)
NEEDLESS = {"asyncio", "dataclasses", "kavach.check.checker", "kavach.syntax.parser", "lark", "rich", "shutil"}


def test_a_repeat_run_imports_only_what_it_needs(kavach):
    kavach.write({"main.kav": "print(7)"})
    command = [sys.executable, "-c", SCRIPT, "run", "main.kav"]
    subprocess.check_output(command, cwd=kavach.folder)
    seven, *modules = subprocess.check_output(command, cwd=kavach.folder, text=True).split()
    assert seven == "7"
    assert not NEEDLESS & set(modules)
