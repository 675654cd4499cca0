"""`kavach fmt`."""

import os
from argparse import Namespace

from kavach.cli.drawing import escaped
from kavach.cli.terminal import Terminal
from kavach.interp.errors import NotDone
from kavach.project.discovery import files_below
from kavach.project.entry import SUFFIX
from kavach.project.loader import Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.rewriting import rewrite
from kavach.project.text_files import read_text
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.formatter import Unformattable, format_source
from kavach.syntax.source import Source


def run(options: Namespace, terminal: Terminal) -> int:
    paths = {os.path.realpath(path): path for named in options.paths or [options.project] for path in _files(named)}
    parser = Loader().front_end.parser
    found: list[Diagnostic | Problem] = []
    changed = 0
    for path in paths.values():
        try:
            text = read_text(path)
            formatted = format_source(parser, Source(path, text))
            if formatted != text:
                if not options.check:
                    rewrite(path, text, formatted)
                terminal.write(escaped(path) + "\n")
                changed += 1
        except Unformattable as refusal:
            found += refusal.diagnostics
        except BadInput as bad:
            found.append(bad.problem)
    terminal.findings(found)
    if changed and options.check:
        count = "1 file is" if changed == 1 else f"{changed:,} files are"
        raise NotDone(f"{count} not formatted", "run `kavach fmt` without `--check`")
    return int(bool(found))


def _files(path: str) -> list[str]:
    if os.path.isdir(path):
        if paths := files_below(path, (SUFFIX,)):
            return paths
        raise BadInput(f"there is no `{SUFFIX}` file in `{path}`", path)
    if os.path.isfile(path) and not path.lower().endswith(SUFFIX):
        raise BadInput(f"`{path}` is not a `{SUFFIX}` file", path)
    return [path]
