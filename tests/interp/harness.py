"""Checks a program that is given as text, and runs it with its output kept."""

import io
from functools import cache
from pathlib import Path

from kavach.check.checker import check
from kavach.interp.console import Console
from kavach.interp.machine import Machine, RunOptions
from kavach.natives.registry import StandardLibrary
from kavach.project.loader import Loader
from kavach.syntax.source import Source

STDLIB = Path(__file__).parents[2] / "stdlib"


@cache
def _parser():
    return Loader().front_end.parser


def _parse(path, text):
    file, diagnostics = _parser().parse(Source(path, text))
    assert not diagnostics, diagnostics[0].message
    return file


@cache
def _library_files(name):
    paths = sorted((STDLIB / name.removeprefix("std.")).glob("*.kav"))
    return [_parse(path.name, path.read_text(encoding="utf-8")) for path in paths]


@cache
def checked(text):
    entry = _parse("main.kav", text)
    program, diagnostics = check("main", lambda name: [entry] if name == "main" else _library_files(name), [])
    errors = [f"{d.span}: {d.message}" for d in diagnostics if d.level == "error"]
    assert not errors, errors
    return program


def machine_for(text="", library=None, **options):
    console = Console(io.StringIO(), io.StringIO())
    return Machine(checked(text), library or StandardLibrary(), RunOptions(**options), console)


def run(text, handler=None, **settings):
    """The lines that the program prints."""
    machine = machine_for(text, **settings)
    machine.run(lambda: machine.evaluate(machine.program.main), handler)
    return machine.console.out.getvalue().splitlines()
