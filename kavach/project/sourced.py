"""A checked program together with the text that it was checked from, by which a store can run it again."""

from collections.abc import Mapping

from kavach.cache import Cache, digest
from kavach.check.tree import Program
from kavach.check.types import is_library
from kavach.interp.running import current_machine
from kavach.light_dataclass import field, light_dataclass
from kavach.project.entry import SUFFIX, TEST_SUFFIX
from kavach.syntax.source import Source


@light_dataclass
class SourcedProgram(Program):
    """A program with agents. Its files may have changed since they were checked, so it holds their text."""

    entry: str = ""
    files: Mapping[str, list[Source]] = field(default_factory=dict)  # by module, the library's too

    @property
    def texts(self) -> dict[str, list[str]]:
        """Of its own modules, without their tests."""
        own = {name: files for name, files in self.files.items() if files and not is_library(name)}
        return {name: [f.text for f in files if not f.path.endswith(TEST_SUFFIX)] for name, files in own.items()}

    @property
    def version(self) -> str:
        """The same on every machine that has the same source, wherever it lies."""
        return digest(repr(sorted([text for texts in self.texts.values() for text in texts])).encode()).hex()[:12]

    def stored(self) -> str:
        """As `load_version` takes it."""
        import json

        return json.dumps({"entry": self.entry, "modules": self.texts})


def load_version(version: str, stored: str) -> Program | str:
    """Checks a version that a store has kept, and lets the running machine run its code. Or gives why it cannot."""
    import json

    from kavach.project.front_end import FrontEnd

    try:
        kept = json.loads(stored)
        entry, modules = kept["entry"], kept["modules"].items()
        files = {m: [Source(f"{m.replace('.', '/')}{SUFFIX}@{version}", t) for t in texts] for m, texts in modules}
    except (ValueError, TypeError, KeyError, AttributeError):
        entry, files = "", {}
    if SourcedProgram(files=files).version != version:
        return "the store's copy of its source is damaged"
    front_end = FrontEnd(Cache(), shares_library=False)
    program, diagnostics = front_end.check_text(entry, lambda module: files.get(module, []))
    if not isinstance(program, SourcedProgram):
        errors = [f"{each.span.place}: {each.message}" for each in diagnostics if each.level == "error"]
        return f"its source does not pass the check of this Kavach: {next(iter(errors), 'it has no agent')}"
    current_machine().admit(program, [file for files in program.files.values() for file in files])
    return program


def with_sources(program: Program, entry: str, files: Mapping[str, list[Source]]) -> SourcedProgram:
    parts = {name: getattr(program, name) for name in Program.__match_args__}
    return SourcedProgram(**parts, entry=entry, files=files)
