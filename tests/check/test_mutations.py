"""Mutates real programs. The checker must never crash, and what it accepts must never go wrong in the evaluator."""

import os
import re
from io import StringIO

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kavach.cache import Cache
from kavach.interp.console import Console
from kavach.interp.effects import Direct, refuse
from kavach.interp.errors import Exit, Failure, Panic
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.tasks.tasks import current
from kavach.natives.registry import StandardLibrary
from kavach.project.front_end import FrontEnd
from kavach.syntax.source import Source
from tests.command import ROOT

ROUNDS = int(os.environ.get("KAVACH_FUZZ_ROUNDS", 600))
TOKEN = re.compile(r'//.*|"(?:[^"\\\n{]|\\.)*"|\d+\.\d+|\w+|[=!<>+\-*/]=|->|=>|\?\?|\?\.|\.\.=?|\S|\n')
SWAPS = [
    ["0", "1", "-1", "2.50", '""', '"a"', "'c'", "true", "none", "[]", "[:]", "[1]", "(1, 2)", "()", "x => x", "0..2"],
    ["+", "-", "*", "/", "%", "**", "==", "<", "and", "??", "..", "catch", "context"],
    ["Int", "Float", "Decimal", "String", "Bool", "Char", "Json", "Error", "Int?", "[Int]", "Never", "Duration"],
    ["let", "const"],
    ["try", "spawn", "not", "return", "fail", "break", ""],
]
PROGRAMS = [
    re.sub(r"//.*", "", chunk)
    for folder in ("check", "run", "data")
    for path in sorted((ROOT / "tests/programs" / folder).glob("*.kav"))
    for chunk in path.read_text().split("// ---\n")
    if "// file:" not in chunk and len(chunk) < 3000 and not re.search(r"\d{4}|\d_\d", chunk)
]


class OnlyPrinting:
    def perform(self, call):
        return Direct().perform(call) if call.name == "Console.print" else refuse(call, "not in this test")


@pytest.fixture(scope="module")
def front_end():
    return FrontEnd(Cache())


def mutated(random):
    text = random.choice(PROGRAMS)
    for _ in range(random.choice([1, 1, 2, 3])):
        tokens = list(TOKEN.finditer(text))
        words = [t for t in tokens if t[0] not in "(){}[],:.\n"] or tokens
        token, lines = random.choice(words), text.split("\n")
        match random.randrange(6):
            case 0:
                lines.insert(random.randrange(len(lines)), random.choice(lines))
                text = "\n".join(lines)
            case 1:
                del lines[random.randrange(len(lines))]
                text = "\n".join(lines)
            case 2 | 3:
                choices = next((group for group in SWAPS if token[0] in group), SWAPS[0])
                text = text[: token.start()] + random.choice(choices) + text[token.end() :]
            case _:
                alike = [t[0] for t in words if t[0][0].isupper() == token[0][0].isupper() and t[0][0].isalpha()]
                text = text[: token.start()] + random.choice(alike or ["x"]) + text[token.end() :]
        if not text.strip():
            break
    return text


def run(program):
    console = Console(StringIO(), StringIO())
    machine = Machine(program, StandardLibrary(), RunOptions(seed=0), console)

    def work():
        current().set_deadline(100)
        machine.evaluate(program.main)

    machine.run(work, OnlyPrinting())


@settings(max_examples=ROUNDS, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(st.randoms(use_true_random=True))
def test_a_mutated_program_is_reported_or_runs(front_end, random):
    text = mutated(random)
    program, diagnostics = front_end.check("main", lambda name: [Source("main.kav", text)] if name == "main" else [])
    assert (program is None) == any(d.level == "error" for d in diagnostics)
    assert all(0 <= d.span.start <= d.span.end <= len(d.span.source.text) + 1 for d in diagnostics)
    if program is not None and program.main is not None and not program.agents:
        try:
            run(program)
        except (Failure, Exit):
            pass
        except Panic as panic:
            assert "has no method" not in panic.message, text
