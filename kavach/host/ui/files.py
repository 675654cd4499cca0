"""The page's scripts and styles. Their address has a hash of them all, so a browser fetches each once for a release."""

import json
import os
from hashlib import sha256
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

from kavach.host.serve.problems import Problem
from kavach.syntax.hidden import hidden_pattern

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOR_GOOD = {"cache-control": "max-age=31536000, immutable"}


class Files:
    """What is in `static/`. In `index.html`, `RELEASE` stands for the hash, and `PRELOADS` for the scripts."""

    def __init__(self) -> None:
        found = sorted((files("kavach.host.ui") / "static").iterdir(), key=lambda file: file.name)
        texts = {file.name: file.read_text("utf-8") for file in found}
        texts["hidden.js"] = f"export const HIDDEN = {json.dumps(hidden_pattern())};\n"
        self.release = sha256(json.dumps(texts).encode()).hexdigest()[:12]
        preloads = [f'<link rel="modulepreload" href="RELEASE/{name}">' for name in texts if name.endswith(".js")]
        index = texts.pop("index.html").replace("<!-- PRELOADS -->", "\n".join(preloads))
        self._index, self._texts = index.replace("RELEASE", self.release), texts

    async def index(self, _: Request) -> Response:
        return Response(self._index, media_type=_MEDIA_TYPES[".html"])

    async def file(self, request: Request) -> Response:
        release, _, name = request.path_params["path"].partition("/")
        if release != self.release or name not in self._texts:
            raise Problem(404, "there is no such page")
        return Response(self._texts[name], headers=_FOR_GOOD, media_type=_MEDIA_TYPES.get(os.path.splitext(name)[1]))
