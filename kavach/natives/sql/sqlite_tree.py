"""A SQLite statement as a tree of brackets, and which of its names pass their values on to which.

It knows no scopes: a name stands for every column of that name in the statement.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from kavach.check.sql_text import Dialect, Token, tokens_of
from kavach.data.scalars import fold
from kavach.natives.sql.work import Trouble

_DEEPEST = 100
_NOTHING = Token("", "")
_AFTER_COLUMNS = ("from", "where", "group", "having", "order", "limit", "union", "except", "intersect")
_TESTING = {"<", "<=", ">", ">=", "=", "==", "!=", "<>", "between", "in", "is", "like", "glob"}
_PASSING_ON = {"min", "max", "sum", "total", "avg", "abs", "round", "cast", "coalesce", "ifnull", "nullif", "iif"}
_PASSING_ON |= {"lag", "lead", "first_value", "last_value", "nth_value"}


class Group(NamedTuple):
    """What stands between brackets, or between `case` and `end`."""

    opening: Token
    items: list["Token | Group"]
    closing: Token
    kind: str = "group"
    word: str = ""

    @property
    def gap(self) -> str:
        return self.opening.gap


Items = Sequence[Token | Group]
Flow = tuple[str, set[str]]  # a selected column's name, and the names whose values it may give


def parsed(text: str) -> Items:
    return _nested(iter(tokens_of(text, Dialect.SQLITE)))[0]


def _nested(tokens: Iterator[Token], closer: str = "", depth: int = 0) -> tuple[list[Token | Group], Token]:
    if depth > _DEEPEST:
        raise Trouble("Failed", f"the statement is nested more than {_DEEPEST} deep")
    items: list[Token | Group] = []
    for token in tokens:
        if closer and token.word == closer:
            return items, token
        inner = {"(": ")", "case": "end"}.get(token.word)
        items.append(Group(token, *_nested(tokens, inner, depth + 1)) if inner else token)
    return items, _NOTHING


def item_at(items: Items, index: int) -> Token | Group:
    return items[index] if 0 <= index < len(items) else _NOTHING


def flat(items: Items) -> Iterator[Token]:
    for item in items:
        if isinstance(item, Group):
            yield from (item.opening, *flat(item.items), item.closing)
        else:
            yield item


def written(items: Items) -> str:
    return "".join([token.gap + token.text for token in flat(items)])


def name_of(item: Token | Group) -> str:
    """The folded name that it is. Empty for anything else."""
    return fold(item.text.strip('"`[]')) if isinstance(item, Token) and item.kind in ("word", "quoted") else ""


def column_in(items: Items) -> str:
    """The folded name, if they are only `name` or `table.name`."""
    return name_of(items[-1]) if items and all(dot.word == "." for dot in items[1::2]) else ""


def spelling(items: Items) -> str:
    """A text that is the same for two expressions, whatever their spacing, quotes and tables' names."""
    tokens = list(flat(items))
    kept = [each for at, each in enumerate(tokens) if "." not in (each.word, item_at(tokens, at + 1).word)]
    return f" {' '.join([name_of(each) or each.text for each in kept])} "


def carried(items: Items) -> set[str]:
    """The names whose values an expression may give or compute with. Those in its conditions are left out."""
    names: set[str] = set()
    for at, item in enumerate(() if any(item.word in _TESTING for item in items) else items):
        before, after = item_at(items, at - 1), item_at(items, at + 1)
        if isinstance(item, Token):
            names.update([name_of(item)] * (after.word != "." and after.kind != "group"))
        elif item.opening.word == "case":
            parts = _split(item.items, ("when", "then", "else"))
            names.update(*[carried(part) for word, part in parts if word in ("then", "else")])
        elif selects := _selects(item.items):
            names.update(*[carried(column) for columns in selects for column in columns])
        elif before.kind != "word" or before.word in _PASSING_ON or before.word in ("distinct", "all"):
            names.update(*[carried(part) for _, part in _split(item.items, (",",))[before.word == "iif" :]])
    return names - {"", "as", "null", "distinct", "over", "filter"}


def _split(items: Items, words: Sequence[str]) -> list[tuple[str, Items]]:
    """Each part, with the word before it."""
    ends = [at for at, item in enumerate(items) if item.word in words]
    return [(item_at(items, a).word, items[a + 1 : b]) for a, b in zip([-1, *ends], [*ends, len(items)], strict=True)]


def _selects(items: Items) -> list[list[Items]]:
    """The columns of each `select` that is in no brackets."""
    lists = [part for word, part in _split(items, ("select", *_AFTER_COLUMNS)) if word == "select"]
    return [[column for _, column in _split(each, (",",)) if column] for each in lists]


def _own_name(column: Items) -> str:
    """That of a selected column or its alias. An expression with no alias has none."""
    before = item_at(column, len(column) - 2)
    return name_of(item_at(column, len(column) - 1)) if before.kind != "mark" or before.word == "." else ""


def flows(items: Items, given_names: Sequence[str] = ()) -> Iterator[Flow]:
    """For the columns of every `select`. `given_names` are those that the outer columns have by their places."""
    selects = _selects(items)
    has_places = all(column[-1].word != "*" for columns in selects for column in columns)
    by_place = zip_longest(*selects, fillvalue=()) if has_places else [(each,) for each in chain(*selects)]
    for place, columns in enumerate(by_place):
        sources = set[str]().union(*map(carried, columns))
        for name in [*given_names[place : place + has_places], *filter(None, map(_own_name, columns))]:
            yield name, sources
    for at, item in enumerate(items):
        if isinstance(item, Group):
            while item_at(items, at - 1).word in ("not", "materialized"):
                at -= 1
            head = item_at(items, at - 2) if item_at(items, at - 1).word == "as" else _NOTHING  # `with name(a, b) as`
            yield from flows(item.items, list(map(name_of, head.items[::2])) if isinstance(head, Group) else ())


def reached(names: Iterable[str], links: Sequence[Flow], is_both_ways: bool = False) -> set[str]:
    """Those names, and the ones that get their values. With `is_both_ways`, also the ones that give them."""
    found, size = set(names), -1
    while size < (size := len(found)):
        for name, sources in links:
            if is_both_ways and name in found:
                found |= sources
            elif name and sources & found:
                found.add(name)
    return found
