"""The natives of the web tool: which addresses it may be given, and the readable text of a response."""

import re
from importlib.util import find_spec

from kavach.extras import needs_extra
from kavach.interp.errors import Exit, Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Record
from kavach.natives import http
from kavach.natives.http_calls import awaited
from kavach.natives.registry import native
from kavach.natives.workspace.edits import reject
from kavach.net.http import REDIRECTS, NoResponse, parse_url

MAX_PAGE_BYTES = 5_000_000
_TIMEOUT_MS = 30_000
_HEADERS = {"accept": "text/html, text/*;q=0.9, */*;q=0.5", "accept-encoding": "gzip"}
_MOST_ELEMENTS = 25_000  # finding the main text takes more than linear time, while all other tasks wait
_SITE = re.compile(r"[\w-]+(?:\.[\w-]+)*\.?")
_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(r"text/.*|application/(?:.*\+)?(?:json|xml|javascript|yaml)")


@native("std.workspace.require_web")
def require_web() -> None:
    if find_spec("trafilatura") is None:
        message = needs_extra("reading web pages", "web")
        current_machine().console.write_error(f"error: {message}\n")
        raise Exit(1)


@native("std.workspace.is_site")
def is_site(name: str) -> bool:
    return _SITE.fullmatch(name) is not None


@native("std.workspace.checked_url")
def checked_url(url: str, allow: list[str] | None) -> str:
    """The address in the one spelling that rules see and that is fetched. This much needs no network."""
    from kavach.net.public_web import NotPublic, literal_address
    from kavach.net.urls import as_sent

    try:
        target = parse_url(url.strip())
        literal_address(target.raw_host.decode())
    except (NoResponse, NotPublic) as error:
        reject(str(error))
    if target.userinfo:
        reject("an address with a user name or a password is not fetched")
    host = "." + target.host.lower().removesuffix(".")
    if allow is not None and not any(host.endswith("." + site.lower().removesuffix(".")) for site in allow):
        reject(f"{target.host} is not among the sites that may be read: {', '.join(allow) or 'there are none'}")
    return as_sent(str(target)) or reject("the address is not a valid URL")


@native("std.workspace.get")
def get(url: str, _headers: dict[str, str]) -> Record:
    from kavach.net.client import Client
    from kavach.net.public_web import NotPublic, PublicOnly

    client = Client(current_machine().local(PublicOnly))
    try:
        return awaited(client.send("GET", url, _HEADERS, b"", _TIMEOUT_MS, MAX_PAGE_BYTES), MAX_PAGE_BYTES)
    except NotPublic as error:
        raise Failure(make("std.http.HttpError.Denied", str(error))) from None


@native("std.workspace.redirect")
def redirect(url: str, response: Record) -> str | None:
    from urllib.parse import urljoin

    location: str | None = response.get("headers").get("location")
    if response.get("status") not in REDIRECTS or location is None:
        return None
    try:
        return urljoin(url, location)
    except ValueError:
        return location


@native("std.workspace.readable")
def readable(url: str, response: Record) -> str:
    status, body = response.get("status"), response.get("body")
    if not 200 <= status < 300:
        reject(f"the server answered with status {status}")
    content_type = response.get("headers").get("content-type", "").lower()
    kind = content_type.partition(";")[0].strip()
    if kind in _HTML or (not kind and body.lstrip().startswith(b"<")):
        text = _article(http.text(response) if "charset=" in content_type else body, url)
    elif _TEXT.fullmatch(kind) or (not kind and b"\0" not in body):
        text = http.text(response)
    else:
        reject(f"it is {kind or 'binary data'}, and only web pages and text can be read")
    return text if text.strip() else reject("it has no readable text; the page may need JavaScript")


def _article(html: str | bytes, url: str) -> str:
    import trafilatura

    page = trafilatura.load_html(html, MAX_PAGE_BYTES)
    if page is None:  # a fragment
        page = trafilatura.load_html(b"<html>" + html if isinstance(html, bytes) else "<html>" + html)
    if page is None:
        return ""
    title = " ".join((page.findtext("head/title") or "").split())
    is_small = sum(1 for _ in page.iter()) <= _MOST_ELEMENTS
    text = trafilatura.extract(page, url, output_format="markdown", include_links=True) if is_small else None
    text = text or trafilatura.html2txt(page)
    return f"# {title}\n\n{text}" if text and title and not text.startswith("# ") else text
