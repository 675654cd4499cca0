"""Text in the form in which searches compare it, so that `emile` finds `Émile`."""

from unicodedata import category, normalize

_LEFT_OUT = ("Mn", "Cf", "Cc", "Cs")  # accents, and what cannot be seen or typed
# Unicode does not take these letters apart. A phone's keyboard curls quotes as they are typed.
_PLAIN = dict(zip("øłđħı‘’‚“”„‐–—", "oldhi'''\"\"\"---", strict=True))  # noqa: RUF001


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
