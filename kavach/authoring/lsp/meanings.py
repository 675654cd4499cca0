"""Hover and go to definition: what the name at the cursor stands for, how that reads, and where it is declared."""

from collections.abc import Iterator

from kavach.authoring.lsp.workspace import Survey
from kavach.authoring.reference.as_markdown import comment
from kavach.check.history_items import Word
from kavach.check.names import Overloads, Provided
from kavach.check.symbols import Constant, Dispatch, Function, State
from kavach.check.tree import Local
from kavach.check.types import NEVER, UNIT, Definition, Field, Kind, Variant
from kavach.check.world import Module
from kavach.syntax import ast
from kavach.syntax.source import Span

Meaning = Local | Field | Variant | Function | Constant | State | Definition | Module | Provided | Word

_WORDS = {Kind.INTERFACE: "interface", Kind.CAPABILITY: "capability", Kind.AGENT: "agent"}
_HISTORIES = {
    "earlier": "This event's calls that succeeded, oldest first, each with its parameters and its `result`.",
    "tried": "This event's calls that started, however they ended, oldest first, each with its parameters.",
}
_ACROSS_EVENTS = "With `by:` and `within:`, those of all recent events that have the same `by`."


def meaning_at(survey: Survey, offset: int) -> tuple[Span, Meaning] | None:
    """A cursor just after a name is still on it."""
    touching = [
        (span, meaning.functions[0] if isinstance(meaning, Overloads) else meaning)
        for span, meaning in [*_declared(survey), *survey.index.meanings.items()]
        if span.source is survey.source and span.start <= offset <= span.end
    ]
    known = [(span, meaning) for span, meaning in touching if isinstance(meaning, Meaning)]
    return min(known, key=lambda found: (found[0].end == offset, found[0].end - found[0].start), default=None)


def _declared(survey: Survey) -> Iterator[tuple[Span, object]]:
    """The names that the module declares, each at its own place."""
    found: list[Meaning] = [*survey.module.own.values()]
    found += [f for methods in survey.world.methods.values() for overloads in methods.values() for f in overloads]
    found += [state for agent in survey.world.agents.values() for state in agent.states.values()]
    for meaning in found:
        if isinstance(meaning, Definition):
            found += meaning.variants if meaning.kind is Kind.UNION else []
            found += [field for variant in meaning.variants for field in variant.fields]
        elif isinstance(meaning, Function) and meaning.module == survey.module.name:
            found += meaning.params[meaning.takes_self :]
        is_variable = isinstance(meaning, Constant) and meaning not in survey.world.program.constants  # of a script
        if not is_variable and (span := place_of(survey, meaning)):
            yield span, meaning


def place_of(survey: Survey, meaning: Meaning) -> Span | None:
    """Types that are built in, such as `Int`, have no place."""
    match meaning:
        case Module():
            return Span(meaning.files[0].source, 0, 0)
        case Provided():
            return meaning.owner.span
        case Word():
            return None
        case Variant():
            for file in survey.world.modules[meaning.owner.module].files:
                for node in file.declarations:
                    if isinstance(node, ast.TypeDeclaration) and node.name.text == meaning.owner.name:
                        return next((v.name.span for v in node.variants or () if v.name.text == meaning.name), None)
            return None
    return meaning.span


def doc_of(meaning: Meaning) -> str:
    """As Markdown in which tags, links and images are only text."""
    if isinstance(meaning, Word):
        return f"{_HISTORIES[meaning.name]} {_ACROSS_EVENTS}"
    return "" if isinstance(meaning, Local | Module | Provided) else comment(meaning.doc, "kavach")


def signature(meaning: Meaning) -> str:
    match meaning:
        case Local():
            return f"{'let ' if meaning.mutable else ''}{meaning.name}: {meaning.type}"
        case Field():
            return f"{'secret ' if meaning.secret else ''}{meaning.name}: {meaning.type}"
        case Constant():
            return f"const {meaning.name}: {meaning.type}"
        case State():
            return f"state {meaning.name}: [{meaning.key}: {meaning.value}]"
        case Module():
            return f"use {meaning.name}"
        case Variant():
            return f"{meaning.owner.name}.{_variant(meaning)}"
        case Function():
            return _function(meaning)
        case Word(name, history):
            if history is None:
                return f"{name}(Capability.method)"
            fields = ", ".join(map(signature, history.item.definition.variants[0].fields))
            return f"{name}({history.target}) -> [{{ {fields} }}]"
        case Provided(owner, name):
            rest = {"all": f"() -> [{owner.name}]", "parse": f"(text: String) -> {owner.name}?"}
            return f"fn {owner.name}.{name}{rest.get(name, f'(…) -> {owner.name}')}"
    return f"{_WORDS.get(meaning.kind, 'type')} {meaning.type}"


def _variant(variant: Variant) -> str:
    return variant.name + (f"({', '.join(map(signature, variant.fields))})" if variant.fields else "")


def _function(function: Function) -> str:
    own = function.type_params[len(function.owner.params) if function.owner else 0 :]
    params = ["self" if p.name == "self" else signature(p) + " = …" * p.has_default for p in function.params]
    parts = [
        f"{'on' if function.dispatch is Dispatch.HANDLER else 'fn'} {function.title}",
        f"<{', '.join(p.name for p in own)}>" if own else "",
        f"({', '.join(params)})",
        "" if function.result == UNIT else f" -> {function.result}",
        "" if function.error == NEVER else f" ! {function.error}",
        f" uses {', '.join(map(str, function.uses))}" if function.uses else "",
    ]
    return "".join(parts)
