"""`kavach doc --stubs`."""

import os
import re
from argparse import Namespace

from kavach.cache import Cache, user_folder
from kavach.cli.terminal import Terminal
from kavach.host.stubs import HEADER, stubs
from kavach.tools.entry import entry_for, stem
from kavach.tools.loader import Loader
from kavach.tools.problems import BadInput
from kavach.tools.project import find_project, inside, is_project
from kavach.tools.text_files import read_if_present


def run(options: Namespace, terminal: Terminal) -> int:
    path = options.project or options.file
    if is_project(path) and os.path.isdir(path):
        path = inside(path, "src", "main.kav")
    checked = Loader(Cache(user_folder())).load(entry_for(path, with_tests=False))
    terminal.findings(checked.diagnostics)
    if checked.program is None:
        return 1
    # A stub named `main.pyi` would stand in for the user's own `main.py`.
    name = re.sub(r"\W|^(?=\d)", "_", os.path.basename(stem(path)))
    target = inside(find_project(path).home.root, f"{name}_kav.pyi")
    if not (read_if_present(target) or HEADER).startswith(HEADER.rstrip()):
        raise BadInput(f"`{target}` was not written by this command, so it is left alone", target, hint="move it away")
    try:
        with open(target, "w", encoding="utf-8") as file:
            file.write(stubs(checked.program))
    except OSError as error:
        raise BadInput(f"cannot write `{target}`: {error.strerror}", target) from None
    terminal.write(f"{target}\n")
    return 0
