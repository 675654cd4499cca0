"""Host patterns: how they are read, and what they admit."""

import pytest

from kavach.check.hosts import BadPattern, admits, parse_pattern

ADMITTED = {
    "api.example.com": ["api.example.com:80", "api.example.com:443", "API.Example.com.:443"],
    "API.example.com.": ["api.example.com:443"],
    "*.example.com": ["a.example.com:443", "a.b.example.com.:80", "_x-1.example.com:80"],
    "*.example.com:8443": ["a.example.com:8443"],
    "127.0.0.1:8080": ["127.0.0.1:8080"],
    "[0:0::1]:8080": ["::1:8080", "[::1]:8080", "[0::0001]:8080"],
    "Bücher。example": ["xn--bcher-kva.example:443"],
    "faß.example": ["xn--fa-hia.example:443"],
}
REFUSED = {
    "api.example.com": ["api.example.com:8080", "example.com:443", "a.api.example.com:443", "api.example.com..:80"],
    "api.example.com:443": ["api.example.com:80"],
    "*.example.com": [
        *["example.com:443", "badexample.com:443", ".example.com:443", "a..example.com:443", "a.example.com.test:443"],
        *[f"evil.test{mark}.example.com:443" for mark in "/\\@#?%: \n\0。"],
    ],
    "127.0.0.1:8080": ["127.0.0.1:80", "127.1:8080", "0x7f.0.0.1:8080", "::ffff:127.0.0.1:8080", "localhost:8080"],
    "[::1]:8080": ["::1%lo:8080", "::2:8080"],
    "faß.example": ["fass.example:443", "faß.example:443"],
}


def is_admitted(pattern: str, place: str) -> bool:
    host, _, port = place.rpartition(":")
    return admits([parse_pattern(pattern)], host, int(port))


def test_what_a_pattern_admits() -> None:
    assert [(p, place) for p, places in ADMITTED.items() for place in places if not is_admitted(p, place)] == []
    assert [(p, place) for p, places in REFUSED.items() for place in places if is_admitted(p, place)] == []
    assert not admits([], "example.com", 443)


def test_a_pattern_prints_as_it_can_be_written() -> None:
    for pattern in map(parse_pattern, ADMITTED):
        assert parse_pattern(str(pattern)) == pattern


@pytest.mark.parametrize(
    ("text", "message", "instead"),
    [
        ("", "cannot be empty", "api.example.com"),
        ("https://u:p@pay.example:8443/v1?x", "without a scheme", "pay.example:8443"),
        ("pay.example/v1", "without a scheme", "pay.example"),
        ("https://*.com/", "without a scheme", "*.example.com"),
        ("a.example, b.example", "a text of its own", "a.example"),
        ("*", "stands only for the start", "api.example.com"),
        ("*pay.example", "stands only for the start", "*.pay.example"),
        ("api-*.pay.example:81", "stands only for the start", "*.pay.example:81"),
        ("a.*.pay.example", "stands only for the start", "*.pay.example"),
        ("*.com", "anyone may own", "*.example.com"),
        ("*.co.uk", "anyone may own", "*.example.co.uk"),
        ("*.127.0.0.1", "no names below", "127.0.0.1"),
        ("pay.example:0", "a port is a number", "pay.example"),
        ("pay.example:65536", "a port is a number", "pay.example"),
        ("pay.example:*", "a port is a number", "pay.example"),
        ("::1", "in brackets", "[::1]"),
        ("127.1", "four numbers", "192.0.2.1"),
        ("010.0.0.1", "four numbers", "192.0.2.1"),
        ("pay..example", "neither", "api.example.com"),
        ("[pay.example]", "neither", "api.example.com"),
    ],
)
def test_a_bad_pattern_is_told_with_a_good_one(text: str, message: str, instead: str) -> None:
    with pytest.raises(BadPattern, match=message) as bad:
        parse_pattern(text)
    assert bad.value.instead == instead
    parse_pattern(instead)
