"""What a list of requests shows of each, and the text that a search of them goes through.

Both are worked out when a request is made, and stored with it. So a list never reads arguments, which may be megabytes.
They come from what an approver is shown, in which secrets are masked.
"""

import json
from collections.abc import Iterator

from kavach.agents.stores import Find
from kavach.agents.stores.rows import WITHHELD, ApprovalRow, Change, EventRow, Update
from kavach.data import json_text
from kavach.data.json_text import Number, Tree
from kavach.interp.errors import SECRET
from kavach.named_tuple import NamedTuple

_MOST_VALUES, _LONGEST_VALUE, _LONGEST_NAME = 4, 48, 32
_NUMBER, _SHORT, _OTHER, _MASKED = range(4)  # how much a value tells at a glance


class Brief(NamedTuple):
    """The arguments of a call that tell most about it."""

    values: list[tuple[str, str]]  # each a name and a short text, in the order of the call
    left_out: int = 0  # how many more it has
    method: str = ""
    review: str = ""  # the type of the value, if a person is to check one


def brief_of(request: ApprovalRow) -> Brief:
    return Brief(*json.loads(request.brief)) if request.brief else Brief([])


def with_brief(request: ApprovalRow, sent: str = "", details: dict[str, Tree] | None = None) -> ApprovalRow:
    """Gives it its `brief` and `searched`. One with no details has only its call, and how its event was `sent`.

    `details` is the tree of its own, if the caller has that.
    """
    from kavach.data.folding import folded

    if request.details:
        details = details or json.loads(request.details, parse_int=Number, parse_float=Number)
        arguments, review = details["arguments"] | _bytes_as_text(details), details.get("review")
        trees = {id(tree): tree for tree in [*arguments.values(), *details["event"]["arguments"].values()]}
        texts = [*_texts([*trees.values()])]
        texts += [_arguments_in(json.loads(request.doubt)["call"])] if request.doubt else []
        brief = _telling({"value": arguments["value"]} if review else arguments)
        brief = brief._replace(review=_cut(review["type"], _LONGEST_VALUE) if review else "")
    else:
        from kavach.data.call_text import outline_of_call

        texts, arguments = [_arguments_in(request.call), _arguments_in(sent)], _as_tree(outline_of_call(request.call))
        brief = _telling(arguments if isinstance(arguments, dict) else {"": _inside(request.call)})
    method = request.name or request.call.partition("(")[0]  # the first formats have no name
    searched = "\n".join(dict.fromkeys(map(folded, dict.fromkeys([request.id, method, *texts]))))
    brief = brief._replace(method=_cut(method, _LONGEST_VALUE))
    return request._replace(brief=json.dumps(brief), searched=searched, is_review=int(bool(brief.review)))


def _inside(call: str) -> str:
    return call.partition("(")[2].removesuffix(")")


def _arguments_in(call: str) -> str:
    """Without their escapes, as people search for them."""
    from kavach.data.call_text import unescaped

    return unescaped(_inside(call))


def describing(find: Find, request: ApprovalRow) -> Update:
    """The change that stores a request's call and details, with the brief that goes with them."""
    events = [] if request.details else find(EventRow, id=request.event)
    new = with_brief(request, events[0].shown if events else "")
    values = {column: getattr(new, column) for column in ("name", "call", "details", "brief", "searched", "is_review")}
    return Update(ApprovalRow, {"id": request.id}, values)


def missing_briefs(find: Find) -> list[Change]:
    """For the requests that waited in a format which had none."""
    return [describing(find, request) for answer in ("", WITHHELD) for request in find(ApprovalRow, answer=answer)]


def _bytes_as_text(details: dict[str, Tree]) -> dict[str, Tree]:
    """The arguments that are bytes and read as text, such as a post's body. Their JSON is Base64."""
    kept = details.get("outlines", {}).get("arguments", {})
    return {name: _as_tree(each) for name, each in kept.items() if isinstance(each, list) and each[0] == "utf8"}


def _as_tree(outline: Tree) -> Tree:
    """The plain JSON that comes nearest to an outline."""
    match outline:
        case ["record" | "variant", name, dict(fields)]:
            return {field: _as_tree(value) for field, value in fields.items()} or name
        case ["list" | "set" | "tuple", items]:
            return [*map(_as_tree, items)]
        case ["secret"]:
            return SECRET
        case ["duration", ms]:
            return f"{ms} ms"
        case ["map", pairs]:
            return pairs
        case [_, content, *_]:
            return _as_tree(content)
    return outline


def _texts(trees: list[Tree]) -> Iterator[str]:
    """Each text and number in them, and each key, which in a map is data."""
    while trees:
        tree = trees.pop()
        if isinstance(tree, str):
            yield tree
        elif isinstance(tree, Number):
            yield tree.digits
        elif isinstance(tree, dict):
            trees += [*tree, *tree.values()]
        elif isinstance(tree, list):
            trees += tree
        elif tree is not None:
            yield "true" if tree else "false"


def _telling(arguments: dict[str, Tree]) -> Brief:
    """Numbers are chosen first, so that an amount is not left out for a subject line."""
    only = next(iter(arguments.values())) if len(arguments) == 1 else None
    values = list(_fields(only if isinstance(only, dict) else arguments))
    chosen = sorted(range(len(values)), key=lambda place: _rank(values[place][1]))[:_MOST_VALUES]
    shown = [(_cut(name, _LONGEST_NAME), _short(value)) for name, value in map(values.__getitem__, sorted(chosen))]
    return Brief(shown, len(values) - len(shown))


def _fields(record: dict[str, Tree], path: str = "") -> Iterator[tuple[str, Tree]]:
    """Those of the records inside it too, with names such as `order.total`. A list of one stands for its item."""
    for name, value in record.items():
        value = value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str) else value
        if isinstance(value, dict):
            yield from _fields(value, f"{name}.")
        elif value not in (None, "", []):
            yield path + name, value


def _rank(value: Tree) -> int:
    if isinstance(value, Number):
        return _NUMBER
    if value == SECRET:
        return _MASKED
    first = value[0] if isinstance(value, list) else value
    return _SHORT if isinstance(first, str) and len(first) <= _LONGEST_VALUE else _OTHER


def _short(value: Tree) -> str:
    if isinstance(value, list) and isinstance(value[0], str):
        return f"{_short(value[0])} and {len(value) - 1:,} more"
    if isinstance(value, list):
        return f"{len(value):,} item" + "s" * (len(value) != 1)
    return _cut(value if isinstance(value, str) else json_text.write(value), _LONGEST_VALUE)


def _cut(text: str, most: int) -> str:
    """On one line. A path or an address keeps its end, which says most."""
    if len(text) > most:
        is_one_word = " " not in text[:most]
        text = f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}" if is_one_word else f"{text[: most - 1]}…"
    return " ".join(text.splitlines())
