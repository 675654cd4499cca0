"""Reads one value from the middle of a model's answer, in JSON or the near-JSON that has a single meaning.

Beyond JSON it takes comments, a comma after the last item, single quotes, bare keys, Python's `True`, `False` and
`None`, and line breaks inside text. It never supplies a missing quote, comma or bracket.
"""

import json
import re

from kavach.data.json_text import MAX_DEPTH, NUMBER, Number, Tree

WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}

_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<text>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
      | (?P<number>{NUMBER})(?![\w.])
      | (?P<word>[^\W\d]\w*+)
      | (?P<comment>(?://|\#[ ])[^\r\n]*+|/\*.*?(?:\*/|\Z))
      | (?P<open_text>["'].*)
      | (?P<mark>.|\Z))""",
    re.VERBOSE | re.DOTALL,
)
_AS_JSON = {"\\'": "'", '"': '\\"'}


class Broken(Exception):
    """The error for text that is no value. `end` is how far it was read, so that nothing need be read twice."""

    def __init__(self, why: str, end: int) -> None:
        super().__init__(why)
        self.end = end


def read(text: str, start: int) -> tuple[Tree, int]:
    """The value that starts at `start`, and where it ends."""
    parser = _Parser(text, start)
    return parser.value(parser.next(), 1), parser.end


class _Parser:
    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.end = start

    def next(self) -> re.Match[str]:
        while True:
            token = _TOKEN.match(self.text, self.end)
            assert token is not None
            self.end = token.end()
            if token.lastgroup != "comment":
                return token
            if "..." in token[0] or "…" in token[0]:
                raise Broken("a comment with `...` leaves something out", self.end)

    def value(self, token: re.Match[str], depth: int) -> Tree:
        kind = token.lastgroup
        if kind == "text":
            return self._text(token["text"])
        if kind == "number":
            return Number(token["number"])
        if kind == "word" and token["word"] in WORDS:
            return WORDS[token["word"]]
        if token["mark"] not in ("{", "["):
            raise self._unexpected(token, "a value")
        if depth > MAX_DEPTH:
            raise Broken(f"lists and objects are nested more than {MAX_DEPTH} deep", len(self.text))
        return self._object(depth) if token["mark"] == "{" else self._list(depth)

    def _list(self, depth: int) -> list[Tree]:
        items = []
        token = self.next()
        while token["mark"] != "]":
            items.append(self.value(token, depth + 1))
            token = self._after_item("]")
        return items

    def _object(self, depth: int) -> dict[str, Tree]:
        fields: dict[str, Tree] = {}
        token = self.next()
        while token["mark"] != "}":
            if token.lastgroup not in ("text", "word"):
                raise self._unexpected(token, "a field's name")
            key = token["word"] or self._text(token["text"])
            if (token := self.next())["mark"] != ":":
                raise self._unexpected(token, "`:`")
            value = self.value(self.next(), depth + 1)
            if fields.setdefault(key, value) is not value and fields[key] != value:
                raise Broken(f"`{key[:40]}` is given twice, with different values", self.end)
            token = self._after_item("}")
        return fields

    def _after_item(self, close: str) -> re.Match[str]:
        token = self.next()
        if token["mark"] == ",":
            return self.next()
        if token["mark"] != close:
            raise self._unexpected(token, f"`,` or `{close}`")
        return token

    def _text(self, quoted: str) -> str:
        inner = quoted[1:-1]
        if "\\" not in inner:
            return inner
        try:
            respelled = re.sub(r'(?s)\\.|"', lambda found: _AS_JSON.get(found[0], found[0]), inner)
            text: str = json.loads(f'"{respelled}"', strict=False)
            text.encode()
        except ValueError:
            raise Broken("a text holds an escape that is not JSON's, or half a character", self.end) from None
        return text

    def _unexpected(self, token: re.Match[str], wanted: str) -> Broken:
        if token["mark"] == "" or token.lastgroup == "open_text":
            return Broken("the JSON ends before it is complete", len(self.text))
        start = token.start(token.lastindex or 0)
        found = self.text[start : start + 20].splitlines()[0]
        return Broken(f"the JSON is not valid: expected {wanted} at `{found}`", start)
