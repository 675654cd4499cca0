"""`kavach check`."""

import os
from argparse import Namespace

from kavach.check.tree import Program
from kavach.cli.terminal import Terminal
from kavach.project.discovery import distinct, files_below, programs
from kavach.project.entry import SUFFIX, Entry
from kavach.project.loader import Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.project import find_folder, find_project, inside, is_project
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.source import Span


def run(options: Namespace, terminal: Terminal) -> int:
    checked: list[tuple[Entry, Program]] = []
    try:
        found = _check(options.project or options.file, checked)
    except BadInput as bad:
        found = [bad.problem]
    if options.format == "json":
        import json

        terminal.write(json.dumps([_as_json(item) for item in found], indent=2) + "\n")
    else:
        terminal.findings(found)
    has_errors = any(item.level == "error" for item in found)
    if options.explain and not has_errors:
        from kavach.authoring.explain import explain

        pages = explain(checked)
        terminal.write("\n\n".join(pages))
        if not pages:
            terminal.say("There is no agent to explain.")
    return int(has_errors)


def _check(path: str, checked: list[tuple[Entry, Program]]) -> list[Diagnostic | Problem]:
    """For a project, every module in its `src`, be it imported or not. Those with no errors join `checked`."""
    paths = [path]
    if os.path.isdir(path):
        folder = inside(path, "src") if is_project(path) else path
        paths = files_below(folder, (SUFFIX,))
        if not paths:
            raise BadInput(f"there is no `{SUFFIX}` file in `{folder}`", folder)
    for project in filter(None, dict.fromkeys(map(find_folder, paths))):
        find_project(project)  # which checks its manifest
    found: list[Diagnostic | Problem] = []
    for result in programs(Loader(), paths):
        found += [result] if isinstance(result, Problem) else result[1].diagnostics
        if not isinstance(result, Problem) and result[1].program is not None:
            checked.append((result[0], result[1].program))
    return distinct(found, set())


def _as_json(item: Diagnostic | Problem) -> dict[str, object]:
    if isinstance(item, Problem):
        place, notes = _place(None) | {"file": item.path, "line": item.line}, []
        hint = Note(item.hint) if item.hint else None
    else:
        place, notes, hint = _place(item.span), [_note(note) for note in item.notes], item.hint
    return {"level": item.level, "message": item.message, **place, "notes": notes, "hint": hint and _note(hint)}


def _note(note: Note) -> dict[str, object]:
    return {"message": note.message, **_place(note.span)}


def _place(span: Span | None) -> dict[str, object]:
    names = "file", "line", "column", "end_line", "end_column"
    if span is None:
        return dict.fromkeys(names)
    return dict(zip(names, (span.source.path, span.line, span.column, *span.source.position(span.end)), strict=True))
