"""A project whose program is edited between runs, which are made in this process."""

import re
import shlex
from pathlib import Path

DESK = (Path(__file__).parent / "desk.kav").read_text()
SHOP = (Path(__file__).parent / "shop.kav").read_text()
LIMIT = "limit Payments.refund { sum(amount) <= 100 per day by customer }"


def edited(source, *edits):
    """Each edit is two texts. The first must be there, as whole words."""
    for old, new in edits:
        source, found = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _, new=new: new, source)
        assert found, old
    return source


def edit(project, *edits):
    """Edits the program that a project has installed."""
    main = project.folder / "src" / "main.kav"
    main.write_text(edited(main.read_text(), *edits))


def commands(error):
    """Those that a refusal names, by their action."""
    return {words[1]: words for words in map(shlex.split, re.findall(r"`kavach (store [^`]+)`", error))}


class Edited:
    def __init__(self, kavach, source=DESK):
        self.kavach, self.source = kavach, source
        kavach.write({"kavach.toml": '[package]\nname = "desk"\nversion = "0.1.0"\n'})
        self.edit()

    def edit(self, *edits):
        self.source = edited(self.source, *edits)
        self.kavach.write({"src/main.kav": self.source})

    def claims(self, *claims):
        """Each is an id, a customer and an amount, such as `1,ada,60`."""
        code, out, err = self.kavach("run", "--", *claims)
        assert (code, err) == (0, "")
        return out.splitlines()

    def refusal(self):
        code, out, err = self.kavach("run", "--", "99,zoe,1")
        assert (code, out) == (1, "")
        return err

    def follow(self, action):
        """Runs the command that the refusal names."""
        code, out, err = self.kavach(*commands(self.refusal())[action])
        assert (code, err) == (0, "")
        return out


def verdicts(out):
    """Of the jobs of `shop.kav`: each result, or in a word why it was refused."""
    words = {"cannot be read": "unreadable", "more than": "full", "broken: tried": "twice", "broken: earlier": "unseen"}
    return [next((word for text, word in words.items() if text in line), line) for line in out.splitlines()]
