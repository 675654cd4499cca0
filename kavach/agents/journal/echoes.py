"""Keeps the secrets that a call's outcome echoes out of the store, while a replay still gets the outcome whole.

A secret that a later run can look up, such as an agent's parameter, is never stored. The outcome has `<secret:N>` in
its place, and item N of its member `secrets` says how it was quoted and gives its name. How is a place in `spellings`,
followed by any steps of `quoting`. A replay puts in today's value, quoted in the same way.

Any other, such as a header that an implementation made up, stays in the outcome and is listed in its member `echoes`,
since a replay runs no implementation and would not know it. `wiped` takes those out once the event has ended.
"""

import re
import sys
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from contextlib import suppress

from kavach.agents.journal.outcomes import MOST_DEPTH, Outcome, Unreadable, save
from kavach.agents.masking import Masks, Shown
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Entry
from kavach.agents.stores.write_queue import WriteQueue
from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.data.quoting import forms_in, requoted
from kavach.data.secrets import masked, replaced, rewritten, spellings
from kavach.interp.errors import SECRET, Failure

_MARK = "<secret:"
_QUOTED_MARK = "<secret:>"  # for the same words in the outcome itself, by which a service could ask for a secret


def notice(outcome: Outcome, masks: Masks) -> list[str]:
    """The known secrets in a call's outcome, which its event from here on treats as echoes."""
    problem = outcome.problem
    if problem is None:
        return masks.secrets.notice(outcome.value)
    return masks.secrets.notice(problem.error if isinstance(problem, Failure) else problem.message)


def for_journal(stored: str, echoes: list[str], masks: Masks) -> str:
    """The outcome as `outcomes.save` gave it, without those of its `echoes` that have a name."""
    if not echoes:
        return stored
    names = {secret: masks.name_of(secret) for secret in echoes}
    places: dict[str, tuple[str, int]] = {}
    for secret, name in names.items():
        for place, spelling in enumerate(spellings(secret) if name else ()):
            places.setdefault(spelling, (secret, place))
    sources: list[Tree] = []
    marks = {_MARK: _QUOTED_MARK}

    def marked(text: str) -> str:
        forms = forms_in(text, places)
        for form, (spelling, steps) in forms.items():
            if form not in marks:
                secret, place = places[spelling]
                marks[form] = f"{_MARK}{len(sources)}>"
                sources.append(f"{place}{steps} {names[secret]}")
                if steps:
                    masks.add_journaled_form(secret, form)
        return replaced(text, [_MARK, *forms], marks.__getitem__)

    tree = _changed(_parse(stored) | {"echoes": [secret for secret, name in names.items() if name is None]}, marked)
    return json_text.write(tree | {"secrets": sources})


def from_journal(stored: str, masks: Masks) -> str:
    """Undoes `for_journal`, and tells `masks` of the echoes. A secret that this run lacks stays masked."""
    if (tree := _with_echoes(stored)) is None:
        return stored
    masks.lacks_echoes |= tree.pop("wiped", False)
    values = {"": _MARK}
    for number, source in enumerate(tree.pop("secrets")):
        how, _, name = source.partition(" ")
        place, secret = how.partition(",")[0], masks.named(name) or ""
        spelled = spellings(secret)
        form = requoted(spelled[min(int(place), len(spelled) - 1)], how.removeprefix(place))
        values[str(number)] = form or SECRET
        if form and how != place:
            masks.add_journaled_form(secret, form)
    tree = _changed(tree, lambda text: re.sub(rf"{_MARK}(\d*)>", lambda mark: values.get(mark[1], SECRET), text))
    for secret in tree.pop("echoes"):
        masks.secrets.add_echo(secret)
    return json_text.write(tree)


def wiped(stored: str) -> str:
    """For the journal of an event that has ended: without the echoes that `for_journal` had to leave in it."""
    if (tree := _with_echoes(stored)) is None:
        return stored
    sources, secrets = tree.pop("secrets"), [each for secret in tree.pop("echoes") for each in spellings(secret)]
    if not secrets:
        return stored
    tree = _changed(tree, lambda text: masked(text, secrets))
    return json_text.write(tree | {"secrets": sources, "echoes": [], "wiped": True})


def for_case(outcome: Outcome, masks: Masks) -> str:
    """A result as a case keeps it. With no journal one may be no data, and a repeat that needs it stops its event."""
    try:
        return wiped(for_journal(save(outcome), notice(outcome, masks), masks))
    except Unreadable:
        return "{}"


def differs_by_wiping(recorded: Entry, name: str, shown: Shown, masks: Masks) -> bool:
    """Whether a call of a resumed event may be the recorded one, but for an echo that `wiped` took from its source.

    Only a call that has ended can be, so none ever runs on the strength of this.
    """
    return masks.lacks_echoes and recorded.state == "ended" and recorded.name == name and SECRET in shown.text()


def wiped_entries(writes: WriteQueue, event: int, masks: Masks) -> list[Entry]:
    """The entries of a failed event that must be written again, as they are to be. It may wait for the store."""
    entries: list[Entry] = []
    if masks.secrets.has_echoes:
        with suppress(StoreError):  # then its end cannot be stored either, and it stays unfinished
            writes.sync()
            entries = writes.find(Entry, event=event)
    clean = [entry._replace(outcome=entry.outcome and wiped(entry.outcome)) for entry in entries]
    return [new for old, new in zip(entries, clean, strict=True) if new != old]


def as_result(outcome: Outcome, masks: Masks) -> Outcome:
    """A handler's outcome as it may be stored or served: a value without echoes, or a failure without any secret."""
    if isinstance(failure := outcome.problem, Failure):
        return outcome._replace(problem=Failure(*masks.secrets.without_any((failure.value, tuple(failure.context)))))
    return outcome._replace(value=masks.secrets.without_echoes(outcome.value))


def _parse(stored: str) -> Tree:
    return json_text.parse(stored, sys.maxsize, MOST_DEPTH)


def _with_echoes(stored: str) -> dict[str, Tree] | None:
    """Its tree, if `for_journal` changed it. One that is damaged is left for `outcomes.load` to report."""
    with suppress(json_text.JsonError):
        if '"echoes"' in stored and isinstance(tree := _parse(stored), dict) and {"secrets", "echoes"} <= tree.keys():
            return tree
    return None


def _changed(tree: dict[str, Tree], change: Callable[[str], str]) -> dict[str, Tree]:
    def in_text_or_bytes(text: str) -> str:
        """`Bytes` are stored in base64, and nothing marks them as such."""
        try:
            plain = a2b_base64(text, strict_mode=True).decode(errors="surrogateescape")
        except ValueError:
            return change(text)
        if (changed := change(plain)) == plain:
            return change(text)
        return b2a_base64(changed.encode(errors="surrogateescape"), newline=False).decode()

    return {member: rewritten(value, in_text_or_bytes) for member, value in tree.items()}
