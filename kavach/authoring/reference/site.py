"""Writes the reference into a folder. It replaces only files that it wrote."""

import os
from collections.abc import Sequence

from kavach.authoring.reference import as_html, as_markdown
from kavach.authoring.reference.outline import Page
from kavach.project.problems import BadInput
from kavach.project.project import inside
from kavach.project.text_files import read_if_present

MARK = "<!-- Written by `kavach doc`. Change the source's comments, not this file. -->\n"

_VIEWS = {"markdown": as_markdown, "html": as_html}


def write(pages: Sequence[Page], folder: str, only: str | None) -> list[str]:
    """Gives the paths that it wrote. `only` is the name of one view."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise BadInput(f"`--out` needs a folder, but `{folder}` is a file", folder, hint="name a folder, new or not")
    named = {_file_name(page.module): page for page in pages}
    texts = {}
    for view in [_VIEWS[only]] if only else _VIEWS.values():
        texts[inside(folder, view.INDEX + view.SUFFIX)] = view.index(named)
        texts |= {inside(folder, name + view.SUFFIX): view.page(page) for name, page in named.items()}
    for path in texts:
        if not (read_if_present(path) or MARK).startswith(MARK):
            message = f"`{path}` was not written by this command, so it is left alone"
            raise BadInput(message, path, hint="move it away, or give `--out` another folder")
    try:
        os.makedirs(folder, exist_ok=True)
        for path, text in texts.items():
            with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
                file.write(MARK + text)
    except OSError as error:
        raise BadInput(f"cannot write `{error.filename or folder}`: {error.strerror}", folder) from None
    return list(texts)


def _file_name(module: str) -> str:
    is_taken = module.lower() in (view.INDEX.lower() for view in _VIEWS.values())
    return f"{module}-module" if is_taken else module
