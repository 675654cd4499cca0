"""Reports a token that does not fit, and gets the parser going again.

Where the mistake has one clear repair, the tokens are changed and the tree stays whole. Otherwise the unfinished item
is dropped and reading resumes at the next one in the same `{ }`. Brackets are balanced by now, so that place is found
by counting. Either way a token is used up, so recovery ends.
"""

from kavach.syntax import expectations
from kavach.syntax.automaton import Automaton
from kavach.syntax.errors import other_languages
from kavach.syntax.errors.context import Mistake, Scene
from kavach.syntax.tokens import CLOSER_OF, CLOSERS, END, Token

# What stands in for an item's spoiled head, so that the mistakes in its body are still found.
_HEADS = {
    "fn": ("fn", "NAME", "(", ")"),
    "on": ("on", "NAME", "(", ")"),
    "if": ("if", "INVALID"),
    "else if": ("if", "INVALID"),
    "for": ("while", "INVALID"),
    "while": ("while", "INVALID"),
    "test": ("test", "TEXT"),
    "match": ("match", "INVALID"),
    **{word: (word, "NAME") for word in ("type", "extend", "interface", "capability", "agent")},
}


def recover(automaton: Automaton) -> None:
    if automaton.previous.kind in ("NEWLINE", ",", "{"):
        automaton.settle()  # the item before is whole
    scene, report = Scene(automaton), automaton.report
    if scene.token.kind == "INVALID":
        report.damage(scene.token.start)
    if report.is_damaged(scene.token.start):
        _skip_item(scene)
        return
    found = (rule(scene) for rule in other_languages.RULES + expectations.RULES)
    mistake = next(filter(None, found), None) or expectations.unexpected(scene)
    # The line break before a `}` is no token, but the mistake lies at the end of the line above.
    cut_short = scene.token.kind == "}" and "\n" in scene.text[scene.previous.end : scene.token.start]
    place = mistake.place or (scene.previous if cut_short else scene.token)
    if mistake.meant is None:
        report.broken(place.start, place.end, mistake.message, mistake.hint)
        broke_off = place is scene.previous and not scene.open and not report.is_damaged(scene.token.start)
        if broke_off and scene.item_may_be(scene.token.kind):
            automaton.cut(scene.item_height)  # the line above broke off, and this one starts an item
        else:
            report.damage(scene.token.start)
            _skip_item(scene, mistake)
        return
    report.repaired(place.start, place.end, mistake.message, mistake.hint)
    if place is scene.token:
        automaton.pending.pop()
    else:
        automaton.cut(len(automaton.states) - 1)
    automaton.pending.extend(Token(kind, kind, place.start, place.end) for kind in reversed(mistake.meant))


def _skip_item(scene: Scene, mistake: Mistake | None = None) -> None:
    automaton, pending = scene.automaton, scene.automaton.pending
    whole_block = mistake is not None and mistake.spoils_block
    word = scene.first_word.value
    head = _HEADS.get(other_languages.SPELLINGS.get(word, word))
    depth = len(scene.open)
    automaton.cut(scene.item_height)
    while pending[-1].kind != END and (depth or pending[-1].kind != "}"):
        token = pending[-1]
        if not depth and token.kind == "{" and head and automaton.accepts(*head, "{"):
            pending.extend(Token(kind, "", token.start, token.start) for kind in reversed(head))
            return
        pending.pop()
        depth += (token.kind in CLOSER_OF) - (token.kind in CLOSERS)
        if not depth and not whole_block and _ends_item(scene, token, pending[-1]):
            return


def _ends_item(scene: Scene, token: Token, following: Token) -> bool:
    if token.kind == ",":
        return scene.text.find("\n", token.end, following.start) >= 0
    return token.kind == "NEWLINE" and following.kind not in ("{", "!")
