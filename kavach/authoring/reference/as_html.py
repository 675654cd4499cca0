"""Writes the reference as HTML pages that need no server, no script and no other file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from html import escape
from urllib.parse import quote

from kavach.authoring.reference.comments import Block, blocks, prose
from kavach.authoring.reference.outline import Item, Page

SUFFIX = ".html"
INDEX = "index"

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
pre { background: #8882; padding: .75rem; border-radius: 4px; overflow-x: auto }
p { white-space: pre-line; margin: .4rem 0 }
h2 { border-top: 1px solid #8884; padding-top: 1rem }
section section { margin-left: 1.5rem }
nav a { margin-right: .5rem }
small { opacity: .75 }
</style>"""


def index(pages: Mapping[str, Page]) -> str:
    lines = ["<dl>"]
    for file, shown in pages.items():
        address = quote(file) + SUFFIX
        lines.append(f'<dt><a href="{address}">{escape(shown.module)}</a></dt><dd>{_links(shown, address)}</dd>')
    return _document("Reference", [*lines, "</dl>"])


def page(shown: Page) -> str:
    seen: Counter[str] = Counter()
    lines = [line for item in shown.items for line in _item(item, 2, seen)] or ["<p>Nothing in it is public.</p>"]
    return _document(shown.module, [f'<p><a href="{INDEX}{SUFFIX}">All modules</a></p>', _links(shown, ""), *lines])


def _document(title: str, lines: list[str]) -> str:
    return "\n".join([_HEAD, f"<title>{escape(title)}</title>", f"<h1>{escape(title)}</h1>", *lines, "</html>\n"])


def _links(shown: Page, address: str) -> str:
    names = dict.fromkeys(item.name for item in shown.items)
    return "<nav>" + " ".join(f'<a href="{address}#{quote(name)}">{_code(name)}</a>' for name in names) + "</nav>"


def _item(item: Item, level: int, seen: Counter[str]) -> Iterator[str]:
    seen[item.name] += 1  # overloads share a name
    anchor = item.name if seen[item.name] == 1 else f"{item.name}-{seen[item.name]}"
    yield f'<section id="{escape(anchor)}"><h{level}>{_code(item.name)}</h{level}>'
    yield _fence(item.code) + _doc(item.doc)
    if item.parts:
        yield "<dl>" + "".join(f"<dt>{_code(part.code)}</dt><dd>{_doc(part.doc)}</dd>" for part in item.parts) + "</dl>"
    yield f"<small>Source: {_code(item.place)}</small>"
    for member in item.members:
        yield from _item(member, level + 1, seen)
    yield "</section>"


def _doc(doc: str) -> str:
    return "".join(map(_block, blocks(doc)))


def _block(block: Block) -> str:
    if block.type == "fence":
        return _fence(block.content.removesuffix("\n"))
    if block.type == "paragraph":
        return f"<p>{prose(block, escape, _code)}</p>"
    items = "".join(f"<li>{''.join(map(_block, item.children))}</li>" for item in block.children)
    start = f' start="{block.attrs["start"]}"' if "start" in block.attrs else ""
    return f"<{block.tag}{start}>{items}</{block.tag}>"


def _code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def _fence(text: str) -> str:
    return f"<pre>{_code(text)}</pre>"
