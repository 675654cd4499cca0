"""Tokens that a server is given in its environment."""

from random import Random

import pytest

from kavach.host.serve.token_variables import assignment, tokens_in
from kavach.host.serve.tokens import Token
from tests.serve.served import Project

HASH = "ab" * 32


def test_a_server_admits_them_with_their_rights_in_place_of_stored_ones(kavach):
    rights = {"shop": ["--send"], "kim": ["--role", "finance"]}
    made = {name: kavach("token", "new", name, *right, "--env").out.split() for name, right in rights.items()}
    assert list(kavach.folder.iterdir()) == []
    desk = Project(kavach)
    desk.tokens |= {"stored": desk.tokens["shop"], "hash": made["kim"][1].rpartition(":")[2]}
    desk.tokens |= {name: secret for name, (secret, _) in made.items()}
    kavach.write({".env": "".join(f"{line}\n" for _, line in made.values())})
    with desk.serving():
        location = desk.send("pay", customer="Ada", amount=300).headers["location"]
        (request,) = desk.get("/approvals", "kim").json()
        assert [desk.answer(request["id"], who).status_code for who in ("shop", "hash", "kim")] == [403, 401, 200]
        assert desk.end_of(location)["result"] == "paid 300"
        assert [desk.get("/metrics", who).status_code for who in ("stored", "rival")] == [401, 200]
    assert "kim  approves as finance  from KAVACH_TOKEN_KIM\n" in kavach("token", "list").out
    assert "comes from KAVACH_TOKEN_KIM" in kavach("token", "revoke", "kim").err
    assert "already" in kavach("token", "new", "kim", "--watch").err


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ("A=", "must end in `sha256:`"),
        ("A=send,kav_secret", "not hold the token itself"),
        (f"A=sha256:{HASH}", "must begin with its rights"),
        (f"A=kav_secret,sha256:{HASH}", "must begin with its rights"),
        (f"A=role:,sha256:{HASH}", "must begin with its rights"),
        (f"A=send,role:finance,sha256:{HASH}", "no token both sends and approves"),
        (f"a=send,sha256:{HASH}", "capital letters"),
        (f"A=role:x,sha256:{HASH}\nKAVACH_TOKEN_B=role:x,sha256:{HASH.upper()}", "the same hash"),
    ],
)
def test_a_bad_variable_is_named_and_nothing_starts(kavach, variables, cause):
    files = {"kavach.toml": '[package]\nname = "a"\n', "src/main.kav": 'print("ran")'}
    kavach.write(files | {".env": f"KAVACH_TOKEN_{variables}\n"})
    code, out, err = kavach("serve", "--port", "0")
    assert (code, out) == (1, "")
    assert cause in err and f"KAVACH_TOKEN_{variables[0]}" in err and "kav_secret" not in err


def test_any_role_comes_back_from_its_variable():
    random = Random(1)
    for _ in range(200):
        roles = {"".join(random.choices("aB ,:=%#'\"$é/", k=random.randint(1, 6))) for _ in range(random.randint(1, 3))}
        token = Token("ada_2", tuple(sorted(roles)), watches=random.random() < 0.5)
        name, value = assignment(token, HASH).split("=")
        assert tokens_in({name: value, "OTHER": "x"}) == {HASH: token}


def test_a_name_that_no_variable_can_have_is_refused(kavach):
    code, out, err = kavach("token", "new", "Ada Lovelace", "--send", "--env")
    assert (code, out) == (1, "") and "only a to z" in err


def test_the_program_may_be_named_after_the_flags(kavach):
    kavach.write({"desk.kav": ""})
    assert kavach("token", "new", "shop", "--send", "desk.kav").out.startswith("kav_")
    assert kavach("token", "list", "desk.kav").out.startswith("shop  sends")
