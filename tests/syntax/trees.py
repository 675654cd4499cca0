"""Parses text, and writes trees in a short form that shows their shape."""

from functools import cache

from kavach.project.loader import Loader
from kavach.syntax import ast
from kavach.syntax.source import Source


@cache
def parser():
    return Loader().front_end.parser


def parse(text):
    return parser().parse(Source("test.kav", text))


def valid(text):
    file, diagnostics = parse(text)
    assert [diagnostic.message for diagnostic in diagnostics] == []
    assert file.complete
    return file


def shape(text):
    return file_shape(valid(text))


def file_shape(file):
    return "; ".join(show(item) for item in file.declarations + file.statements)


def show(value):
    """A node is its class and those of its fields that hold something."""
    match value:
        case ast.Name(text=text) | ast.Variable(name=text) | ast.NamePattern(name=text) | ast.Number(digits=text):
            return text
        case ast.NamedType(path=path, args=args):
            return ".".join(map(show, path)) + (f"<{' '.join(map(show, args))}>" if args else "")
        case ast.Argument(name=name, value=inner):
            return f"{name.text}:{show(inner)}" if name else show(inner)
        case ast.Binary(op=op, left=left, right=right):
            return f"({show(left)} {op} {show(right)})"
        case ast.Text(parts=parts):
            return '"' + "".join(part if isinstance(part, str) else f"<{show(part)}>" for part in parts) + '"'
        case ast.Node():
            held = [(name, getattr(value, name)) for name in value.__match_args__[1:]]
            shown = [name if part is True else show(part) for name, part in held if part]
            return f"{type(value).__name__}({' '.join(shown)})"
        case list() | tuple():
            return f"[{' '.join(show(part) for part in value if part is not None)}]"
    return str(value)


def children(value):
    """The nodes directly inside a node or a list."""
    parts = [getattr(value, name) for name in value.__match_args__[1:]] if isinstance(value, ast.Node) else value
    for part in parts:
        if isinstance(part, ast.Node):
            yield part
        elif isinstance(part, list | tuple):
            yield from children(part)
