"""Turns a statement into the text and values that SQLite is given.

SQLite has no decimal type, so where amounts may be involved the text is changed in three ways:

- `+ - * /`, `sum`, `total` and `avg` become calls of `sqlite_numbers`.
- A `Decimal` that is stored as it is goes as text, with all its digits. Anywhere else it is cast to a number, which
  also makes SQLite compare a text column with it as a number.
- A column that fills a `Decimal` is put in order as a number, even if it holds text.

This needs no grammar of statements, only of operands: the tokens between them are copied as they are.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from kavach.check.sql_text import Dialect, Token, tokens_of
from kavach.data.scalars import fold
from kavach.natives.sql.sqlite_numbers import fits, too_long
from kavach.natives.sql.work import Statement, Trouble

COMPUTE, SUM, AVERAGE, ORDER = "kavach_compute", "kavach_sum", "kavach_avg", "kavach_amounts"
RETURNED = "kavach_returned"  # the column between a changed row and what the statement itself is `returning`

_APART = "\f"  # white space that keeps a new name from the word before it, and that can be told again
_DEEPEST = 100
_CHANGING = ("insert", "replace", "update", "delete", "with")
_BEFORE_OPERANDS = {"select", "distinct", "all", "from", "where", "on", "having", "by", "limit", "offset", "returning"}
_BEFORE_OPERANDS |= {"set", "values", "when", "then", "else", "and", "or", "not", "is", "in", "between"}
_BEFORE_OPERANDS |= {"like", "glob", "regexp", "escape"}
_TIGHT = ("||", "->", "->>")
_COMPARING = ("<", "<=", ">", ">=", "=", "==", "!=", "<>", "between")
_AGGREGATES = {"sum": SUM, "total": SUM, "avg": AVERAGE}
_NOTHING = Token("", "")


class _Group(NamedTuple):
    """What stands between brackets, or between `case` and `end`."""

    opening: Token
    items: list["Token | _Group"]
    closing: Token
    kind: str = "group"
    word: str = ""

    @property
    def gap(self) -> str:
        return self.opening.gap


_Items = Sequence[Token | _Group]


def _nested(tokens: Iterator[Token], closer: str = "", depth: int = 0) -> tuple[list[Token | _Group], Token]:
    if depth > _DEEPEST:
        raise Trouble("Failed", f"the statement is nested more than {_DEEPEST} deep")
    items: list[Token | _Group] = []
    for token in tokens:
        if closer and token.word == closer:
            return items, token
        inner = {"(": ")", "case": "end"}.get(token.word)
        items.append(_Group(token, *_nested(tokens, inner, depth + 1)) if inner else token)
    return items, _NOTHING


def _at(items: _Items, index: int) -> Token | _Group:
    return items[index] if 0 <= index < len(items) else _NOTHING


def _written(items: _Items) -> str:
    parts = [[i] if isinstance(i, Token) else [i.opening, Token("", _written(i.items)), i.closing] for i in items]
    return "".join([token.gap + token.text for part in parts for token in part])


def _slot(token: Token, role: str) -> str:
    """Stands for a parameter until its value is known. No statement has a NUL."""
    return f"{token.gap}\0{role}{token.text}\0"


class _Rewriter:
    def __init__(self, computes: bool, amounts: frozenset[str] | None) -> None:
        self._computes = computes
        self._is_for_decimal = amounts is not None
        self._amounts = amounts or frozenset()
        self.originals: dict[str, str] = {}  # for the name of a column that has no `as`

    def text(self, items: _Items, inside: str = "", is_top: bool = False) -> str:
        """`inside` is the word before their brackets, or "stored" for a row of an insert."""
        parts, at, clause = [], 0, ""
        while at < len(items):
            item, before = items[at], _at(items, at - 1).word
            end = self._chain_end(items, at)
            after = _at(items, max(end, at + 1)).word
            if item.word in ("set", "values", "by", "select", "from", "where", "on", "limit"):
                clause = f"{before} by" if item.word == "by" else item.word
            is_stored = (inside == "stored" and before in ("", ",") and after in ("", ",")) or (
                is_top and clause == "set" and before == "=" and after in ("", ",", "where", "from", "on", "returning")
            )
            if isinstance(item, _Group) and end == at + 1:
                is_row = is_top and clause == "values" and _at(items, 0).word in ("insert", "replace")
                parts.append(self._group(item, "stored" if is_row else before))
            elif isinstance(item, Token) and item.kind == "param" and end == at + 1:
                role = "list" if inside == "in" and len(items) == 1 else "stored" if is_stored else "plain"
                parts.append(f" ({_slot(item, 'list')})" if before == "in" else _slot(item, role))
            elif end > at:
                parts.append(self._chain(items[at:end], is_whole=before not in ("*", "/", "%", *_TIGHT)))
                is_compared = (before in _COMPARING or after in _COMPARING) and clause != "set"
                is_compared &= item.word not in ("rows", "range", "groups")  # which begin a window's frame
                is_ordered = clause == "order by" and before in ("by", ",")
                if (is_compared or is_ordered or inside in ("min", "max")) and self._is_amount(items[at:end]):
                    parts.append(f" collate {ORDER}")
            else:
                parts.append(_written([item]) + f" *, null as {RETURNED}," * (is_top and item.word == "returning"))
            at = max(end, at + 1)
        return "".join(parts)

    def _is_amount(self, items: _Items) -> bool:
        last, is_name = items[-1], all(dot.word == "." for dot in items[1::2])
        return is_name and isinstance(last, Token) and fold(last.text.strip('"`[]')) in self._amounts

    def _group(self, group: _Group, inside: str) -> str:
        return _written([group.opening]) + self.text(group.items, inside) + _written([group.closing])

    def _chain_end(self, items: _Items, at: int) -> int:
        """Past the operands from here that arithmetic joins. It is `at` if none begins here."""
        end = self._operand_end(items, at)
        while end > at and _at(items, end).word in ("+", "-", "*", "/", "%"):
            if (further := self._operand_end(items, end + 1)) == end + 1:
                break
            end = further
        return end

    def _operand_end(self, items: _Items, start: int) -> int:
        """An operand takes in all that binds tighter than `*`."""
        at = end = start
        while True:
            while _at(items, at).word in ("+", "-", "~"):
                at += 1
            first = _at(items, at)
            if first.kind in ("mark", "") or first.word in _BEFORE_OPERANDS:
                return end
            at += 1
            while _at(items, at).word == ".":
                at += 2
            if first.kind == "word" and _at(items, at).kind == "group":
                at = _call_end(items, at)
            while _at(items, at).word == "collate":
                at += 2
            end = min(at, len(items))
            if _at(items, at).word not in _TIGHT:
                return end
            at += 1

    def _chain(self, items: _Items, is_whole: bool) -> str:
        operands, operators, at = [], [], 0
        while at < len(items):
            end = self._operand_end(items, at)
            operands.append(items[at:end])
            operators.append(_at(items, end))
            at = end + 1
        if len(operands) == 1 or not (self._computes and is_whole):
            text = "".join([self._operand(each) + _written([op]) for each, op in zip(operands, operators, strict=True)])
        else:
            text = f"{items[0].gap}{_APART}{self._computed(operands, [each.word for each in operators])}"
        if text.strip() != (original := _written(items).strip()) and "\0" not in text:
            self.originals[text.strip()] = original
        return text

    def _computed(self, operands: list[_Items], operators: list[str]) -> str:
        def applied(operator: str, left: str, right: str) -> str:
            if operator == "%":
                return f"({left} % {right})"
            return f"{COMPUTE}('{operator}', {left}, {right}, {int(self._is_for_decimal)})"

        first, *others = [
            _slot(each[0], "operand")
            if len(each) == 1 and isinstance(each[0], Token) and each[0].kind == "param"
            else self._operand(each)
            for each in operands
        ]
        terms = [("", first)]
        for operator, operand in zip(operators, others, strict=False):
            if operator in "+-":
                terms.append((operator, operand))
            else:
                terms[-1] = terms[-1][0], applied(operator, terms[-1][1], operand)
        total = terms[0][1]
        for operator, term in terms[1:]:
            total = applied(operator, total, term)
        return total

    def _operand(self, items: _Items) -> str:
        parts, at = [], 0
        while at < len(items):
            item, end = items[at], at + 1
            if isinstance(item, _Group):
                parts.append(self._group(item, _at(items, at - 1).word))
            elif self._computes and item.word in _AGGREGATES and isinstance(values := _at(items, end), _Group):
                end = _call_end(items, end)
                parts.append(item.gap + _APART + self._aggregate(item.word, values.items, items[at + 2 : end]))
            else:
                parts.append(_slot(item, "plain") if item.kind == "param" else item.gap + item.text)
            at = end
        return "".join(parts)

    def _aggregate(self, name: str, values: _Items, clauses: _Items) -> str:
        which = _at(values, 0).word if _at(values, 0).word in ("distinct", "all") else ""
        listed = f"group_concat({which} quote({self.text(values[bool(which) :])}))"
        call = f"{_AGGREGATES[name]}({listed}{self._operand(clauses)})"
        return f"ifnull({call}, 0.0)" if name == "total" else call


def _call_end(items: _Items, at: int) -> int:
    """Past the arguments that are here, and any `filter` and `over`."""
    at += 1
    at += 2 * (_at(items, at).word == "filter" and _at(items, at + 1).kind == "group")
    return at + 2 * (_at(items, at).word == "over")


@lru_cache(maxsize=256)
def _template(text: str, computes: bool, amounts: frozenset[str] | None) -> tuple[list[str], dict[str, str]]:
    """The text around its parameters, which are at the odd places; and what each changed expression was."""
    items, _ = _nested(iter(tokens_of(text, Dialect.SQLITE)))
    if items[0].word not in ("select", "values", *_CHANGING):  # a definition is stored, and others must understand it
        computes, amounts = False, None
    if amounts is not None:
        amounts |= _selected_amounts(items, amounts)
    rewriter = _Rewriter(computes, amounts)
    return rewriter.text(items, is_top=True).split("\0"), rewriter.originals


def _selected_amounts(items: _Items, amounts: frozenset[str]) -> set[str]:
    """The names in each selected expression that fills one of `amounts`, of which "" is the only column."""
    words = [item.word for item in items]
    start = words.index("select") + 1 if "select" in words else len(words)
    found: set[str] = set()
    names: list[str] = []
    for at, item in enumerate([*items[start:], Token("word", "from")], start):
        if _at(items, at - 1).word in ("over", "filter"):
            continue
        if item.word in (",", "from"):
            found.update(names if "" in amounts or (names and names[-1] in amounts) else ())
            if item.word == "from":
                break
            names = []
        for token in item.items if isinstance(item, _Group) else [item]:
            if isinstance(token, Token) and token.kind in ("word", "quoted"):
                names.append(fold(token.text.strip('"`[]')))
    return found


class Bound(NamedTuple):
    """A statement as SQLite takes it."""

    text: str
    values: list[Any]
    long_amounts: list[Decimal]  # that it stores, and only a text column can hold. It then gives back each whole row
    originals: dict[str, str]

    def column_name(self, name: str) -> str:
        """As it would have been for the statement that was written."""
        for changed in sorted(self.originals, key=len, reverse=True) if "kavach_" in name else ():
            name = name.replace(changed, self.originals[changed])
        return name.replace(_APART, "")


def bind(statement: Statement, computes: bool, amounts: frozenset[str] | None = None) -> Bound:
    """With `computes` or `amounts`, or a `Decimal` among its values, its arithmetic is exact."""
    statement.check(Dialect.SQLITE)
    if amounts is None and Decimal in map(type, statement.params.values()):
        amounts = frozenset()
    pieces, originals = _template(statement.text, computes or amounts is not None, amounts)
    bound, parts = Bound("", [], [], originals), pieces.copy()
    for at in range(1, len(parts), 2):
        role, _, name = parts[at].partition(":")
        parts[at] = _placed(name, statement.params[name], role, bound)
    if bound.long_amounts and all(token.word != "returning" for token in tokens_of(statement.text, Dialect.SQLITE)):
        parts.append(" returning *")
    return bound._replace(text="".join(parts))


def _placed(name: str, value: Any, role: str, bound: Bound) -> str:
    """Adds the value to `bound`, and gives the SQL that stands for it."""
    if isinstance(value, list):
        if role != "list":
            raise Trouble("Failed", f"`:{name}` is a list, which SQLite takes only as `in (:{name})`")
        items = [_placed(name, item, "plain", bound) for item in value]
        if Decimal in map(type, value):  # the items of a plain list would lose their cast
            return f"select cast(column1 as numeric) from (values ({'), ('.join(items)}))"
        return ", ".join(items)
    if isinstance(value, Decimal):
        if role == "stored":
            bound.long_amounts.extend([] if fits(value) else [value])
        elif role != "operand" and not fits(value):
            raise Trouble("Failed", f"`:{name}` cannot be compared or computed with: {too_long(value)}")
        text = f"{value:f}"
        bound.values.append(f"{text}.0" if role == "operand" and "." not in text else text)
        return {"stored": "?", "operand": "?", "list": "select cast(? as numeric)"}.get(role, "cast(? as numeric)")
    if isinstance(value, datetime):  # as SQLite's own functions write one, so that the two compare
        value = value.replace(tzinfo=None).isoformat(" ", "milliseconds" if value.microsecond else "seconds")
    elif value != value:
        raise Trouble("Failed", f"`:{name}` is NaN, which SQLite would take for NULL")
    bound.values.append(value.isoformat() if isinstance(value, date) else value)
    return "?"
