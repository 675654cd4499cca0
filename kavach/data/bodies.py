"""The bytes that `http.post_json` and `http.post_form` send, which are also what a rule on their siblings reads."""

from kavach.interp.values import Value

MEDIA_TYPES = {"post_json": "application/json", "post_form": "application/x-www-form-urlencoded"}


def encoded(function: str, body: Value) -> bytes:
    """`function` is a key of `MEDIA_TYPES`."""
    if function == "post_form":
        from urllib.parse import urlencode

        return urlencode(body, errors="replace").encode()
    from kavach.data.encoder import stringify

    return stringify(body).encode()
