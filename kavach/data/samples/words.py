"""Chooses a sample text or range of numbers to suit the name and the doc comment of a field."""

import re
from random import Random
from typing import NamedTuple

# Words in a field's name, and what suits them. The addresses and numbers are ones reserved for examples.
_TEXTS = {
    "email mail": ["ada@example.com", "ravi@example.com", "mei@example.com"],
    "url link website uri": ["https://example.com/sample"],
    "phone mobile tel": ["+1 202 555 0100", "+1 202 555 0142"],
    "currency": ["USD", "EUR", "INR"],
    "language lang locale": ["en", "de", "hi"],
    "date day": ["2026-03-02", "2026-06-15", "2026-11-04"],
    "id code sku ref reference number": [f"SAMPLE-{number}" for number in range(1001, 1100)],
    "path file filename": ["sample.txt"],
    "address street": ["1 Sample Street"],
    "vendor company supplier merchant seller": ["Sample Supplies Ltd", "Example Trading Co"],
    "customer author person user owner sender recipient": ["Ada Sample", "Ravi Sample", "Mei Sample"],
    "city town": ["Sampleton"],
}
_SENTENCES = "summary description reason reply answer message text body note comment explanation"
_RANGES = {
    "id number": (1000, 9999),
    "year": (2020, 2026),
    "month": (1, 12),
    "day": (1, 28),
    "age": (18, 80),
    "status": (200, 200),
    "percent percentage": (0, 100),
    "confidence probability ratio rate fraction": (0, 1),
    "quantity qty count rating stars priority severity level": (1, 5),
    "amount total subtotal price cost balance fee": (10, 200),
}
_END = r"(-?\d{1,15}(?:\.\d+)?)"
_STATED_RANGE = rf"(?<![\w.-]){_END}(?: \([^)]*\))?(?: to | and |\.\.=?| ?[-\u2013] ?){_END}(?![\w-])"


class Label(NamedTuple):
    """The name and the doc comment of the field that a sample is for."""

    name: str = ""
    doc: str = ""

    @property
    def words(self) -> list[str]:
        return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower())


def text_for(label: Label, rng: Random) -> str:
    words = label.words
    if quoted := re.findall(r'"([^"\n]{1,40})"', label.doc):
        return str(rng.choice(quoted))
    topic = words[-2:] if words[-1:] in (["name"], ["address"]) else words[-1:]  # `vendor_name` is a vendor
    for names, texts in _TEXTS.items():
        if set(topic) & set(names.split()):
            return rng.choice(texts)
    if not words or words[-1] in _SENTENCES.split():
        return f"A sample {' '.join(words) or 'text'}."
    return f"Sample {' '.join(words)} {rng.randint(1, 9)}"


def range_for(label: Label) -> tuple[float, float]:
    """The range that the doc comment states, or else the one that the name suggests."""
    stated = re.search(_STATED_RANGE, label.doc)
    if stated and float(stated[1]) < float(stated[2]):
        return float(stated[1]), float(stated[2])
    for word in reversed(label.words):
        for names, ends in _RANGES.items():
            if word in names.split() or word.removesuffix("s") in names.split():
                return ends
    return 1, 10
