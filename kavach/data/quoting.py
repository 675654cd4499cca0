"""Finds a text inside another, however a URL, JSON, HTML or Kavach has quoted it.

Encoders disagree on which characters to escape and how, but they leave ASCII letters and digits alone. So each other
character may be plain or in any of its escapes, and a quick search for the letters and digits rules out most texts.

Each form that is found comes with its *steps*, from which `requoted` makes it again. They say which escape was used
where, but not of which character, so they may be stored. A step is `,x` for the hexadecimal in which `Bytes` print, or
a comma and a place in `_ways` for each character that can be escaped, as in `,0.3.1`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

PRINTED_BYTES = "Bytes("
_LONGEST = 4_096  # characters; the pattern for a longer text would take seconds to compile
_SHORTEST_IN_HEX = 4
_RUN = re.compile("[A-Za-z0-9]+")
_ESCAPABLE = re.compile("[^A-Za-z0-9]")
_CHUNK = re.compile("([^A-Za-z0-9]{0,6})([A-Za-z0-9]*)")
_MASK = "<[^<>]*>"
_HEX = re.compile(rf"{re.escape(PRINTED_BYTES)}((?:[0-9a-f]++|{_MASK})*+)")  # a part of it may be masked already
_LETTERS = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}


def forms_in(text: str, wanted: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each form in which `text` holds one of `wanted`, with which one that is and the steps that lead from it."""
    wanted = dict.fromkeys(wanted)
    found = {each: (each, "") for each in wanted if each in text}
    if "%" in text or "\\" in text or "&" in text or "+" in text:
        for each in wanted:
            if len(each) <= _LONGEST and longest_run(each) in text:
                for form, steps in _escaped_in(text, each):
                    found.setdefault(form, (each, steps))
    if data := printed_bytes(text):
        for form, (each, steps) in forms_in(data, wanted).items():
            if len(form) >= _SHORTEST_IN_HEX:
                found.setdefault(_utf8(form).hex(), (each, f"{steps},x"))
    return found


def signs_of(wanted: Iterable[str]) -> set[str]:
    """In a text that has none of these, `forms_in` finds nothing."""
    return {PRINTED_BYTES, *map(longest_run, wanted)}


def requoted(text: str, steps: str) -> str:
    """The form that `steps` lead to. With a text that they were not made for, what they do not cover stays plain."""
    for step in steps.split(",")[1:]:
        text = _utf8(text).hex() if step == "x" else _escaped(text, map(int, step.split(".")))
    return text


def printed_bytes(text: str) -> str:
    """What each `Bytes(...)` in the text holds, joined for one search."""
    if PRINTED_BYTES not in text:
        return ""
    parts = [part for printed in _HEX.findall(text) for part in re.split(_MASK, printed)]
    return b"\0".join([bytes.fromhex(part[: len(part) // 2 * 2]) for part in parts]).decode(errors="surrogateescape")


def longest_run(text: str) -> str:
    """Letters and digits that every form of the text has, unless it is in hexadecimal."""
    return _longest_run(text[:_LONGEST])


@lru_cache(maxsize=4_096)
def _longest_run(text: str) -> str:
    return max(_RUN.findall(text), key=len, default="")


def _escaped(text: str, places: Iterator[int]) -> str:
    def escape(match: re.Match[str]) -> str:
        ways, place = _ways(match[0]), next(places, 0)
        return ways[place if place < len(ways) else 0]

    return _ESCAPABLE.sub(escape, text)


def _escaped_in(text: str, wanted: str) -> Iterator[tuple[str, str]]:
    """Compiling a pattern is slow, so it first makes sure that every piece occurs outside the plain form."""
    if not (chars := _ESCAPABLE.findall(wanted)):
        return
    rest = text.replace(wanted, "\0")
    if all(run in rest for run in _RUN.findall(wanted)) and all(any(w in rest for w in _ways(c)) for c in set(chars)):
        for form, ways in {match[0]: match.groups() for match in _pattern(wanted).finditer(text)}.items():
            yield form, "," + ".".join([str(_ways(char).index(way)) for char, way in zip(chars, ways, strict=True)])


@lru_cache(maxsize=256)
def _pattern(wanted: str) -> re.Pattern[str]:
    """It has a group for each character that can be escaped. Chunks are atomic, or backslashes could backtrack."""

    def group(char: str) -> str:
        return f"({'|'.join(map(re.escape, sorted(dict.fromkeys(_ways(char)), key=len, reverse=True)))})"

    chunks = _CHUNK.findall(wanted)
    return re.compile("".join([f"(?>{''.join(map(group, gap))}{run})" if gap else run for gap, run in chunks]))


@lru_cache(maxsize=1_024)
def _ways(char: str) -> tuple[str, ...]:
    """The character and its escapes, some of them quoted twice. Journals keep places in this order."""
    from html.entities import html5

    code, data, letter = ord(char), _utf8(char), _LETTERS.get(char, char)
    units = [int(unit, 16) for unit in char.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()]
    ways = [char, "+" if char == " " else char, *["\\" * count + letter for count in (1, 2, 3)]]
    for case in "Xx":
        for start in "%", "%25", "\\x", "\\\\x":
            ways.append("".join([f"{start}{byte:02{case}}" for byte in data]))
        for start in "\\u", "\\\\u":
            ways.append("".join([f"{start}{unit:04{case}}" for unit in units]))
        ways += f"\\u{{{code:{case}}}}", f"&#x{code:{case}};", f"&#x{code:04{case}};"
    names = sorted([name for name, meaning in html5.items() if meaning == char and name.endswith(";")])
    ways += f"&#{code};", f"&#{code:03};", *[f"&{name}" for name in names]
    return *ways, *[f"\\u0026{way[1:]}" for way in ways if way.startswith("&") and way != char]  # HTML inside JSON


def _utf8(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
