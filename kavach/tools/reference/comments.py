"""Reads a doc comment. Only paragraphs, `code` and fenced blocks mean anything: tags, links and images are text."""

from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt

_READER = MarkdownIt("zero").enable(["backticks", "fence", "newline"])

Writer = Callable[[str], str]


def blocks(doc: str, text: Writer, code: Writer, fence: Writer) -> Iterator[tuple[bool, str]]:
    """Each block in a view's own spelling, after whether it is a paragraph."""
    for token in _READER.parse(doc):
        if token.type == "fence":
            yield False, fence(token.content.removesuffix("\n"))
        elif token.type == "inline":
            writers = {"text": text, "code_inline": code}
            pieces = token.children or []
            yield True, "".join(writers[each.type](each.content) if each.type in writers else "\n" for each in pieces)
