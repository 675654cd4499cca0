"""The value after a limit's `by`, as the text under which its total is kept."""

import re

from kavach.agents.digests import hashed
from kavach.agents.masking import Masks
from kavach.interp.printing import show_code, show_plainly
from kavach.interp.values import Value

_QUOTED = r"""(?s)"((?:[^"\\]|\\.)*+)"(\.bytes\(\))?|'(?:[^'\\]|\\.)*+'"""
_ESCAPE = r"(?s)\\(?:u\{(\w+)\}|(.))"
_HIDDEN = "<secret "
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def keys_of(value: Value, masks: Masks) -> tuple[str, str]:
    """The key to charge, and its twin, whose charges count too.

    One is readable, and the other is its hash, which is charged if the value holds a secret. The same text may be a
    known secret to one event and not to another, and must have one total all the same.
    """
    spellings: list[str] = []

    def noted(text: str) -> str:
        spellings.extend((text, _folded(text)))
        return text

    readable = normal_key(show_plainly(value, noted))
    hidden = hidden_key(readable)
    return (hidden, readable) if any(masks.hide(text) != text for text in spellings) else (readable, hidden)


def hidden_key(key: str) -> str:
    """The hashed one of a key and its twin."""
    return key if is_hidden_key(key) else f"{_HIDDEN}{hashed(key)}>"


def is_hidden_key(key: str) -> bool:
    return key.startswith(_HIDDEN)


def normal_key(shown: str) -> str:
    """A key as `show_plainly` gives it, with each text in it in its one spelling. A normal key stays as it is."""
    return re.sub(_QUOTED, _normal_text, shown)


def _normal_text(quoted: re.Match[str]) -> str:
    if quoted[1] is None or quoted[2]:  # a `Char` or `Bytes`
        return quoted[0]
    text = re.sub(_ESCAPE, lambda m: chr(int(m[1], 16)) if m[1] else _CONTROLS.get(m[2], m[2]), quoted[1])
    return show_code(_folded(text))


def _folded(text: str) -> str:
    """Without letter case, outer space, Unicode form, or characters that show nothing."""
    if text.isascii():
        return text.lower().strip()
    from unicodedata import category, normalize

    visible = "".join([char for char in text if category(char) != "Cf"])
    return normalize("NFKC", normalize("NFKC", visible).casefold()).strip()
