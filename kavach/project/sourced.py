"""A checked program together with the text that it was checked from, by which a store can run it again."""

from collections.abc import Mapping

from kavach.cache import digest
from kavach.check.tree import Program
from kavach.check.types import is_library
from kavach.light_dataclass import field, light_dataclass
from kavach.project.entry import TEST_SUFFIX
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


def with_sources(program: Program, entry: str, files: Mapping[str, list[Source]]) -> SourcedProgram:
    parts = {name: getattr(program, name) for name in Program.__match_args__}
    return SourcedProgram(**parts, entry=entry, files=files)
