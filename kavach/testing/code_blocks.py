"""Finds the `kavach` blocks in Markdown and in doc comments."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from markdown_it import MarkdownIt

from kavach.syntax.lexer import lex
from kavach.syntax.report import Report
from kavach.syntax.source import Source, Span

_FILE_LINE = re.compile(r"\s*// file: *(\S+)\s*")


class Part(NamedTuple):
    """One file within a code block. In `source`, spaces stand for what was cut from each line, so places are real."""

    name: str  # empty for the first
    text: str
    source: Source


class Block(NamedTuple):
    """A fenced block of Kavach code, with the output that is expected of it."""

    span: Span  # the start of its opening fence
    marks: list[str]  # the words after `kavach`
    parts: list[Part]
    output: str | None


def blocks_in_markdown(page: Source) -> Iterator[Block]:
    return _blocks(page, page.text, 1)


def blocks_in_comments(source: Source) -> Iterator[Block]:
    _, comments, _, _ = lex(Report(source))
    lines = [(span.line, span.text) for span in comments if span.text.startswith("///")]
    for _, group in groupby(enumerate(lines), lambda item: item[1][0] - item[0]):
        run = [line for _, line in group]
        yield from _blocks(source, "".join(f"{text[3:].removeprefix(' ')}\n" for _, text in run), run[0][0])


def _blocks(file: Source, markdown: str, first_line: int) -> Iterator[Block]:
    """An `output` block belongs to the block before it. Prose may come between them, but no heading."""
    tokens = [token for token in MarkdownIt().parse(markdown) if token.type in ("fence", "heading_open")]
    for token, after in zip(tokens, [*tokens[1:], None], strict=False):
        language, *marks = token.info.lower().split() or [""]
        if language == "kavach" and token.map:
            line = first_line + token.map[0]
            output = after.content if after and after.info.lower().split() == ["output"] else None
            yield Block(Span(Source(file.path, "", line), 0, 0), marks, _parts(file, token.content, line + 1), output)


def _parts(file: Source, code: str, first_line: int) -> list[Part]:
    files: list[tuple[str, int, list[str]]] = [("", first_line, [])]
    for number, line in enumerate(code.removesuffix("\n").split("\n") if code else [], first_line):
        if start := _FILE_LINE.fullmatch(line):
            files.append((start[1], number + 1, []))
        else:
            files[-1][2].append(line)
    parts = []
    for name, first, lines in files:
        in_place = [line.rjust(len(file.line_text(number))) for number, line in enumerate(lines, first)]
        parts.append(Part(name, "".join(f"{line}\n" for line in lines), Source(file.path, "\n".join(in_place), first)))
    return parts
