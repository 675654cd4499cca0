"""Lists a module's public declarations, from its syntax tree so that each is spelled as its author wrote it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import dedent
from typing import NamedTuple

from kavach.authoring.reference.secrets import MASK, Secrets, holds_literal
from kavach.syntax import ast
from kavach.syntax.source import Span

_WIDTH = 100
_INDENT = "    "


class Part(NamedTuple):
    """A field, a variant or a parameter, with its doc comment."""

    code: str
    doc: str


class Item(NamedTuple):
    """One declaration in the reference, with its signature and its doc comment."""

    name: str  # `Model`, or `Model.of`
    code: str
    doc: str
    place: str
    parts: Sequence[Part] = ()
    members: Sequence["Item"] = ()


class Page(NamedTuple):
    """The reference of one module."""

    module: str
    items: list[Item]

    def everything(self) -> list[Item]:
        return [each for item in self.items for each in (item, *item.members)]


def outline(module: str, files: Sequence[ast.File], secrets: Secrets) -> Page:
    nodes: list[ast.Node] = []
    for file in files:
        nodes += sorted([*file.declarations, *file.statements], key=lambda node: node.span.start)
    own = {node.name.text for node in nodes if isinstance(node, ast.TypeDeclaration)}
    added: dict[str, list[ast.Extend]] = {}
    for node in nodes:
        if isinstance(node, ast.Extend) and _is_plain(node) and ast.dotted(node.path) in own:
            added.setdefault(ast.dotted(node.path), []).append(node)
    private = {node.name.text for node in nodes if isinstance(node, ast.TypeDeclaration) and not node.public}
    return Page(module, list(_items(nodes, added, private, secrets)))


def _items(
    nodes: list[ast.Node], added: Mapping[str, list[ast.Extend]], private: set[str], secrets: Secrets
) -> Iterator[Item]:
    for node in nodes:
        match node:
            case ast.Function(public=True):
                yield _function(node, secrets)
            case ast.TypeDeclaration(public=True):
                yield _type(node, added.get(node.name.text, []), secrets)
            case ast.Interface(public=True):
                name = node.name.text
                members = [_function(method, secrets, name) for method in node.methods]
                yield Item(name, f"{node.word} {name}", node.doc, node.span.place, members=members)
            case ast.Agent(public=True):
                yield _agent(node, secrets)
            case ast.Let(public=True):
                name = node.target.span.text
                code = f"const {name}{_after(': ', node.type)} = {_text(node.value, secrets.within(node.value))}"
                yield Item(name, code, node.doc, node.span.place)
            case ast.Extend():
                name = ast.dotted(node.path)
                members = [_function(method, secrets, name) for method in node.methods if method.public]
                if (members or node.interfaces) and name not in private and not (name in added and _is_plain(node)):
                    code = f"extend {name}{_angled(node.type_params)}{_implements(node.interfaces)}"
                    yield Item(name, code, "", node.span.place, members=members)


def _is_plain(node: ast.Extend) -> bool:
    """Whether its methods are there for every value of the type, and so can be listed under it."""
    return not any(parameter.bounds for parameter in node.type_params)


def _function(node: ast.Function, secrets: Secrets, owner: str = "", word: str = "fn") -> Item:
    head = f"{'idempotent ' if node.idempotent else ''}{word} {node.name.text}{_angled(node.type_params)}"
    parameters = [*filter(None, [node.receiver]), *_fields(node.params, secrets)]
    tail = _after(" -> ", node.result) + _after(" ! ", node.error)
    tail += f" uses {_listed(node.uses)}" if node.uses else ""
    clauses = [f"once by {_text(node.once_by)}{_after(' within ', node.once_within)}"] if node.once_by else []
    clauses += [f"in turn by {_text(node.turn_by)}"] if node.turn_by else []
    clauses += [f"at {_text(node.schedule)}{_after(' in ', node.zone)}"] if node.schedule else []
    clauses += [f"require {_text(condition)}" for condition in node.requires]
    clauses += [f"ensure {_text(condition)}" for condition in node.ensures]
    clauses += map(_text, node.examples)
    name = f"{owner}.{node.name.text}" if owner else node.name.text
    code = _block(_signature(head, parameters, tail), clauses)
    return Item(name, code, node.doc, node.span.place, _documented(node.params, secrets))


def _type(node: ast.TypeDeclaration, added: list[ast.Extend], secrets: Secrets) -> Item:
    name = node.name.text
    holders: list[ast.TypeDeclaration | ast.Extend] = [node, *added]
    interfaces = [each for holder in holders for each in holder.interfaces]
    head = f"type {name}{_angled(node.type_params)}{_implements(interfaces)}"
    parts = [Part(_field(field, secrets), field.doc) for field in node.fields if field.public]
    for variant in node.variants or ():
        fields = f"({', '.join(_fields(variant.fields, secrets))})" if variant.fields else ""
        parts.append(Part(f"{name}.{variant.name.text}{fields}", variant.doc))
        parts += _documented(variant.fields, secrets)
    methods = [_function(method, secrets, name) for holder in holders for method in holder.methods if method.public]
    code = _block(head, [f"invariant {_text(condition)}" for condition in node.invariants])
    return Item(name, code, node.doc, node.span.place, parts, methods)


def _agent(node: ast.Agent, secrets: Secrets) -> Item:
    name = node.name.text
    head = _signature(f"agent {name}", _fields(node.params, secrets), "") if node.params else f"agent {name}"
    rules = [f"can {_listed(node.can)}"] if node.can else []
    rules += map(_text, [*node.states, *node.limits, *node.approvals])
    handlers = [_function(handler, secrets, name, "on") for handler in node.handlers]
    parts = _documented(node.params, secrets) + [Part(_text(state), state.doc) for state in node.states if state.doc]
    return Item(name, _block(head, rules), node.doc, node.span.place, parts, handlers)


def _field(node: ast.Field, secrets: Secrets) -> str:
    default = ""
    if value := node.default:
        default = " = " + (MASK if node.secret and holds_literal(value) else _text(value, secrets.within(value)))
    name = f"{'secret ' if node.secret else ''}{node.name.text}{'?' if node.optional else ''}"
    return f"{name}: {_text(node.type)}{default}"


def _fields(fields: list[ast.Field], secrets: Secrets) -> list[str]:
    return [_field(field, secrets) for field in fields]


def _documented(fields: list[ast.Field], secrets: Secrets) -> list[Part]:
    return [Part(_field(field, secrets), field.doc) for field in fields if field.doc]


def _signature(head: str, parameters: list[str], tail: str) -> str:
    line = f"{head}({', '.join(parameters)}){tail}"
    if len(line) <= _WIDTH or not parameters:
        return line
    return _block(f"{head}(", [f"{parameter}," for parameter in parameters]) + f"\n){tail}"


def _block(head: str, lines: Iterable[str]) -> str:
    return "\n".join([head, *lines]).replace("\n", "\n" + _INDENT)


def _text(node: ast.Node, hidden: Sequence[Span] = ()) -> str:
    """As written, less the indentation of the line that it starts on."""
    text, start = node.span.text, node.span.start
    for span in reversed(hidden):
        text = text[: span.start - start] + MASK + text[span.end - start :]
    first, _, rest = text.partition("\n")
    if not rest:
        return first
    line = node.span.source.line_text(node.span.line)
    return dedent(f"{line[: len(line) - len(line.lstrip())]}{first}\n{rest}").lstrip()


def _after(mark: str, node: ast.Node | None) -> str:
    return "" if node is None else mark + _text(node)


def _listed(nodes: Iterable[ast.Node]) -> str:
    return ", ".join(map(_text, nodes))


def _angled(parameters: list[ast.TypeParameter]) -> str:
    return f"<{_listed(parameters)}>" if parameters else ""


def _implements(interfaces: list[ast.NamedType]) -> str:
    return f": {_listed(interfaces)}" if interfaces else ""
