"""`kavach doc`."""

import os
import re
from argparse import Namespace

from kavach.authoring.reference import as_text, site, subjects
from kavach.authoring.reference.outline import Page, outline
from kavach.authoring.reference.secrets import Secrets
from kavach.cli.drawing import escaped
from kavach.cli.terminal import Terminal
from kavach.host.python.stubs import HEADER, stubs
from kavach.project.entry import entry_for, stem
from kavach.project.loader import Loader
from kavach.project.problems import BadInput
from kavach.project.project import find_project, inside, is_project
from kavach.project.text_files import read_if_present


def run(options: Namespace, terminal: Terminal) -> int:
    if mistake := _misuse(options):
        terminal.error(mistake, "see `kavach doc --help`")
        return 2
    word = options.project or options.file
    if options.stubs:
        return _write_stubs(word, terminal)
    subject = subjects.library() if options.std else subjects.find(word)
    parser = Loader().front_end.parser
    parsed = {module: [*map(parser.parse, sources)] for module, sources in subject.modules.items()}
    errors = [each for files in parsed.values() for _, found in files for each in found if each.level == "error"]
    if errors:
        terminal.findings(errors)
        return 1
    trees = [file for files in parsed.values() for file, _ in files]
    secrets = Secrets(subjects.with_imports(subject, trees, lambda source: parser.parse(source)[0]))
    pages = [outline(module, [file for file, _ in files], secrets) for module, files in parsed.items()]
    if subject.name:
        everything = pages[0].everything()
        pages = [Page(pages[0].module, [item for item in everything if item.name == subject.name])]
        if not pages[0].items:
            raise subjects.unknown(word, subject, [item.name for item in everything])
    if options.out is None:
        text = "\n".join(map(as_text.page, pages))
    else:
        text = "".join(f"{path}\n" for path in site.write(pages, options.out, options.format))
    terminal.write("\n".join(map(escaped, text.split("\n"))))
    return 0


def _misuse(options: Namespace) -> str | None:
    if options.std and options.file is not None:
        return "`--std` is the whole library, so name no module with it"
    if options.stubs and (options.std or options.out is not None):
        return "`--stubs` goes with neither `--std` nor `--out`"
    if options.out == "" or (options.format and options.out is None):
        return "name the folder for the pages: `--out DIR`"
    return None


def _write_stubs(path: str, terminal: Terminal) -> int:
    if is_project(path) and os.path.isdir(path):
        path = inside(path, "src", "main.kav")
    checked = Loader().load(entry_for(path, with_tests=False))
    terminal.findings(checked.diagnostics)
    if checked.program is None:
        return 1
    # A stub named `main.pyi` would stand in for the user's own `main.py`.
    name = re.sub(r"\W|^(?=\d)", "_", os.path.basename(stem(path)))
    target = inside(find_project(path).deployment.root, f"{name}_kav.pyi")
    if not (read_if_present(target) or HEADER).startswith(HEADER.rstrip()):
        raise BadInput(f"`{target}` was not written by this command, so it is left alone", target, hint="move it away")
    try:
        with open(target, "w", encoding="utf-8") as file:
            file.write(stubs(checked.program))
    except OSError as error:
        raise BadInput(f"cannot write `{target}`: {error.strerror}", target) from None
    terminal.write(f"{target}\n")
    return 0
