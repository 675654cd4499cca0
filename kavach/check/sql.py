"""What the checker asks of `std.sql`: that a statement is constant, and that its `:name`s match its values.

No value reaches a database inside the text of a statement, since each place that takes one is judged where it is
written. So those functions cannot be passed as values, and a `Statement` cannot be read from data (see `bounds`).
"""

from itertools import product

from kavach.check import tree
from kavach.check.sql_text import LONGEST_STATEMENT, Dialect, mistake_in
from kavach.check.world import World
from kavach.syntax.source import Span

TAKE_A_CONSTANT = ("std.sql.Database.query", "std.sql.Database.execute", "std.sql.Database.insert")
_STATEMENT = "std.sql.Statement"
_MOST_TEXTS = 64  # of those that one expression can be, so many are matched with its values
_UNCHECKED = "; for SQL that a model wrote, call `query_unchecked`"


def check_statements(world: World) -> None:
    for facts in world.facts:
        if facts.body and not getattr(facts.owner, "in_library", False):
            _Statements(world).check(facts.body)


class _Statements:
    """The statements in one body."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._bound: dict[tree.Local, tree.Expr] = {}  # the value of each variable that never changes
        self._known: dict[tree.Expr, list[str] | tree.Expr] = {}

    def check(self, body: tree.Body) -> None:
        self._note_variables(body)
        for node in tree.walk(body):
            match node:
                case tree.Call(args=[_, statement, params, *_]) if node.function.qualified in TAKE_A_CONSTANT:
                    self._judge(statement, params, _UNCHECKED * (node.function.name == "query"))
                case tree.FunctionValue() if node.function.qualified in TAKE_A_CONSTANT:
                    hint = f'write the statement out in a lambda: `x => db.{node.function.name}("…", …)`'
                    self._world.error(f"`{node.function.title}` can only be called", node.span, hint)
                case tree.Construct(values=[statement, params, _]) if node.variant.qualified == _STATEMENT:
                    self._judge(statement, params)
                case tree.With() if node.type.definition.qualified == _STATEMENT and 0 in node.indexes:
                    self._judge(node.values[node.indexes.index(0)], None)
                case tree.Assign(target=tree.Part(index=0) as part) if _is_statement(part.target):
                    self._world.error("a statement's text cannot change", part.span, "make a new `Statement(…)`")

    def _note_variables(self, body: tree.Body) -> None:
        for node in tree.walk(body):
            if isinstance(node, tree.Let) and isinstance(node.target, tree.Bind) and not node.target.local.mutable:
                self._bound[node.target.local] = node.value
            elif isinstance(node, tree.Lambda):
                self._bound |= {inner: tree.Load(node.span, outer.type, outer) for outer, inner in node.captures}

    def _judge(self, statement: tree.Expr, params: tree.Expr | None, more: str = "") -> None:
        texts = self._texts(statement)
        if isinstance(texts, tree.Expr):
            return self._not_constant(statement.span, texts, more)
        given = self._names(params) if params else None
        for text in texts:
            mistakes = [mistake_in(text, dialect, given) for dialect in Dialect]
            if all(mistakes) and (first := mistakes[0]):  # which kind of database it is for is not known yet
                return self._world.error(first.message, statement.span, first.hint)

    def _not_constant(self, span: Span, part: tree.Expr, more: str) -> None:
        written = part.span.text
        if part.span == span:
            hint = "write the SQL here or in a `const`, with `:name` for each value; a function can take a `Statement`"
            hint = hint.partition(";")[0] + more if more else hint
        else:
            name = written.rpartition(".")[2] if written.replace(".", "").isidentifier() else "value"
            hint = f'write `:{name}` in its place, with no quotes around it, and pass `["{name}": {written}]`'
        self._world.error("a statement must be constant, so that no value can become SQL", span, hint)

    def _texts(self, node: tree.Expr) -> list[str] | tree.Expr:
        """The texts that it can be, or else the part of it that is not constant."""
        if node not in self._known:
            self._known[node] = []  # for a constant that is defined in terms of itself
            self._known[node] = self._work_out(node)
        return self._known[node]

    def _work_out(self, node: tree.Expr) -> list[str] | tree.Expr:
        match node:
            case tree.Value():
                return [] if node.value is None else [str(node.value)]  # None stands for a mistake that is reported
            case tree.Load() if node.local in self._bound:
                texts = self._texts(value := self._bound[node.local])
                return node if texts is value else texts
            case tree.LoadConstant() if (body := self._world.program.constants.get(node.constant)) is not None:
                return self._of_constant(body)
            case tree.Text():
                return self._joined(node.parts)
            case tree.Binary(op="+") if node.type.definition.name == "String":
                return self._joined([node.left, node.right])
            case tree.Block(items=[*_, last]):
                return self._texts(last)
            case tree.If(otherwise=tree.Expr() as otherwise):
                return self._either([node.then, otherwise])
            case tree.Match():
                return self._either([arm.value for arm in node.arms])
            case tree.Fail() | tree.Return():
                return []
        return node

    def _of_constant(self, body: tree.Body) -> list[str]:
        """A top-level `const` is pure, so it holds no value from outside even if its text cannot be told."""
        texts = self._texts(body.value)
        return texts if isinstance(texts, list) else []

    def _joined(self, parts: list[tree.Expr]) -> list[str] | tree.Expr:
        joined = [""]
        for texts in map(self._texts, parts):
            if isinstance(texts, tree.Expr):
                return texts
            joined = [left + right for left, right in product(joined, texts) if len(left) <= LONGEST_STATEMENT]
            del joined[_MOST_TEXTS:]
        return joined

    def _either(self, branches: list[tree.Expr]) -> list[str] | tree.Expr:
        found: list[str] = []
        for texts in map(self._texts, branches):
            if isinstance(texts, tree.Expr):
                return texts
            found += texts
        return found[:_MOST_TEXTS]

    def _names(self, params: tree.Expr) -> list[str] | None:
        """The keys of a map, if all are written out."""
        while isinstance(params, tree.Load) and params.local in self._bound:
            params = self._bound[params.local]
        if isinstance(params, tree.Default):
            return []
        if not isinstance(params, tree.MakeMap):
            return None
        keys = [key.value for key in params.items[::2] if isinstance(key, tree.Value) and type(key.value) is str]
        return keys if 2 * len(keys) == len(params.items) else None


def _is_statement(node: tree.Expr) -> bool:
    return node.type.definition.qualified == _STATEMENT
