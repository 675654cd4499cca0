"""Which calls a rule binds. Siblings are built-in calls that do the same thing, and a rule on one binds them all."""

from collections.abc import Collection

_WRITES = ("Fs.write_text", "Fs.write_bytes", "Fs.append_text")
_READS = ("Fs.read_text", "Fs.read_bytes", "Fs.read_attachment")
_POSTS = ("Net.post", "Net.post_json", "Net.post_form")
ANY_REQUEST = "Net.request"
_CHANGES = ("Sql.execute", "Sql.insert", "Sql.transaction")
_SIBLINGS: dict[str, tuple[str, ...]] = {
    name: family for family in (_WRITES, _READS, _POSTS, _CHANGES) for name in family
}
_SIBLINGS["Sql.query"] = ("Sql.query_unchecked",)
_SIBLINGS[ANY_REQUEST] = ("Net.get", *_POSTS)
_METHODS = {"Net.get": ("GET", "HEAD"), **dict.fromkeys(_POSTS, ("POST",))}
# For a target and a parameter: the siblings that lack it, and a target with a parameter that all of them have.
_LACKING = {
    ("Fs.write_text", "text"): (("Fs.write_bytes",), "Fs.write_bytes", "data"),
    ("Fs.append_text", "text"): (("Fs.write_bytes",), "Fs.write_bytes", "data"),
    ("Net.post_json", "body"): (("Net.post", "Net.post_form", ANY_REQUEST), "Net.post", "body"),
    **{
        (target, param): (("Sql.transaction",), "Sql.transaction", "statements")
        for target in ("Sql.execute", "Sql.insert")
        for param in ("statement", "params", "changes")
    },
    ("Net.post_form", "body"): (("Net.post", "Net.post_json", ANY_REQUEST), "Net.post", "body"),
}


def binds(target: str, capability: str, call: str, methods: Collection[str] | None = None) -> bool:
    """Whether a rule on `target` holds for `call`. `methods` are those that a `Net.request` can have, if known."""
    if target in (call, capability, capability.partition(".")[0]):
        return True
    if call in _SIBLINGS.get(target, ()):
        return capability != "Sql"  # the methods of a program's own capability have no siblings
    return call == ANY_REQUEST and any(methods is None or method in methods for method in methods_bound(target))


def methods_bound(target: str) -> tuple[str, ...]:
    """The HTTP methods that a rule on `target` is for. The first is the one that the call of that name has."""
    return _METHODS.get(target, ())


def instead_of(target: str, param: str, call: str) -> tuple[str, str] | None:
    """If a rule on `target` cannot read `param` of its sibling `call`: the target and the parameter to use instead."""
    lacking, other_target, other_param = _LACKING.get((target, param), ((), "", ""))
    return (other_target, other_param) if call in lacking else None


def place_of(target: str) -> str | None:
    """The parameter that says where a call under `target` leads, which can be spelled in many ways."""
    return {"Fs": "path", "Net": "url"}.get(target.partition(".")[0])
