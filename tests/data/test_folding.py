"""The form in which searches compare text."""

import random

import pytest

from kavach.data.folding import folded, terms_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ÉMILE E\u0301mile", "emile emile"),
        ("Straße İzmir Łódź Søren", "strasse izmir lodz soren"),
        ("ΟΔΌΣ οδός", "οδοσ οδοσ"),
        ("“it\u2019s” 100%_\\", '"it\'s" 100%_\\'),
        (" one\r\n\ttwo\u00a0 ", "one two"),
        ("pa\u200by\ufe0f\0\ud800", "pay"),
    ],
)
def test_text_is_folded(text, expected):
    assert folded(text) == expected


@pytest.mark.parametrize(
    ("typed", "terms"),
    [
        ("Zola,\nÉmile 1,200", ("zola", "emile", "1,200")),
        ('to: “ Ada  Byron”, "a,"', ("to:", "ada byron", "a,")),
        ('"not closed', ("not", "closed")),
        ('"" " "', ()),
    ],
)
def test_a_search_is_its_words_and_quoted_phrases(typed, terms):
    assert terms_of(typed) == terms


def test_any_part_of_a_text_is_found_in_it():
    chance = random.Random(1)
    for _ in range(2_000):
        text = "".join([chr(chance.randrange(chance.choice([0x80, 0x500, 0x2200, 0x20000]))) for _ in range(12)])
        start, end = sorted(chance.sample(range(13), 2))
        assert folded(text[start:end]) in folded(text) == folded(folded(text))
