"""Lays out the HTML of a message as text, with Inscriptis.

Tables are rewritten first. Mail uses them for its whole layout, and padding cells to their widest would take room that
grows with the square of the input. So a row of values becomes one line with `|` between its cells, and any other row
becomes its cells, one after the other.
"""

import re

from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml import etree

from kavach.natives.mail.problems import TooLarge, Unreadable

_MOST_DEPTH = 200
_MOST_OPEN = 2_000  # with those that only give a style. lxml goes little further
_MOST_SPANNED = 20
_LONGEST_VALUE = 500  # characters in a cell
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_ONLY_STYLE = ("html", "head", "body", "font", "span", "b", "i", "u", "strong", "em")  # often left open
_BLOCKS = ("br", "p", "div", "li", "ul", "ol", "pre", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6")
_OF_TABLES = ("table", "thead", "tbody", "tfoot", "caption", "tr", "td", "th")
_UNSEEN = ("script", "style", "title")
_TAG = re.compile("[a-z][a-z0-9]*")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Builder:
    """Builds the tree as lxml parses, without what is hidden and what only says how text looks."""

    def __init__(self) -> None:
        self._tree = etree.TreeBuilder()
        self._tree.start("body", {})
        self._open: list[bool] = []  # whether each open element is in the tree
        self._depth = 0  # of the tree
        self._hidden_from: int | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._hidden_from is None and (tag in _UNSEEN or _HIDDEN.search(attributes.get("style", ""))):
            self._hidden_from = len(self._open)
        is_kept = self._hidden_from is None and tag not in _ONLY_STYLE and _TAG.fullmatch(tag) is not None
        self._open.append(is_kept)
        self._depth += is_kept
        if self._depth > _MOST_DEPTH or len(self._open) > _MOST_OPEN:
            raise TooLarge(f"its HTML is nested more than {_MOST_DEPTH} deep")
        if is_kept:
            kept = [name for name in ("href", "colspan") if attributes.get(name)]
            self._tree.start(tag, {name: _CONTROLS.sub("", attributes[name]) for name in kept})

    def end(self, tag: str) -> None:
        if self._open and self._open.pop():
            self._depth -= 1
            self._tree.end(tag)
        if self._hidden_from == len(self._open):
            self._hidden_from = None

    def data(self, text: str) -> None:
        if self._hidden_from is None:
            self._tree.data(_CONTROLS.sub("", text))

    def close(self) -> etree.Element:
        return self._tree.end("body") if self._depth == 0 else None


def as_text(source: str) -> str:
    # What follows the end of the page, such as a gateway's footer, is shown by mail programs and dropped by lxml.
    source = re.sub(r"(?i)</(?:html|body)\s*>|\x00", "", source) + "<p>"
    root = etree.fromstring(source.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True, target=_Builder()))
    if root is None:
        raise Unreadable("its HTML is damaged")
    for row in list(root.iter("tr")):
        _join_values(row)
    for element in root.iter(*_OF_TABLES):
        element.tag = "div"
    lines = Inscriptis(root, ParserConfig(display_links=True)).get_text().replace("\xa0", " ").split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join([line.rstrip() for line in lines])).strip()


def _join_values(row: etree.Element) -> None:
    cells = [cell for cell in row if cell.tag in ("td", "th")]
    if row.find(".//tr") is not None:
        return
    lengths = [len(" ".join("".join(cell.itertext()).split())) for cell in cells]
    if sum(map(bool, lengths)) < 2 or max(lengths) > _LONGEST_VALUE:
        return
    for cell in cells:
        for block in list(cell.iter(*_BLOCKS)):
            block.tag = "value"
            block.addprevious(_saying(" "))
            block.append(_saying(" "))
        spanned = cell.get("colspan", "")
        columns = min(int(spanned), _MOST_SPANNED) if re.fullmatch("[1-9][0-9]{0,3}", spanned) else 1
        cell.tag = "value"
        if cell is not cells[-1]:
            cell.append(_saying(" | " * columns))


def _saying(text: str) -> etree.Element:
    element = etree.Element("value")
    element.text = text
    return element
