"""Syntax errors for habits from other languages, and for what Kavach leaves out. Each gives the Kavach spelling."""

from collections.abc import Callable

from kavach.syntax.errors.context import Mistake, Scene
from kavach.syntax.report import excerpt
from kavach.syntax.tokens import END, Token

# Words that are Kavach's under another spelling.
SPELLINGS = {
    "var": "let", "val": "const", "def": "fn", "func": "fn", "function": "fn", "fun": "fn", "import": "use",
    "class": "type", "struct": "type", "record": "type", "trait": "interface", "protocol": "interface",
    "public": "pub", "export": "pub", "throw": "fail", "raise": "fail", "foreach": "for", "elif": "else if",
    "elsif": "else if", "elseif": "else if", "AND": "and", "OR": "or", "NOT": "not", "requires": "require",
    "ensures": "ensure", "of": "in",
}  # fmt: skip
# Words that Kavach does without.
_NEEDLESS = {
    "async": "remove it: any function can wait, and `spawn f()` runs one as a task",
    "await": "remove it: a call waits by itself, and `task.wait()` waits for a task",
    "mut": "remove it: a `let` can change, and a `const` or a parameter cannot",
    "new": "remove it: `Point(x: 1)` makes a value",
    "private": "remove it: whatever is not `pub` is private",
    "static": "remove it: a method with no `self` is called on its type",
    "case": "remove it: an arm is `pattern => value`",
    "inout": "values are never shared, so return the changed value",
    "deprecated": "say so in the `///` comment",
}
# Words that start what Kavach writes another way.
_STATEMENTS = {
    "enum": "write a union: `type Color = Red | Green`",
    "switch": "write `match value { 1 => a, _ => b }`",
    "impl": "write `extend Type { … }`, or `extend Type: Interface { … }`",
    "from": "write `use module.{Name, other}`",
    "loop": "write `while true { … }`",
    "do": "write `while true { … }`, and leave it with `break`",
    "unless": "write `if not (condition) { … }`",
    "guard": "write `const x = value ?? return`, or use `if`",
    "yield": "return a list, or send values through a `Channel`",
    "defer": "put the call at the end of the block",
    "finally": "put the code after the call and its `catch`",
    "except": "write `f() catch e => …`",
    "module": "remove it: each file is a module",
    "package": "remove it: each file is a module",
    "unsafe": "to run another program, use `std.process`",
    "arena": "remove it: memory is managed for you",
    "typealias": "use the type itself, or a record with one field",
    "thread": "run a task with `spawn { … }`",
}
# The same for words that follow something.
_CONNECTIVES = {
    "finally": _STATEMENTS["finally"],
    "throws": "a function that can fail says `! Error` after its result",
    "extends": "there is no inheritance: a type implements an interface with `type Name: Interface { … }`",
    "implements": "write `type Name: Interface { … }`",
    "where": "a bound is written `<T: Interface>`, and a guard starts with `if`",
    "is": "compare with `==`, or take the value apart with `match`",
    "instanceof": "take the value apart with `match`",
    "then": "a branch goes in braces: `if condition { a } else { b }`",
}
_MARKS = frozenset({"public", "export", "private", "static", "async"})  # another foreign word may follow these
_OPERATORS = frozenset({"+", "-", "*", "/", "%", "**", "==", "!=", "<", "<=", ">", ">=", "["})
_ANONYMOUS_RECORD = Mistake(
    "Kavach has no anonymous records", 'declare a `type` and write `Point(x: 1)`, or use a map: `["x": 1]`'
)


def _respell(word: Token) -> Mistake:
    more = ", or `const` if it never changes" if word.value == "var" else ""
    return Mistake(f"Kavach has no `{word.value}`", f"write `{SPELLINGS[word.value]}`{more}", word)


def _foreign_word(scene: Scene) -> Mistake | None:
    """The word was taken for a name, or is itself what does not fit."""
    height = len(scene.automaton.states)
    candidates = [(scene.previous, height - 1, scene.token)] if scene.word_before else []
    if scene.token.kind == "NAME":
        candidates.append((scene.token, height, scene.ahead(1)))
    for token, below, after in candidates:
        word = token.value
        next_kind = after.kind
        if word in _MARKS and after.kind == "NAME":
            next_kind = "fn" if after.value in _MARKS else SPELLINGS.get(after.value, "NAME")
        if word == "case" and token.start != scene.item_start:
            continue
        if word in SPELLINGS and scene.accepts(*SPELLINGS[word].split(), next_kind, height=below):
            return _respell(token)._replace(meant=SPELLINGS[word].split())
        if word in _NEEDLESS and after.kind not in ("NEWLINE", END) and scene.accepts(next_kind, height=below):
            # What a program does with an `inout` parameter would only be reported again.
            return Mistake(f"Kavach has no `{word}`", _NEEDLESS[word], token, None if word == "inout" else [])
        if word in _CONNECTIVES and token is scene.token and not scene.starts_item:
            return Mistake(f"Kavach has no `{word}`", _CONNECTIVES[word], token)
        if word == "lambda" and token is scene.previous and after.kind in ("NAME", ":"):
            return Mistake("Kavach has no `lambda`", "write `x => x + 1`", token)
    return None


def _foreign_statement(scene: Scene) -> Mistake | None:
    first = scene.first_word
    word = first.value
    if scene.previous.value == "eval" and scene.previous.kind == "NAME" and scene.token.kind == "TEXT":
        return Mistake("an `eval` can be declared only at the top level of a file", None, scene.previous)
    if scene.open or scene.text[first.end : first.end + 2].lstrip().startswith((".", "=", "[")):
        return None
    if word == "eval" and scene.token.kind == "{" and scene.accepts("for"):
        return Mistake("an `eval` needs cases", 'write `eval "name" for case in cases { … }`')
    if not scene.item_may_be("let") or scene.item_has("fn", "let", "const", "use", "type", "for"):
        return None
    if word in _STATEMENTS:
        return Mistake(f"Kavach has no `{word}`", _STATEMENTS[word], first)
    if word in SPELLINGS and not scene.automaton.report.has_error_at(first.start):
        return _respell(first)
    return None


def _foreign_operator(scene: Scene) -> Mistake | None:
    token, previous = scene.token, scene.previous
    kind, touches = token.kind, scene.previous.end == token.start
    if kind == "!" and scene.wants_value:
        return Mistake("`!` does not negate a condition", "write `not`", meant=["not"])
    if (previous.kind == "fn" and kind in _OPERATORS) or (scene.word_before == "operator" and scene.item_has("fn")):
        return Mistake("Kavach has no operator overloading", "write a method with a name, such as `fn add(self, …)`")
    if kind == ">" and previous.kind == ">" and touches and scene.wants_value:
        return Mistake("Kavach has no bit operators such as `>>`", "divide by a power of two: `n / 2 ** 3`")
    if kind == ">" and previous.kind == "<" and touches and scene.wants_value:
        return Mistake("Kavach has no `<>`", "write `!=`")
    if kind == "=" and previous.kind == "??" and touches:
        return Mistake("Kavach has no `??=`", "write `x = x ?? value`")
    if kind == "|" and scene.wants_value and not scene.starts_item:
        return Mistake("a lambda is not written with `|`", "write `x => x + 1`")
    if kind == "->" and scene.accepts("=>"):
        return Mistake("expected `=>`, found `->`", "arms and lambdas are written with `=>`", meant=["=>"])
    return _after_value(scene) if scene.after_value else None


def _after_value(scene: Scene) -> Mistake | None:
    kind, following = scene.token.kind, scene.ahead(1).kind
    if kind == "?" and following not in ("NEWLINE", ")", "]", "}", ",", END):
        hint = "write `value ?? fallback`" if following == ":" else "write `if condition { a } else { b }`"
        return Mistake("Kavach has no `? :` operator", hint)
    if kind == "?":
        return Mistake("a `?` does not pass an error on", "write `try` before the call")
    if kind == "!" and not (following == "NAME" and scene.accepts("require")):
        return Mistake("Kavach has no `!` after a value", "call functions without it; `.unwrap()` opens an optional")
    if kind == "|" and following == ">":
        return Mistake("Kavach has no `|>`", "call the function, or chain methods with `.`")
    if kind == "|":
        return Mistake("Kavach has no bit operators such as `|`", "between conditions write `or`")
    if kind == "in" or (kind, following) == ("not", "in"):
        return Mistake("`in` belongs only to a `for` loop", "write `items.contains(x)`, or `map.contains_key(k)`")
    if kind == "as":
        return Mistake("`as` does not convert a value", "call the type: `Float(n)`, `Int(x)`, `String(x)`")
    if kind == "if":
        return Mistake("`if` cannot follow a value", "write `if condition { a } else { b }`")
    if kind == "for" and scene.bracket:
        return Mistake("Kavach has no list comprehensions", "write `items.filter(x => …).map(x => …)`")
    return None


def _foreign_equals(scene: Scene) -> Mistake | None:
    kind = scene.token.kind
    if kind not in ("=", "+=", "-=", "*=", "/=", "%="):
        return None
    if kind == "=" and scene.word_before and scene.accepts(":", "NUMBER") and scene.bracket != "[":
        name = excerpt(scene.word_before)
        return Mistake("a named value is written with `:`, not `=`", f"write `{name}: …`", meant=[":"])
    if not scene.after_value:
        return None
    if scene.item_has("=>") and (scene.open or not scene.item_may_be("NUMBER", "=>")):
        return Mistake("an assignment is not a value", "put it in braces, as in `x => { total += x }`")
    if kind == "=" and (scene.open or scene.item_has("if", "while", "assert", "require", "ensure", "example")):
        return Mistake("`=` assigns, and cannot be used as a value", "to compare, write `==`", meant=["=="])
    return Mistake(f"`{kind}` makes a statement of its own", "put one name, field or item on its left: `x = value`")


def _foreign_colon(scene: Scene) -> Mistake | None:
    colon = scene.ahead(1) if scene.token.kind == "else" else scene.token
    if colon.kind != ":":
        return None
    if colon is not scene.token or (
        scene.ahead(1).kind == "NEWLINE" and (scene.accepts("{") or scene.previous.kind == "try")
    ):
        return Mistake("a block does not start with `:`", "put its lines between `{` and `}`", colon)
    if scene.accepts("->"):
        return Mistake("a result's type follows `->`, not `:`", "write `-> Type`", meant=["->"])
    if scene.accepts("=>") and scene.item_may_be("NUMBER", "=>") and not scene.open:
        return Mistake("expected `=>`, found `:`", "an arm is `pattern => value`", meant=["=>"])
    if scene.previous.kind == "TEXT" and scene.brace and scene.item_start == scene.previous.start:
        if scene.item_may_be("let"):
            return Mistake("a map is not written with `{ }`", 'write `["a": 1]`, or `[:]` for none', spoils_block=True)
    elif scene.bracket == "[" and _follows_a_value(scene, scene.open[0]):
        return Mistake("Kavach has no `[a:b]` slices", "write `items.skip(a).take(n)`, or `text.slice(a, b)`")
    return None


def _follows_a_value(scene: Scene, index: int) -> bool:
    return index > scene.item_height and not scene.kind_at(index - 1)


def _foreign_braces(scene: Scene) -> Mistake | None:
    kind, previous = scene.token.kind, scene.previous
    if kind == "{" and previous.kind == "try":
        hint = "write `try` before each call that can fail, or handle one with `f() catch e => …`"
        return Mistake("Kavach has no `try { }` block", hint)
    if kind == "{" and previous.kind == "NAME" and scene.item_has("catch") and not scene.open:
        return Mistake("expected `=>` after the error's name", f"write `catch {excerpt(previous.value)} => {{ … }}`")
    if kind == "{" and previous.kind == "NAME" and previous.value[0].isupper():
        name = excerpt(previous.value)
        if scene.after_value:
            return Mistake("a record is made with `( )`, not `{ }`", f"write `{name}(field: value)`")
        if scene.accepts("(", "NUMBER", "|"):
            return Mistake(
                "Kavach has no record destructuring", f"read its fields, or match a variant as `{name}(a, b)`"
            )
    if kind in ("{", "[") and scene.wants_pattern:
        if kind == "{":
            return Mistake("Kavach has no record destructuring", "read each field: `const x = point.x`")
        return Mistake("Kavach has no list destructuring", "use `items[0]`, `items.first()` or `items.len()`")
    if kind == "{" and scene.wants_type and scene.ahead(2).kind == ":":
        return _ANONYMOUS_RECORD
    if previous.kind == ":" and scene.accepts("while"):  # a name and a colon were taken for a loop's label
        if _starts_block(scene):
            return _ANONYMOUS_RECORD._replace(spoils_block=True)
        name = excerpt(scene.first_word.value)
        return Mistake(f"`{name}:` labels a loop, and none follows", f"to declare it write `const {name}: Type = …`")
    if scene.wants_type and scene.bracket == "(" and scene.kind_at(-2) == "NAME" and kind in ("NUMBER", "TEXT"):
        return _ANONYMOUS_RECORD
    return None


def _starts_block(scene: Scene) -> bool:
    """Whether the item is the first in braces that stand where a value does."""
    before = scene.kind_at(scene.brace - 1) if scene.brace else "else"
    return not scene.automaton.values[scene.item_height - 1] and before not in ("", "else")


def _type_alias(scene: Scene) -> Mistake | None:
    if scene.first_word.value != "type" or scene.open or not scene.item_has("=") or scene.item_has("|"):
        return None
    kind = scene.token.kind
    if kind == ",":
        return Mistake("variants are separated by `|`", "write `type Color = Red | Green`")
    if scene.previous.kind == "=" and kind == "{":
        return Mistake("a record's fields follow its name with no `=`", "write `type Name { field: Type }`")
    if kind in (("[", "(", "fn") if scene.previous.kind == "=" else ("<", "?", "??", ".")):
        return Mistake("Kavach has no type aliases", "use the type itself, or a record with one field")
    return None


RULES: list[Callable[[Scene], Mistake | None]] = [
    _foreign_word,
    _foreign_statement,
    _type_alias,
    _foreign_operator,
    _foreign_equals,
    _foreign_colon,
    _foreign_braces,
]
