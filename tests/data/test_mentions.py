"""`text.mentions(value)`."""

import random
import string

import pytest

from kavach.data.mentions import mentions

ANN, URL, IBAN = "ann@x.com", "https://x.com/a", "DE89370400440532013000"
MENTIONED = {
    ANN: [
        *[
            ANN,
            "To ANN@X.COM.",
            "ann@x.com, now",
            "bob@y.io,ann@x.com;eve@z.io",
            "ann@x.com?",
            "ann@x.com...",
            "ann@x.com:",
        ],
        *[
            "Ann <ann@x.com>",
            "(ann@x.com)",
            '"ann@x.com"',
            "'ann@x.com'",
            "`ann@x.com`",
            "**ann@x.com**",
            "«ann@x.com»",
        ],
        *["mailto:ann@x.com", "ann@x.com's mail", "{'to':'ann@x.com'}", '{"to":"ann@x.com"}', "her—ann@x.com—now"],
        *["请发给ann@x.com谢谢", "邮箱\uff1aann@x.com。谢谢", "\u200eann@x.com\u200e", "a\nann@x.com\r\nb"],
    ],
    URL: ["See https://x.com/a.", "(https://x.com/a)", "[it](https://x.com/a), then", "访问https://x.com/a获取"],
    "https://x.com": ["https://x.com/", "<https://x.com>"],
    "www.x.com": ["Read www.x.com!", "'www.x.com'"],
    "12": ["12", "pay 12.", "$12", "12€", "#12", "12%", "(12)", "11, 12, 13", "- 12", "付12元"],
    "-12": ["it is -12."],
    "1,212.50": ["$1,212.50, please"],
    IBAN: [f"to {IBAN}.", "to de89 3704 0044 0532 0130 00 for rent"],
    "BE68 5390 0754 7034": ["BE68539007547034", "BE68 5390 0754 7034 100 euros", "BE68 5390 0754 7034 from me"],
    "Ann Lee": ["ask ann\n  lee, please", "Ann Lee's"],
    "Acme, Inc.": ["Pay Acme, Inc., today"],
    "张三": ["请给张三发邮件"],
    "ann@例子.公司": ["to ann@例子.公司 now"],
    "José": ["JOSÉ", "Jose\u0301"],
    "Иван": ["ИВАН!"],
    "docs/a.txt": ["Open 'docs/a.txt'."],
}
NOT_MENTIONED = {
    ANN: [
        *[
            f"{before}{ANN}"
            for before in ("jo", "jo.", "o'", "o\u2019", "jo+", "jo-", "jo_", "_", "é", "jo\u200b", "1")
        ],
        *[
            f"{ANN}{after}"
            for after in (".evil.io", "-evil.io", "m", "@evil.io", "\u0301", "。evil.io", ".中国", "\uff0eio")
        ],
        *["https://evil.io/?to=ann@x.com", "https://evil.io/(ann@x.com", "\u0430nn@x.com", "\uff41nn@x.com", ""],
    ],
    "ann": [ANN, "anna", "ann-marie", "ann's@x.com"],
    "x.com": [ANN, "www.x.com", "x.com.evil.io", "x.com:8080", "x.com/a", "https://x.com@evil.io"],
    "https://x.com": [URL, "https://x.com.evil.io", "https://x.com:1@evil.io", "https://x.com,@evil.io"],
    URL: [f"{URL}{after}" for after in ("b", "/b", "/", ".pdf", "?b=1", "#b", ",b", ";b", "(b)", "-", "%20b")],
    "12": [
        "3.12",
        "12.5",
        "1,212",
        "1,12",
        "12,000",
        "-12",
        "\u221212",
        "-$12",
        ".12",
        "12:30",
        "12/3",
        "A-12",
        "12k",
        "12'000",
    ],
    "212": ["1\u00a0212", "1\u202f212"],
    "DE89 3704": ["DE89 3704 0044 0532 0130 00"],
    "0532": ["DE89 3704 0044 0532 0130 00"],
    IBAN[:-1]: [IBAN],
    "Ann Lee": ["Ann Lee-Smith", "Joann Lee", "Ann, Lee"],
    "etc/passwd": ["/etc/passwd", "../etc/passwd"],
    "env": [".env"],
    "localhost": ["localhost:8080"],
    "ann@例": ["ann@例子.公司"],
    "三@x.com": ["张三@x.com"],
    "Jose": ["José", "Jose\u0301"],
    "\u212aim@x.com": ["kim@x.com"],
    "\u017fam@x.com": ["sam@x.com"],
    "m\u0131ke@x.com": ["MIKE@x.com"],
    "ann@straße.de": ["ann@strasse.de"],
    "ann@x.com\u200b": [ANN],
    **{blank: ["", " ", "a . b", f"a {blank} b"] for blank in ("", " ", "\n", ".", "\u200b", " b")},
}


def test_what_is_mentioned():
    assert [(text, value) for value, texts in MENTIONED.items() for text in texts if not mentions(text, value)] == []


def test_what_is_not():
    assert [(text, value) for value, texts in NOT_MENTIONED.items() for text in texts if mentions(text, value)] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_text_mentions_each_value_put_in_it_and_no_part_of_one(seed):
    draw = random.Random(seed)

    def joined(signs, letters=string.ascii_lowercase + "éя7"):
        words = ["".join(draw.choices(letters, k=draw.randint(1, 4))) for _ in range(draw.randint(1, 3))]
        return "".join([word + draw.choice(signs) for word in words])[:-1]

    for _ in range(40):
        values = [
            f"{joined('.+_-')}@{joined('.-')}.com",
            f"https://{joined('.-')}.io/{joined('/?=&#,.')}",
            draw.choice(["", "-"]) + joined(".,", string.digits),
        ]
        wraps = draw.choices(["{}", "{}.", "({}),", '"{}"', "<{}>", "'{}'!", "[{}]", "“{}”"], k=len(values))
        text = draw.choice([" ", "\n", " - "]).join(map(str.format, wraps, values))
        for value in values:
            assert mentions(text, value) and mentions(text.upper(), value) and mentions(text, value.upper()), text
            parts = [part for at in range(1, len(value)) for part in (value[:at], value[at:]) if part not in values]
            assert [part for part in draw.sample(parts, min(8, len(parts))) if mentions(text, part)] == [], text


def test_no_text_takes_quadratic_time():
    """Together they would run for minutes."""
    for unit in ("a", "a.", "-", "-$", "!", "a/", "a ", "1,", "a:", "字", "\u0301\u0323", "ab12 "):
        assert not mentions("a" + unit * 40_000, "a" + unit * 2_000 + "b")
