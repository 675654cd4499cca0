"""Finds the one value that an answer gives, among reasoning, fences and prose.

One pass from left to right reads each value whole, so a bracket, fence or tag inside its text is never taken for
structure, and a value inside another is never a candidate. Broken JSON spoils the answer, whatever it holds.

Every value that might be an attempt at the answer is a rival, whether or not it fits the type, and all rivals must
be equal. Choosing the one that fits would return a draft or an example whenever the real answer has a mistake.
"""

import re

from kavach.ai.answers import languages, loose_json, prose, reasoning
from kavach.data.json_text import NUMBER, Number, Tree, compiled
from kavach.data.leaves import GROUPED_OR_DECIMAL
from kavach.named_tuple import NamedTuple

_MOST_PLACES = 8  # at which one repeated value is looked at
_MOST_PLAIN_READS = 8  # in one answer, as each looks at all the rest of it
_LANDMARK = (
    rf"(?im)(?P<opening>{reasoning.OPENING})|(?P<closing>{reasoning.CLOSING})"
    r"|(?P<open>[\[{])|(?P<close>[\]}])|^[ \t]*+(?P<quote>[\"'])"
)
_STARTS_JSON = (
    r"""\{\s*+(?:["'}]|/[/*]|# |\w++\s*+:|\Z)"""
    r"""|\[\s*+(?:["'\[\]{\d-]|/[/*]|# |(?:true|false|null|True|False|None)\b|\Z)"""
)
_ASIDE = r"""\[[^\[\]{}"\n]{0,80}[\])]"""
_WORD_ALONE = r"^(\S+?)\.?$"
_WORD_INTRODUCED = r"(?:[:=]|\bis) (\S{1,80}?)(?=[.!]?$|[.!] )"


class Misfit(Exception):
    """The error for an answer that cannot be used. Its message tells the model why."""


class Wanted(NamedTuple):
    """The shape of the expected answer, by which it is told from other values in a reply."""

    keys: frozenset[str] | None = frozenset()  # an object with one of these, folded by `fold`; None for any object
    is_list: bool = False
    of_numbers: bool = False  # a list that a citation such as `[1]` would pass for
    word: str | None = None  # a pattern that is found in each bare word that could be the answer
    common_word: bool = False  # whether such words are usual in prose, as numbers are
    may_be_null: bool = False


class _Candidate(NamedTuple):
    tree: Tree
    start: int
    end: int


def fold(name: str) -> str:
    return name.replace("_", "").replace("-", "").replace(" ", "").casefold()


def locate(answer: str, wanted: Wanted) -> Tree:
    """Raises `Misfit` unless the answer gives exactly one value."""
    text = answer.strip().removeprefix("\ufeff").strip()
    if (plain := loose_json.read_plain(text, 0)) and plain[1] == len(text):
        return plain[0]
    narrow = loose_json.narrowed(text)
    if not plain and narrow.startswith(("{", "[", '"', "'")):
        try:
            tree, end = loose_json.read(text, 0, narrow)
            if end == len(text):
                return tree
        except loose_json.TwoReadings as doubt:
            raise Misfit(str(doubt)) from None
        except loose_json.Broken:
            pass
    words, trees = _Scan(text, narrow, wanted).run()
    places = [found.start() for found in re.finditer(prose.VALUE, words)]
    values = [_Candidate(tree, place, place + 1) for tree, place in zip(trees, places, strict=True)]
    rivals = _rivals(values, words, wanted) + _bare_words(words, wanted, is_styled="*" in text)
    if not rivals:
        raise Misfit("it holds no JSON of the form asked for" if words else "it is empty")
    if any(rival.tree != rivals[0].tree for rival in rivals):
        raise Misfit("it holds more than one value")
    if prose.disowns(words) or not any(_is_offered(rival, words, wanted) for rival in rivals[-_MOST_PLACES:]):
        raise Misfit("the words around the value leave in doubt whether it is the answer")
    if languages.says_more_than_a_lead_in(_around(rivals, words)):
        raise Misfit("the words around the value leave in doubt whether it is the answer: leave them out")
    return rivals[0].tree


def _around(rivals: list[_Candidate], words: str) -> str:
    """The prose, with a mark for each place of the answer and for no other value."""
    edges = [0, *sorted([edge for rival in rivals for edge in (rival.start, rival.end)]), len(words)]
    pieces = [words[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return prose.VALUE.join([piece.replace(prose.VALUE, " ") for piece in pieces])


class _Scan:
    """Splits an answer into its values, and its prose with a mark for each value. Reasoning is left out."""

    def __init__(self, written: str, narrow: str, wanted: Wanted) -> None:
        self.written = written
        self.text = narrow
        self.wanted = wanted
        self.plain_reads = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.pieces: list[str] = []
        self.trees: list[Tree] = []
        self.broken: str | None = None
        self.strays: list[tuple[int, bool]] = []  # for each open bracket of the prose: values before it, starts a line

    def run(self) -> tuple[str, list[Tree]]:
        text, at, landmark = self.text, 0, re.compile(_LANDMARK)
        while found := landmark.search(text, at):
            start = found.start(found.lastgroup or 0)
            self._keep(at, start)
            if found["opening"] or found["closing"]:
                at = self._tag(found)
            elif found["open"]:
                at = self._opening(start)
            elif found["close"]:
                at = self._closing(start)
            else:
                at = self._quote(start)
        self._keep(at, len(text))
        if any(starts_line and len(self.trees) > count for count, starts_line in self.strays):
            raise Misfit(self.broken or "the JSON ends before it is complete")
        if self.broken:
            raise Misfit(self.broken)
        return prose.tidy("".join(self.pieces)), self.trees

    def _keep(self, start: int, end: int) -> int:
        self.pieces.append(self.written[start:end].replace(prose.VALUE, "?"))
        return end

    def _found(self, tree: Tree, end: int) -> int:
        self.pieces.append(prose.VALUE)
        self.trees.append(tree)
        return end

    def _tag(self, tag: re.Match[str]) -> int:
        if tag["opening"]:
            if (end := reasoning.end_of(tag)) is None:
                raise Misfit("the reasoning never ends, so there is no answer")
            self.pieces.append("\n")
            return end
        # Some servers leave out the opening tag. After broken JSON, a tag inside a line may be part of its text.
        if not self.broken or self._starts_line(tag.start()) or self.text.startswith(("\n", "\r"), tag.end()):
            self._start_afresh()
        return tag.end()

    def _opening(self, start: int) -> int:
        text, starts_line = self.text, self._starts_line(start)
        ends_paragraph = not starts_line and re.match(r".[ \r]*\n[ \r]*\n", text[start : start + 12])
        is_quoted = start > 0 and text[start - 1] in "\"'" and text.startswith(text[start - 1], start + 1)
        if ends_paragraph or is_quoted or not compiled(_STARTS_JSON).match(text, start):
            self.strays.append((len(self.trees), starts_line))
            return self._keep(start, start + 1)
        aside = re.compile(_ASIDE).match(text, start)
        if not aside and self.plain_reads < _MOST_PLAIN_READS:
            self.plain_reads += 1
            if plain := loose_json.read_plain(self.written, start):
                return self._found(*plain)
        try:
            return self._found(*loose_json.read(self.written, start, text))
        except loose_json.Broken as broken:
            if aside and broken.end < aside.end() and not self.wanted.is_list:  # such as `[2 of 3]`
                return self._keep(start, aside.end())
            self.broken = self.broken or str(broken)
            return broken.end

    def _closing(self, start: int) -> int:
        if self.strays and self.strays.pop()[0] < len(self.trees):
            self.broken = self.broken or "the value is inside brackets that are not valid JSON"
        return self._keep(start, start + 1)

    def _quote(self, start: int) -> int:
        """Text that fills its lines is a value. Any other quotation mark is prose."""
        try:
            tree, end = loose_json.read(self.written, start, self.text)
        except loose_json.Broken:
            return self._keep(start, start + 1)
        fills_line = re.compile(r"[ \t]*+(?:[\r\n]|\Z|```)").match(self.text, end)
        return self._found(tree, end) if fills_line else self._keep(start, start + 1)

    def _starts_line(self, place: int) -> bool:
        return self.text[max(0, place - 40) : place].rstrip(" \t")[-1:] in ("", "\n", "\r")


def _rivals(values: list[_Candidate], words: str, wanted: Wanted) -> list[_Candidate]:
    """Leaves out what the prose only mentions: a citation, or an object that has nothing to do with the type."""
    rivals: list[_Candidate] = []
    for value in reversed(values):
        tree = value.tree
        if type(tree) is dict and wanted.keys is not None:
            mentioned = wanted.keys.isdisjoint(map(fold, tree))
        elif type(tree) is list and wanted.is_list:
            mentioned = _is_citation(tree) and (bool(rivals) or not wanted.of_numbers)
        else:
            mentioned = type(tree) is list and not any(type(item) in (dict, list) for item in tree)
        if not mentioned or prose.stands_alone(words, value.start, value.end):
            rivals.append(value)
    return rivals[::-1]


def _bare_words(words: str, wanted: Wanted, is_styled: bool) -> list[_Candidate]:
    """Numbers, names and the like that are alone on a line or are introduced."""
    if wanted.word is None and not wanted.may_be_null:
        return []
    candidates = []
    for found in re.finditer(f"{_WORD_ALONE}|{_WORD_INTRODUCED}", words, re.MULTILINE):
        group = found.lastindex or 0
        word, tree = found[group], _tree_of(found[group])
        looks_right = wanted.word is not None and re.search(wanted.word, word, re.IGNORECASE) is not None
        if looks_right and not wanted.common_word and type(tree) is not str:  # a variant named `None` or `True`
            if tree is None and wanted.may_be_null and word != "null":
                raise Misfit(f'`{word}` could be `null` or `"{word}"`')
            tree = None if tree is None and wanted.may_be_null else word
        is_whole_answer = wanted.word is not None and len(found[0]) == len(words)
        if looks_right and (is_styled or not is_whole_answer) and re.fullmatch(GROUPED_OR_DECIMAL, word):
            tree = word  # prose is not JSON, so this has the two readings of a number in quotes
        if prose.VALUE not in word and (wanted.may_be_null if tree is None else looks_right or is_whole_answer):
            candidates.append(_Candidate(tree, *found.span(group)))
    return candidates


def _tree_of(word: str) -> Tree:
    if re.fullmatch(NUMBER, word):
        return Number(word)
    if word.capitalize() in ("True", "False", "Null") or word == "None":
        return loose_json.WORDS.get(word.lower())
    return word[1:-1] if len(word) > 2 and word[0] == word[-1] and word[0] in "\"'" else word


def _is_citation(tree: Tree) -> bool:
    return type(tree) is list and len(tree) == 1 and type(tree[0]) is Number


def _is_offered(candidate: _Candidate, words: str, wanted: Wanted) -> bool:
    tree, start, end = candidate
    if type(tree) in (dict, list):
        return prose.offers(words, start, end, may_run_on=type(tree) is dict, needs_label=_is_citation(tree))
    if type(tree) is Number and prose.admits_defeat(words):
        return False
    others = words[end:] if prose.stands_alone(words, start, end) else f"{words[:start]} {words[end:]}"
    if wanted.word and any(word != str(tree) for word in re.findall(wanted.word, others)):
        return False
    return prose.offers(words, start, end, may_run_on=False, needs_label=wanted.common_word or tree is None)
