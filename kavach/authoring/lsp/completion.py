"""Code completion: the names that may be typed at the cursor.

The word at the cursor is replaced by a name that nothing declares, and the checker notes where it looked for that name.
A line that is still being typed may not parse, so a few ways to finish it are tried until the tree holds the name.
"""

import os
import re
from collections.abc import Iterator

from kavach.authoring.lsp.meanings import Meaning
from kavach.authoring.lsp.workspace import Survey, Workspace
from kavach.check.history_items import WORDS, Word
from kavach.check.imports import is_public
from kavach.check.members import MS_IN
from kavach.check.names import Provided
from kavach.check.types import Definition, Field, Kind, Type, built_in
from kavach.check.world import Module
from kavach.project.entry import SUFFIX, TEST_SUFFIX, library_modules
from kavach.syntax import ast
from kavach.syntax.lexer import lex
from kavach.syntax.report import Report, Stopped
from kavach.syntax.source import Source, Span
from kavach.syntax.tokens import CLOSER_OF, CLOSERS, RESERVED, Token

Choices = dict[str, Meaning | None]  # None for a keyword

_BLANK = "name_at_the_cursor"
_WORD = re.compile(r"\w*")
_IMPORT = re.compile(r"\s*use\s+((?:\w+\.)*)")
_TEXT_ENDINGS = ("", "}", '}"')  # for a cursor in the `{` of a text that is not closed yet
_ENDINGS = ("", " {}", " => {}", " = 0")


def complete(workspace: Workspace, path: str, source: Source, offset: int) -> Choices:
    text = source.text
    line_start = text.rfind("\n", 0, offset) + 1
    start = offset - _word_length(text[line_start:offset][::-1])
    before, after = text[:start], text[offset + _word_length(text[offset:]) :]
    entry = workspace.entry_of(path)
    if entry is None or text[start:offset][:1].isdigit():
        return {}
    closing = next((end for end in _TEXT_ENDINGS if _is_code(before + _BLANK + end + after, start)), None)
    if closing is None:
        return {}
    after = closing + after
    choices: Choices = {}
    if used := _IMPORT.fullmatch(before, line_start):
        choices = {name: Module(used[1] + name, []) for name in _modules(entry.root, used[1])}
    draft = next((d for d in _drafts(before, after) if _holds_blank(workspace, path, d)), before + _BLANK + after)
    survey = workspace.survey_draft(entry, path, draft)
    if survey is None:
        return choices
    blank = Span(survey.source, start, start + len(_BLANK))
    match survey.index.owners.get(blank):
        case Module() as module:
            choices |= {name: s for name, s in module.own.items() if is_public(s) or module is survey.module}
        case Definition() as definition:
            choices = _of_type(survey, definition)
        case Type() as type:
            choices = _of_value(survey, type)
        case None if not used and (not before.endswith(".") or before.endswith("..")):
            choices = dict.fromkeys(sorted(RESERVED))
            choices |= {word: Word(word) for word in WORDS if _is_in_a_rule(survey, blank)}
            choices |= {n: survey.world.lookup(survey.module, n) for n in survey.world.names_in(survey.module)}
            choices |= {local.name: local for local in reversed(survey.index.scopes.get(blank, []))}
    return {name: meaning for name, meaning in choices.items() if name.isidentifier() and name != _BLANK}


def _is_in_a_rule(survey: Survey, blank: Span) -> bool:
    rules: list[ast.Node] = []
    for node, _ in survey.world.agent_nodes.values():
        rules += [*node.approvals, *[rule for limit in node.limits for rule in limit.rules]]
    return any(part.span == blank for rule in rules for part in ast.walk(rule))


def _word_length(text: str) -> int:
    word = _WORD.match(text)
    return word.end() if word else 0


def _is_code(text: str, start: int) -> bool:
    """False inside a comment or a piece of text, but not between the `{ }` of a text."""
    return any(token.start == start and token.kind == "NAME" for token in _tokens(text))


def _tokens(text: str) -> list[Token]:
    try:
        return lex(Report(Source("", text)))[0]
    except Stopped:
        return []


def _drafts(before: str, after: str) -> Iterator[str]:
    """Blocks that the file leaves open are closed first, or the parser would guess their ends from the indentation."""
    rest, _, below = after.partition("\n")
    for above in _finished_lines(before, rest):
        if braces := "}\n" * _open_braces(f"{above}\n{below}"):
            yield f"{above}\n{braces}{below}"
        yield f"{above}\n{below}"


def _open_braces(text: str) -> int:
    kinds = [token.kind for token in _tokens(text)]
    return kinds.count("{") - kinds.count("}")


def _finished_lines(before: str, rest: str) -> Iterator[str]:
    """The text up to the end of the cursor's line."""
    yield before + _BLANK + rest
    line = before[before.rfind("\n") + 1 :] + _BLANK
    for tail in dict.fromkeys((rest, "")):
        closers = _closers(line + tail)
        for ending in _ENDINGS if tail or not rest.rstrip().endswith("{") else ():
            yield f"{before}{_BLANK}{tail}{closers}{ending}"
    yield f"{before}{_BLANK}{_closers(line)} {{"


def _closers(line: str) -> str:
    """What closes the brackets that a line leaves open."""
    missing: list[str] = []
    for mark in re.sub(r'"(\\.|[^"\\])*"', "", line):
        if mark in CLOSER_OF:
            missing.append(CLOSER_OF[mark])
        elif mark in CLOSERS and missing:
            missing.pop()
    return "".join(reversed(missing))


def _holds_blank(workspace: Workspace, path: str, text: str) -> bool:
    file, _ = workspace.front_end.parse(Source(path, text))
    at = text.find(_BLANK)
    around = [root for root in [*file.declarations, *file.statements] if root.span.start <= at]
    return bool(around) and any(
        isinstance(node, ast.Name | ast.Variable | ast.NamePattern) and node.span.text == _BLANK
        for node in ast.walk(max(around, key=lambda root: root.span.start))
    )


def _modules(root: str, prefix: str) -> list[str]:
    """The modules, and the folders of modules, that may follow `prefix` in a `use`."""
    if prefix == "std.":
        return [name.removeprefix(prefix) for name in library_modules() if name != "prelude"]
    _, folders, files = next(os.walk(os.path.join(root, *prefix.split("."))), ("", [], []))
    names = [name.removesuffix(SUFFIX) for name in files if name.endswith(SUFFIX) and not name.endswith(TEST_SUFFIX)]
    return sorted(names + folders) + ([] if prefix else ["std"])


def _methods(survey: Survey, owner: Definition, with_self: bool) -> Choices:
    world = survey.world
    seen = [world.methods_named(owner, name, survey.module) for name in world.methods.get(owner, ())]
    return {found[0].name: found[0] for found in seen if found and found[0].takes_self == with_self}


def _of_type(survey: Survey, owner: Definition) -> Choices:
    choices = _methods(survey, owner, with_self=False)
    if owner.kind is Kind.AGENT:
        choices |= _methods(survey, owner, with_self=True) | {"start": Provided(owner, "start")}
    elif owner.kind is Kind.UNION:
        choices |= {variant.name: variant for variant in owner.variants}
        if not any(variant.fields for variant in owner.variants):
            choices = {name: Provided(owner, name) for name in ("all", "parse")} | choices
    return choices


def _of_value(survey: Survey, type: Type) -> Choices:
    definition = type.definition
    choices: Choices = {}
    for owner in [*([built_in(Kind.LIST)] if type.kind is Kind.RANGE else definition.bounds), definition]:
        choices |= _methods(survey, owner, with_self=True)
    if type.kind is Kind.RECORD:
        record = definition.variants[0]
        for field, its_type in zip(record.fields, type.field_types(record), strict=True):
            if field.public or definition.module == survey.module.name:
                choices[field.name] = Field(field.name, its_type, field.span, field.doc, field.secret)
    elif type.kind is Kind.INT:
        duration = survey.world.library_type("Duration").type
        choices |= {unit: Field(unit, duration, Span(survey.source, 0, 0)) for unit in MS_IN}
    return choices
