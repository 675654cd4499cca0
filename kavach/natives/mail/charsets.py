"""Turns the bytes of a message into text. A charset's label means what it means to browsers and mail programs."""

import webencodings

from kavach.data.json_text import well_formed

# Senders use the characters of these larger sets under the label of the smaller.
_SUPERSETS = {
    "gbk": "gb18030",
    "euc-kr": "cp949",
    "shift_jis": "cp932",
    "big5": "big5hkscs",
    "iso-2022-jp": "iso2022_jp_ext",
}
_ONLY_IN_MAIL = {
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "utf-16": "utf-16",
    "cp850": "cp850",
    "ibm850": "cp850",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "latin-1": "cp1252",
}


def decoded(data: bytes, label: str = "") -> str:
    """With no label that says what bytes past ASCII mean, they are UTF-8 if they can be, and else windows-1252."""
    if codec := _codec(label.strip().lower()):
        return well_formed(data.decode(codec, "replace")).removeprefix("\ufeff")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _codec(label: str) -> str | None:
    if label in _ONLY_IN_MAIL or label in ("us-ascii", "ascii") or not label.isascii():
        return _ONLY_IN_MAIL.get(label)
    found = webencodings.lookup(label)
    if found is None or found.name in ("replacement", "x-user-defined"):
        return None
    return _SUPERSETS.get(found.name, str(found.codec_info.name))
