"""The reference as Markdown. Its blocks are not whole programs, so they say `kav`, which `kavach test` skips."""

import re
from collections.abc import Iterator, Mapping
from textwrap import indent
from urllib.parse import quote

from kavach.tools.reference.comments import blocks
from kavach.tools.reference.outline import Item, Page

SUFFIX = ".md"
INDEX = "README"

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
        yield _doc(item.doc)
    if item.parts:
        yield "\n".join(f"- {_code(part.code)}{_beside(part.doc)}" for part in item.parts)
    yield f"Source: {_code(item.place)}"
    for member in item.members:
        yield from _item(member, level + "#")


def _doc(doc: str) -> str:
    return "\n\n".join(block for _, block in blocks(doc, _text, _code, _fence))


def _beside(doc: str) -> str:
    """A comment as the rest of a list's item."""
    text = _doc(doc)
    if not text:
        return ""
    return "\n" + indent(text, "  ") if text.startswith("```") else " — " + indent(text, "  ").lstrip()


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.replace("\n", " "))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " if "`" in text else ""
    return ticks + space + " ".join(line.lstrip() or line for line in text.split("\n")) + space + ticks


def _fence(text: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}kav\n{text}\n{ticks}"
