"""Parses a `.env` file. Values are taken as written: `$` means nothing, since keys and passwords often hold one."""

from io import StringIO

from dotenv.parser import parse_stream

from kavach.project.problems import BadInput


def parse_env(path: str, text: str) -> dict[str, str]:
    variables = {}
    for key, value, original, is_broken in parse_stream(StringIO(text)):
        if key is not None and value is not None and "=" not in key:
            variables[key] = value
        elif is_broken or key is not None:
            blank = len(original.string) - len(original.string.lstrip())
            line = original.line + original.string.count("\n", 0, blank)
            hint = "write `NAME=value`, close every quote, and start a comment with `#`"
            raise BadInput(f"line {line} of `{path}` cannot be read", path, line, hint)
    return variables
