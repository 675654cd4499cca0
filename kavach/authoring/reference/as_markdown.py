"""The reference as Markdown. Its blocks are not whole programs, so they say `kav`, which `kavach test` skips."""

import re
from collections.abc import Iterator, Mapping
from textwrap import indent
from urllib.parse import quote

from kavach.authoring.reference.comments import Block, blocks, language, prose
from kavach.authoring.reference.outline import Item, Page

SUFFIX = ".md"
INDEX = "README"

_LABEL = "kav"
_MARKUP = re.compile(r"[\\`*_\[\]<>&|#~]|^[-=+](?! )|^-(?=[- ]*$)")


def index(pages: Mapping[str, Page]) -> str:
    lines = ["# Reference", "", "| Module | Offers |", "|---|---|"]
    for file, shown in pages.items():
        names = ", ".join(map(_code, dict.fromkeys(item.name for item in shown.items)))
        lines.append(f"| [{_text(shown.module)}]({quote(file)}{SUFFIX}) | {names} |")
    return "\n".join(lines) + "\n"


def page(shown: Page) -> str:
    found = [block for item in shown.items for block in _item(item, "##")] or ["Nothing in it is `pub`."]
    return "\n\n".join([f"# {_text(shown.module)}", f"[All modules]({INDEX}{SUFFIX})", *found]) + "\n"


def _item(item: Item, level: str) -> Iterator[str]:
    yield f"{level} {_code(item.name)}"
    yield _fence(item.code)
    if item.doc:
        yield comment(item.doc)
    if item.parts:
        yield "\n".join(f"- {_code(part.code)}{_beside(part.doc)}" for part in item.parts)
    yield f"Source: {_code(item.place)}"
    for member in item.members:
        yield from _item(member, level + "#")


def comment(doc: str, own_label: str = _LABEL) -> str:
    """With no live tag, link or image. `own_label` goes on the fences that hold Kavach."""
    return "\n\n".join(_block(block, own_label) for block in blocks(doc))


def _block(block: Block, own_label: str) -> str:
    if block.type == "fence":
        return _fence(block.content.removesuffix("\n"), language(block) or own_label)
    if block.type == "paragraph":
        return prose(block, _text, _code)
    items = []
    for item in block.children:
        marker = f"{item.info}{item.markup} "
        body = "\n\n".join(_block(each, own_label) for each in item.children)
        items.append(marker + indent(body, " " * len(marker)).lstrip())
    return "\n".join(items)


def _beside(doc: str) -> str:
    """A comment as the rest of a list's item."""
    text = comment(doc)
    if not text:
        return ""
    return "\n" + indent(text, "  ") if blocks(doc)[0].type != "paragraph" else " — " + indent(text, "  ").lstrip()


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.replace("\n", " "))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " if "`" in text else ""
    return ticks + space + " ".join(line.lstrip() or line for line in text.split("\n")) + space + ticks


def _fence(text: str, label: str = _LABEL) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{label}\n{text}\n{ticks}"
