"""`kavach new`."""

import json
import os
import shlex
from argparse import Namespace
from string import Template

from kavach.cli.terminal import Terminal
from kavach.interp.errors import NotDone
from kavach.project.entry import PACKAGE_FOLDER
from kavach.project.problems import BadInput
from kavach.project.project import MANIFEST
from kavach.project.text_files import read_text

TEMPLATE_FOLDER = os.path.join(PACKAGE_FOLDER, "authoring", "template")

# No template's own name starts with a dot, since a wheel would leave it out.
FILES = {
    ".gitignore": "gitignore",
    ".env.example": "env.example",
    "src/main.kav": "main.kav",
    "src/main.test.kav": "main.test.kav",
    MANIFEST: "manifest.toml",
}


def run(options: Namespace, terminal: Terminal) -> None:
    folder: str = options.file
    name = os.path.basename(os.path.abspath(folder))
    if not folder.strip() or not (folder + name).isprintable():
        raise NotDone("a project's name must be printable text", "try `kavach new shop`")
    try:
        _claim(folder)
        for path, template in FILES.items():
            text = Template(read_text(os.path.join(TEMPLATE_FOLDER, template)))
            with open(os.path.join(folder, path), "x", encoding="utf-8") as file:
                file.write(text.substitute(name=json.dumps(name, ensure_ascii=False)))
    except OSError as error:
        raise BadInput(f"cannot make `{error.filename or folder}`: {error.strerror}", folder) from None
    terminal.write("".join(f"{os.path.join(folder, path)}\n" for path in FILES))
    terminal.say(f"\nNext, with no key:\n  cd {shlex.quote(folder)}\n  kavach test\n  kavach run --dry-run")


def _claim(folder: str) -> None:
    """Makes the folders. One that is there must be empty, but for a fresh `git init`."""
    if os.path.lexists(folder) and (not os.path.isdir(folder) or set(os.listdir(folder)) - {".git"}):
        message = f"`{folder}` is already there, and is not an empty folder"
        raise BadInput(message, folder, hint="choose another name; nothing was changed")
    os.makedirs(os.path.join(folder, "src"))
