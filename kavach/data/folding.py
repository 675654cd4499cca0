"""What the page's searches match: all the words that were typed, so that `zola emile` finds `Émile Zola`."""

import re
from unicodedata import category, normalize

Terms = tuple[str, ...]
"""The folded words and phrases of a search. It finds what holds them all, in any order."""

_TERM = re.compile(r'"([^"]*)"|([^ "]+)')
_UNUSUAL = re.compile("[^ -~\n]+")  # the rest needs only lower case, and no look-up for each character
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
    return " ".join(_UNUSUAL.sub(lambda run: run[0].translate(_FOLDS), text).encode().lower().decode().split())


def terms_of(typed: str) -> Terms:
    """Each word, without a comma after it. Words between double quotes stay together."""
    terms = [phrase.strip() or word.rstrip(",") for phrase, word in _TERM.findall(folded(typed))]
    return tuple(filter(None, terms))


def holds_all(folded_text: str, terms: Terms) -> bool:
    return all(term in folded_text for term in terms)
