"""Writes the reference as plain text, for a terminal."""

from textwrap import indent

from kavach.authoring.reference.outline import Item, Page

_STEP = "    "


def page(shown: Page) -> str:
    items = [_item(item) for item in shown.items] or ["Nothing in it is `pub`."]
    return "\n\n".join([f"module {shown.module}", *items]) + "\n"


def _item(item: Item) -> str:
    lines = [f"// {item.place}", item.code]
    if item.doc:
        lines.append(indent(item.doc, _STEP))
    for part in item.parts:
        lines.append(indent(f"- {part.code}", _STEP))
        if part.doc:
            lines.append(indent(part.doc, _STEP * 2))
    return "\n\n".join(["\n".join(lines), *(indent(_item(member), _STEP) for member in item.members)])
