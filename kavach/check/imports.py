"""Finds a program's modules, and gives each the names that it imports. Modules may import each other in a circle."""

from collections.abc import Callable, Iterator

from kavach.check.hints import did_you_mean, listed
from kavach.check.types import Definition, is_library
from kavach.check.world import Module, Symbol, World
from kavach.syntax import ast

Loader = Callable[[str], list[ast.File]]

_MODULE_OF = {
    "Fs": "std.fs",
    "Net": "std.http",
    "Process": "std.process",
    "Clock": "std.time",
    "Random": "std.random",
    "Mcp": "std.mcp",
    "Smtp": "std.mail",
    "Sql": "std.sql",
}
_TAKE_A_SANDBOX = ("std.mcp", "std.workspace")
_AI_TYPES_FILE = "ai.kav"
_AI_TYPES_EVERYWHERE = (
    "AiError",
    "Effort",
    "Model",
    "Price",
    "Provider",
    "AgentMode",
    "AuditFormat",
    "Audit",
    "AgentSettings",
    "UnderWay",
)


def _imports(module: Module) -> Iterator[ast.Import]:
    return (d for file in module.files for d in file.declarations if isinstance(d, ast.Import))


def needs_assistant(call: ast.Call) -> bool:
    return any(arg.name and arg.name.text in ("tools", "conversation") for arg in call.args)


def _asks_with_tools(file: ast.File) -> bool:
    if "tools" not in file.source.text and "conversation" not in file.source.text:
        return False
    roots = [*file.declarations, *file.statements]
    return any(isinstance(node, ast.Call) and needs_assistant(node) for root in roots for node in ast.walk(root))


def _mentions(module: Module, text: str) -> bool:
    return not is_library(module.name) and any(text in file.source.text for file in module.files)


def load_modules(world: World, load: Loader) -> None:
    found: list[Module] = []
    absent: set[str] = set()

    def exists(name: str) -> bool:
        if name == "std.ai" and ai not in found:
            ai.files = whole_ai
            found.append(ai)
        if name not in world.modules and name not in absent:
            if files := load(name):
                world.modules[name] = Module(name, files)
                found.append(world.modules[name])
            else:
                absent.add(name)
        return name in world.modules

    # Every program has the types of `std.ai`. The rest of it joins them at the first `use`.
    exists("prelude")
    whole_ai = load("std.ai")
    ai = world.modules["std.ai"] = Module("std.ai", [f for f in whole_ai if f.source.path.endswith(_AI_TYPES_FILE)])
    exists(world.entry)
    for module in found:
        for use in _imports(module):
            if not exists(ast.dotted(use.path)) and use.names is None and len(use.path) > 1:
                exists(ast.dotted(use.path[:-1]))
        if not is_library(module.name) and any(_asks_with_tools(file) for file in module.files):
            exists("std.assistant")
        if any(ast.dotted(use.path) == "std.assistant" for use in _imports(module)) and _mentions(module, "plugins."):
            exists("std.plugins")
        for agent in [d for file in module.files for d in file.declarations if isinstance(d, ast.Agent)]:
            for name in _named_by_rules(agent):
                exists(_MODULE_OF.get(name, "prelude"))  # a rule can name a call that no code makes yet


def _named_by_rules(agent: ast.Agent) -> Iterator[str]:
    """The capability that each rule is on, and the names in it, among which are the capabilities of its histories."""
    for rules in (agent.limits, agent.approvals):
        for rule in rules:
            yield rule.target[0].text
            yield from [node.name for node in ast.walk(rule) if isinstance(node, ast.Variable)]


def bind_imports(world: World) -> None:
    """Runs once every module knows its own names."""
    world.everywhere |= {name: s for name, s in world.modules["prelude"].own.items() if is_public(s)}
    world.everywhere |= {name: world.modules["std.ai"].own[name] for name in _AI_TYPES_EVERYWHERE}
    world.modules["prelude"].imported["Attachment"] = world.modules["std.ai"].own["Attachment"]
    for module in world.modules.values():
        for use in _imports(module):
            _bind(world, module, use)


def _bind(world: World, module: Module, use: ast.Import) -> None:
    source = world.modules.get(ast.dotted(use.path))
    names = use.names
    if source is None and names is None:
        source = world.modules.get(ast.dotted(use.path[:-1]))
        names = [(use.path[-1], use.alias)]
    for part in use.path if use.names is not None or names is None else use.path[:-1]:
        world.means(part.span, source)
    if source is None:
        _no_module(world, use)
        module.broken |= {(alias or name).text for name, alias in names or ()}
    elif names is None:
        _add(world, module, use.alias or use.path[-1], source)
        if is_library(source.name):
            module.opened |= {n: s for n, s in source.own.items() if isinstance(s, Definition) and s.public}
        if source.name in _TAKE_A_SANDBOX:
            module.opened["Sandbox"] = world.modules["std.process"].own["Sandbox"]
        if source.name == "std.assistant" and "std.plugins" in world.modules:
            module.opened["plugins"] = world.modules["std.plugins"]
    else:
        for name, alias in names:
            if symbol := exported(world, source, name, module):
                _add(world, module, alias or name, symbol)
            else:
                module.broken.add((alias or name).text)


def _add(world: World, module: Module, name: ast.Name, symbol: Symbol) -> None:
    own = module.own.get(name.text)
    if own is not None and isinstance(symbol, Module) and is_library(symbol.name):
        return  # the program's own name wins, and the module's types still come in
    if (own or module.imported.setdefault(name.text, symbol)) is not symbol:
        world.error(f"the name `{name.text}` is already taken in this module", name.span, "add `as` and another name")


def _no_module(world: World, use: ast.Import) -> None:
    name, span = ast.dotted(use.path), use.path[0].span.to(use.path[-1].span)
    if use.path[0].text == "std":
        modules = [m.removeprefix("std.") for m in world.library]
        hint = did_you_mean(use.path[-1].text, modules) or f"it has {listed(modules)}"
        world.error(f"the standard library has no module `{name}`", span, hint)
    elif f"std.{name}" in world.library:
        world.error(f"there is no module `{name}`", span, f"write `use std.{name}`")
    else:
        file = name.replace(".", "/")
        world.error(f"there is no module `{name}`", span, f"it would be `{file}.kav`, from the entry file's folder")


def is_public(symbol: Symbol) -> bool:
    return not isinstance(symbol, Module) and symbol.public


def exported(world: World, source: Module, name: ast.Name, user: Module) -> Symbol | None:
    """`source.name` as `user` sees it, or None once that is reported."""
    symbol = source.own.get(name.text)
    world.follows(name.span, source)
    world.means(name.span, symbol)
    if symbol is None:
        public = [n for n, s in source.own.items() if is_public(s)]
        world.error(f"module `{source.name}` has no `{name.text}`", name.span, did_you_mean(name.text, public))
    elif not is_public(symbol) and source is not user:
        hint = None if is_library(source.name) else "write `pub` before its declaration"
        world.error(f"`{name.text}` is private to module `{source.name}`", name.span, hint)
    return symbol
