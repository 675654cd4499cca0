"""A secret is found however it is quoted, and each form can be made again without storing it."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kavach.data.quoting import forms_in, requoted
from kavach.data.secrets import Secrets, masked, replaced, spellings
from kavach.interp.printing import show_code

QUOTERS = {
    "Python's quote": quote,
    "a form": quote_plus,
    "encodeURI": lambda text: quote(text, safe=";,/?:@&=+$!*'()#"),
    "encodeURIComponent": lambda text: quote(text, safe="!*'()"),
    "lower-case hex": lambda text: "".join([c if c.isascii() and c.isalnum() else percent(c) for c in text]),
    "a URL in a URL": lambda text: quote(quote(text)),
    ".NET's JSON": lambda text: json.dumps(text)[1:-1].replace("+", "\\u002B"),
    "lower-case JSON": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("+", "\\u002b"),
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)[1:-1].replace("+", "\\u002B"))[1:-1],
    "HTML": html.escape,
    "PHP's HTML": lambda text: html.escape(text).replace("&#x27;", "&#039;").replace("é", "&eacute;"),
    "HTML in Go's JSON": lambda text: json.dumps(html.escape(text))[1:-1].replace("&", "\\u0026"),
    "numbered entities": lambda text: "".join([c if c.isalnum() else f"&#{ord(c)};" for c in text]),
    "named entities": lambda text: text.replace("+", "&plus;").replace("/", "&sol;"),
}
SECRETS = ["sk_live_9f/8e+7dQ6c5b4a", '/a\'b "c"&d+é\\%25😀=', "line-1\nline+2/", "密码/密码+"]


def percent(char):
    return "".join([f"%{byte:02x}" for byte in char.encode()])


@pytest.mark.parametrize("quoter", QUOTERS)
@pytest.mark.parametrize("secret", SECRETS)
def test_an_echo_is_noticed_and_masked_in_text_in_bytes_and_in_printed_bytes(secret, quoter):
    said = f"bad {QUOTERS[quoter](secret)}!"
    for value, expected in [
        (said, "bad <secret>!"),
        (said.encode(), b"bad <secret>!"),
        (show_code(said.encode()), "Bytes(62616420<secret>21)"),
    ]:
        secrets = Secrets()
        secrets.add(secret)
        assert secrets.notice([value]) == [secret]
        assert secrets.without_echoes([value]) == [expected]


@given(st.text("aB2u5/+\\%&; é\n\udc80", min_size=1, max_size=20), st.lists(st.integers(0, 30), min_size=1))
def test_steps_give_exactly_the_form_that_was_found(secret, places):
    said = requoted(secret, "," + ".".join(map(str, places)))
    for form, (_, steps) in forms_in(f"{said} Bytes({said.encode(errors='surrogateescape').hex()})", [secret]).items():
        assert requoted(secret, steps) == form


def test_stored_steps_keep_their_meaning():
    ways = [requoted("/", f",{place}") for place in range(34)]
    assert " ".join(ways) == (
        r"/ / \/ \\/ \\\/ %2F %252F \x2F \\x2F \u002F \\u002F \u{2F} &#x2F; &#x002F; "
        r"%2f %252f \x2f \\x2f \u002f \\u002f \u{2f} &#x2f; &#x002f; &#47; &#047; &sol; "
        r"\u0026#x2F; \u0026#x002F; \u0026#x2f; \u0026#x002f; \u0026#47; \u0026#047; \u0026sol; /"
    )
    assert requoted("a/b+c=", ",0.5,x") == b"a/b%2Bc=".hex()


def test_printed_bytes_are_searched_past_a_mask_and_up_to_a_cut():
    assert masked(f"Bytes(20<secret:0>{b'key-one'.hex()}2", ["key-one"]) == "Bytes(20<secret:0><secret>2"


def test_other_text_is_left_alone():
    text = "sk_live_9f%2C8e%2B7d & Bytes(3132) 31"
    assert masked(text, ["sk_live_9f/8e+7d", "1"]) == text


def test_what_goes_into_a_digest_loses_only_the_listed_spellings():
    assert replaced("ab%2Fcd%2Bef ab/cd%2Bef", spellings("ab/cd+ef")) == "<secret> ab/cd%2Bef"


def test_backslashes_do_not_make_the_search_hang():
    text = "z a" + "\\" * 400
    assert masked(text, ["a" + "\\" * 60 + "z"]) == text
