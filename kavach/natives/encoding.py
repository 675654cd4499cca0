"""`std.encoding`."""

import binascii
import hashlib

from kavach.natives.registry import native


@native("std.encoding.base64")
def to_base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


@native("std.encoding.from_base64")
def from_base64(text: str) -> bytes | None:
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        return None


native("std.encoding.hex")(bytes.hex)


@native("std.encoding.from_hex")
def from_hex(text: str) -> bytes | None:
    try:
        return bytes.fromhex(text)
    except ValueError:
        return None


@native("std.encoding.sha256")
def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@native("std.encoding.hmac_sha256")
def hmac_sha256(key: bytes, data: bytes) -> bytes:
    import hmac

    return hmac.digest(key, data, "sha256")
