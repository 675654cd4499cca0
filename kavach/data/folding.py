"""Text in the form in which searches compare it, so that `emile` finds `Émile`."""

import re
from collections.abc import Iterator
from unicodedata import category, normalize

_LEFT_OUT = ("Mn", "Cf", "Cc", "Cs")  # accents, and what cannot be seen or typed
# Unicode does not take these letters apart. A phone's keyboard curls quotes as they are typed.
_PLAIN = dict(zip("øłđħı‘’‚“”„‐–—", "oldhi'''\"\"\"---", strict=True))  # noqa: RUF001
_ESCAPE = re.compile(r"""\\(?:u\{(10[0-9A-F]{4}|[0-9A-F]{1,5})\}|u([0-9a-fA-F]{4})|([nrt"'\\/{}]))""")


class _Folds(dict[int, str]):
    """What each character becomes, worked out when it is first met."""

    def __missing__(self, code: int) -> str:
        parts = normalize("NFKD", normalize("NFKD", chr(code)).casefold())
        kept = [_PLAIN.get(part, part) for part in parts if part.isspace() or category(part) not in _LEFT_OUT]
        self[code] = "".join(kept)
        return self[code]


_FOLDS = _Folds()


def folded(text: str) -> str:
    """Without letter case, accents and invisible marks, and with one space for each run of white space.

    Each character is folded by itself, so any part of a text folds to a part of the folded text.
    """
    return " ".join(text.translate(_FOLDS).split())


def readings(text: str) -> Iterator[str]:
    """A text that may be code or JSON: as it is, and without the escapes, as people remember it."""
    yield text
    if "\\" in text:
        yield _ESCAPE.sub(_unescaped, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2]:
        return chr(int(code, 16))
    return " " if escape[3] in "nrt" else escape[3]
