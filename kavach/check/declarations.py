"""Declares everything in every module before any body is checked, so that order never matters.

First come the names of types, functions and constants; then imports; then fields and signatures, which may name any
of those; then what needs whole signatures: capability lists and the promises that types make to interfaces.
"""

from collections.abc import Callable

from kavach.check import interfaces
from kavach.check.annotations import (
    find_definition,
    find_interface,
    new_type_params,
    resolve_bounds,
    resolve_grants,
    resolve_type,
)
from kavach.check.built_in import DECLARABLE, RESERVED_NAMES
from kavach.check.hints import counted
from kavach.check.imports import bind_imports
from kavach.check.python import check_extern
from kavach.check.symbols import Agent, Constant, Dispatch, Function
from kavach.check.types import (
    ERROR,
    NEVER,
    STRING,
    UNIT,
    UNKNOWN,
    Definition,
    Field,
    Kind,
    Type,
    Variant,
    is_library,
    optional,
)
from kavach.check.world import Module, Site, Symbol, World
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note

# Stores hold hashes of records. A field that a library record has gained since must not change those.
_ONLY_IF_SET = {"std.ai.Model": ("price", "headers"), "std.mcp.McpServer": ("sandbox",)}

_FUNDAMENTAL = ("Int", "Float", "Decimal", "Bool", "Char", "String", "Bytes", "Error")


def declare(world: World) -> None:
    _Declarer(world).run()


class _Declarer:
    def __init__(self, world: World) -> None:
        self.world = world
        self.signatures: list[Callable[[], object]] = []
        self.extensions: list[Callable[[], object]] = []
        self.last: list[Callable[[], object]] = []
        self.capability_names: dict[str, Definition] = {}

    def run(self) -> None:
        for module in self.world.modules.values():
            for file in module.files:
                for declaration in file.declarations:
                    self.name(module, declaration)
                for statement in file.statements:
                    self.constant(module, statement)
        bind_imports(self.world)
        for step in self.signatures + self.extensions:
            step()
        for function, node, site in self.world.functions:
            if node.uses is not None:
                function.uses = tuple(grant for grant, _ in resolve_grants(self.world, site, node.uses))
                self.world.uses_spans[function] = node.uses[0].span if node.uses else node.name.span
            if node.foreign is not None:
                check_extern(self.world, function, node)
        for step in self.last:
            step()

    def add(self, module: Module, name: ast.Name, symbol: Symbol) -> None:
        first = module.own.setdefault(name.text, symbol)
        if first is not symbol and not isinstance(first, Module):
            notes = [Note("it is also declared here", first.span)]
            self.world.error(f"`{name.text}` is declared twice", name.span, "rename one of them", notes)
        elif name.text in _FUNDAMENTAL:
            self.world.error(f"`{name.text}` is a built-in type", name.span, "choose another name")
            del module.own[name.text]

    def name(self, module: Module, node: ast.Declaration) -> None:
        match node:
            case ast.Function():
                function = self.function(module, node, None)
                self.add(module, node.name, function)
                if function.in_library:
                    self.world.program.library_functions[function.qualified] = function
                self.signatures.append(lambda: self.signature(Site(module), function, node, None))
            case ast.TypeDeclaration():
                kind = Kind.OPAQUE if node.extern else Kind.RECORD if node.variants is None else Kind.UNION
                definition = self.definition(module, kind, node)
                definition.params = new_type_params(self.world, module, node.type_params)
                self.signatures.append(lambda: self.type(Site(module, definition.params), definition, node))
            case ast.Interface():
                definition = self.definition(module, Kind(node.word), node)
                self.signatures.append(lambda: self.interface(Site(module), definition, node))
            case ast.Agent():
                definition = self.definition(module, Kind.AGENT, node)
                self.signatures.append(lambda: self.agent(Site(module), definition, node))
            case ast.Extend():
                self.extensions.append(lambda: self.extend(module, node))

    def constant(self, module: Module, node: ast.Statement) -> None:
        match node:
            case ast.Let(mutable=False, target=ast.NamePattern(name=name, span=span)) if name != "_":
                constant = Constant(name, module.name, span, UNKNOWN, node.public, node.doc)
                self.add(module, ast.Name(span, name), constant)
                self.world.constants[constant] = node, Site(module)

    def definition(
        self, module: Module, kind: Kind, node: ast.TypeDeclaration | ast.Interface | ast.Agent
    ) -> Definition:
        definition = Definition(kind, node.name.text, module.name, node.name.span, node.doc, node.public)
        self.add(module, node.name, definition)
        if definition.in_library:
            self.world.program.library_types[definition.qualified] = definition
        if kind in (Kind.CAPABILITY, Kind.AGENT):  # grants, the gate and stores know these by their bare names
            first = self.capability_names.setdefault(definition.name, definition)
            if definition.name in RESERVED_NAMES and definition.name not in DECLARABLE:
                self.world.error(f"`{definition.name}` is a built-in capability", node.name.span, "choose another name")
            elif first.module != module.name:
                message = f"module `{first.module}` also has an agent or a capability named `{first.name}`"
                self.world.error(message, node.name.span, "rename one of them")
        return definition

    def fields(self, site: Site, nodes: list[ast.Field], what: str, private: bool = False) -> list[Field]:
        found: dict[str, Field] = {}
        for node in nodes:
            type = resolve_type(self.world, site, node.type)
            field = Field(node.name.text, optional(type) if node.optional else type, node.name.span, node.doc)
            field.secret, field.public = node.secret, node.public or not private
            if node.default is not None:
                field.has_default = True
                self.world.defaults.append((field, node.default, site))
            key = field.name if field.name != "_" or what == "field" else f"_ {len(found)}"
            if found.setdefault(key, field) is not field:
                self.world.error(f"the {what} `{field.name}` is declared twice", field.span, "rename one of them")
        return list(found.values())

    def type(self, site: Site, definition: Definition, node: ast.TypeDeclaration) -> None:
        resolve_bounds(self.world, site, definition.params, node.type_params)
        if node.extern and not definition.in_library:
            self.world.error("`extern type` is for the standard library alone", node.name.span)
        if definition.kind is Kind.RECORD:
            record = Variant(definition, definition.name, self.fields(site, node.fields, "field", True), node.doc)
            for field in record.fields:
                field.only_if_set = field.name in _ONLY_IF_SET.get(definition.qualified, ())
            record.invariants = [invariant.span.text for invariant in node.invariants]
            definition.variants.append(record)
            if node.invariants:
                self.world.invariants.append((record, node.invariants, site))
        elif node.invariants:
            self.world.error("only a record can have an `invariant`", node.invariants[0].span)
        match node.variants:
            case [ast.Variant(name=only, fields=[])] if only.text != definition.name:
                other = site.module.own.get(only.text) or site.module.imported.get(only.text)
                if isinstance(other, Definition):
                    self.world.error("type aliases are not supported", only.span, f"use `{only.text}` itself")
        names: set[str] = set()
        for variant in node.variants or ():
            name = variant.name.text
            if name in names:
                self.world.error(f"the variant `{name}` is declared twice", variant.name.span, "rename one of them")
                continue
            names.add(name)
            definition.variants.append(
                Variant(definition, name, self.fields(site, variant.fields, "field"), variant.doc)
            )
        self.methods(site, definition, node.methods, node.interfaces)

    def extend(self, module: Module, node: ast.Extend) -> None:
        name = node.path[-1]
        own = self.world.lookup(module, node.path[0].text)
        written_bare = name.span.text == name.text and own is not None
        definition = self.world.extendable.get(name.text) if len(node.path) == 1 and not written_bare else None
        definition = definition or find_definition(self.world, Site(module), node.path)
        if definition is None:
            return
        if definition.kind in (Kind.INTERFACE, Kind.CAPABILITY, Kind.AGENT, Kind.NEVER):
            self.world.error(f"`{definition.name}` cannot be extended", name.span, "write a function that takes it")
            return
        params = new_type_params(self.world, module, node.type_params) or definition.params
        if len(params) != len(definition.params):
            self.world.error(f"`{definition.name}` has {counted(len(definition.params), 'type parameter')}", name.span)
            return
        for param in node.type_params:
            if isinstance(self.world.lookup(module, param.name.text), Definition):
                message = f"`extend` takes type parameters, and `{param.name.text}` is a type"
                self.world.error(message, param.span, f"write `extend {definition.type}`, or a plain function")
                return
        site = Site(module, params)
        if node.type_params:
            resolve_bounds(self.world, site, params, node.type_params)
        self.methods(site, definition, node.methods, node.interfaces)

    def methods(self, site: Site, owner: Definition, nodes: list[ast.Function], promised: list[ast.NamedType]) -> None:
        for node in nodes:
            self.method(site, owner, node)
        for name in promised:
            if interface := find_interface(self.world, site, name):
                self.promise(site, owner, interface, name)

    def promise(self, site: Site, owner: Definition, interface: Definition, name: ast.NamedType) -> None:
        if (owner, interface) in self.world.implemented:
            self.world.error(f"`{owner.name}` already implements `{interface.name}`", name.span)
            return
        self.world.implemented[owner, interface] = site.type_params
        self.last.append(lambda: interfaces.verify(self.world, site, owner, interface, name.span))

    def method(self, site: Site, owner: Definition, node: ast.Function) -> Function:
        function = self.function(site.module, node, owner)
        self.signature(site, function, node, Type(owner, tuple(Type(p) for p in site.type_params)))
        overloads = self.world.methods.setdefault(owner, {}).setdefault(function.name, [])
        clash = any(
            f.module == function.module or (f.public and function.public and not f.in_library) for f in overloads
        )
        if clash and not function.in_library:
            self.world.error(f"`{function.title}` is declared twice", function.span, "rename one of them")
        else:
            overloads.append(function)
        return function

    def function(self, module: Module, node: ast.Function, owner: Definition | None) -> Function:
        """The signature is filled in later."""
        dispatch = Dispatch.NATIVE if node.extern else Dispatch.BODY
        function = Function(node.name.text, module.name, node.name.span, dispatch, owner, (), [], UNIT, NEVER, None)
        function.doc, function.public, function.idempotent = node.doc, node.public, node.idempotent
        function.changes_self, function.foreign = node.receiver == "inout self", node.foreign
        self.refuse_misplaced(module, node, owner.kind if owner else None)
        return function

    def refuse_misplaced(self, module: Module, node: ast.Function, owner: Kind | None) -> None:
        error, span = self.world.error, node.name.span
        if node.extern and node.foreign is None and not is_library(module.name):
            error("C interop is not supported: `extern fn` is for the standard library alone", span)
        elif node.body is None and not node.extern and owner not in (Kind.INTERFACE, Kind.CAPABILITY):
            error(f"`{node.name.text}` has no body", span, "add one in `{ }`")
        if node.receiver == "inout self" and not is_library(module.name):
            error("`inout` is not supported", span, "return the changed value: `self with { … }`")
        if node.receiver and owner is None:
            error("only a method can take `self`", span, "move it into a `type` or an `extend`")
        if node.idempotent and owner is not Kind.CAPABILITY and node.foreign is None:
            error("only a capability's method or an `extern python` function can be `idempotent`", span)

    def signature(self, site: Site, function: Function, node: ast.Function, self_type: Type | None) -> None:
        own = new_type_params(self.world, site.module, node.type_params)
        function.type_params = site.type_params + own
        site = Site(site.module, own + site.type_params)
        resolve_bounds(self.world, site, own, node.type_params)
        function.params = self.fields(site, node.params, "parameter")
        if node.receiver and self_type:
            function.params.insert(0, Field("self", self_type, node.name.span))
        if node.result is not None:
            function.result = resolve_type(self.world, site, node.result)
        if node.error is not None:
            function.error = resolve_type(self.world, site, node.error)
            if function.error.kind in (Kind.OPTIONAL, Kind.FUNCTION) or function.error == UNIT:
                self.world.error(
                    f"`{function.error}` cannot be an error type", node.error.span, "use a union or `Error`"
                )
                function.error = UNKNOWN
        self.world.functions.append((function, node, site))

    def interface(self, site: Site, definition: Definition, node: ast.Interface) -> None:
        for written in node.methods:
            method = self.method(site, definition, written)
            method.public = True
            self.world.implementers[method] = []
            if written.type_params:
                self.world.error(f"a method of {_a(node.word)} cannot have type parameters", method.span)
            if written.body is not None:
                hint = "write the body in the types that implement it"
                self.world.error(f"a method of {_a(node.word)} has no body", written.body.span, hint)
            for contract in written.requires + written.ensures:
                hint = "put it on the method that implements this one"
                self.world.error(f"a method of {_a(node.word)} cannot have a contract", contract.span, hint)
            if definition.kind is Kind.INTERFACE:
                method.dispatch = Dispatch.INTERFACE
                if not method.takes_self:
                    self.world.error(
                        "a method of an interface takes `self`", method.span, "add `self` as its first parameter"
                    )
            else:
                method.dispatch = Dispatch.CAPABILITY
                method.params = method.params[method.takes_self :]
                self.capability_method(method)

    def capability_method(self, method: Function) -> None:
        def verify() -> None:
            variants = method.error.definition.variants if method.error.kind is Kind.UNION else []
            shapes = [(v.name, [(f.name, f.type) for f in v.fields]) for v in variants]
            if ("Denied", [("reason", STRING)]) not in shapes and method.error != UNKNOWN:
                hint = f"add `| Denied(reason: String)` to `{method.error}`" if variants else "add one after `!`"
                message = f"`{method.title}` must fail with a union that has `Denied(reason: String)`"
                self.world.error(message, method.span, hint)
            if method.uses is not None:
                hint = "put `uses` on the method that implements it"
                self.world.error("a capability's method has no `uses`", self.world.uses_spans[method], hint)

        self.last.append(verify)

    def agent(self, site: Site, definition: Definition, node: ast.Agent) -> None:
        agent = self.world.agents[definition] = Agent(definition, self.fields(site, node.params, "parameter"))
        self.world.program.agents.append(agent)
        self.world.can_spans[agent] = node.can[0].span if node.can else node.name.span
        for state in node.states:
            from kavach.check.states import declare_state

            declare_state(self.world, site, agent, state)
        for written in node.handlers:
            self.handler(site, agent, written)
        self.world.agent_nodes[agent] = node, site
        self.last.append(lambda: self.can(site, agent, node.can))

    def handler(self, site: Site, agent: Agent, node: ast.Function) -> None:
        from copy import copy

        handler = self.method(site, agent.definition, node)
        if node.type_params:
            self.world.error("a handler cannot have type parameters", handler.span)
        if handler.name == "start":
            self.world.error("a handler cannot be named `start`, which starts the agent", handler.span)
        params = handler.params[handler.takes_self :]
        handler.dispatch, handler.public, handler.error = Dispatch.HANDLER, True, ERROR
        handler.params = [Field("self", agent.definition.type, handler.span), *params]
        agent.handlers[handler.name] = handler
        sent = self.world.as_capability[handler] = copy(handler)
        sent.dispatch, sent.params = Dispatch.CAPABILITY, params

    def can(self, site: Site, agent: Agent, nodes: list[ast.Use]) -> None:
        for node in nodes:
            for grant, needed in resolve_grants(self.world, site, [node]):
                agent.can += (grant,)
                if grant.name == "Approvals":
                    message = "an agent cannot have `Approvals`: it would answer its own requests"
                    self.world.error(message, node.span, "answer them from `main`")
                if needed is agent.definition:
                    self.world.error(
                        "an agent cannot send to itself", node.span, "move the shared work into a function"
                    )
                elif needed and needed not in agent.needs:
                    agent.needs.append(needed)


def _a(word: str) -> str:
    return f"an {word}" if word == "interface" else f"a {word}"
