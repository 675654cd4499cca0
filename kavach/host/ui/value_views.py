"""Views: outlines as the browser draws them, cut down to a size that any phone can take.

A long text or list keeps its beginning and its end, with a `gap` between them. The gap names its value by `at`, the
places that lead to it from the top, and the browser asks for the rest in parts. Numbers travel as their digits.
"""

import sys
from binascii import a2b_base64
from collections.abc import Sequence
from typing import Any

from kavach.data.json_text import Number
from kavach.data.outlines import Outline
from kavach.syntax.hidden import count_hidden

View = dict[str, Any]
At = tuple[int, ...]

ROWS = ("list", "set", "tuple", "map", "record", "variant", "lines")  # the kinds that are shown a row at a time

_ROOM = 60_000  # characters in one reply. What comes after that is shown very briefly
_COST_OF_A_PART = 30
_DEEPEST = 8  # levels that are open at first
_MOST_ROWS, _FIRST_ROWS, _LAST_ROWS, _ROWS_OF_A_PART = 100, 20, 5, 200
_MOST_TEXT, _BRIEF_TEXT, _TEXT_OF_A_PART = 6_000, 240, 20_000
_MOST_LINES = 120
_MOST_BYTES = 48
_MOST_COLUMNS = 12
_LONGEST_NUMBER = 100
_OF_A_FILE, _LONGEST_OF_A_FILE = ["name", "media_type", "size", "sha256", "data"], 500


def parts_of(outline: Outline) -> Sequence[Outline]:
    """The outlines directly inside one. Those of a map are its entries, each a tuple."""
    match outline:
        case ["list" | "set" | "tuple" | "lines", items] | ["change" | "line", _, items]:
            return list(items)
        case ["record" | "variant", _, fields]:
            return list(fields.values())
        case ["map", entries]:
            return [["tuple", entry] for entry in entries]
        case ["utf8" | "cut", inner]:
            return [inner]
    return []


def text_of(outline: Outline) -> str | None:
    """None for an outline that is not shown as text."""
    match outline:
        case str(text) | ["masked", text, _] | ["code", text] | Number(digits=text):
            return str(text)
    return None


def hidden_in(outline: Outline) -> int:
    """How many hidden characters its texts hold."""
    texts, pending = [], [outline]
    while pending:
        if type(part := pending.pop()) is str:
            texts.append(part)
        elif type(part) is list or type(part) is dict:
            pending += part.values() if type(part) is dict else part
    return count_hidden("|".join(texts))


class Viewer:
    """Makes the views of one reply, which share its room."""

    def __init__(self, is_whole: bool = False) -> None:
        self._is_whole = is_whole
        self._room = sys.maxsize if is_whole else _ROOM

    def view(self, outline: Outline, at: At = (), depth: int = 0) -> View:
        self._room -= _COST_OF_A_PART
        match outline:
            case None | bool():
                return {"kind": "word", "word": "none" if outline is None else str(outline).lower()}
            case Number(digits=digits) if len(digits) <= _LONGEST_NUMBER:
                return {"kind": "number", "digits": digits}
            case ["secret"]:
                return {"kind": "secret"}
            case ["duration" | "time" | "same" as kind, value]:
                return {"kind": kind, "value": str(value)}
            case ["bytes", base64]:
                return self._bytes(a2b_base64(base64), at)
            case ["utf8", inner]:
                size = len((text_of(inner) or "").encode()) if isinstance(inner, str) else None
                return {"kind": "utf8", "size": size, "value": self.view(inner, (*at, 0), depth)}
            case ["cut", inner]:
                return {"kind": "cut", "value": self.view(inner, (*at, 0), depth)}
            case ["change" | "line" as kind, facts, parts]:
                views = [self.view(part, (*at, place), depth) for place, part in enumerate(parts)]
                return {"kind": kind, **facts, "parts": views}
        if file := _as_file(outline):
            self._room -= sum(map(len, file.values()))
            return file
        text = text_of(outline)
        return self._with_rows(outline, at, depth) if text is None else self._text(outline, text, at)

    def part(self, outline: Outline, at: At, start: int, stop: int) -> View:
        """The next of the characters or rows from `start` to `stop`, and the gap that is left."""
        if (text := text_of(outline)) is not None:
            end = min(stop, start + _TEXT_OF_A_PART)
            return {"text": text[start:end], "gap": _gap(at, end, stop, text[end:stop])}
        parts = parts_of(outline)
        rows, labels, columns = list[View](), _labels_of(outline), _columns_of(outline)
        for place in range(start, min(stop, len(parts), start + _ROWS_OF_A_PART)):
            rows.append(self._row(outline[0], parts[place], labels[place], bool(columns), (*at, place), 1))
            if self._room < 0:
                break
        end, stop = start + len(rows), min(stop, len(parts))
        return {"rows": rows, "gap": _gap(at, end, stop, list(parts[end:stop]))}

    def _text(self, outline: Outline, text: str, at: At) -> View:
        masks = outline[2] if isinstance(outline, list) and outline[0] == "masked" else []
        view = {"kind": "text" if isinstance(outline, str) or masks else "code", "masks": masks, "size": len(text)}
        most = _MOST_TEXT if self._room > 0 else _BRIEF_TEXT
        if self._is_whole or (len(text) <= most and text.count("\n") <= _MOST_LINES):
            self._room -= len(text)
            return view | {"text": text}
        start = "\n".join(text[: most // 3].split("\n")[: _MOST_LINES // 4])
        end = "\n".join(text[-most // 8 :].split("\n")[-_MOST_LINES // 12 :])
        end = end[max(0, len(start) + len(end) - len(text)) :]
        self._room -= len(start) + len(end)
        stop = len(text) - len(end)
        return view | {"text": start, "gap": _gap(at, len(start), stop, text[len(start) : stop]), "end": end}

    def _bytes(self, data: bytes, at: At) -> View:
        view = {"kind": "bytes", "size": len(data)}
        if self._is_whole or len(data) <= _MOST_BYTES:
            return view | {"text": data.hex(" ")}
        each = _MOST_BYTES // 3
        gap = _gap(at, each, len(data) - each, None)
        return view | {"text": data[:each].hex(" "), "gap": gap, "end": data[-each:].hex(" ")}

    def _with_rows(self, outline: Outline, at: At, depth: int) -> View:
        kind, parts, labels, columns = outline[0], parts_of(outline), _labels_of(outline), _columns_of(outline)
        size = len(parts)
        if self._is_whole:
            first, last = size, 0
        elif depth and (self._room < 0 or depth >= _DEEPEST):
            first, last = 0, 0
        else:
            first, last = (size, 0) if size <= _MOST_ROWS else (_FIRST_ROWS, _LAST_ROWS)

        def rows(places: range) -> list[View]:
            return [self._row(kind, parts[p], labels[p], bool(columns), (*at, p), depth + 1) for p in places]

        name = outline[1] if kind in ("record", "variant") else parts[0][1] if columns else ""
        view = {"kind": kind, "name": name, "size": size, "columns": columns, "rows": rows(range(first))}
        gap = _gap(at, first, size - last, list(parts[first : size - last]))
        return view | {"gap": gap, "end": rows(range(size - last, size))} if gap else view

    def _row(self, kind: str, part: Outline, label: str | int, is_of_table: bool, at: At, depth: int) -> View:
        if not (is_of_table or kind == "map"):
            return {"label": label, "value": self.view(part, at, depth)}
        cells = [self.view(cell, (*at, place), depth + 1) for place, cell in enumerate(parts_of(part))]
        return {"label": label, "cells": cells} if is_of_table else {"key": cells[0], "value": cells[1]}


def _gap(at: At, start: int, stop: int, left_out: Outline) -> View | None:
    if start >= stop:
        return None
    return {"at": ".".join(map(str, at)), "from": start, "to": stop, "hidden": hidden_in(left_out)}


def _as_file(outline: Outline) -> View | None:
    """An `Attachment`, whose bytes are left out as a secret is. It is known by its fields, as in a call's text."""
    match outline:
        case ["record", "Attachment", {"size": Number(digits=size), "data": ["secret"]} as fields]:
            file = {"kind": "file", "bytes": size} | {
                name: fields.get(name) for name in ("name", "media_type", "sha256")
            }
            is_plain = all(type(text) is str and len(text) <= _LONGEST_OF_A_FILE for text in file.values())
            return file if is_plain and list(fields) == _OF_A_FILE else None
    return None


def _labels_of(outline: Outline) -> Sequence[str | int]:
    """The names of its fields, or else its rows' numbers."""
    return list(outline[2]) if outline[0] in ("record", "variant") else range(1, sys.maxsize)


def _columns_of(outline: Outline) -> list[str]:
    """The fields of a list's records, if it has several and all are of one kind."""
    match outline:
        case ["list" | "set", [["record", name, fields], _, *_] as items] if len(fields) <= _MOST_COLUMNS:
            columns = list(fields)
            is_alike = (type(i) is list and i[:2] == ["record", name] and list(i[2]) == columns for i in items)
            return columns if all(is_alike) and not _as_file(items[0]) else []
    return []
