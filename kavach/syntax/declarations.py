"""Builds declarations: one method for each rule of `grammar.lark`, as in `expressions`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from kavach.syntax import ast
from kavach.syntax.expressions import ExpressionBuilder, Mark, Outcome
from kavach.syntax.report import Report
from kavach.syntax.source import Span
from kavach.syntax.tokens import Token

_CLAUSE_ORDER = ["uses", "require", "ensure", "example"]
_HANDLER_CLAUSES = {  # by the first word: the clause, and the hint for a second one
    "once": ("once by", "use a tuple as the key: `once by (a, b)`"),
    "in": ("in turn by", "use a tuple as the key: `in turn by (a, b)`"),
    "at": ("at", 'list the times in one, as in `"0 9,17 * * *"`, or write a handler for each'),
}
_BUILT_IN_TYPES = frozenset({"Int", "Float", "Decimal", "Bool", "Char", "String", "Bytes", "Duration", "Json"})
_MODIFIER_PLACES = {
    "pub": "a function, a type, a record's field, an interface, a capability, an agent or a top-level `const`",
    "secret": "a field or a parameter",
    "idempotent": "a capability's method or an `extern python` function",
}


class _Modifier(NamedTuple):
    word: str
    span: Span


class _Extern(NamedTuple):
    foreign: str | None


class _Clause(NamedTuple):
    word: Token
    value: list[ast.Use] | ast.Expr | ast.Example
    zone: ast.Expr | None = None  # of an `at`


class _Receiver(NamedTuple):
    form: Literal["self", "inout self"]
    span: Span


class _Setting(NamedTuple):
    word: Token
    value: ast.Expr


class DeclarationBuilder(ExpressionBuilder):
    def __init__(self, report: Report, docs: dict[int, list[Span]]) -> None:
        super().__init__(report)
        self.docs = docs

    def _doc(self, start: int) -> str:
        """The doc comment of what starts there."""
        lines = self.docs.get(start)
        if not lines:
            return ""
        text, first = self.source.text, lines[0]
        before = text[text.rfind("\n", 0, first.start) + 1 : first.start].rstrip()
        if before and not before.endswith(("(", "{", "=", "|", "*/")):
            hint = "move it to a line of its own above what it describes, or write `//`"
            self.report.warn(first, "this `///` documents what comes after it, not its own line", hint)
        return "\n".join(line.text[3:].removeprefix(" ").rstrip() for line in lines)

    def _modifiers(self, written: list[_Modifier] | None, *allowed: str) -> set[str]:
        found: set[str] = set()
        for modifier in written or ():
            word = modifier.word
            if word not in allowed:
                self._refuse(modifier.span, f"`{word}` cannot be used here", f"it marks {_MODIFIER_PLACES[word]}")
            elif word in found:
                self._refuse(modifier.span, f"`{word}` is written twice", "remove one")
            else:
                found.add(word)
        return found

    def modifier(self, span: Span, word: Token) -> _Modifier:
        return _Modifier(word.kind, span)

    def extern(self, span: Span, language: Token | None, target: Token | None) -> _Extern:
        hint = 'a Python function is declared as `extern python "module.function" fn …`'
        if language and language.value == "python":
            if not target:
                self._give_up(span, "`extern python` needs the name of a Python function", hint)
        elif language or target:
            self._give_up(span, "Kavach has no C interop: only Python can be called", hint)
        return _Extern(target.value if target else None)

    def marked_let(self, span: Span, modifiers: list[_Modifier], let: ast.Let) -> ast.Let:
        let.public = "pub" in self._modifiers(modifiers, *([] if let.mutable else ["pub"]))
        let.span = span
        return let

    def file(self, items: list[ast.Declaration | ast.Statement]) -> ast.File:
        file = ast.File(self.source, [], [])
        for item in items:
            if isinstance(item, ast.Function):
                self._need_bodies([item])
            elif isinstance(item, ast.Let) and not item.mutable:
                item.doc = self._doc(item.span.start)
            if isinstance(item, ast.Declaration):
                file.declarations.append(item)
            else:
                file.statements.append(item)
        return file

    # Imports

    def use(self, span: Span, path: list[ast.Name], alias: ast.Name | None) -> ast.Import:
        return ast.Import(span, path, alias, None)

    def use_names(self, span: Span, path: list[ast.Name], names: list[tuple[ast.Name, ast.Name | None]]) -> ast.Import:
        return ast.Import(span, path, None, names)

    # Functions

    def signature(
        self,
        span: Span,
        modifiers: list[_Modifier] | None,
        extern: _Extern | None,
        name: ast.Name,
        type_params: list[ast.TypeParameter] | None,
        params: list[ast.Field | _Receiver],
        outcome: Outcome,
        clauses: list[_Clause],
        is_handler: bool = False,
    ) -> ast.Function:
        marks = self._modifiers(modifiers, "pub", "idempotent")
        for param in params[1:]:
            if isinstance(param, _Receiver):
                self._give_up(param.span, "`self` must be the first parameter", "move it to the front")
        function = ast.Function(
            span,
            name,
            type_params or [],
            receiver=params[0].form if params and isinstance(params[0], _Receiver) else None,
            params=self._parameters([param for param in params if isinstance(param, ast.Field)]),
            result=outcome[0],
            error=outcome[1],
            uses=None,
            requires=[],
            ensures=[],
            examples=[],
            body=None,
            public="pub" in marks,
            doc=self._doc(span.start),
            extern=bool(extern),
            foreign=extern.foreign if extern else None,
            idempotent="idempotent" in marks,
        )
        self._check_order([clause.word for clause in clauses if clause.word.value in _CLAUSE_ORDER])
        for clause in clauses:
            self._add_clause(function, clause, is_handler)
        return function

    def _check_order(self, words: list[Token]) -> None:
        for before, word in pairwise(words):
            if _CLAUSE_ORDER.index(word.value) < _CLAUSE_ORDER.index(before.value):
                hint = "the order is `-> T`, `! E`, `uses`, `require`, `ensure`, `example`"
                self._refuse(word, f"`{word.value}` must come before `{before.value}`", hint)

    def _add_clause(self, function: ast.Function, clause: _Clause, is_handler: bool) -> None:
        word, value, _ = clause
        if isinstance(value, list):
            if function.uses is not None:
                self._refuse(word, "a function has only one `uses`", "list them together: `uses Net, Fs`")
            function.uses = function.uses or []
            function.uses.extend(value)
        elif isinstance(value, ast.Example):
            function.examples.append(value)
        elif word.value not in _HANDLER_CLAUSES:
            (function.requires if word.value == "require" else function.ensures).append(value)
        elif is_handler:
            self._add_handler_clause(function, word, value, clause.zone)
        else:
            self._refuse(
                word, f"only an agent's `on` handler can have `{_HANDLER_CLAUSES[word.value][0]}`", "remove it"
            )

    def _add_handler_clause(self, handler: ast.Function, word: Token, value: ast.Expr, zone: ast.Expr | None) -> None:
        name, hint = _HANDLER_CLAUSES[word.value]
        last = zone or value
        if {"once": handler.once_by, "in": handler.turn_by, "at": handler.schedule}[word.value]:
            self._refuse(word, f"a handler has only one `{name}`", hint)
        elif word.value == "once" and isinstance(value, ast.Within):
            handler.once_by, handler.once_within = value.operand, value.limit
        elif word.value == "once":
            handler.once_by = value
        elif isinstance(last, ast.Within):
            hint = "to say how long a `once by` key is kept, write it there: `once by id within 30.days`"
            self._refuse(last.limit.span, f"`{name}` has no `within`", hint)
        elif word.value == "in":
            handler.turn_by = value
        else:
            handler.schedule, handler.zone = value, zone

    def _parameters(self, fields: list[ast.Field]) -> list[ast.Field]:
        for field in fields:
            if field.public:
                self._refuse(field.span, "`pub` cannot be used here", f"it marks {_MODIFIER_PLACES['pub']}")
        return fields

    def _need_bodies(self, functions: list[ast.Function]) -> list[ast.Function]:
        for function in functions:
            if function.body is None and not function.extern:
                self._give_up(function.name.span, f"`{function.name.text}` has no body", "add one in `{ }`")
        return functions

    def function(self, span: Span, function: ast.Function, body: ast.Block) -> ast.Function:
        if function.extern:
            self._give_up(function.name.span, "an `extern` function has no body", "remove the body or `extern`")
        function.span, function.body = span, body
        return function

    def handler(
        self,
        span: Span,
        name: ast.Name,
        params: list[ast.Field | _Receiver],
        outcome: Outcome,
        clauses: list[_Clause],
        body: ast.Block,
    ) -> ast.Function:
        signature = self.signature(span, None, None, name, None, params, outcome, clauses, is_handler=True)
        return self.function(span, signature, body)

    def type_parameter(self, span: Span, name: ast.Name, bounds: list[ast.NamedType] | None) -> ast.TypeParameter:
        return ast.TypeParameter(span, name, bounds or [])

    def receiver(self, span: Span, mark: Token | None) -> _Receiver:
        if mark and mark.value != "inout":
            hint = "a method cannot change `self`: give back a changed copy, as in `self with { n: 1 }`"
            self._give_up(mark, f"`{mark.value}` cannot stand before `self`", hint)
        return _Receiver("inout self" if mark else "self", span)

    def field(
        self,
        span: Span,
        modifiers: list[_Modifier] | None,
        name: ast.Name,
        optional: Mark,
        declared: ast.TypeExpr,
        default: ast.Expr | None,
    ) -> ast.Field:
        marks = self._modifiers(modifiers, "pub", "secret")
        doc = self._doc(span.start)
        return ast.Field(span, name, declared, default, optional is not None, "secret" in marks, "pub" in marks, doc)

    def uses_clause(self, span: Span, uses: list[ast.Use]) -> _Clause:
        return _Clause(Token("uses", "uses", span.start, span.start + len("uses")), uses)

    def contract(self, span: Span, word: Token, condition: ast.Expr) -> _Clause:
        return _Clause(word, condition)

    def example(
        self, span: Span, word: Token, subject: ast.Expr, fails: Mark, error: ast.Expr | None = None
    ) -> _Clause:
        return _Clause(word, ast.Example(span, subject, fails is not None, error))

    def once_by(self, span: Span, word: Token, _: Mark, key: ast.Expr) -> _Clause:
        return _Clause(word, key)

    def turn_by(self, span: Span, word: Token, _turn: Mark, _by: Mark, key: ast.Expr) -> _Clause:
        return _Clause(word, key)

    def schedule(self, span: Span, word: Token, cron: ast.Expr, _: Mark, zone: ast.Expr | None) -> _Clause:
        return _Clause(word, cron, zone)

    def capability(self, span: Span, path: list[ast.Name], places: list[ast.Expr] | None) -> ast.Use:
        return ast.Use(span, path, places)

    # Types

    def type_head(
        self,
        span: Span,
        modifiers: list[_Modifier] | None,
        extern: _Extern | None,
        name: ast.Name,
        type_params: list[ast.TypeParameter] | None,
        interfaces: list[ast.NamedType] | None,
    ) -> ast.TypeDeclaration:
        marks = self._modifiers(modifiers, "pub")
        doc = self._doc(span.start)
        return ast.TypeDeclaration(
            span, name, type_params or [], interfaces or [], [], None, [], [], "pub" in marks, doc, bool(extern)
        )

    def record(
        self, span: Span, record: ast.TypeDeclaration, members: list[ast.Field | ast.Function | ast.Expr] | None
    ) -> ast.TypeDeclaration:
        if members is None and not record.extern:
            name = record.name.text
            hint = f"a record is `type {name} {{ field: Type }}`, and a union `type {name} = A | B`"
            self._give_up(record.name.span, f"`{name}` has no fields or variants", hint)
        record.span = span
        record.fields = [member for member in members or () if isinstance(member, ast.Field)]
        record.invariants = [member for member in members or () if isinstance(member, ast.Expr)]
        record.methods = self._need_bodies([member for member in members or () if isinstance(member, ast.Function)])
        return record

    def union(self, span: Span, union: ast.TypeDeclaration, variants: list[ast.Variant]) -> ast.TypeDeclaration:
        only = variants[0]
        if len(variants) == 1 and not only.fields and only.name.text in _BUILT_IN_TYPES:
            hint = f"use `{only.name.text}` itself, or a record: `type {union.name.text} {{ value: {only.name.text} }}`"
            self._give_up(only.span, "Kavach has no type aliases", hint)
        union.span, union.variants = span, variants
        return union

    def first_variant(self, span: Span, bar: Token | None, variant: ast.Variant) -> list[ast.Variant]:
        return self.next_variant(span, [], bar, variant)

    def next_variant(
        self, span: Span, variants: list[ast.Variant], bar: Token | None, variant: ast.Variant
    ) -> list[ast.Variant]:
        if bar and bar.start in self.docs:
            variant.doc = "\n".join(filter(None, [self._doc(bar.start), variant.doc]))
        variants.append(variant)
        return variants

    def variant(self, span: Span, name: ast.Name, fields: list[ast.Field] | None) -> ast.Variant:
        return ast.Variant(span, name, fields or [], self._doc(span.start))

    def extend(
        self,
        span: Span,
        path: list[ast.Name],
        type_params: list[ast.TypeParameter] | None,
        interfaces: list[ast.NamedType] | None,
        methods: list[ast.Function],
    ) -> ast.Extend:
        return ast.Extend(span, path, type_params or [], interfaces or [], self._need_bodies(methods))

    def extend_collection(
        self,
        span: Span,
        opener: Token,
        first: ast.Name,
        second: ast.Name | None,
        closer: Token,
        interfaces: list[ast.NamedType] | None,
        methods: list[ast.Function],
    ) -> ast.Extend:
        name = ast.Name(Span(self.source, opener.start, closer.end), "Map" if second else "List")
        type_params = [ast.TypeParameter(param.span, param, []) for param in (first, second) if param]
        return self.extend(span, [name], type_params, interfaces, methods)

    def interface(
        self, span: Span, modifiers: list[_Modifier] | None, word: Token, name: ast.Name, methods: list[ast.Function]
    ) -> ast.Interface:
        public = "pub" in self._modifiers(modifiers, "pub")
        kind: Literal["interface", "capability"] = "interface" if word.kind == "interface" else "capability"
        return ast.Interface(span, kind, name, methods, public, self._doc(span.start))

    # Agents and tests

    def agent(
        self,
        span: Span,
        modifiers: list[_Modifier] | None,
        name: ast.Name,
        params: list[ast.Field] | None,
        members: Sequence[ast.Function | _Setting | list[ast.Use] | ast.State | ast.Limit | ast.Approve],
    ) -> ast.Agent:
        settings: dict[str, ast.Expr] = {}
        for word, value in (member for member in members if isinstance(member, _Setting)):
            if settings.setdefault(word.value, value) is not value:
                self._refuse(word, f"this agent already has its `{word.value}`", "keep one of the two lines")
        return ast.Agent(
            span,
            name,
            self._parameters(params or []),
            model=settings.get("model"),
            settings=settings.get("settings"),
            can=[use for member in members if isinstance(member, list) for use in member],
            states=[member for member in members if isinstance(member, ast.State)],
            limits=[member for member in members if isinstance(member, ast.Limit)],
            approvals=[member for member in members if isinstance(member, ast.Approve)],
            handlers=[member for member in members if isinstance(member, ast.Function)],
            public="pub" in self._modifiers(modifiers, "pub"),
            doc=self._doc(span.start),
        )

    def setting(self, span: Span, word: Token, value: ast.Expr) -> _Setting:
        return _Setting(word, value)

    def state(self, span: Span, name: ast.Name, declared: ast.TypeExpr, initial: ast.Expr | None) -> ast.State:
        if initial:
            hint = f"remove it, and say what a missing key means where it is read: `{name.text}.get(key) ?? …`"
            self._refuse(initial.span, "a state starts empty, so it has no first value", hint)
        return ast.State(span, name, declared, self._doc(span.start))

    def limit(self, span: Span, target: list[ast.Name], rules: list[ast.Rule]) -> ast.Limit:
        return ast.Limit(span, target, rules)

    def rule(self, span: Span, condition: ast.Expr, window: ast.Name | None, key: ast.Expr | None) -> ast.Rule:
        return ast.Rule(span, condition, window, key)

    def approve(
        self,
        span: Span,
        target: list[ast.Name],
        condition: ast.Expr | None,
        by: tuple[ast.Expr, ast.Expr | None],
        limit: ast.Expr | None,
    ) -> ast.Approve:
        count, role = (None, by[0]) if by[1] is None else (by[0], by[1])
        return ast.Approve(span, target, condition, count, role, limit)

    def test(
        self,
        span: Span,
        name: Token,
        uses: list[ast.Use] | None,
        implementations: list[tuple[list[ast.Name], ast.Expr]] | None,
        body: ast.Block,
    ) -> ast.Test:
        return ast.Test(span, name.value, uses, implementations or [], body)

    def evaluation(
        self,
        span: Span,
        name: Token,
        uses: list[ast.Use] | None,
        implementations: list[tuple[list[ast.Name], ast.Expr]] | None,
        target: ast.Pattern,
        items: ast.Expr,
        body: ast.Block,
    ) -> ast.Eval:
        return ast.Eval(span, name.value, uses, implementations or [], target, items, body)
