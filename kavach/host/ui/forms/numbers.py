"""Reads a number as a person types it. Where the text could mean two amounts, nothing is guessed: they are asked."""

import re
from decimal import Decimal
from unicodedata import decimal

from kavach.data import scalars
from kavach.data.json_text import Number
from kavach.data.leaves import GROUPED_OR_DECIMAL
from kavach.host.ui.forms.unfit import Unfit
from kavach.interp.arithmetic import DECIMAL_DIGITS

_PLAIN = r"(-?)([0-9]*)(?:\.([0-9]*))?([eE][+-]?[0-9]+)?"
_LONGEST = DECIMAL_DIGITS + 10


def read_int(text: str) -> Number:
    text = _in_ascii(text)
    if not re.fullmatch("-?[0-9]+", text):
        whole = [each for each in _meanings(text) if "." not in each]
        raise Unfit("Write a whole number, in digits alone, such as 1200.", whole)
    if scalars.read_int(digits := _as_json(text)) is None:
        raise Unfit("This number is too large.")
    return Number(digits)


def read_decimal(text: str) -> Number:
    if scalars.read_decimal(digits := _fraction(text)) is None:
        raise Unfit(f"A number has at most {DECIMAL_DIGITS:,} digits.")
    return Number(digits)


def read_float(text: str) -> Number:
    digits = _fraction(text)
    nearest, exact = scalars.read_float(digits), scalars.read_decimal(digits)
    if nearest is None or exact is None:
        raise Unfit("This number is too large, or too small.")
    if Decimal(repr(nearest)) != exact:
        raise Unfit("This field cannot hold so many digits.", [repr(nearest)])
    return Number(digits)


def ask_if_grouped(text: str) -> None:
    """Raises `Unfit` for a number such as `1.200`, which is twelve hundred in much of the world."""
    if re.fullmatch(GROUPED_OR_DECIMAL, digits := _in_ascii(text)):
        raise Unfit("The point could be a decimal point, or stand between thousands.", _meanings(digits))


def _fraction(text: str) -> str:
    text = _in_ascii(text)
    found = re.fullmatch(_PLAIN, text)
    if not found or not (found[2] or found[3]):
        raise Unfit("Write a number with a point for its fraction and no other mark, such as 1200.50.", _meanings(text))
    return _as_json(text)


def _in_ascii(text: str) -> str:
    """Digits of any script, and signs, as JSON has them."""
    if len(text := text.strip()) > _LONGEST:
        raise Unfit("This number is too long.")
    digits = "".join([str(decimal(character, None) if character.isdecimal() else character) for character in text])
    return re.sub(r"^\+(?!-)", "", digits.replace("\N{MINUS SIGN}", "-"))


def _as_json(text: str) -> str:
    found = re.fullmatch(_PLAIN, text)
    assert found is not None
    sign, whole, fraction, exponent = found.groups("")
    return sign + (whole.lstrip("0") or "0") + f".{fraction}" * bool(fraction) + exponent


def _meanings(text: str) -> list[str]:
    """What the text is where fractions follow a point, and where they follow a comma. The larger comes first."""
    found = []
    for point, between in ((r"\.", r"[,\s'\u2019_]"), (",", r"[.\s'\u2019_]")):
        grouped = rf"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{2,3}})*{between}[0-9]{{3}}"
        if parts := re.fullmatch(rf"(-?)([0-9]+|{grouped})(?:{point}([0-9]+))?", text):
            sign, whole, fraction = parts.groups("")
            found.append(_as_json(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}"))
    return sorted(set(found), key=lambda digits: abs(Decimal(digits)), reverse=True)
