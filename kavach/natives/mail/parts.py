"""Splits a message into its parts with `email`, and stops as soon as it is past a limit."""

import binascii
import re
from email.feedparser import BytesFeedParser
from email.message import Message
from email.policy import Compat32
from typing import Any, cast

from kavach.natives.mail.charsets import decoded
from kavach.natives.mail.problems import TooLarge, Unreadable

MOST_BYTES = 50_000_000
_MOST_LINES = 3_000_000
_MOST_NESTED_LINES = 10_000_000  # `email` holds each line against the boundary of each part around it
_MOST_PARTS = 1_000
_MOST_DEPTH = 30
_MOST_HEADER_BYTES = 1_000_000
_LONGEST_HEADER = 100_000
_MOST_PARAMETERS = 100  # `email` takes time that grows with their square
_MOST_PADDING = 100_000  # beyond what can end its lines
_CHUNK = 65_536
_OPAQUE = "opaque-"


class _RawHeaders(Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return re.sub("[\r\n]", "", value)


_POLICY = _RawHeaders()


class Part(Message):
    """A message, or one part of it. A message inside it is left as bytes, since senders encode those too."""

    def __init__(self, splitter: "Splitter", depth: int) -> None:
        super().__init__(_POLICY)
        self._splitter = splitter
        self.depth = depth

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        self._splitter.count_part(payload.depth)
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        self._splitter.count_header(name, value)
        super().set_raw(name, value)

    def get_content_type(self) -> str:
        kind = super().get_content_type()
        return _OPAQUE + kind if kind.startswith("message/") else kind

    @property
    def kind(self) -> str:
        """Its media type."""
        return re.split(r"[\s(]", self.get_content_type().removeprefix(_OPAQUE))[0]

    @property
    def parts(self) -> list["Part"]:
        return self._stored if self.is_multipart() else []

    @property
    def _stored(self) -> Any:
        """`get_payload` would first decode its bytes past ASCII, by Python's idea of the charset."""
        return vars(self)["_payload"] or ""

    def headers(self, name: str) -> list[str]:
        return [decoded(_as_bytes(value)) for value in self.get_all(name, [])]

    def header(self, name: str) -> str:
        return next(iter(self.headers(name)), "")

    def parameter(self, name: str, header: str = "content-type") -> str:
        value = self.get_param(name, "", header)
        if isinstance(value, tuple):  # of RFC 2231
            return decoded(_as_bytes(value[2]), value[0] or "")
        return decoded(_as_bytes(value))

    def content(self) -> bytes:
        if self.header("content-transfer-encoding").strip().lower() == "base64":
            return _from_base64(_as_bytes(self._stored))
        if "content-transfer-encoding" in self:
            self.replace_header("content-transfer-encoding", self["content-transfer-encoding"].strip())
        data = self.get_payload(decode=True)
        return data if isinstance(data, bytes) else b""


def _as_bytes(text: str) -> bytes:
    return text.encode("latin-1", "surrogateescape")


def _lines_in(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def _from_base64(data: bytes) -> bytes:
    """Some senders pad each line, where a decoder would stop. Others leave padding out, or add a footer after it."""
    if data.count(b"=") > 2 * _lines_in(data) + _MOST_PADDING:
        raise Unreadable("a part of it is cut off or damaged")
    is_all_base64 = re.search(rb"[^A-Za-z0-9+/=\s]", data) is None
    pieces = re.finditer(rb"[^=]+", data) if is_all_base64 else re.finditer(rb"\A[^=]+", data)
    whole = bytearray()
    try:
        for piece in pieces:
            whole += binascii.a2b_base64(piece[0] + b"==")
    except binascii.Error:
        raise Unreadable("a part of it is cut off or damaged") from None
    return bytes(whole)


class Splitter:
    """Splits one message and those inside it, which share its limits."""

    def __init__(self) -> None:
        self._parts = self._header_bytes = self._lines = self._bytes = 0
        self._depth = self._nested_lines = 0  # of the latest part, and the sum of each line's depth

    def split(self, data: bytes, depth: int = 0) -> Part:
        self._bytes += len(data)
        if len(data) > MOST_BYTES:
            raise TooLarge(f"it is larger than {MOST_BYTES // 1_000_000} MB")
        if self._bytes > 4 * MOST_BYTES:
            raise TooLarge("it is large, and forwarded too many times")
        self._lines += _lines_in(data)
        if self._lines > _MOST_LINES:
            raise TooLarge(f"it has more than {_MOST_LINES:,} lines")
        self.count_part(depth)
        parser = BytesFeedParser(lambda: Part(self, depth), policy=_POLICY)
        start = re.match(rb"(?:\xef\xbb\xbf)?[\r\n]*", data)
        for at in range(start.end() if start else 0, len(data), _CHUNK):
            parser.feed(chunk := data[at : at + _CHUNK])
            self._nested_lines += _lines_in(chunk) * (self._depth - depth)
            if self._nested_lines > _MOST_NESTED_LINES:
                raise TooLarge("it has more lines than parts that are nested so deep may have")
        return cast(Part, parser.close())

    def count_part(self, depth: int) -> None:
        self._parts, self._depth = self._parts + 1, depth
        if self._parts > _MOST_PARTS:
            raise TooLarge(f"it has more than {_MOST_PARTS:,} parts")
        if depth > _MOST_DEPTH:
            raise TooLarge(f"its parts are nested more than {_MOST_DEPTH} deep")

    def count_header(self, name: str, value: str) -> None:
        self._header_bytes += len(name) + len(value) + 4
        has_many = name.lower().startswith("content-") and value.count(";") > _MOST_PARAMETERS
        if has_many or len(value) > _LONGEST_HEADER or self._header_bytes > _MOST_HEADER_BYTES:
            raise TooLarge("its headers are too long")
