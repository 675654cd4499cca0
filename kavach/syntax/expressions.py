"""Builds expressions, statements, patterns and types: one method for each rule of `grammar.lark`.

A method gets the span of the whole rule and then the symbols that the grammar keeps.
"""

from typing import Literal, TypeVar

from kavach.light_dataclass import light_dataclass
from kavach.syntax import ast
from kavach.syntax.report import Report
from kavach.syntax.source import Span
from kavach.syntax.tokens import Token

T = TypeVar("T")
Outcome = tuple[ast.TypeExpr | None, ast.TypeExpr | None]  # `-> T` and `! E`
Mark = Token | None  # a token that says nothing more than the rule does


@light_dataclass
class _Parentheses:
    """What may become a group, a tuple or a lambda's parameters."""

    items: list[ast.Expr | tuple[ast.Name, ast.TypeExpr]]


def _is_code_between_braces(text: ast.Text) -> bool:
    """`"{" + name + "}"` is valid, and is one text that interpolates `" + name + "`."""
    source, start, end = text.span
    touches = source.text[start - 1] == "{" and source.text[end] == "}"
    return touches and source.text.startswith(("+", " +", ",", ")", " =>"), start + 1) and end - start > 3


class ExpressionBuilder:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.source = report.source

    def _span(self, token: Token) -> Span:
        return Span(self.source, token.start, token.end)

    def _name(self, token: Token) -> ast.Name:
        return ast.Name(Span(self.source, token.start, token.end), token.value)

    def _refuse(self, place: Span | Token, message: str, hint: str | None = None) -> None:
        """Reports something that the tree can do without."""
        self.report.repaired(place.start, place.end, message, hint)

    def _give_up(self, place: Span | Token, message: str, hint: str | None = None) -> None:
        """Reports something that leaves the tree unfit for checking."""
        self.report.broken(place.start, place.end, message, hint)

    # Lists

    def same(self, span: Span, value: T, _: Mark = None) -> T:
        return value

    def second(self, span: Span, _: Mark, value: T) -> T:
        return value

    def pair(self, span: Span, first: object, second: object) -> tuple[object, object]:
        return first, second

    def inner(self, span: Span, items: list[T] | None) -> list[T]:
        return items or []

    def empty(self, span: Span) -> list[object]:
        return []

    def first(self, span: Span, item: T) -> list[T]:
        return [item]

    def more(self, span: Span, items: list[T], *added: T) -> list[T]:
        items.extend(added)
        return items

    def joined(self, span: Span, items: list[T], _: Mark, item: T) -> list[T]:
        items.append(item)
        return items

    def ended(self, span: Span, items: list[T], item: T, _: Mark) -> list[T]:
        items.append(item)
        return items

    def last(self, span: Span, items: list[T], item: T | None) -> list[T]:
        if item is not None:
            items.append(item)
        return items

    def name(self, span: Span, token: Token) -> ast.Name:
        return ast.Name(span, token.value)

    # Types

    def named_type(self, span: Span, path: list[ast.Name], args: list[ast.TypeExpr] | None) -> ast.NamedType:
        return ast.NamedType(span, path, args or [])

    def optional_type(self, span: Span, inner: ast.TypeExpr) -> ast.OptionalType:
        return ast.OptionalType(span, inner)

    def list_type(self, span: Span, item: ast.TypeExpr) -> ast.ListType:
        return ast.ListType(span, item)

    def map_type(self, span: Span, key: ast.TypeExpr, value: ast.TypeExpr) -> ast.MapType:
        return ast.MapType(span, key, value)

    def tuple_type(self, span: Span, items: list[ast.TypeExpr]) -> ast.TypeExpr:
        return items[0] if len(items) == 1 else ast.TupleType(span, items)

    def function_type(self, span: Span, params: list[ast.TypeExpr], outcome: Outcome) -> ast.FunctionType:
        return ast.FunctionType(span, params, *outcome)

    def open_outcome(self, span: Span, result: ast.TypeExpr | None) -> Outcome:
        return result, None

    def closed_outcome(self, span: Span, result: ast.TypeExpr | None, error: ast.TypeExpr) -> Outcome:
        return result, error

    # Statements

    def block(self, span: Span, statements: list[ast.Statement]) -> ast.Block:
        return ast.Block(span, statements)

    def let(
        self, span: Span, word: Token, target: ast.Pattern, declared: ast.TypeExpr | None, value: ast.Expr
    ) -> ast.Let:
        return ast.Let(span, word.kind == "let", target, declared, value)

    def assign(self, span: Span, target: ast.Expr, operator: Token, value: ast.Expr) -> ast.Assign:
        return ast.Assign(span, target, operator.kind[:-1] or None, value)

    def label(self, span: Span, name: Token) -> ast.Name:
        return self._name(name)

    def for_loop(
        self, span: Span, label: ast.Name | None, target: ast.Pattern, items: ast.Expr, body: ast.Block
    ) -> ast.For:
        return ast.For(span, label, target, items, body)

    def while_loop(
        self, span: Span, label: ast.Name | None, binding: ast.Pattern | None, condition: ast.Expr, body: ast.Block
    ) -> ast.While:
        return ast.While(span, label, binding, condition, body)

    def assertion(self, span: Span, condition: ast.Expr, message: ast.Expr | None = None) -> ast.Assert:
        return ast.Assert(span, condition, message)

    # Operators

    def lambda_(self, span: Span, head: Token | _Parentheses, body: ast.Expr) -> ast.Lambda:
        if isinstance(head, Token):
            return ast.Lambda(span, [(self._name(head), None)], body)
        params: list[tuple[ast.Name, ast.TypeExpr | None]] = []
        for item in head.items:
            if isinstance(item, tuple):
                params.append(item)
            elif isinstance(item, ast.Variable) and item.name != "self":
                params.append((ast.Name(item.span, item.name), None))
            else:
                hint = "to take a tuple apart, name it and then write `const (a, b) = pair`"
                self._give_up(item.span, "a lambda's parameter must be a name", hint)
        return ast.Lambda(span, params, body)

    def catch(self, span: Span, operand: ast.Expr, fallback: ast.Expr) -> ast.Catch:
        if not isinstance(fallback, ast.Lambda):
            return ast.Catch(span, operand, None, fallback)
        if [declared for _, declared in fallback.params] != [None]:
            self._give_up(fallback.span, "`catch` takes one name for the error, with no type", "write `catch e => …`")
            return ast.Catch(span, operand, None, fallback)
        return ast.Catch(span, operand, fallback.params[0][0], fallback.body)

    def return_value(self, span: Span, _: Mark, value: ast.Expr | None = None) -> ast.Return:
        return ast.Return(span, value)

    def fail(self, span: Span, _: Mark, error: ast.Expr) -> ast.Fail:
        return ast.Fail(span, error)

    def jump(self, span: Span, word: Token, label: ast.Name | None) -> ast.Jump:
        return ast.Jump(span, "break" if word.kind == "break" else "continue", label)

    def context(self, span: Span, operand: ast.Expr, _line: Mark, text: ast.Expr) -> ast.Context:
        return ast.Context(span, operand, text)

    def within(self, span: Span, operand: ast.Expr, _line: Mark, limit: ast.Expr) -> ast.Within:
        return ast.Within(span, operand, limit)

    def binary(self, span: Span, left: ast.Expr, operator: Token, right: ast.Expr) -> ast.Binary:
        return ast.Binary(span, operator.kind, left, right)

    def compare(self, span: Span, left: ast.Expr, operator: Token, right: ast.Expr) -> ast.Compare:
        return ast.Compare(span, [left, right], [operator.kind])

    def compare_more(self, span: Span, chain: ast.Compare, operator: Token, right: ast.Expr) -> ast.Compare:
        if chain.ops == ["<"] and self.source.text.startswith(">.", operator.start):
            hint = "leave them out and give the result a type, as in `const s: Set<Int> = Set.of()`"
            self._give_up(span, "type arguments go only right before a call's `(`", hint)
        chain.span = span
        chain.operands.append(right)
        chain.ops.append(operator.kind)
        return chain

    def unary(self, span: Span, operator: Token, operand: ast.Expr) -> ast.Unary:
        op: Literal["-", "not"] = "-" if operator.kind == "-" else "not"
        return ast.Unary(span, op, operand)

    def attempt(self, span: Span, operand: ast.Expr) -> ast.Try:
        return ast.Try(span, operand)

    def spawn(self, span: Span, operand: ast.Expr) -> ast.Spawn:
        return ast.Spawn(span, operand)

    # Chains

    def member(self, span: Span, target: ast.Expr, dot: Token, name: Token) -> ast.Member:
        return ast.Member(span, target, self._name(name), dot.kind == "?.")

    def subject_member(self, span: Span, dot: Token, name: Token) -> ast.Member:
        return self.member(span, ast.Subject(self._span(dot)), dot, name)

    def call(
        self, span: Span, callee: ast.Expr, _: Mark, type_args: list[ast.TypeExpr] | None, args: list[ast.Argument]
    ) -> ast.Call:
        return ast.Call(span, callee, type_args or [], args)

    def argument(self, span: Span, value: ast.Expr) -> ast.Argument:
        return ast.Argument(span, None, value)

    def named_argument(self, span: Span, name: Token, value: ast.Expr) -> ast.Argument:
        return ast.Argument(span, self._name(name), value)

    def index(self, span: Span, target: ast.Expr, index: ast.Expr) -> ast.Index:
        return ast.Index(span, target, index)

    def with_changes(self, span: Span, target: ast.Expr, changes: list[ast.Argument]) -> ast.With:
        return ast.With(span, target, changes)

    # Operands

    def variable(self, span: Span, name: Token) -> ast.Variable:
        return ast.Variable(span, name.value)

    def number(self, span: Span, token: Token) -> ast.Number:
        return ast.Number(span, token.value, token.value.isdigit())

    def char(self, span: Span, token: Token) -> ast.Char:
        return ast.Char(span, token.value)

    def boolean(self, span: Span, token: Token) -> ast.Bool:
        return ast.Bool(span, token.kind == "true")

    def nothing(self, span: Span, _: Mark) -> ast.Nothing:
        return ast.Nothing(span)

    def invalid(self, span: Span, _: Mark) -> ast.Invalid:
        return ast.Invalid(span)

    def text(self, span: Span, token: Token) -> ast.Text:
        return ast.Text(span, [token.value])

    def interpolated(self, span: Span, head: Token, middle: list[ast.Expr | Token], tail: Token) -> ast.Text:
        for part in middle:
            if isinstance(part, ast.Text) and _is_code_between_braces(part):
                message = 'this is text inside an interpolation, because `"{"` does not end at its second quote'
                self.report.warn(part.span, message, 'for a brace by itself write `"\\{"`')
        parts = [part.value if isinstance(part, Token) else part for part in [head, *middle, tail]]
        return ast.Text(span, [part for part in parts if part != ""])

    def parentheses(self, span: Span, items: list[ast.Expr | tuple[ast.Name, ast.TypeExpr]]) -> _Parentheses:
        return _Parentheses(items)

    def typed_name(self, span: Span, name: Token, declared: ast.TypeExpr) -> tuple[ast.Name, ast.TypeExpr]:
        return self._name(name), declared

    def group(self, span: Span, written: _Parentheses) -> ast.Expr:
        items = [item for item in written.items if not isinstance(item, tuple)]
        if len(items) < len(written.items):
            hint = "declare a `type` and put its name before the `(`; a lambda needs `=>` after the `)`"
            self._give_up(span, "Kavach has no anonymous records, and a tuple's items have no names", hint)
            return ast.Invalid(span)
        return ast.Group(span, items[0]) if len(items) == 1 else ast.TupleOf(span, items)

    def list_of(self, span: Span, _open: Mark, items: list[ast.Expr] | None, _close: Mark) -> ast.ListOf:
        return ast.ListOf(span, items or [])

    def map_of(self, span: Span, _open: Mark, entries: list[tuple[ast.Expr, ast.Expr]], _close: Mark) -> ast.MapOf:
        return ast.MapOf(span, entries)

    def empty_map(self, span: Span, *_: Mark) -> ast.MapOf:
        return ast.MapOf(span, [])

    def conditional(
        self, span: Span, binding: ast.Pattern | None, condition: ast.Expr, then: ast.Block, otherwise: ast.Expr | None
    ) -> ast.If:
        return ast.If(span, binding, condition, then, otherwise)

    def match(self, span: Span, _: Mark, subject: ast.Expr, arms: list[ast.Arm]) -> ast.Match:
        return ast.Match(span, subject, arms)

    def arm(self, span: Span, pattern: ast.Pattern, guard: ast.Expr | None, body: ast.Statement) -> ast.Arm:
        return ast.Arm(span, pattern, guard, body if isinstance(body, ast.Expr) else ast.Block(body.span, [body]))

    # Patterns

    def either(self, span: Span, left: ast.Pattern, right: ast.Pattern) -> ast.EitherPattern:
        return ast.EitherPattern(span, [left, right])

    def either_more(self, span: Span, either: ast.EitherPattern, right: ast.Pattern) -> ast.EitherPattern:
        either.span = span
        either.options.append(right)
        return either

    def path_pattern(
        self, span: Span, path: list[ast.Name], fields: list[tuple[ast.Name | None, ast.Pattern]] | None
    ) -> ast.Pattern:
        if len(path) == 1 and fields is None:
            return ast.NamePattern(span, path[0].text)
        return ast.VariantPattern(span, path, fields)

    def literal_pattern(
        self, span: Span, value: ast.Number | ast.Text | ast.Char | ast.Bool | ast.Nothing
    ) -> ast.LiteralPattern:
        return ast.LiteralPattern(span, value)

    def range_pattern(
        self, span: Span, low: ast.Number | ast.Char, dots: Token, high: ast.Number | ast.Char
    ) -> ast.RangePattern:
        return ast.RangePattern(span, low, high, dots.kind == "..=")

    def tuple_pattern(self, span: Span, items: list[ast.Pattern]) -> ast.Pattern:
        return items[0] if len(items) == 1 else ast.TuplePattern(span, items)

    def negative(self, span: Span, token: Token) -> ast.Number:
        return ast.Number(span, "-" + token.value, token.value.isdigit())
