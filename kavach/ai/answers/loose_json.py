"""Reads one value from the middle of a model's answer, in JSON or the near-JSON that has a single meaning.

Beyond JSON it takes comments, a comma after the last item, single quotes, bare keys, Python's `True`, `False` and
`None`, full-width punctuation, and line breaks inside text. It never supplies a missing quote, comma or bracket. It
refuses valid JSON that was likely meant otherwise: `[1,200, 3,400]`, or the form feed in `"\\frac"`.
"""

import json
import re

from kavach.data import json_text
from kavach.data.json_text import MAX_DEPTH, NUMBER, Number, Tree, compiled

WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}

_TOKEN = rf"""(?xs)\s*+(?:
        (?P<text>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
      | (?P<number>{NUMBER})(?![\w.])
      | (?P<word>[^\W\d]\w*+)
      | (?P<comment>(?://|\#[ ])[^\r\n]*+|/\*.*?(?:\*/|\Z))
      | (?P<open_text>["'].*)
      | (?P<mark>.|\Z))"""
_AS_JSON = {"\\'": "'", '"': '\\"'}
_FULL_WIDTH = {ord(mark) + 0xFEE0: mark for mark in "{}[]:,=!?;()"}
# An escape that starts a command of LaTeX or a Windows path, but no usual line of code.
_MEANT_AS_BACKSLASH = (
    r"\\[fb](?=[A-Za-z])|\\r(?=ho\b|ight|angle|floor|ceil)"
    r"|(?:(?<= )|(?<=\$\w))\\n(?=eq (?!=))|(?<=[ $])\\t(?=au\b)"
    r"|\\t(?=(?:imes|heta|riangle)\b|(?:ext(?:[a-z]{2})?|ilde|frac)\{)"
    r"|\\n(?=(?:abla|otin)\b)|(?<=(?<!\\)\"[C-H]:)\\[tnr](?=[a-z])|(?<=\b[C-H]:)\\t(?=[a-z])"
)
_ESCAPE_BEFORE_A_LETTER = r"\\(?:\\|(?P<letter>[bfnrt])(?=[A-Za-z]))"  # and `\\`, to pass over it
_NUMBERS_WITH_A_BARE_COMMA = r"\[(?:[-+0-9.eEnul\s]++|,(?!\d))*+,[-+0-9.eEnul\s,]*+\]"
_JOINED = r"(?<![\d.])[\d.]++(?:,[\d.]++)++"  # numbers with commas and no space between them
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,2}+(?:\.\d++)?|[1-9]\d{0,2}\.\d{3},\d\d"
_GROUPED_RARELY = r"[1-9]\d{0,2}(?:,\d{2,3}+(?=,))++,\d{3}(?:\.\d++)?"  # in lakhs, or past a billion
_DECIMAL_COMMA = r"\d++(?:\.\d{3})?,\d++"


class Broken(Exception):
    """The error for text that is no value. `end` is how far it was read, so that nothing need be read twice."""

    def __init__(self, why: str, end: int) -> None:
        super().__init__(why)
        self.end = end


class TwoReadings(Broken):
    """The error for JSON that is valid, and may well have been meant otherwise."""


def narrowed(text: str) -> str:
    """The text with ASCII for its full-width punctuation. Each character keeps its place."""
    return text if text.isascii() or not re.search("[\uff01-\uff5d]", text) else text.translate(_FULL_WIDTH)


def read(text: str, start: int, narrow: str | None = None) -> tuple[Tree, int]:
    """The value that starts at `start`, and where it ends. `narrow` is `narrowed(text)`, if that is at hand."""
    parser = _Parser(text, narrowed(text) if narrow is None else narrow, start)
    return parser.value(parser.next(), 1), parser.end


def read_plain(text: str, start: int) -> tuple[Tree, int] | None:
    """What `read` would give, if a list or an object starts there that is strict JSON with only one reading.

    That is most answers, and the standard library's scanner reads them several times faster. It takes time in
    proportion to all the rest of the text.
    """
    if not text.startswith(("{", "["), start) or not (scanned := json_text.scan(text[start:])):
        return None
    tree, end = scanned[0], start + scanned[1]
    lists = compiled(_NUMBERS_WITH_A_BARE_COMMA).finditer(text, start, end)
    if _doubtful_escape(text, start, end) or any(_has_separators(text, each.start() + 1, each.end()) for each in lists):
        return None
    return tree, end


def write(tree: Tree) -> str:
    """JSON that `read` gives back as `tree`."""
    text = json_text.write(tree)
    try:
        read_plain(text, 0) or read(text, 0)
    except TwoReadings:
        codes = {f"\\{letter}": f"\\u{ord(char):04x}" for letter, char in zip("bfnrt", "\b\f\n\r\t", strict=True)}
        return re.sub(r"\\.", lambda escape: codes.get(escape[0], escape[0]), json_text.write(tree, indent=1))
    except Broken:  # too deep, which the reader will say
        pass
    return text


def _doubtful_escape(text: str, start: int, end: int) -> re.Match[str] | None:
    """The first escape that may have been meant as a backslash. Each text there must start with a double quote."""
    if text.find("\\", start, end) < 0:
        return None
    for escape in compiled(_ESCAPE_BEFORE_A_LETTER).finditer(text, start, end):
        if escape["letter"] and (doubt := compiled(_MEANT_AS_BACKSLASH).match(text, escape.start())):
            return doubt
    return None


def _has_separators(text: str, start: int, end: int) -> bool:
    """Whether the list of numbers from after its `[` to `end` has commas that may be inside its numbers."""
    inside = text[start : end - 1].strip()
    joined = re.findall(_JOINED, inside)
    if not joined:
        return False
    if joined[0] != inside.removeprefix("-"):  # other commas have a space after them, or a sign
        is_spaced = re.search(r",\s", inside) is not None
        return is_spaced and all(re.fullmatch(f"{_GROUPED}|{_GROUPED_RARELY}|{_DECIMAL_COMMA}", run) for run in joined)
    is_compact = text[max(0, start - 10) : start].rstrip("[").endswith(('":', "],"))
    is_compact = is_compact or text.startswith(",[", end)
    is_row = re.fullmatch(r"\d{3}(?:,\d{3}){2,}", inside) is not None  # such as `100,200,300`
    return not is_compact and not is_row and re.fullmatch(rf"(?:(?>{_GROUPED})(?:,|\Z))++", joined[0]) is not None


class _Parser:
    def __init__(self, written: str, narrow: str, start: int) -> None:
        self.written = written  # from which the insides of texts are taken
        self.text = narrow
        self.end = start

    def next(self) -> re.Match[str]:
        while True:
            token = compiled(_TOKEN).match(self.text, self.end)
            assert token is not None
            self.end = token.end()
            if token.lastgroup != "comment":
                return token
            if "..." in token[0] or "…" in token[0]:
                raise Broken("a comment with `...` leaves something out", self.end)

    def value(self, token: re.Match[str], depth: int) -> Tree:
        kind = token.lastgroup
        if kind == "text":
            return self._text(token)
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
        items, start = [], self.end
        token = self.next()
        while token["mark"] != "]":
            items.append(self.value(token, depth + 1))
            token = self._after_item("]")
        is_of_numbers = len(items) > 1 and {Number} <= set(map(type, items)) <= {Number, type(None)}
        if is_of_numbers and _has_separators(self.text, start, self.end):
            raise TwoReadings(
                "a comma between digits could be part of a number: write numbers without separators, "
                "and put a space after each comma of a list",
                self.end,
            )
        return items

    def _object(self, depth: int) -> dict[str, Tree]:
        fields: dict[str, Tree] = {}
        token = self.next()
        while token["mark"] != "}":
            if token.lastgroup not in ("text", "word"):
                raise self._unexpected(token, "a field's name")
            key = token["word"] or self._text(token)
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

    def _text(self, token: re.Match[str]) -> str:
        inner = self.written[token.start("text") + 1 : token.end() - 1]
        if "\\" not in inner:
            return inner
        if doubt := _doubtful_escape('"' + inner.replace('"', "'"), 0, len(inner) + 1):
            shown, code = inner[doubt.start() - 1 : doubt.end() + 7], ord(json.loads(f'"{doubt[0]}"'))
            how = f"write a backslash as `\\\\`, or the control character as `\\u{code:04x}`"
            raise TwoReadings(f"the escape at `{shown}` has two readings: {how}", self.end)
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
