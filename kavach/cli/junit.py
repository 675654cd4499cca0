"""The results of `kavach test` as JUnit XML, which CI servers read."""

import os
import re
from collections.abc import Hashable, Iterator, Sequence
from time import perf_counter
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kavach.project.discovery import distinct
from kavach.project.entry import SUFFIX
from kavach.project.problems import BadInput, Problem
from kavach.syntax.diagnostic import Diagnostic
from kavach.testing.suite import MARKDOWN, Event, Findings

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    name: str
    path: str
    line: int | None
    reasons: Sequence[str]
    seconds: float
    kind: str = "failure"  # or "error", when the tests could not run


def reported(events: Iterator[Event], path: str) -> Iterator[Event]:
    """Passes the events on, and writes the report once they have ended."""
    if path.lower().endswith((SUFFIX, *MARKDOWN)) or _holds_other_data(path):
        raise BadInput(f"`--junit` would overwrite `{path}`", path, hint="name the report first: `--junit report.xml`")
    cases: list[Case] = []
    seen: set[Hashable] = set()
    began = perf_counter()
    for event in events:
        seconds = perf_counter() - began
        if not isinstance(event, Findings):
            cases.append(Case(event.name, event.span.source.path, event.span.line, event.reasons, seconds))
        elif errors := [(_place(item), item.message) for item in distinct(event.items, seen) if item.level == "error"]:
            reasons = [f"{file}{f':{line}' if line else ''}: {message}" for (file, line), message in errors]
            cases.append(Case("check", *errors[0][0], reasons, seconds, "error"))
        yield event
        began = perf_counter()
    _write(path, cases)


def _holds_other_data(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(200)
    except OSError:
        return True
    return bool(head) and b"<testsuite" not in head


def _place(item: Diagnostic | Problem) -> tuple[str, int | None]:
    return (item.path, None) if isinstance(item, Problem) else (item.span.source.path, item.span.line)


def _write(path: str, cases: Sequence[Case]) -> None:
    """One suite for each file."""
    by_file: dict[str, list[Case]] = {}
    for case in cases:
        by_file.setdefault(_legal(case.path), []).append(case)
    root = Element("testsuites", _totals("kavach", cases))
    for file, own in by_file.items():
        suite = SubElement(root, "testsuite", _totals(file, own))
        for case in own:
            named = {"name": _legal(case.name), "classname": file, "file": file, "time": f"{case.seconds:.3f}"}
            element = SubElement(suite, "testcase", named | ({"line": str(case.line)} if case.line else {}))
            if case.reasons:
                text = _legal("\n".join(case.reasons))
                SubElement(element, case.kind, message=text.partition("\n")[0]).text = text
    indent(root)
    try:
        os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
        with open(path, "wb") as out:
            out.write(tostring(root, "utf-8", xml_declaration=True) + b"\n")
    except OSError as error:
        raise BadInput(f"the report cannot be written to `{path}`: {error.strerror}", path) from None


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    kinds = [case.kind for case in cases if case.reasons]
    counts = {"tests": len(cases), "failures": kinds.count("failure"), "errors": kinds.count("error")}
    seconds = sum(case.seconds for case in cases)
    return {"name": name, **{key: str(count) for key, count in counts.items()}, "time": f"{seconds:.3f}"}


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: f"\\u{{{ord(found[0]):X}}}", text)
