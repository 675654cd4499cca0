"""Lays out the HTML of a message as text, with Inscriptis.

Tables are rewritten first. Mail uses them for its whole layout, and padding cells to their widest would take room that
grows with the square of the input. So a row of values becomes one line with `|` between its cells, and any other row
becomes its cells, one after the other.
"""

import re

from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml import etree, html

from kavach.natives.mail.problems import TooLarge

_MOST_TAGS = 200_000
_MOST_DEPTH = 200
_MOST_SPANNED = 20
_LONGEST_VALUE = 500  # characters in a cell
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_ONLY_STYLE = ("font", "span", "b", "i", "u", "strong", "em")  # often left open, which nests all that follows
_BLOCKS = ("br", "p", "div", "li", "ul", "ol", "pre", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6")
_OF_TABLES = ("table", "thead", "tbody", "tfoot", "caption", "tr", "td", "th")
_TOO_DEEP = f"its HTML is nested more than {_MOST_DEPTH} deep"


def as_text(source: str) -> str:
    if source.count("<") > _MOST_TAGS:
        raise TooLarge(f"its HTML has more than {_MOST_TAGS:,} tags")
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # What follows the end of the page, such as a gateway's footer, is shown by mail programs and dropped by lxml.
    source = re.sub(r"(?i)</(?:html|body)\s*>|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", source)
    root = etree.fromstring(source.encode(), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" or "depth" in error.message for error in parser.error_log):
        raise TooLarge(_TOO_DEEP)
    if root is None:
        return ""
    _simplify(root)
    for row in list(root.iter("tr")):
        _join_values(row)
    for element in root.iter(*_OF_TABLES):
        element.tag = "div"
    lines = Inscriptis(root, ParserConfig(display_links=True)).get_text().replace("\xa0", " ").split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join([line.rstrip() for line in lines])).strip()


def _simplify(root: html.HtmlElement) -> None:
    """Drops what is hidden, and all that only says how text looks."""
    for element in root.iter(etree.Element):
        kept = {name: element.get(name) for name in ("href", "colspan") if element.get(name, "").isprintable()}
        if _HIDDEN.search(element.get("style", "")):
            element.tag = "script"
        element.attrib.clear()
        element.attrib.update({name: value for name, value in kept.items() if value})
    etree.strip_elements(root, "script", "style", "title", with_tail=False)
    etree.strip_tags(root, *_ONLY_STYLE)
    depth = 0
    for event, _ in etree.iterwalk(root, events=("start", "end")):
        depth += 1 if event == "start" else -1
        if depth > _MOST_DEPTH:
            raise TooLarge(_TOO_DEEP)


def _join_values(row: html.HtmlElement) -> None:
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


def _saying(text: str) -> html.HtmlElement:
    element = html.Element("value")
    element.text = text
    return element
