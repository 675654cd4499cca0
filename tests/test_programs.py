"""Runs the programs in `tests/programs/`. `// ---` separates them, and the first comment names each.

| Comment | Means |
|---|---|
| `// expect: TEXT` | the next line of standard output is TEXT |
| `// expect error: TEXT`, `// expect warning: TEXT` | a diagnostic that holds TEXT points at this line |
| `// expect hint: TEXT` | the hint of the diagnostic expected last holds TEXT |
| `// expect stderr: TEXT` | the next line of standard error, diagnostics aside, holds TEXT |
| `// expect exit: N` | the exit code; left out, 1 if an error is expected and otherwise 0 |
| `// command: test` | what to do in place of `run` |
| `// file: name` | what follows is another file of the program, whose first file is `main.kav` |

Whatever is expected and does not come fails the program, and so does whatever comes and is not expected.
"""

import re
from itertools import zip_longest
from typing import NamedTuple

import pytest

from tests.command import ROOT

FOLDER = ROOT / "tests" / "programs"

EXPECT = re.compile(r"// expect ?(\w*):(?: |$)(.*?)(?=\s*// expect ?\w*:|$)")
DRAWN = re.compile(r"^(error|warning): (.*)\n *--> (.*):(\d+):\d+\n.*\n.*\n(?:note: .*\n)*(?:hint: (.*)\n)?\n?", re.M)


class Finding(NamedTuple):
    level: str
    file: str
    line: int
    message: str
    hint: str = ""

    def fits(self, found):
        return self[:3] == found[:3] and self.message in found.message and self.hint in found.hint


class Program:
    def __init__(self, text):
        self.files = {"main.kav": ""}
        self.command = ["run"]
        self.out, self.err, self.findings, self.code = [], [], [], None
        name = "main.kav"
        for line in text.removesuffix("\n").split("\n"):
            if line.startswith("// file: "):
                name = line.removeprefix("// file: ").strip()
                self.files[name] = ""
                continue
            if line.startswith("// command: "):
                self.command = line.split()[2:]
            if name.endswith((".kav", ".md")) or not line.startswith(("// expect", "// command")):
                self.files[name] += line + "\n"
            for kind, expected in EXPECT.findall(line):
                self._expect(kind, expected, name, self.files[name].count("\n"))
        if self.code is None:
            self.code = int(any(finding.level == "error" for finding in self.findings))

    def _expect(self, kind, text, file, line):
        match kind:
            case "":
                self.out.append(text)
            case "stderr":
                self.err.append(text)
            case "exit":
                self.code = int(text)
            case "error" | "warning":
                self.findings.append(Finding(kind, file, line, text))
            case "hint":
                self.findings[-1] = self.findings[-1]._replace(hint=text)
            case _:
                raise ValueError(f"there is no `// expect {kind}:`")

    def differences(self, kavach):
        kavach.write(self.files)
        code, out, err = kavach(self.command[0], "main.kav", *self.command[1:])
        found = [Finding(level, file, int(line), text, hint) for level, text, file, line, hint in DRAWN.findall(err)]
        differences = []
        for expected in self.findings:
            if fitting := next(filter(expected.fits, found), None):
                found.remove(fitting)
            else:
                differences.append(f"missing: {expected}")
        differences += [f"not expected: {finding}" for finding in found]
        for expected, line in zip_longest(self.out, _lines(out)):
            if expected != line:
                differences.append(f"standard output: expected {expected!r}, got {line!r}")
        for expected, line in zip_longest(self.err, _lines(DRAWN.sub("", err))):
            if expected is None or line is None or expected not in line:
                differences.append(f"standard error: expected {expected!r}, got {line!r}")
        if code != self.code:
            differences.append(f"exit code: expected {self.code}, got {code}")
        return differences


def _lines(text):
    return text.removesuffix("\n").split("\n") if text else []


def _programs():
    for path in sorted(FOLDER.rglob("*.kav")):
        line = 1
        for text in re.split(r"^// ---.*\n", path.read_text("utf-8"), flags=re.M):
            title = re.match(r"\s*// (.*)", text)
            yield pytest.param(text, id=f"{path.relative_to(FOLDER)}:{line} {title[1][:60] if title else ''}".strip())
            line += text.count("\n") + 1


@pytest.mark.parametrize("text", list(_programs()))
def test_program(text, kavach):
    if differences := Program(text).differences(kavach):
        pytest.fail("\n".join(differences), pytrace=False)


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("print(1)", "standard output: expected None, got '1'"),
        ("print(12)  // expect: 1", "standard output: expected '1', got '12'"),
        ("print(1)  // expect: 1\n// expect: 2", "standard output: expected '2', got None"),
        ("debug(1)", "standard error: expected None, got '1'"),
        ("debug(1)  // expect stderr: 2", "standard error: expected '2', got '1'"),
        ("print(a)", "not expected: Finding(level='error'"),
        ("fn main() { const a = 1 }", "not expected: Finding(level='warning'"),
        ("print(a)\n// expect error: `a`", "missing: "),
        ("print(a)  // expect error: `a`  // expect hint: no such hint", "missing: "),
        ("use std.cli\ncli.exit(3)", "exit code: expected 0, got 3"),
    ],
)
def test_the_runner_notices(text, difference, kavach):
    assert Program(text).differences(kavach)[0].startswith(difference)
