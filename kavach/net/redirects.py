"""Which redirects `std.http` follows, and with what request."""

import httpx

from kavach.net.http import REDIRECTS, NoResponse, Request, Response, origin, parse_url


def redirected(request: Request, response: Response) -> Request | None:
    """The request to send next, if any. Neither headers nor a body go to another origin, and HTTPS is never left."""
    if response.status not in REDIRECTS:
        return None
    try:
        here = parse_url(request.url)
        there = parse_url(str(here.join(response.headers["location"])))
    except (KeyError, ValueError, httpx.InvalidURL, NoResponse):
        return None
    method, _, headers, body = request
    if (response.status == 303 and method != "HEAD") or (response.status in (301, 302) and method == "POST"):
        method, body = "GET", b""
    if origin(there) != origin(here):
        if body or method not in ("GET", "HEAD") or (here.scheme, there.scheme) == ("https", "http"):
            return None
        headers = {}
    return Request(method, str(there), headers, body)
