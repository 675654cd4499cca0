"""Checks every piece of code in a program: functions, constants, defaults, invariants, examples and tests."""

from typing import Literal

from kavach.check import tree
from kavach.check.annotations import resolve_grants, resolve_type
from kavach.check.built_in import BUILT_IN_CAPABILITIES
from kavach.check.confining import confinement
from kavach.check.context import Context, Frame
from kavach.check.durability import check_durability
from kavach.check.evals import as_loop, taken_apart
from kavach.check.failures import catching, common_error
from kavach.check.names import resolve
from kavach.check.passes import Build, check_body, pure
from kavach.check.reach import Reach, own_built_ins
from kavach.check.rules import AgentRules
from kavach.check.statements import initial_value
from kavach.check.symbols import Agent, Constant, Dispatch, Function, Grant, file_grants
from kavach.check.tools import add_requirements
from kavach.check.types import BOOL, ERROR, NEVER, UNIT, UNKNOWN, Definition, Field, Kind, Variant, is_library
from kavach.check.world import Facts, Module, Site, World
from kavach.syntax import ast
from kavach.syntax.source import Span

_STAND_INS = {
    "Ai": ("std.ai.Script", "std.ai.Fake", "std.ai.Hostile", "std.ai.Recorded"),
    "Net": ("std.http.Fake",),
    "Review": ("std.agents.Reviewer",),
    "Smtp": ("std.mail.Fake",),
    "Sql": ("std.sql.Fake", "std.sql.Database"),
}


def check_bodies(world: World) -> None:
    _Bodies(world).run()


def _contract(c: Context, word: Literal["require", "ensure", "invariant"], node: ast.Expr) -> tree.Contract:
    first_inner_slot = c.frame.size
    with pure(c, "a contract"):
        condition = c.check(node, BOOL)
    shown: dict[str, tree.Expr] = {}
    pending: list[tree.Node] = [condition]
    while pending:
        part = root = pending.pop()
        while isinstance(root, tree.Part):
            root = root.target
        if isinstance(part, tree.Expr) and isinstance(root, tree.Load) and root.local.slot < first_inner_slot:
            shown.setdefault(part.span.text, part)
        elif not isinstance(part, tree.Lambda):
            pending += reversed(tree.children(part))
    return tree.Contract(word, node.span.text, condition, list(shown.values()))


class _Bodies:
    def __init__(self, world: World) -> None:
        self.world = world
        self.program = world.program
        self.entry = world.modules[world.entry]
        self.main = main if isinstance(main := self.entry.own.get("main"), Function) else None
        self.under_way: set[Constant] = set()

    def run(self) -> None:
        world = self.world
        for field, default, site in world.defaults:
            self.default(field, default, site)
        for variant, conditions, site in world.invariants:
            self.invariants(variant, conditions, site)
        for function, node, site in world.functions:
            if node.body is not None and function.dispatch in (Dispatch.BODY, Dispatch.HANDLER):
                self.function(function, node, node.body, site)
            elif function.dispatch is Dispatch.NATIVE and node.requires + node.ensures:
                world.error("an `extern` function cannot have a contract", function.span)
            for example in node.examples if self.is_tested(site.module) else ():
                self.example(function, example, site.module)
        reach = Reach(world)
        for agent in self.program.agents:
            AgentRules(world, agent, reach, lambda *body: self.check(*body)[0]).run()
        for module in world.modules.values():
            for test in [d for file in module.files for d in file.declarations if isinstance(d, ast.Test)]:
                if self.is_tested(module):
                    self.test(test, module)
            for evaluation in [d for file in module.files for d in file.declarations if isinstance(d, ast.Eval)]:
                self.evaluation(evaluation, Site(module))
        for module in sorted(world.modules.values(), key=lambda m: m is self.entry):
            self.statements(module)
        for agent in self.program.agents:
            self.states_and_turns(agent)
        check_durability(world, reach)
        add_requirements(world.tools, self.program)

    def states_and_turns(self, agent: Agent) -> None:
        if agent.states:
            from kavach.check.states import check_states

            check_states(self.world, agent)
        if self.program.rules[agent].turns:
            from kavach.check.turns import check_turns

            check_turns(self.world, agent)

    def is_tested(self, module: Module) -> bool:
        return module is self.entry or not is_library(module.name)

    def check(
        self, site: Site, title: str, span: Span, build: Build, owner: Function | Constant | Field | None = None
    ) -> tuple[tree.Body, Facts]:
        return check_body(self.world, site, title, span, build, self.constant, owner)

    def default(self, field: Field, node: ast.Expr, site: Site) -> None:
        what = f"the default of `{field.name}`"

        def build(c: Context) -> tree.Body:
            with pure(c, what):
                value = c.check(node, field.type)
            return tree.Body(what, [], value, c.frame.size)

        self.program.defaults[field] = self.check(site, what, node.span, build, field)[0]

    def constant(self, constant: Constant) -> None:
        """Checks a top-level `const` the first time that a declaration names it."""
        if constant in self.under_way:
            self.world.error(f"`{constant.name}` is defined in terms of itself", constant.span)
        if constant in self.under_way or constant in self.program.constants:
            return
        node, site = self.world.constants[constant]

        def build(c: Context) -> tree.Body:
            hint = "work it out in `main`, and pass it as an argument"
            with pure(c, f"the module-wide `const {constant.name}`", hint):
                value, _ = initial_value(c, node)
            return tree.Body(constant.name, [], value, c.frame.size)

        self.under_way.add(constant)
        body = self.program.constants[constant] = self.check(site, constant.name, constant.span, build, constant)[0]
        self.under_way.remove(constant)
        constant.type = resolve_type(self.world, site, node.type) if node.type else body.value.type

    def invariants(self, record: Variant, conditions: list[ast.Expr], site: Site) -> None:
        span = conditions[0].span

        def build(c: Context) -> tree.Body:
            c.record = record
            params = [c.parameter("self", record.owner.type, span)]
            contracts = [_contract(c, "invariant", condition) for condition in conditions]
            return tree.Body(record.name, params, tree.Value(span, UNIT, None), c.frame.size, contracts)

        self.program.invariants[record] = self.check(site, record.name, span, build)[0]

    def function(self, function: Function, node: ast.Function, code: ast.Block, site: Site) -> None:
        fields, error, states = function.params, function.error, {}
        if function.owner and function.dispatch is Dispatch.HANDLER:
            fields = self.world.agents[function.owner].params + fields[1:]
            error = resolve_type(self.world, site, node.error) if node.error else ERROR
            states = self.world.agents[function.owner].states

        def build(c: Context) -> tree.Body:
            c.frame = Frame(function.title, function.result, error, signature=function.span)
            c.states = states
            params = [c.parameter(f.name, f.type, f.span, f.secret) for f in fields]
            requires = [_contract(c, "require", condition) for condition in node.requires]
            with c.scope():
                result = c.parameter("result", function.result, function.span) if node.ensures else None
                ensures = [_contract(c, "ensure", condition) for condition in node.ensures]
            value = c.check(code, function.result)
            return tree.Body(function.title, params, value, c.frame.size, requires, ensures, result)

        body, facts = self.check(site, function.title, function.span, build, function)
        self.program.bodies[function] = body
        body.confined = confinement(function.uses)
        if function is self.main:
            self.program.main = body
            if function.uses is not None:
                own = own_built_ins(self.world)
                facts.allowed = function.uses + tuple(Grant(name) for name in BUILT_IN_CAPABILITIES if name not in own)
                unwritten = [Grant(p) for p in ("Fs.read", "Fs.write") if not any(g.covers(p) for g in function.uses)]
                body.confined += tuple(unwritten) if file_grants(body.confined) else ()
            if function.params or function.type_params or function.result not in (UNIT, UNKNOWN, NEVER):
                hint = "read arguments with `cli.args()`, and set the exit code with `cli.exit`"
                self.world.error("`main` has no parameters and no result", function.span, hint)
        else:
            facts.allowed = () if function.uses is None and node.public else function.uses

    def statements(self, module: Module) -> None:
        """In a script, a `const` that no declaration names is one of its variables, and need not be pure."""
        statements = [s for file in module.files for s in file.statements]
        constants = {node: k for k, (node, site) in self.world.constants.items() if site.module is module}
        is_script = module is self.entry and self.main is None
        for constant in constants.values():
            if not is_script or constant.public:
                self.constant(constant)
        if not is_script:
            for stray in [s for s in statements if s not in constants][:1]:
                hint = "move it into `main`" if module is self.entry else "move it into a function"
                where = "a file with `fn main`" if module is self.entry else "a module other than the entry file"
                self.world.error(f"{where} can have only declarations and `const`s at its top level", stray.span, hint)
            return
        if not statements:
            return

        def build(c: Context) -> tree.Body:
            c.frame = Frame("main", UNIT, ERROR)
            settled = len(self.program.constants)
            own = [
                s for s in statements if not isinstance(s, ast.Let) or constants.get(s) not in self.program.constants
            ]
            value = c.check(ast.Block(statements[0].span, own), UNIT)
            c.again |= len(self.program.constants) != settled
            if only_constants:
                c.unread.clear()
            return tree.Body("main", [], value, c.frame.size)

        only_constants = len(statements) == len(constants)
        body, _ = self.check(Site(module), "main", statements[0].span, build)
        self.program.main = None if only_constants else body

    def example(self, function: Function, node: ast.Example, module: Module) -> None:
        def build(c: Context) -> tree.Body:
            c.frame = Frame("example", NEVER, ERROR, tries_itself=True)
            value = _fails(c, node) if node.fails else tree.Assert(node.span, UNIT, c.check(node.subject, BOOL), None)
            return tree.Body(f"example of {function.title}", [], value, c.frame.size)

        body, _ = self.check(Site(module), "example", node.span, build)
        written = " ".join(node.span.text.split()).removeprefix("example ")
        self.program.tests.append(tree.Test(f"{function.title}: {written}", module.name, node.span, body))

    def test(self, node: ast.Test, module: Module) -> None:
        site, title = Site(module), f'test "{node.name}"'
        implementations: dict[str, tree.Body] = {}
        for path, value in node.implementations:
            self.implementation(site, path, value, implementations)

        def build(c: Context) -> tree.Body:
            c.frame = Frame(title, UNIT, ERROR)
            c.supplied = list(implementations)
            value = c.check(node.body, UNIT)
            return tree.Body(title, [], value, c.frame.size)

        body, facts = self.check(site, title, node.span, build)
        if node.uses is not None:
            grants = tuple(grant for grant, _ in resolve_grants(self.world, site, node.uses))
            facts.allowed = grants + tuple(Grant(name) for name in implementations)
            body.confined = confinement(grants)
        self.program.tests.append(tree.Test(node.name, module.name, node.span, body, list(implementations.items())))

    def evaluation(self, node: ast.Eval, site: Site) -> None:
        title = f'eval "{node.name}"'
        implementations: dict[str, tree.Body] = {}
        for path, value in node.implementations:
            if path[0].text == "Ai":
                self.world.error("an `eval` asks real models, so it cannot replace `Ai`", path[0].span, "use a `test`")
            else:
                self.implementation(site, path, value, implementations)
        loop, facts = self.check(site, title, node.span, lambda c: as_loop(c, node, title, list(implementations)))
        if node.uses is not None:
            grants = tuple(grant for grant, _ in resolve_grants(self.world, site, node.uses))
            facts.allowed = grants + tuple(Grant(name) for name in implementations)
            loop.confined = confinement(grants)
        if parts := taken_apart(loop):
            self.program.evals.append(tree.Eval(node.name, node.span, *parts, list(implementations.items())))

    def implementation(self, site: Site, path: list[ast.Name], node: ast.Expr, found: dict[str, tree.Body]) -> None:
        span = path[0].span.to(path[-1].span)
        for grant, definition in resolve_grants(self.world, site, [ast.Use(span, path, None)]):
            library = self.world.program.library_types
            wanted = (
                [definition] if definition else [library[n] for n in _STAND_INS.get(grant.name, ()) if n in library]
            )
            if not wanted or "." in grant.name:
                hint = (
                    "`with` takes `Ai`, `Net` after `use std.http`, `Review` after `use std.agents`, "
                    "`Smtp` after `use std.mail`, `Sql` after `use std.sql`, "
                    "or the whole of a declared capability or an agent"
                )
                self.world.error(f"`{grant.name}` cannot be replaced in a test", span, hint)
                continue
            if grant.name in found:
                self.world.error(f"`{grant.name}` is given twice", span, "remove one of them")

            def build(c: Context, wanted: list[Definition] = wanted) -> tree.Body:
                c.frame = Frame("with", NEVER, ERROR)
                c.supplied = list(found)
                value = c.infer(node)
                value = c.fit(
                    value, next((w for w in wanted if c.solver.could_fit(value.type, w.type)), wanted[0]).type
                )
                return tree.Body("with", [], value, c.frame.size)

            found[grant.name] = self.check(site, "with", span, build)[0]


def _fails(c: Context, node: ast.Example) -> tree.Expr:
    with catching(c) as errors:
        operand = c.infer(node.subject)
    if not errors:
        c.error("this cannot fail", node.subject.span, "compare its result with `==` instead")
    type = common_error(c, errors) if errors else UNKNOWN
    named = node.error and resolve(c, node.error)
    if node.error is None or named == "reported":
        return tree.AssertFails(node.span, UNIT, operand, None, None)
    if isinstance(named, Variant) and named.fields and (type.definition is named.owner or type.kind is Kind.ERROR):
        return tree.AssertFails(node.span, UNIT, operand, None, named)
    error = c.value(node.error) if type == ERROR else c.check(node.error, type)
    return tree.AssertFails(node.span, UNIT, operand, error, None)
