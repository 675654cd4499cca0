"""Says in a user's words what should have come where a token does not fit."""

from collections.abc import Callable

from kavach.syntax.errors.context import Mistake, Scene
from kavach.syntax.report import excerpt
from kavach.syntax.tokens import END, RESERVED, Token

_DECLARATIONS = frozenset({"fn", "type", "use", "extend", "interface", "capability", "agent", "test", "extern", "pub"})
_JOINS = frozenset(
    {"**", "*", "/", "%", "+", "..", "..=", "==", "!=", "<", "<=", ">", ">=", "and", "or", "??", "catch", ",", "="}
)
_PUNCTUATION = ("=>", "=", ":", "in", "by", "fn", "{", "(", ",", ")", "]", ">")
# For each kind of `{ }`: how an item there can start, its name, and a hint.
_ITEMS = [
    (("let",), "a statement", None),
    (("on",), "`on`, `can`, `state`, `limit`, `approve`, `model` or `settings`", "a handler is `on name(…) { … }`"),
    (("invariant",), "a field, a method or an `invariant`", "a field is written `name: Type`"),
    (("fn",), "a method", "a method starts with `fn`, and fields belong in the `type`"),
    (("NUMBER", "=>"), "a pattern", "an arm is `pattern => value`, and `_` matches anything"),
]


def _interpolation(scene: Scene) -> Mistake | None:
    if scene.bracket != "TEXT_HEAD":
        return None
    if scene.token.kind == ":" and scene.previous.kind != "TEXT":
        hint = "round with `x.round(2)`, pad with `text.pad_left`, or for the brace itself write `\\{`"
        return Mistake("an interpolation holds one value, and no format after a `:`", hint)
    expected = "a value" if scene.wants_value else "a name" if scene.accepts("NAME") else "`}`"
    hint = "a `{` in text starts an interpolation: for the brace itself write `\\{`"
    return Mistake(f"expected {expected} in this interpolation, found {_found(scene, scene.token)}", hint)


def _reserved_name(scene: Scene) -> Mistake | None:
    token, following = scene.token, scene.ahead(1)
    if scene.previous.kind in RESERVED and token.kind in (":", "=") and scene.kind_at(-1):
        height = len(scene.automaton.states) - 1
        if scene.accepts("NAME", token.kind, height=height) and scene.previous.kind not in ("let", "const"):
            return _reserved(scene.previous)
    if token.kind not in RESERVED or not scene.accepts("NAME", following.kind):
        return None
    if scene.wants_value and (following.kind not in (":", "=", ".", ",", ")", "]", "}", "NEWLINE", "TEXT_TAIL", END)):
        return None
    if scene.starts_item and following.kind == "NEWLINE":
        return None
    return _reserved(token)


def _reserved(word: Token) -> Mistake:
    other = "kind" if word.value == "type" else f"{word.value}_"
    return Mistake(
        f"`{word.value}` is a reserved word, so it cannot be a name", f"choose another, such as `{other}`", word
    )


def _misplaced(scene: Scene) -> Mistake | None:
    kind, following = scene.token.kind, scene.ahead(1).kind
    if kind == "fn" and following == "(" and scene.wants_value and not scene.accepts("fn"):
        return Mistake("a function with no name is written as a lambda", "write `(a, b) => a + b`")
    if scene.starts_item and kind in _DECLARATIONS and scene.item_may_be("let"):
        hint = "move it out of the block" + (", or write a lambda: `const f = x => …`" if kind == "fn" else "")
        return Mistake(f"`{kind}` is allowed only at the top level of a file", hint)
    if scene.previous.kind == "NEWLINE" and kind in _JOINS and scene.previous.start and not scene.wants_pattern:
        return Mistake(f"a line cannot start with `{kind}`", "move it to the end of the line above")
    if kind == "else":
        if following == "=>":
            return Mistake("a `match` has no `else`", "write `_ => …` for all other values")
        if scene.item_has("let", "const") and not scene.item_has("}"):
            return Mistake("this `else` follows no `if`", "for a missing value write `value ?? return`")
        if not scene.accepts("{"):
            return Mistake("this `else` follows no `if`", "it goes right after the `}` of an `if`")
    if kind in ("->", "!") and scene.accepts("require"):
        hint = "the order is `-> T`, `! E`, `uses`, `require`, `ensure`, `example`"
        if scene.first_word.value == "on":
            hint = "`-> T` and `! E` come first, and then `once by`, `in turn by` and `at`"
        return Mistake(f"this `{kind}` comes too late in the signature", hint)
    if kind in ("require", "ensure", "example", "uses") and scene.item_may_be("let") and not scene.item_has("test"):
        return Mistake(f"`{kind}` belongs to a function's signature", "put it before the `{` of the function")
    if scene.previous.kind == "pub":
        hint = "it marks a function, a type, a field, an interface, a capability, an agent or a top-level `const`"
        return Mistake("`pub` cannot be used here", hint, scene.previous)
    if kind == "const" and scene.previous.kind in ("if", "while"):
        return Mistake("a condition binds a name with `let`", f"write `{scene.previous.kind} let`", meant=["let"])
    if kind in ("let", "const") and scene.previous.kind == "for":
        return Mistake(f"a loop's name needs no `{kind}`", "write `for item in items`", meant=[])
    if "let" in (kind, following) and kind in ("let", ",") and scene.item_has("if", "while"):
        return Mistake("a condition can bind only once, at its start", "put a second `if let` inside the first")
    return None


def _in_an_agent(scene: Scene) -> Mistake | None:
    """Slips in a `state`, and in the clauses of a handler."""
    token, previous, word = scene.token, scene.previous, scene.first_word.value
    if not scene.item_may_be("on") or scene.open:
        return None
    state = "write `state name: [Key: Value]`, such as `state paid: [String: Decimal]`"
    if scene.starts_item:
        if token.kind in ("let", "const") or token.value == "var" or (token.kind, scene.ahead(1).kind) == ("NAME", ":"):
            return Mistake("an agent has no variables", f"to keep something between events, {state}")
        if token.kind in ("pub", "secret") and scene.ahead(1).value == "state":
            why = "only its agent can use a state" if token.kind == "pub" else "a state is stored and shown"
            return Mistake(f"{why}, so it cannot be `{token.kind}`", "remove it", meant=[])
    elif word == "state" and (scene.accepts(":") or previous.value == "state"):
        return Mistake("a state has a name and the type of a map", state)
    elif word == "on" and (scene.accepts("require") or previous.value == "at"):
        ahead = scene.ahead(1) if token.kind == "NEWLINE" else token
        if ahead.kind == "in" and scene.accepts("in") and scene.ahead(1 + (ahead is not token)).value != "turn":
            return Mistake("a line cannot start with a schedule's zone", "keep `in` on the line of its `at`", ahead)
        if ahead.kind == "in" or "turn" in (previous.value, ahead.value):
            hint = 'write `in turn by key` for one event at a time, or `at "0 9 * * *" in "Europe/Berlin"`'
            return Mistake("expected `in turn by` and a key", hint, ahead)
        is_unquoted = previous.kind == "NUMBER" and scene.accepts("in")
        if previous.value == "at" or is_unquoted or ahead.value in ("every", "cron", "schedule", "daily"):
            hint = 'write `at "0 9 * * MON-FRI"`: minute, hour, day of the month, month and day of the week'
            return Mistake("a schedule is `at` and a text in quotes", hint)
    return None


def _unfinished(scene: Scene) -> Mistake | None:
    """The mistakes that have a better hint than the list of what fits."""
    token, previous = scene.token, scene.previous
    found = _found(scene, token)
    if previous.kind in ("..", "..=") and not scene.accepts("NEWLINE"):
        return Mistake(f"expected the end of the range, found {found}", "a range has both ends, as in `0..n`")
    if token.kind in ("..", "..="):
        return Mistake(f"a range has one value on each side of `{token.kind}`", "write `0..n`")
    if previous.kind in (".", "?."):
        if scene.first_word.value == "use":
            return Mistake(f"expected a name after `.`, found {found}", "name what you need: `use a.{B, c}`")
        hint = "a `.` that goes on with a chain starts the next line, and a fraction needs a digit: `1.0`"
        if token.kind in ("<", ">", "<=", ">=", "==", "!="):
            hint = f"to compare the value itself, write a lambda: `x => x {token.kind} …`"
        return Mistake(f"expected a name after `{previous.kind}`, found {found}", hint, previous)
    if previous.kind in ("<", ">") and token.kind == "NEWLINE":
        return Mistake(f"a line cannot end in `{previous.kind}`", "put the comparison in `( )`, or on one line")
    if (token.kind == "." and scene.wants_pattern) or (token.kind == "=>" and _starts_line(scene, ".")):
        return Mistake("a variant is always written with its type", "write `Shape.Circle`, not `.Circle`")
    if token.kind == "TEXT_HEAD" and scene.accepts("TEXT"):
        return Mistake("this text cannot interpolate a value", "for the brace itself write `\\{`")
    if token.kind == "TEXT" and previous.kind == "use":
        return Mistake("a module's name has no quotes", "`use billing.invoice` reads `billing/invoice.kav`")
    if token.kind in ("<", "TYPE_OPEN") and scene.first_word.value in ("interface", "capability", "agent"):
        return Mistake(f"only functions and types have type parameters, not this `{scene.first_word.value}`", None)
    if previous.kind == "test":
        return Mistake(f"expected the test's name in quotes, found {found}", 'write `test "name" { … }`')
    if scene.word_before and scene.accepts("?", ":", "NAME") and not scene.accepts("?", "?"):
        word = excerpt(previous.value)
        if word[0].isupper():
            name = excerpt(token.value) if token.kind == "NAME" else "name"
            return Mistake("a field or a parameter has a name, and then its type", f"write `{name}: {word}`", previous)
        return Mistake(f"expected `:` and a type after `{word}`, found {found}", f"write `{word}: Type`")
    if token.kind == "[" and scene.ahead(1).kind == "]" and scene.accepts("?"):
        return Mistake("a list's type has the item's inside the brackets", "write `[Int]`")
    if token.kind == "[" and scene.accepts("?"):
        return Mistake("a type's arguments go in `< >`", "write `Set<Int>`; a list is `[Int]`, a map `[String: Int]`")
    if token.kind == "in" and scene.first_word.value == "for" and scene.bracket == "(":
        return Mistake("a `for` has no brackets around it", "write `for item in items { … }`")
    if token.kind == "," and not scene.open and scene.item_has("for", "let", "const", "return"):
        return Mistake("several values go in `( )`", "write a tuple: `(a, b)`")
    if scene.item_has("let", "const") and not scene.open and scene.accepts("=") and not scene.item_has("="):
        return Mistake(f"expected `=` and a value, found {found}", "every name starts with a value: `let n: Int = 0`")
    return None


def _starts_line(scene: Scene, mark: str) -> bool:
    source = scene.automaton.report.source
    return source.line_text(source.position(scene.token.start)[0]).lstrip().startswith(mark)


RULES: list[Callable[[Scene], Mistake | None]] = [_interpolation, _in_an_agent, _reserved_name, _misplaced, _unfinished]


def unexpected(scene: Scene) -> Mistake:
    """The mistake when no rule knows more."""
    expected, hint = _expected(scene)
    previous = scene.previous
    if (
        scene.wants_value
        and not scene.starts_item
        and not scene.open
        and "\n" in scene.text[previous.end : scene.token.start]
    ):
        return Mistake(f"expected a value after {_found(scene, previous)}", "finish the line", previous)
    return Mistake(f"expected {expected}, found {_found(scene, scene.token)}", hint)


def _expected(scene: Scene) -> tuple[str, str | None]:
    if scene.starts_item:
        for kinds, name, hint in _ITEMS:
            if scene.item_may_be(*kinds):
                return name, hint
    if scene.accepts("NEWLINE") and not scene.accepts("require") and not scene.accepts("{"):
        if scene.accepts(",", "NAME") and not scene.item_may_be("let"):
            return "`,` or the end of the line", "put a comma or a line break between the two"
        return "the end of the line", _two_on_a_line(scene)
    if scene.wants_value:
        return "a value", None
    if scene.wants_type:
        return "a type", "types look like `Int`, `[String]`, `[String: Int]` and `User?`"
    if scene.wants_pattern:
        return "a name or a pattern", None
    if scene.accepts("NAME"):
        return "a name", None
    if scene.accepts("NUMBER"):
        return "a number", None
    if scene.accepts("require") and scene.first_word.value == "on":
        return "`{`", "a handler's body goes in `{ }`, after any `once by`, `in turn by` and `at`"
    if scene.accepts("require"):
        return "`{`", "a signature is `fn name(a: Type) -> Result ! Error`, and then the body in `{ }`"
    fits = [kind for kind in _PUNCTUATION if scene.accepts(kind)]
    if scene.open and "," in fits:
        closer = ">" if ">" in fits and not scene.after_value else ")" if scene.bracket == "(" else "]"
        return f"`,` or `{closer}`", "put a comma between the items"
    if "(" in fits and scene.item_has("fn", "NAME") and not scene.after_value and scene.accepts("(", "self"):
        return "`(`", "the parameters go in `( )`, even when there are none"
    if "{" in fits:
        return "`{`", "a body always goes in `{ }`"
    if "by" in fits:
        return "`by` and a role", 'write `approve Payments.refund when amount > 250 by "finance"`'
    if "=>" in fits and scene.item_may_be("NUMBER", "=>"):
        return "`=>`", "an arm is `pattern => value`, or `pattern if condition => value`"
    if scene.after_value:
        fits = [kind for kind in fits if kind not in ("(", ">", "=>")]
    return " or ".join(f"`{kind}`" for kind in fits[:2]) or "something else", None


def _two_on_a_line(scene: Scene) -> str:
    word = excerpt(scene.word_before)
    if word and scene.item_start == scene.previous.start:
        if scene.token.kind == "NAME" and scene.ahead(1).kind == "=":
            return f"declare a name as `const {excerpt(scene.token.value)} = …`, or with `let` if it changes"
        return f"to call a function write `{word}(…)`"
    if scene.token.kind == "{" and scene.first_word.value == "type":
        return "a union's methods go in `extend Name { … }`, and a variant's fields in `( )`"
    return "put an operator between the two, or start a new line"


def _found(scene: Scene, token: Token) -> str:
    if token.kind == "NEWLINE":
        return "the end of the line"
    if token.kind == END:
        return "the end of the file"
    if token.kind in ("TEXT", "TEXT_HEAD"):
        return "text"
    if token.kind in ("TEXT_MIDDLE", "TEXT_TAIL"):
        return "`}`"
    return f"`{excerpt(scene.text[token.start : token.end])}`"
