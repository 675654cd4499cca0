"""Turns a statement into the text and values that SQLite is given.

SQLite has no decimal type, so where amounts may be involved the text is changed in three ways:

- `+ - * /`, `sum`, `total`, `avg` and `round` become calls of `sqlite_numbers`.
- A `Decimal` that is stored as it is goes as text, with all its digits. Anywhere else it is cast to a number, which
  also makes SQLite compare a text column with it as a number.
- A text column is put in order as a number if its values reach a `Decimal`, or if it is compared with a number.

A view that would be changed in those ways is put before the statement, as a `with` of the same name. Only what is
not changed can use an index, so the schema is asked which columns hold text and which expressions are indexed.

This needs no grammar of statements, only of operands: the tokens between them are copied as they are.
"""

from datetime import date, datetime
from decimal import Decimal
from itertools import takewhile
from typing import Any, NamedTuple

from kavach.check.sql_text import Dialect, Token, tokens_of
from kavach.natives.sql.sqlite_numbers import fits, too_long
from kavach.natives.sql.sqlite_schema import Holds, Relation, Schema, columns_holding
from kavach.natives.sql.sqlite_tree import (
    Flow,
    Group,
    Items,
    carried,
    column_in,
    flat,
    flows,
    item_at,
    name_of,
    parsed,
    reached,
    spelling,
    written,
)
from kavach.natives.sql.work import Statement, Trouble

COMPUTE, SUM, AVERAGE, ROUND = "kavach_compute", "kavach_sum", "kavach_avg", "kavach_round"
ORDER, AGAINST_NUMBER = "kavach_amounts", "kavach_against_number"
RETURNED = "kavach_returned"  # the column between a changed row and what the statement itself is `returning`

_APART = "\f"  # white space that keeps a new name from the word before it, and that can be told again
_MOST_TEMPLATES = 256
_CHANGING = ("insert", "replace", "update", "delete", "with")
_BEFORE_OPERANDS = {"select", "distinct", "all", "from", "where", "on", "having", "by", "limit", "offset", "returning"}
_BEFORE_OPERANDS |= {"set", "values", "when", "then", "else", "and", "or", "not", "is", "in", "between"}
_BEFORE_OPERANDS |= {"like", "glob", "regexp", "escape"}
_TIGHT = ("||", "->", "->>")
_RANGES = ("<", "<=", ">", ">=", "between")
_COMPARING = (*_RANGES, "=", "==", "!=", "<>")
_AGGREGATES = {"sum": SUM, "total": SUM, "avg": AVERAGE}
_GIVING_FLOATS = {"julianday", "sqrt", "exp", "ln", "log", "log2", "log10", "pi", "radians", "degrees"}
_GIVING_FLOATS |= {"sin", "cos", "tan", "asin", "acos", "atan", "atan2"}


def _slot(token: Token, role: str) -> str:
    """Stands for a parameter until its value is known. No statement has a NUL."""
    return f"{token.gap}\0{role}{token.text}\0"


class _Purpose(NamedTuple):
    """All that the change of a statement depends on, beside its text and the schema."""

    computes: bool
    amounts: frozenset[str] | None  # as in a `Query`. It is empty if a `Decimal` only goes in
    numbers: frozenset[str]  # the parameters that are an `Int` or a `Float`


class _Rewriter:
    def __init__(self, purpose: _Purpose, relations: list[Relation], links: list[Flow]) -> None:
        self._computes, self._is_for_decimal = purpose.computes, purpose.amounts is not None
        self._number_params = {f":{name}" for name in purpose.numbers}
        self._indexes = "".join([each.indexes for each in relations])
        self._amounts = reached(purpose.amounts or (), links, is_both_ways=True) - {""}
        self._texts = reached(columns_holding(relations, Holds.TEXT), links)
        self._declared_amounts = reached(columns_holding(relations, Holds.AMOUNT), links)
        self._fractions = columns_holding(relations, Holds.AMOUNT, Holds.OTHER_NUMBER, Holds.ANYTHING)
        maybe_texts = reached(columns_holding(relations, Holds.TEXT, Holds.ANYTHING), links)
        numbers = columns_holding(relations, Holds.WHOLE, Holds.AMOUNT, Holds.OTHER_NUMBER)
        self._text_amounts = self._amounts - (reached(numbers, links) - maybe_texts)
        others = reached(self._fractions | maybe_texts, links)
        self._counts = columns_holding(relations, Holds.WHOLE) - others - self._amounts
        self.originals: dict[str, str] = {}  # for the name of a column that has no `as`
        self.compared: set[tuple[str, str]] = set()  # a column, and a parameter that it is compared with

    def text(self, items: Items, inside: str = "", is_top: bool = False) -> str:
        """`inside` is the word before their brackets, or "stored" for a row of an insert."""
        parts, at, clause = [], 0, ""
        last: Items = ()
        is_compound = any(item.word in ("union", "except", "intersect") for item in items)
        while at < len(items):
            item, before = items[at], item_at(items, at - 1).word
            end = self._chain_end(items, at)
            after = item_at(items, max(end, at + 1)).word
            if item.word in ("set", "values", "by", "select", "from", "where", "on", "limit"):
                clause = f"{before} by" if item.word == "by" else item.word
            is_stored = (inside == "stored" and before in ("", ",") and after in ("", ",")) or (
                is_top and clause == "set" and before == "=" and after in ("", ",", "where", "from", "on", "returning")
            )
            if isinstance(item, Group) and end == at + 1:
                is_row = is_top and clause == "values" and item_at(items, 0).word in ("insert", "replace")
                parts.append(self._group(item, "stored" if is_row else before))
            elif isinstance(item, Token) and item.kind == "param" and end == at + 1:
                role = "list" if inside == "in" and len(items) == 1 else "stored" if is_stored else "plain"
                parts.append(f" ({_slot(item, 'list')})" if before == "in" else _slot(item, role))
            elif end > at:
                chain, is_ordered = items[at:end], clause == "order by" and before in ("by", ",")
                is_free = before not in ("*", "/", "%", *_TIGHT)  # or an operand before it was not understood
                is_key = inside == "conflict" or (is_ordered and after not in _COMPARING and not is_compound)
                parts.append(self._chain(chain, may_compute=is_free and not self._is_left_to_index(chain, is_key)))
                if item.word not in ("rows", "range", "groups"):  # which begin a window's frame
                    operator = end + (after == "not")
                    following = items[operator + 1 : self._chain_end(items, operator + 1)]
                    sides = [(before, last), (item_at(items, operator).word, following)] * (clause != "set")
                    parts.append(self._collation(column_in(chain), sides, is_ordered or inside in ("min", "max")))
            else:
                parts.append(written([item]) + f" *, null as {RETURNED}," * (is_top and item.word == "returning"))
            last = items[at:end] if end > at else last
            at = max(end, at + 1)
        return "".join(parts)

    def _collation(self, name: str, sides: list[tuple[str, Items]], is_ordered: bool) -> str:
        """For a column. `sides` are the operators before and after it, each with what stands beyond."""
        sides = [(operator, other) for operator, other in sides if name and other and operator in _COMPARING]
        self.compared |= {(name, written(each).strip()[1:]) for _, each in sides if each[0].kind == "param"}
        if name in self._text_amounts and (sides or is_ordered):
            return f" collate {ORDER}"
        if name in self._texts and any(operator in _RANGES and self._is_number(other) for operator, other in sides):
            return f" collate {AGAINST_NUMBER}"
        return ""

    def _is_number(self, items: Items) -> bool:
        first = items[0]
        is_plain = isinstance(first, Token) and (first.text in self._number_params or _is_numeral(first))
        return (is_plain and len(items) == 1) or first.word == "-" or self._operand_end(items, 0) < len(items)

    def _is_left_to_index(self, chain: Items, is_key: bool) -> bool:
        """Whether it is indexed, and floats do no harm: it has only whole numbers, or is only a key to order by."""
        if len(chain) < 3 or spelling(chain) not in self._indexes:
            return False
        has_point = any(_is_numeral(token) and not token.text.isdigit() for token in flat(chain))
        is_whole = not has_point and not carried(chain) & (self._fractions | self._texts)
        return is_key or (is_whole and not ("/" in spelling(chain) and self._needs_remainder(chain)))

    def _needs_remainder(self, items: Items) -> bool:
        """Whether dividing whole numbers there must not drop one, as they may be amounts."""
        names = carried(items)
        return bool(names & self._declared_amounts) or (self._is_for_decimal and not (names and names <= self._counts))

    def _group(self, group: Group, inside: str) -> str:
        return written([group.opening]) + self.text(group.items, inside) + written([group.closing])

    def _chain_end(self, items: Items, at: int) -> int:
        """Past the operands from here that arithmetic joins. It is `at` if none begins here."""
        end = self._operand_end(items, at)
        while end > at and item_at(items, end).word in ("+", "-", "*", "/", "%"):
            if (further := self._operand_end(items, end + 1)) == end + 1:
                break
            end = further
        return end

    def _operand_end(self, items: Items, start: int) -> int:
        """An operand takes in all that binds tighter than `*`."""
        at = end = start
        while True:
            while item_at(items, at).word in ("+", "-", "~"):
                at += 1
            first = item_at(items, at)
            if first.kind in ("mark", "") or first.word in _BEFORE_OPERANDS:
                return end
            at += 1
            while item_at(items, at).word == ".":
                at += 2
            if first.kind == "word" and item_at(items, at).kind == "group":
                at = _call_end(items, at)
            while item_at(items, at).word == "collate":
                at += 2
            end = min(at, len(items))
            if item_at(items, at).word not in _TIGHT:
                return end
            at += 1

    def _chain(self, items: Items, may_compute: bool) -> str:
        operands, operators, at = [], [], 0
        while at < len(items):
            end = self._operand_end(items, at)
            operands.append(items[at:end])
            operators.append(item_at(items, end))
            at = end + 1
        has_floats = any(len(each) > 1 and each[0].word in _GIVING_FLOATS for each in operands)
        if len(operands) == 1 or has_floats or not (self._computes and may_compute):
            text = "".join([self._operand(each) + written([op]) for each, op in zip(operands, operators, strict=True)])
        else:
            computed = self._computed(operands, [each.word for each in operators], self._needs_remainder(items))
            text = f"{items[0].gap}{_APART}{computed}"
        if text.strip() != (original := written(items).strip()) and "\0" not in text:
            self.originals[text.strip()] = original
        return text

    def _computed(self, operands: list[Items], operators: list[str], needs_remainder: bool) -> str:
        def applied(operator: str, left: str, right: str) -> str:
            if operator == "%":
                return f"({left} % {right})"
            return f"{COMPUTE}('{operator}', {left}, {right}, {int(needs_remainder)})"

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

    def _operand(self, items: Items) -> str:
        parts, at = [], 0
        while at < len(items):
            item, end = items[at], at + 1
            if isinstance(item, Group):
                parts.append(self._group(item, item_at(items, at - 1).word))
            elif self._computes and item.word in _AGGREGATES and isinstance(values := item_at(items, end), Group):
                end = _call_end(items, end)
                parts.append(item.gap + _APART + self._aggregate(item.word, values.items, items[at + 2 : end]))
            elif self._computes and item.word == "round" and (call := self._rounding(items[at : end + 1])):
                parts.append(call)
                end += 1
            else:
                parts.append(_slot(item, "plain") if item.kind == "param" else item.gap + item.text)
            at = end
        return "".join(parts)

    def _rounding(self, call: Items) -> str:
        """For `round(x, 2)`. Empty for any other call of it, and for one that is indexed."""
        values = call[-1].items if isinstance(call[-1], Group) else []
        places = written(values[-1:]).strip()
        if item_at(values, len(values) - 2).word != "," or not places.isdecimal() or spelling(call) in self._indexes:
            return ""
        return f"{written(call[:1])}({ROUND}({self.text(values)}), {places})"

    def _aggregate(self, name: str, values: Items, clauses: Items) -> str:
        which = item_at(values, 0).word if item_at(values, 0).word in ("distinct", "all") else ""
        listed = f"group_concat({which} quote({self.text(values[bool(which) :])}))"
        call = f"{_AGGREGATES[name]}({listed}{self._operand(clauses)})"
        return f"ifnull({call}, 0.0)" if name == "total" else call


def _is_numeral(token: Token) -> bool:
    return token.kind == "literal" and token.text[0] in "0123456789."


def _call_end(items: Items, at: int) -> int:
    """Past the arguments that are here, and any `filter` and `over`."""
    at += 1
    at += 2 * (item_at(items, at).word == "filter" and item_at(items, at + 1).kind == "group")
    return at + 2 * (item_at(items, at).word == "over")


class _Template(NamedTuple):
    """A changed statement that lacks only its values."""

    pieces: list[str]  # the text around its parameters, which are at the odd places
    originals: dict[str, str]  # what each changed expression was
    compared: set[tuple[str, str]]
    relations: list[Relation]


def _template(text: str, purpose: _Purpose, schema: Schema) -> _Template:
    items = parsed(text)
    if items[0].word in ("select", "values", *_CHANGING):
        relations = schema.named_in(items)
    else:  # a definition is stored, and others must understand it
        purpose, relations = _Purpose(False, None, frozenset()), []
    views = {f"{each.name}({', '.join(each.columns)})": each.select for each in relations if each.select}
    links = list(flows(items, [""]))
    for head, select in views.items():
        links += flows(parsed(f"{head} as ({written(select)})"))
    rewriter = _Rewriter(purpose, relations, links)
    changed = {head: rewriter.text(select) for head, select in views.items()}
    if changed == {head: written(select) for head, select in views.items()} or _hides_one(items, relations):
        text = rewriter.text(items, is_top=True)
    else:
        own = sum(item.word in ("with", "recursive") for item in items[:2])
        first = ", ".join([f"{head} as not materialized ({select})" for head, select in changed.items()])
        text = f"{written(items[:own]) or 'with'} {first}{',' * bool(own)} {rewriter.text(items[own:], is_top=True)}"
    return _Template(text.split("\0"), rewriter.originals, rewriter.compared, relations)


def _hides_one(items: Items, relations: list[Relation]) -> bool:
    """Whether its own `with` takes the name of a table or a view, which a view beside it would then misread."""
    names = {name_of(Token("quoted", each.name)) for each in relations}
    heads = takewhile(lambda item: item.word not in ("select", "values", *_CHANGING), items[1:])
    return items[0].word == "with" and any(name_of(item) in names for item in heads)


class Bound(NamedTuple):
    """A statement as SQLite takes it."""

    text: str
    values: list[Any]
    long_amounts: list[Decimal]  # that it stores, and only a text column can hold. It then gives back each whole row
    originals: dict[str, str]

    def column_name(self, name: str) -> str:
        """As it would have been for the statement that was written."""
        for changed in sorted(self.originals, key=len, reverse=True):
            name = name.replace(changed, self.originals[changed])
        return name.replace(_APART, "")


def bind(statement: Statement, schema: Schema, computes: bool, amounts: frozenset[str] | None = None) -> Bound:
    """With `computes` or `amounts`, or a `Decimal` among its values, its arithmetic is exact."""
    if amounts is None and Decimal in map(type, statement.params.values()):
        amounts = frozenset()
    numbers = frozenset([name for name, value in statement.params.items() if type(value) in (int, float)])
    key = statement.text, _Purpose(computes or amounts is not None, amounts, numbers)
    if key not in schema.templates:
        if len(schema.templates) >= _MOST_TEMPLATES:
            schema.templates.clear()
        schema.templates[key] = _template(*key, schema)
    template: _Template = schema.templates[key]
    for column, param in template.compared:
        if isinstance(statement.params.get(param), datetime):
            schema.check_moments(template.relations, column, param)
    bound, parts = Bound("", [], [], template.originals), template.pieces.copy()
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
