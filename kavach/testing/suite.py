"""Finds tests and runs them. What happens is given out as it happens, for the command to show."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from io import StringIO
from typing import TYPE_CHECKING, NamedTuple

from kavach.check.symbols import Function
from kavach.check.tree import Program, Test
from kavach.interp.console import Console
from kavach.project.discovery import files_below, programs
from kavach.project.entry import SUFFIX, Entry, Files, library_modules, library_sources, stem
from kavach.project.launch import Launch
from kavach.project.loader import Checked, Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.project import Project, find_project, inside
from kavach.project.text_files import read_text
from kavach.syntax import ast
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.source import Source, Span
from kavach.testing.hostile import Prepare, run_all
from kavach.testing.trial import run_test

if TYPE_CHECKING:
    from kavach.testing.code_blocks import Block, Part

MARKDOWN = (".md", ".markdown", "llms.txt")

_PAGE_MODULE = "example"  # a reserved word, so no `use` can mean it
_BLOCK_NAME = "code block"


class Outcome(NamedTuple):
    """The result of one test. It passed if there are no `reasons`."""

    name: str
    span: Span
    reasons: Sequence[str] = ()  # why it failed
    notes: Sequence[str] = ()  # worth knowing, even if it passed


class Findings(NamedTuple):
    """The errors and warnings from checking a file. With an error among them, they count as one failure."""

    items: Sequence[Diagnostic | Problem]


Event = Outcome | Findings


def files_to_test(path: str, with_markdown: bool) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return files_below(path, (SUFFIX, *MARKDOWN) if with_markdown else (SUFFIX,))


class Suite:
    """Runs the tests in some files. `wanted` is the text that a test's name or place must hold, in any letter case."""

    def __init__(
        self,
        loader: Loader,
        console: Console,
        wanted: str = "",
        seed: int = 0,
        crashes: bool = False,
        record: bool = False,
    ) -> None:
        self._loader = loader
        self._console = console
        self._wanted = wanted.casefold()
        self._seed = seed
        self._crashes = crashes
        self._record = record
        self._tested: set[str] = set()  # two programs may share a module

    def library(self) -> Iterator[Event]:
        for module in library_modules():
            entry = Entry(module)
            checked = self._loader.load(entry)
            paths = [source.path for source in library_sources(module)]
            yield from self._program(entry, checked._replace(modules={module: paths}), Project())

    def files(self, paths: Iterable[str]) -> Iterator[Event]:
        paths = list({os.path.realpath(path): path for path in paths}.values())
        pages = [path for path in paths if path.lower().endswith(MARKDOWN)]
        for found in programs(self._loader, [path for path in paths if not path.lower().endswith(MARKDOWN)]):
            if isinstance(found, Problem):
                yield Findings([found])
            else:
                yield from _reporting(self._program(*found))
        for page in pages:
            yield from _reporting(self._page(page))

    def _program(self, entry: Entry, checked: Checked, project: Project | None = None) -> Iterator[Event]:
        project = project or find_project(entry.path or os.curdir)
        yield Findings(checked.diagnostics)
        if checked.program is None:
            return
        fresh = {path for path in checked.paths if os.path.realpath(path) not in self._tested}
        self._tested.update(map(os.path.realpath, fresh))
        launch = self._launch(checked.program, checked.looked_for, project)
        yield from self._tests(launch, [test for test in checked.program.tests if test.span.source.path in fresh])
        yield from self._generated(launch, [f for f in checked.program.promising if f.span.source.path in fresh])
        for module, paths in checked.modules.items():
            for path in paths:
                text = read_text(path) if path in fresh else ""
                if "```" in text or "~~~" in text:
                    from kavach.testing.code_blocks import blocks_in_comments

                    for block in blocks_in_comments(Source(path, text)):
                        yield from self._comment_block(block, module, entry, project)

    def _comment_block(self, block: "Block", module: str, entry: Entry, project: Project) -> Iterator[Event]:
        """The block becomes one more file of its module, with a test that holds its statements."""
        if len(block.parts) > 1:
            yield Outcome(_BLOCK_NAME, block.span, ["`// file:` is for blocks in Markdown files"])
            return
        source = block.parts[0].source
        file, mistakes = self._loader.front_end.parser.parse(source)
        whole = Span(source, 0, len(source.text))
        _statements_to_test(file, whole)
        files = Files(entry)
        program, found = self._loader.front_end.check(entry.module, files.sources, {module: (file, mistakes)})
        found = [each for each in found if each.span.source is source or each.level == "error"]
        tests = [test for test in program.tests if test.span.source is source] if program else []
        main = next((test for test in tests if test.span is whole), None)
        checked = Checked(program, found, files.modules)
        yield from self._block(block, checked, project, main, [test for test in tests if test is not main])

    def _page(self, path: str) -> Iterator[Event]:
        from kavach.testing.code_blocks import blocks_in_markdown

        page, project = Source(path, read_text(path)), find_project(path)
        root = os.path.dirname(path) if project.folder is None else inside(project.folder, "src")
        for block in blocks_in_markdown(page):
            yield from _reporting(self._page_block(block, Files(Entry(_PAGE_MODULE, root)), project))

    def _page_block(self, block: "Block", files: Files, project: Project) -> Iterator[Event]:
        own: dict[str, list[Source]] = {}
        for part in block.parts:
            if not part.name or part.name.endswith(SUFFIX):
                own.setdefault(stem(part.name).replace("/", ".") or _PAGE_MODULE, []).append(part.source)
        program, found = self._loader.front_end.check(_PAGE_MODULE, lambda name: own.get(name) or files.sources(name))
        main, tests = None, []
        if program is not None:
            sources = [part.source for part in block.parts]
            tests = [test for test in program.tests if test.span.source in sources]
            if program.main is not None and block.output is not None:
                main = Test(_BLOCK_NAME, _PAGE_MODULE, program.main.value.span, program.main)
        yield from self._block(block, Checked(program, found, files.modules), project, main, tests)

    def _block(
        self, block: "Block", checked: Checked, project: Project, main: Test | None, tests: list[Test]
    ) -> Iterator[Event]:
        from kavach.testing.expectations import error_differences, output_differences

        is_wanted = self._is_wanted(_BLOCK_NAME, block.span)
        if wrong := _misuse(block):
            yield Outcome(_BLOCK_NAME, block.span, [wrong])
        elif block.marks:
            if is_wanted:
                yield Outcome(_BLOCK_NAME, block.span, error_differences(block.output, checked.diagnostics))
        elif checked.program is None:
            yield Findings(checked.diagnostics)
        else:
            yield Findings(checked.diagnostics)
            launch = self._launch(checked.program, checked.looked_for, project)
            if is_wanted and (main or block.output is not None or not tests):
                printed = StringIO()
                with _among(block.parts[1:]):
                    console = Console(printed, self._console.err)
                    reasons = run_test(launch, main, self._seed, console, may_exit=True) if main else []
                yield Outcome(_BLOCK_NAME, block.span, reasons or output_differences(block.output, printed.getvalue()))
            yield from self._tests(launch, tests, block.parts[1:])

    def _tests(self, launch: Launch, tests: list[Test], files: Sequence["Part"] = ()) -> Iterator[Event]:
        for test in tests:
            if self._is_wanted(test.name, test.span):
                with _among(files):
                    outcome = self._test(launch, test)
                yield outcome

    def _test(self, launch: Launch, test: Test) -> Outcome:
        def run(seed: int, console: Console, prepare: Prepare) -> list[str]:
            return run_test(launch, test, seed, console, prepare=prepare, record=self._record)

        if not self._crashes:
            return Outcome(test.name, test.span, run_all(test, run, self._seed, self._console, lambda _: None))
        from kavach.testing.crashes import Crashes

        crashes = Crashes()
        if reasons := run_all(test, run, self._seed, self._console, crashes.prepare):
            return Outcome(test.name, test.span, reasons)
        return Outcome(test.name, test.span, *crashes.report(launch, self._seed))

    def _generated(self, launch: Launch, functions: list[Function]) -> Iterator[Event]:
        for function in functions if launch.project.generated else ():
            name, span = f"{function.title}: generated", function.span
            if self._is_wanted(name, span):
                from kavach.testing.generated import try_function

                count, folder = launch.project.generated, self._loader.cache.folder
                reasons, untested = try_function(launch.program, function, count, self._seed, folder)
                if untested:
                    message = f"`{function.title}` gets no generated test: {untested}"
                    yield Findings([Diagnostic(message, span, level="warning")])
                else:
                    yield Outcome(name, span, reasons)

    def _launch(self, program: Program, paths: list[str], project: Project) -> Launch:
        return Launch(program, paths, project, self._loader.cache.folder)

    def _is_wanted(self, name: str, span: Span) -> bool:
        return self._wanted in name.casefold() or self._wanted in span.place.casefold()


def _reporting(events: Iterator[Event]) -> Iterator[Event]:
    """A file that cannot be read fails, and the other tests go on."""
    try:
        yield from events
    except BadInput as bad:
        yield Findings([bad.problem])


def _statements_to_test(file: ast.File, span: Span) -> None:
    """The module may have a `main` or statements of its own, so the block's cannot stay as they are."""
    for node in file.declarations:
        if isinstance(node, ast.Function) and node.name.text == "main" and node.body is not None:
            file.declarations.remove(node)
            file.declarations.append(ast.Test(span, _BLOCK_NAME, None, [], node.body))
            return
    if not all(isinstance(node, ast.Let) for node in file.statements) or not file.declarations:
        file.declarations.append(ast.Test(span, _BLOCK_NAME, None, [], ast.Block(span, file.statements)))
        file.statements = []


def _misuse(block: "Block") -> str | None:
    if block.marks not in ([], ["error"]):
        return f"a block is marked `kavach` or `kavach error`, not `kavach {' '.join(block.marks)}`"
    for part in block.parts[1:]:
        if os.path.isabs(part.name) or {"", os.curdir, os.pardir} & set(part.name.replace("\\", "/").split("/")):
            return f"`// file: {part.name}` must name a file below the block's own folder"
    return None


@contextmanager
def _among(files: Sequence["Part"]) -> Iterator[None]:
    """A block that brings files runs in a temporary folder that holds them."""
    if not files:
        yield
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder, chdir(folder):
        for part in files:
            try:
                os.makedirs(os.path.dirname(part.name) or os.curdir, exist_ok=True)
                with open(part.name, "x", encoding="utf-8", newline="") as file:
                    file.write(part.text)
            except OSError as error:
                message = f"`// file: {part.name}` cannot be written: {error.strerror}"
                raise BadInput(message, part.source.path, part.source.first_line - 1) from None
        yield
