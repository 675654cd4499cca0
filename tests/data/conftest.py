from functools import cache
from pathlib import Path

import pytest

from kavach.check.checker import check
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary
from kavach.project.loader import Loader
from kavach.syntax.source import Source

STDLIB = Path(__file__).parents[2] / "stdlib"


class Types:
    """A checked program's types, by how they are written, and a machine in which to work with them."""

    def __init__(self, program, written):
        [probe] = [function for function in program.bodies if function.name == "probe"]
        self._types = {text: param.type for text, param in zip(written, probe.params, strict=True)}
        self._machine = Machine(program, StandardLibrary())

    def __getitem__(self, written):
        return self._types[written]

    def run(self, work):
        return self._machine.run(work)


@pytest.fixture(scope="session")
def declare():
    """`declare(declarations, written types) -> Types`."""
    parser = Loader().front_end.parser

    def parse(name, text):
        file, diagnostics = parser.parse(Source(name, text))
        assert [d.message for d in diagnostics] == []
        return file

    @cache
    def library(name):
        return [parse(p.name, p.read_text("utf-8")) for p in sorted((STDLIB / name.removeprefix("std.")).glob("*.kav"))]

    def declare(declarations, written):
        params = ", ".join(f"_p{index}: {text}" for index, text in enumerate(written))
        entry = parse("main.kav", f"use std.csv\nuse std.time\n{declarations}\npub fn probe({params}) {{ }}\n")
        program, diagnostics = check("main", lambda name: [entry] if name == "main" else library(name), [])
        assert [d.message for d in diagnostics] == []
        return Types(program, written)

    return declare
