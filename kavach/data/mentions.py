"""`text.mentions(value)`: whether a value stands in a text as whole tokens.

A rule that asks this lets a call through on a yes. So where a text can be read in two ways, the longer token wins, and
characters that only look alike stay different. Both texts are cut into tokens in the same way, and the value's must
come in a row among the text's. Each character is first given a kind, so that the patterns here need no Unicode tables.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

# The kinds: `a` a letter, `0` a digit, `m` a mark, `h` a letter of a script without spaces, ` ` a space, `n` a space
# that groups digits, `$` a currency, `j` what joins two words and nothing else, and `x` what joins nothing.
_SIGNS = {
    "a": "_",
    "-": "-+~\u2010\u2011\u2012\u2013\u2212",
    "/": "/\\",
    "'": "'\u2019",
    "(": "()[;",
    "o": "\u3002",  # ends a Chinese sentence, and is also a dot in a host's name
    ",": ",\u066c",
    "j": "!#%&*?^`{|}\u00b7\u066b",
    **{sign: sign for sign in ".@:=]"},
}
_KIND_OF_SIGN = {sign: kind for kind, signs in _SIGNS.items() for sign in signs}
_WITHOUT_SPACES = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATA", "THAI", "LAO", "KHMER", "MYANMAR")
_TOKEN = re.compile(
    r"""
    (?P<url> [a0m]+ (?:[-.:@][a0m]+)* :?/ (?:[^ nxh]*[-a0m/=])? )
    | (?P<word> (?:[-./@][-./@$]*)? [a0m]+ (?: (?:[-./@:=j$]+ | ['o] | (?<=0)[,n](?=0)) [a0m]+ )* [-/@=]* )
    | (?P<space> [ n]+ )
    | hm* | [-./@][-./@$]* | .
    """,
    re.VERBOSE,
)
_LABELLED = re.compile(r"([^\W\d_]{2,}):([^\W\d][^:]*|\w[^:@]*@[^:]*)")  # `mailto:ann@x.com`, but not `host:8080`
_BARE_HOST = re.compile(r"\w+://[^/]+/")
_IBAN = re.compile(r"\b[A-Za-z]{2}[0-9]{2}(?:[ \u00a0][A-Za-z0-9]{4}\b){2,7}(?:[ \u00a0][A-Za-z0-9]{1,3}\b)?")
_MOST_MARKS = 30  # in a row. Putting more in order would take quadratic time


def mentions(text: str, value: str) -> bool:
    if value != value.strip() or not any(map(str.isalnum, value)):
        return False
    return _cut(value) in _cut(text)


def _cut(text: str) -> str:
    """Its tokens, each between line breaks."""
    return "\n".join(["", *tokens(_folded(text)), ""])


def tokens(text: str) -> Iterator[str]:
    """Words, numbers, addresses and paths, and the signs between them. Any white space is one space."""
    text = _IBAN.sub(_without_spaces, text)
    kinds = re.sub(r"h[hm]*", _in_a_name, _kinds(text).replace("](", "xx"))
    for found in _TOKEN.finditer(kinds):
        token = text[found.start() : found.end()]
        match found.lastgroup:
            case "space":
                yield " "
            case "url":
                yield token[:-1] if _BARE_HOST.fullmatch(token) else token
            case "word":
                if ":" in token and (labelled := _LABELLED.fullmatch(token)):
                    yield from (labelled[1], ":")
                    token = labelled[2]
                yield from (token[:-2], "'s") if token.endswith(("'s", "\u2019s")) else (token,)
            case _:
                yield token


def _kinds(text: str) -> str:
    return text.translate({ord(char): _kind(char) for char in set(text)})


@lru_cache(maxsize=8192)
def _kind(char: str) -> str:
    category = unicodedata.category(char)
    if char.isspace():
        return "n" if char in "\u00a0\u2007\u2009\u202f" else " "
    if category[0] == "L":
        return "h" if unicodedata.name(char, "").startswith(_WITHOUT_SPACES) else "a"
    if sign := _KIND_OF_SIGN.get(unicodedata.normalize("NFKC", char)):
        return sign
    return "$" if category == "Sc" else {"N": "0", "M": "m", "C": "j"}.get(category[0], "x")


def _in_a_name(run: re.Match[str]) -> str:
    """Each letter of a script without spaces is a token, unless they are part of an address."""
    kinds, start, end = run.string, run.start(), run.end()
    is_joined = kinds[start - 1 : start] in (".", "@", "/", "-", "=") or re.match("[-.@/][a0h]", kinds[end : end + 2])
    return "a" * len(run[0]) if is_joined else run[0]


def _without_spaces(iban: re.Match[str]) -> str:
    """An IBAN in groups of four. Its check digits tell where it ends, or failing that its last group with a digit."""
    groups = iban[0].split()
    ends = range(len(groups), 2, -1)
    valid = [end for end in ends if _has_right_check_digits("".join(groups[:end]))]
    end = next(iter(valid or [end for end in ends if not groups[end - 1].isalpha()]), 1)
    return " ".join(["".join(groups[:end]), *groups[end:]])


def _has_right_check_digits(iban: str) -> bool:
    return len(iban) >= 15 and int("".join([str(int(char, 36)) for char in iban[4:] + iban[:4]])) % 97 == 1


def _folded(text: str) -> str:
    """In lower case, with its accents composed. A sign such as that for kelvin never becomes the letter `k`."""
    if text.isascii():
        return text.lower()
    chars = set(text)
    apart = {ord(c): "m" if _kind(c) == "m" else "!" if _is_a_double(c) else "a" for c in chars}
    pieces, at = [], 0
    for kept in re.finditer(f"!|m{{{_MOST_MARKS},}}", text.translate(apart)):
        pieces += [unicodedata.normalize("NFC", text[at : kept.start()]), text[kept.start() : kept.end()]]
        at = kept.end()
    text = "".join([*pieces, unicodedata.normalize("NFC", text[at:])])
    return text.translate({ord(c): c.lower() for c in set(text) if c.lower().upper() == c and len(c.lower()) == 1})


def _is_a_double(char: str) -> bool:
    """Whether composing would put another character in its place."""
    composed = unicodedata.normalize("NFC", char)
    return composed != char and len(composed) == 1
