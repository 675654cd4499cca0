"""The server of `kavach lsp`, which speaks the Language Server Protocol on standard input and output."""

import asyncio
import os
import sys
from contextlib import redirect_stdout
from itertools import accumulate
from urllib.parse import quote

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from kavach import __version__
from kavach.authoring.lsp.completion import complete
from kavach.authoring.lsp.meanings import Meaning, doc_of, meaning_at, place_of, signature
from kavach.authoring.lsp.workspace import Workspace
from kavach.check.history_items import Word
from kavach.check.names import Provided
from kavach.check.symbols import Constant, Function, State
from kavach.check.tree import Local
from kavach.check.types import Field, Variant
from kavach.check.world import Module
from kavach.project.entry import SUFFIX
from kavach.project.problems import Problem
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.formatter import Unformattable, format_source
from kavach.syntax.source import Source, Span

_PAUSE_SECONDS = 0.01  # edits that queued up during a check are all read before the next one

_BOM = "\ufeff"

_SEVERITIES = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}
_KINDS: dict[type, lsp.CompletionItemKind] = {
    Local: lsp.CompletionItemKind.Variable,
    State: lsp.CompletionItemKind.Field,
    Field: lsp.CompletionItemKind.Field,
    Variant: lsp.CompletionItemKind.EnumMember,
    Function: lsp.CompletionItemKind.Function,
    Word: lsp.CompletionItemKind.Function,
    Provided: lsp.CompletionItemKind.Function,
    Constant: lsp.CompletionItemKind.Constant,
    Module: lsp.CompletionItemKind.Module,
}


def serve() -> int:
    """Gives the exit code that the protocol asks for: 0 only after a `shutdown`."""
    session = _Session(Workspace())
    # pygls closes the stream that it is given, and nothing else may write to that one.
    with open(sys.stdout.fileno(), "wb", closefd=False) as wire, redirect_stdout(sys.stderr):
        session.server.start_io(stdout=wire)
    return 0 if session.shut_down else 1


class _Session:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.uris: dict[str, str] = {}  # of the open files, as the editor spells them
        self.published: dict[str, list[lsp.Diagnostic]] = {}
        self.edited: set[str] = set()
        self.timer: asyncio.TimerHandle | None = None
        self.shut_down = False
        # Whole texts: pygls applies a partial edit by Python's idea of a line, which also ends at U+2028.
        self.server = LanguageServer("kavach", __version__, lsp.TextDocumentSyncKind.Full)
        on = self.server.feature
        on(lsp.TEXT_DOCUMENT_DID_OPEN)(lambda params: self.changed(params.text_document.uri))
        on(lsp.TEXT_DOCUMENT_DID_CHANGE)(lambda params: self.changed(params.text_document.uri))
        on(lsp.TEXT_DOCUMENT_DID_CLOSE)(lambda params: self.closed(params.text_document.uri))
        on(lsp.TEXT_DOCUMENT_DID_SAVE)(lambda params: self.check_soon())
        on(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lambda params: self.check_soon())
        on(lsp.TEXT_DOCUMENT_HOVER)(lambda params: self.hover(params))
        on(lsp.TEXT_DOCUMENT_DEFINITION)(lambda params: self.definition(params))
        on(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(["."]))(lambda params: self.completion(params))
        on(lsp.TEXT_DOCUMENT_FORMATTING)(lambda params: self.formatting(params))
        on(lsp.SHUTDOWN)(lambda params: self.shutdown())

    def shutdown(self) -> None:
        self.shut_down = True

    def changed(self, uri: str) -> None:
        path = _path(uri)
        self.uris[path] = uri
        self.workspace.buffers[path] = self.server.workspace.get_text_document(uri).source
        self.edited.add(uri)
        self.check_soon()

    def closed(self, uri: str) -> None:
        self.uris.pop(_path(uri), None)
        self.workspace.buffers.pop(_path(uri), None)
        self.check_soon()

    def check_soon(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self.publish)

    def publish(self) -> None:
        """Tells of each file that was edited, or whose diagnostics have changed."""
        found: dict[str, list[lsp.Diagnostic]] = {}
        for item in self.workspace.findings():
            path = item.path if isinstance(item, Problem) else item.span.source.path
            found.setdefault(self.uri(path), []).append(self.diagnostic(item))
        versions = {uri: self.server.workspace.get_text_document(uri).version for uri in self.uris.values()}
        for uri in sorted({*found, *self.published, *self.edited}):
            if uri in self.edited or found.get(uri) != self.published.get(uri):
                params = lsp.PublishDiagnosticsParams(uri, found.get(uri, []), versions.get(uri))
                self.server.text_document_publish_diagnostics(params)
        self.published, self.edited = found, set()

    def diagnostic(self, item: Diagnostic | Problem) -> lsp.Diagnostic:
        if isinstance(item, Problem):
            line = (item.line or 1) - 1
            place = lsp.Range(lsp.Position(line, 0), lsp.Position(line + 1, 0))
            message = item.message + (f"\nhint: {item.hint}" if item.hint else "")
            return lsp.Diagnostic(place, message, _SEVERITIES[item.level], source="kavach")
        lines = [item.message, *[f"note: {note.message}" for note in item.notes]]
        lines += [f"hint: {item.hint.message}"] if item.hint else []
        related = [
            lsp.DiagnosticRelatedInformation(self.location(note.span), note.message)
            for note in (*item.notes, item.hint)
            if note and note.span
        ]
        severity = _SEVERITIES[item.level]
        return lsp.Diagnostic(
            self.range(item.span), "\n".join(lines), severity, source="kavach", related_information=related or None
        )

    def hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        survey = self.source(params.text_document) and self.workspace.survey(_path(params.text_document.uri))
        found = survey and meaning_at(survey, self.offset(survey.source, params.position))
        if not found:
            return None
        span, meaning = found
        text = f"```kavach\n{signature(meaning)}\n```\n\n{doc_of(meaning)}".rstrip()
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text), self.range(span))

    def definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        survey = self.source(params.text_document) and self.workspace.survey(_path(params.text_document.uri))
        found = survey and meaning_at(survey, self.offset(survey.source, params.position))
        place = place_of(survey, found[1]) if survey and found else None
        return self.location(place) if place else None

    def completion(self, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        if (source := self.source(params.text_document)) is None:
            return []
        choices = complete(self.workspace, source.path, source, self.offset(source, params.position))
        return [_item(name, meaning) for name, meaning in choices.items()]

    def formatting(self, params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
        """A file with a syntax error is left as it is."""
        if (source := self.source(params.text_document)) is None:
            return []
        try:
            text = format_source(self.workspace.front_end.parser, source)
        except Unformattable:
            return []
        return [] if text == source.text else [lsp.TextEdit(self.range(Span(source, 0, len(source.text))), text)]

    def source(self, document: lsp.TextDocumentIdentifier) -> Source | None:
        path = _path(document.uri)
        return Source(path, self.workspace.buffers[path]) if path in self.workspace.buffers else None

    def uri(self, path: str) -> str:
        return self.uris.get(os.path.realpath(path)) or from_fs_path(os.path.abspath(path)) or path

    def location(self, span: Span) -> lsp.Location:
        return lsp.Location(self.uri(span.source.path), self.range(span))

    def range(self, span: Span) -> lsp.Range:
        return lsp.Range(self.position(span.source, span.start), self.position(span.source, span.end))

    def position(self, source: Source, offset: int) -> lsp.Position:
        line, column = source.position(offset)
        return lsp.Position(line - 1, self.margin(source, line - 1) + self.units(source.line_text(line)[: column - 1]))

    def offset(self, source: Source, position: lsp.Position) -> int:
        lines = source.text.split("\n")
        if position.line >= len(lines):
            return len(source.text)
        character = position.character - self.margin(source, position.line)
        column = sum(end <= character for end in accumulate(map(self.units, lines[position.line])))
        return sum(len(line) + 1 for line in lines[: position.line]) + column

    def margin(self, source: Source, line: int) -> int:
        """The width of a BOM that the editor sent before this line, which a `Source` leaves out."""
        if line == 0 and self.workspace.buffers.get(os.path.realpath(source.path), "").startswith(_BOM):
            return self.units(_BOM)
        return 0

    def units(self, text: str) -> int:
        """The length in UTF-16, unless the editor has asked for another encoding."""
        return int(self.server.workspace.position_codec.client_num_units(text))


def _path(uri: str) -> str:
    """A buffer that is no file, such as `untitled:1`, gets a path of its own."""
    return os.path.realpath(to_fs_path(uri) or os.sep + quote(uri, safe="")[-200:] + SUFFIX)


def _item(name: str, meaning: Meaning | None) -> lsp.CompletionItem:
    if meaning is None:
        return lsp.CompletionItem(name, kind=lsp.CompletionItemKind.Keyword)
    doc = doc_of(meaning)
    return lsp.CompletionItem(
        name,
        kind=_KINDS.get(type(meaning), lsp.CompletionItemKind.Class),
        detail=signature(meaning),
        documentation=lsp.MarkupContent(lsp.MarkupKind.Markdown, doc) if doc else None,
    )
