"""A `[notify]` that is wrong is refused at the start, with its cause and without its secret."""

import sys
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.agents.notices.addresses import masked
from tests import desk
from tests.notices.receivers import SECRET

FINANCE = '[notify]\nroles = { finance = "TO_FINANCE" }\n'


def refusal(kavach, manifest, address="", **parts):
    desk.project(kavach, 'pay(desk, "ada", 4)', manifest=manifest, **parts)
    kavach.write({".env": f"TO_FINANCE='{address}'"})
    code, out, err = kavach("run")
    assert code == 1 and SECRET not in out + err and "Traceback" not in err
    assert not (kavach.folder / "agents").exists() and not desk.paid(kavach)
    return err


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        (" ", "needs an address for `finance` in the variable TO_FINANCE"),
        (SECRET, "TO_FINANCE, which `[notify]` has for `finance`, must begin as an address does"),
        (f"{SECRET} json://127.0.0.1", "must begin as an address does"),
        (f"slak://{SECRET}", "Apprise has no service `slak://`"),
        (f"https://127.0.0.1/{SECRET}", "`jsons://` in place of `https://`"),
        (f"json://127.0.0.1 slack://{SECRET}", "address 2 in TO_FINANCE"),
        (f"json://ada:{SECRET}@", "the form that Apprise gives for `json://`"),
        (f"json://127.0.0.1?method={SECRET}", "method"),
        (f"mailto://127.0.0.1?from=desk@example.com&to={SECRET}", "email"),
    ],
)
def test_a_bad_address(kavach, address, cause):
    assert cause in refusal(kavach, FINANCE, address)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "must give a variable for at least one role"),
        ('roles = ["finance"]', "must give a variable for at least one role"),
        (f'roles = {{ finance = "slack://{SECRET}" }}', "the role `finance` of `[notify]` in `kavach.toml` must name"),
        ("roles = { finance = 3 }", "must name a variable"),
        ('roles = { "" = "A" }', "must be a role"),
        ('roles = { finance = "A" }\npage = "desk.example.com"', "`page` of `[notify]`"),
        (f'roles = {{ finance = "A" }}\npage = "https://desk.example.com/#login={SECRET}"', "`page` of `[notify]`"),
        ('role = { finance = "A" }', "did you mean `roles`?"),
        ('roles = { finanse = "A" }', "`finanse`, which the program never asks. Its roles are `finance`, `operator`"),
    ],
)
def test_a_bad_section(kavach, lines, cause):
    assert cause in refusal(kavach, f"[notify]\n{lines}")


def test_a_missing_extra(kavach, monkeypatch):
    monkeypatch.delitem(sys.modules, "kavach.agents.notices.addresses")
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "`[notify]` needs the extra `notify`" in refusal(kavach, FINANCE, "json://127.0.0.1")


@pytest.mark.parametrize(
    ("rules", "more", "is_known"),
    [
        ('approve Pay.send by "fin{to}"', "", True),
        ("", 'fn look() -> Int ! Error { try agents.review(1, by: "boss") }', False),
        ("", "fn look(who: String) -> Int ! Error { try agents.review(1, by: who) }", True),
        ("approve Pay.send by BOSS", 'const BOSS = "boss"', False),
        ("", 'fn verdict(team: String) -> assistant.Permission { assistant.Permission.Ask(by: "fin{team}") }', True),
        ("", 'fn verdict() -> assistant.Permission { assistant.Permission.Ask(by: "boss") }', False),
    ],
)
def test_a_role_that_the_program_works_out_may_be_any(kavach, rules, more, is_known):
    program = "".join(f"use std.{name}\n" for name in ("agents", "assistant") if name in more)
    program += desk.program("", rules=rules) + more
    kavach.write({"kavach.toml": FINANCE, "src/main.kav": program})
    assert ("needs an address" if is_known else "Its roles are `boss`, `operator`") in kavach("run").err


def test_a_role_may_be_that_of_another_program_in_the_project(kavach):
    kavach.write({"src/other.kav": desk.program()})
    assert "needs an address" in refusal(kavach, FINANCE, rules="")


@settings(derandomize=True, max_examples=60)
@given(st.text("XYZxyz0189-_.+%$", min_size=4), st.sampled_from(["a://u:{}@h", "a://{}", "a://h/{}/", "a://h?key={}"]))
def test_no_part_of_an_address_is_shown(secret, form):
    for spelled in (secret, quote(secret)):
        assert masked(f"bad ({secret.upper()})", form.format(spelled)) == "bad (***)"
