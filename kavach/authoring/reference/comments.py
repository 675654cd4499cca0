"""Reads a doc comment. Only paragraphs, lists, `code` and fences mean anything: tags, links and images are text."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_READER = MarkdownIt("zero", {"maxNesting": 100}).enable(["backticks", "fence", "list", "newline"])

Writer = Callable[[str], str]
Block = SyntaxTreeNode


def blocks(doc: str) -> list[Block]:
    """Each is a `paragraph`, a `fence`, a `bullet_list` or an `ordered_list`. A list's items hold blocks in turn."""
    return SyntaxTreeNode(_READER.parse(doc)).children


def prose(paragraph: Block, text: Writer, code: Writer) -> str:
    """In a view's own spelling."""
    writers = {"text": text, "code_inline": code}
    pieces = paragraph.children[0].children
    return "".join(writers[each.type](each.content) if each.type in writers else "\n" for each in pieces)


def language(fence: Block) -> str | None:
    """None for Kavach, which a fence with no label is taken to be."""
    label = re.split(r"[^\w+#.-]", fence.info.strip())[0]
    return None if label in ("", "kav", "kavach") else label
