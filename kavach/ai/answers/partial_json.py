"""Reads as much of an unfinished answer as is there, for showing progress. An answer itself is never read this way."""

import json
import re

from kavach.ai.answers import reasoning
from kavach.data.json_text import MAX_DEPTH, NUMBER, Number, Tree, well_formed

NOTHING = object()

_TEXT = r'(?P<text>"(?:[^"\\]++|\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))*+)(?P<closed>")?'
_TOKEN = re.compile(rf"(?s)[\s,:]*+(?:{_TEXT}|(?P<word>{NUMBER}|true|false|null)(?=[\s,\]}}`])|(?P<mark>.|\Z))")
_OPENING = re.compile(r'\A\s*+(?:```\w*+\s*+)?(?=["\d-]|true|false|null)|(?=[\[{])')
_WORDS = {"true": True, "false": False, "null": None}
_decode = json.JSONDecoder(strict=False).decode


class PartialReader:
    """Reads a text that grows, each time from where it stopped.

    Its trees share the lists and objects that are closed, so nobody may change them.
    """

    def __init__(self) -> None:
        self._restart()

    def _restart(self) -> None:
        self._done = ""  # the text whose tokens are whole, and have been read
        self._open: list[tuple[Tree, str | None]] = [([], None)]  # each holder, with its key in the one before it
        self._key: str | None = None  # which waits for its value

    def read(self, text: str) -> Tree:
        """Open text, lists and objects are closed. A number, a word or a key that may yet go on is left out."""
        text = text.partition("</think>")[2] if "</think>" in text else reasoning.after(text)
        opening = _OPENING.search(text)
        if opening is None:
            return NOTHING
        text = text[opening.end() :]
        if not text.startswith(self._done):
            self._restart()
        value, key = self._advance(text), self._key
        for holder, place in reversed(self._open):
            value, key = _with(holder.copy(), key, value), place
        return value[0] if value else NOTHING

    def _advance(self, text: str) -> Tree:
        """Reads the whole tokens that are new, and gives the open text after them, or `NOTHING`."""
        holders, key, end, unfinished = self._open, self._key, len(self._done), NOTHING
        for token in _TOKEN.finditer(text, end):
            holder = holders[-1][0]
            if len(holders) == 1 and holder:
                break
            if token["mark"] in ("]", "}") and len(holders) > 1 and key is None:
                closed, place = holders.pop()
                _with(holders[-1][0], place, closed)
            elif type(holder) is dict and key is None:
                if not token["closed"]:
                    break
                key = _value(token)
            elif (value := _value(token)) is NOTHING or len(holders) > MAX_DEPTH:
                break
            elif token["text"] and not token["closed"]:
                unfinished = value
                break
            elif token["mark"]:
                holders.append((value, key))
                key = None
            else:
                _with(holder, key, value)
                key = None
            end = token.end()
        self._done, self._key = text[:end], key
        return unfinished


def _with(holder: Tree, key: str | None, value: Tree) -> Tree:
    """Adds to a list, or with a key to an object."""
    if value is not NOTHING and key is None:
        holder.append(value)
    elif value is not NOTHING:
        holder[key] = value
    return holder


def _value(token: re.Match[str]) -> Tree:
    if token["text"]:
        text = _decode(token["text"] + '"') if "\\" in token["text"] else token["text"][1:]
        awaits_other_half = not token["closed"] and "\ud800" <= text[-1:] <= "\udbff"
        return well_formed(text[:-1] if awaits_other_half else text)
    if word := token["word"]:
        return _WORDS[word] if word in _WORDS else Number(word)
    return [] if token["mark"] == "[" else {} if token["mark"] == "{" else NOTHING
