"""Hidden characters: those that a reader cannot see, or that act on a screen. Every interface shows them by their code.

They are the control characters, Unicode's default-ignorable code points, and a few more that draw as nothing. Some of
them are also part of ordinary writing, such as the joiners of Persian and of emoji. Each of those is let through only
between the neighbours that give it a visible effect, so a run of them, or one in another place, is shown.

The rule is one regular expression, which the web page runs too. So it uses only what Python and JavaScript share, and
lists its characters in place of naming Unicode's properties, which Python's `re` does not know.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

_DEFAULT_IGNORABLE = """AD 34F 61C 115F-1160 17B4-17B5 180B-180F 200B-200F 202A-202E 2060-206F 3164 FE00-FE0F FEFF FFA0
    FFF0-FFF8 1BCA0-1BCA3 1D173-1D17A E0000-E0FFF"""
_CONTROLS = "0-8 B-1F 7F-9F 2028-2029 FFF9-FFFC 13430-1343F"  # without the tab and the line feed
_BLANKS = "2000-2008 200A 205F 2800 16FE4 1D159"  # rare widths of space, and signs that are drawn empty
_NO_CHARACTERS = "D800-F8FF FDD0-FDEF FFFE-FFFF F0000-10FFFF"  # halves of pairs, and those for private use

_JOINS_BOTH_WAYS = """620 626 628 62A-62E 633-63F 641-647 649-64A 66E-66F 678-687 69A-6BF 6C1-6C2 6CC 6CE 6D0-6D1
    6FA-6FC 6FF 750-758 75C-76A 76D-770 772 775-777 77A-77F"""
_ARABIC_LETTERS = "620-63F 641-64A 66E-66F 671-6D3 6D5 6EE-6EF 6FA-6FC 6FF 750-77F"
_ARABIC_VOWELS = "64B-65F 670"
_INDIC_LETTERS = "900-DFF"
_VIRAMAS = "94D 9CD A4D ACD B4D BCD C4D CCD D4D DCA"

# From Unicode's emoji-variation-sequences.txt and emoji-zwj-sequences.txt.
_EMOJI_WITH_SELECTOR = """A9 AE 203C 2049 2122 2139 2194-2199 21A9-21AA 231A-231B 2328 23CF 23E9-23F3 23F8-23FA 24C2
    25AA-25AB 25B6 25C0 25FB-25FE 2600-2604 260E 2611 2614-2615 2618 261D 2620 2622-2623 2626 262A 262E-262F 2638-263A
    2640 2642 2648-2653 265F-2660 2663 2665-2666 2668 267B 267E-267F 2692-2697 2699 269B-269C 26A0-26A1 26A7 26AA-26AB
    26B0-26B1 26BD-26BE 26C4-26C5 26C8 26CE-26CF 26D1 26D3-26D4 26E9-26EA 26F0-26F5 26F7-26FA 26FD 2702 2705 2708-270D
    270F 2712 2714 2716 271D 2721 2728 2733-2734 2744 2747 274C 274E 2753-2755 2757 2763-2764 2795-2797 27A1 27B0 27BF
    2934-2935 2B05-2B07 2B1B-2B1C 2B50 2B55 3030 303D 3297 3299 1F004 1F170-1F171 1F17E-1F17F 1F202 1F21A 1F22F 1F237
    1F30D-1F30F 1F315 1F31C 1F321 1F324-1F32C 1F336 1F378 1F37D 1F393 1F396-1F397 1F399-1F39B 1F39E-1F39F 1F3A7
    1F3AC-1F3AE 1F3C2 1F3C4 1F3C6 1F3CA-1F3CE 1F3D4-1F3E0 1F3ED 1F3F3 1F3F5 1F3F7 1F408 1F415 1F41F 1F426 1F43F
    1F441-1F442 1F446-1F449 1F44D-1F44E 1F453 1F46A 1F47D 1F4A3 1F4B0 1F4B3 1F4BB 1F4BF 1F4CB 1F4DA 1F4DF 1F4E4-1F4E6
    1F4EA-1F4ED 1F4F7 1F4F9-1F4FB 1F4FD 1F508 1F50D 1F512-1F513 1F549-1F54A 1F550-1F567 1F56F-1F570 1F573-1F579 1F587
    1F58A-1F58D 1F590 1F5A5 1F5A8 1F5B1-1F5B2 1F5BC 1F5C2-1F5C4 1F5D1-1F5D3 1F5DC-1F5DE 1F5E1 1F5E3 1F5E8 1F5EF 1F5F3
    1F5FA 1F610 1F687 1F68D 1F691 1F694 1F698 1F6AD 1F6B2 1F6B9-1F6BA 1F6BC 1F6CB 1F6CD-1F6CF 1F6E0-1F6E5 1F6E9 1F6F0
    1F6F3"""
_EMOJI_BEFORE_JOINER = """2640 2642 26D3 26F9 2764 1F344 1F34B 1F3C3-1F3C4 1F3CA-1F3CC 1F3F3-1F3F4 1F3FB-1F3FF 1F408
    1F415 1F426 1F430 1F43B 1F441 1F466-1F469 1F46E-1F471 1F473 1F477 1F481-1F482 1F486-1F487 1F48B 1F575 1F62E
    1F635-1F636 1F642 1F645-1F647 1F64B 1F64D-1F64E 1F6A3 1F6B4-1F6B6 1F91D 1F926 1F935 1F937-1F939 1F93C-1F93E 1F9AF
    1F9B8-1F9B9 1F9BC-1F9BD 1F9CD-1F9CF 1F9D1-1F9D2 1F9D4 1F9D6-1F9DF 1FAEF"""
_EMOJI_AFTER_JOINER = """2194-2195 2620 2640 2642 2695-2696 26A7 2708 2744 2764 27A1 2B1B 1F308 1F32B 1F33E 1F373 1F37C
    1F384 1F393 1F3A4 1F3A8 1F3EB 1F3ED 1F430 1F466-1F469 1F48B 1F4A5 1F4A8 1F4AB 1F4BB-1F4BC 1F525 1F527 1F52C 1F5E8
    1F680 1F692 1F7E9 1F7EB 1F91D 1F9AF-1F9B3 1F9BA 1F9BC-1F9BD 1F9D1-1F9D2 1FA70 1FA79 1FAEF 1FAF2"""
_FLAGS_WITH_TAGS = ("gbeng", "gbsct", "gbwls")

_NON_JOINER, _JOINER, _SELECTOR = r"\u200C", r"\u200D", r"\uFE0F"
_LETTERS = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t"})
_LONG = 200  # characters, from which it is quicker to take the plain ones out than to look at each
_PLAIN_ASCII = bytes(range(0x20, 0x7F))
_TAGS = range(0xE0000, 0xE0080)


@cache
def hidden_pattern() -> str:
    """Matches one hidden character."""
    exceptions = [f"(?!(?<={up_to_it}){after})" for up_to_it, after in _ordinary_places()]
    return _suspect().pattern + "".join(exceptions)


@cache
def _suspect() -> re.Pattern[str]:
    """Matches a character that is hidden, unless it is in an ordinary place."""
    return re.compile(_any_of(_DEFAULT_IGNORABLE, _CONTROLS, _BLANKS, _NO_CHARACTERS))


def _ordinary_places() -> Iterator[tuple[str, str]]:
    """Each is a pattern that ends with the character, and one for what must follow it."""
    yield r"\r", r"\n"

    arabic, joins = _any_of(_ARABIC_LETTERS), _any_of(_JOINS_BOTH_WAYS)
    yield joins + _NON_JOINER, arabic
    yield joins + _any_of(_ARABIC_VOWELS) + _NON_JOINER, arabic
    yield arabic + _NON_JOINER, r"\u0647\u0627"  # many type one before the Persian plural, after any letter
    yield r"\u0647" + _JOINER, r"[. ]"  # as in the abbreviation for the Hijri calendar

    indic, virama = _any_of(_INDIC_LETTERS), _any_of(_VIRAMAS)
    yield f"{indic}{virama}[{_NON_JOINER}{_JOINER}]", ""
    yield f"{indic}[{_NON_JOINER}{_JOINER}]", virama + indic

    before, after = _any_of(_EMOJI_BEFORE_JOINER), _any_of(_EMOJI_AFTER_JOINER)
    yield _any_of(_EMOJI_WITH_SELECTOR) + _SELECTOR, ""
    yield "[#*0-9]" + _SELECTOR, r"\u20E3"  # a keycap
    yield before + _JOINER, after
    yield before + _SELECTOR + _JOINER, after
    for region in _FLAGS_WITH_TAGS:
        flag = "\N{WAVING BLACK FLAG}" + "".join([chr(_TAGS[ord(letter)]) for letter in region]) + chr(_TAGS[-1])
        yield from [(flag[:end], flag[end:]) for end in range(2, len(flag) + 1)]


def _any_of(*lists: str) -> str:
    def written(code: re.Match[str]) -> str:
        return f"\\u{code[0]:0>4}" if len(code[0]) <= 4 else chr(int(code[0], 16))

    return "[" + "".join(re.sub("[0-9A-F]+", written, " ".join(lists)).split()) + "]"


@cache
def _hidden() -> re.Pattern[str]:
    return re.compile(hidden_pattern())


def count_hidden(text: str) -> int:
    return 0 if text.isascii() and text.isprintable() else _hidden().subn("", text)[1]


def as_code(character: str) -> str:
    """As a program would write it: `\\u{34F}`."""
    return f"\\u{{{ord(character):X}}}"


def printable(text: str, letters: dict[int, str] = _LETTERS) -> str:
    """One line that hides nothing and cannot steer a terminal. `letters` says how to write line breaks and tabs."""
    if text.isascii() and text.isprintable():
        return text
    return _hidden().sub(lambda found: letters.get(ord(found[0])) or as_code(found[0]), text).translate(letters)


def one_line(text: str, spell: Callable[[str], str] = as_code) -> str:
    """For a call or a request in a terminal. It also escapes each unusual space, and each character that is too new."""
    if len(text) < _LONG and text.isascii() and text.isprintable():
        return text
    rest = text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII).decode(errors="surrogatepass")
    if rest.isprintable() and (rest.isascii() or not _suspect().search(rest)):
        return text
    if not text.isascii():
        text = _hidden().sub(lambda found: spell(found[0]), text)
    if text.isprintable():
        return text
    return text.translate({ord(each): spell(each) for each in set(text) if not _is_printed(each)})


def as_first_written(shown: str) -> str:
    """As the first release escaped a text, which is how its logs have it: by `str.isprintable` alone."""

    def unescaped(escape: re.Match[str]) -> str:
        return character if escape[1] and (character := chr(int(escape[1], 16))).isprintable() else escape[0]

    plain = re.sub(r"\\(?:u\{([0-9A-F]{1,5})\}|.)", unescaped, shown)
    return "".join([each if each.isprintable() else as_code(each) for each in plain])


def printable_json_line(line: str) -> str:
    """As `one_line`, with JSON's escapes, so that the line means the same."""
    import json

    return one_line(line, lambda character: json.dumps(character)[1:-1])


def _is_printed(character: str) -> bool:
    """The joiners and tags that are left by now are ordinary ones."""
    return character.isprintable() or character in "\u200c\u200d" or ord(character) in _TAGS
