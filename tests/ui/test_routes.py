"""What `kavach ui` lets in, and what it turns away."""

import socket

import httpx
import pytest

from tests import desk
from tests.command import Kavach
from tests.ui.site import client, give_answer, started


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A request that waits, of an agent that is no longer running."""
    kavach = Kavach(tmp_path_factory.mktemp("site"))
    desk.project(kavach, desk.BOTH)
    with desk.running(kavach):
        desk.eventually(lambda: len(desk.waiting(kavach)) == 2)
    with started(kavach, "ui", "--as", "pat") as address, client(address) as http:
        yield kavach, address, http


def first_request(http):
    return http.get("inbox").json()["requests"][0]


def test_the_login_works_once(site):
    _, address, http = site
    for secret in (address.partition("#login=")[2], "", "wrong"):
        assert http.post("login", json={"secret": secret}).status_code == 401


@pytest.mark.parametrize(
    "path",
    ["inbox", "events", "events/Desk-1", "limits", "requests/Desk-1-1", "requests/Desk-1-1/answer", "chat/send"],
)
def test_nothing_is_given_without_a_session(site, path):
    method = "POST" if path.endswith(("answer", "chat/send")) else "GET"
    assert site[2].request(method, path, headers={"x-kavach-session": ""}).status_code == 401


@pytest.mark.parametrize(
    ("headers", "changes", "status"),
    [
        ({"origin": "http://other.example"}, {}, 403),
        ({"sec-fetch-site": "same-site"}, {}, 403),
        ({"host": "other.example"}, {}, 421),
        ({"content-type": "text/plain"}, {}, 415),
        ({}, {"approved": "yes"}, 422),
        ({}, {"reason": "x" * 1001}, 422),
        ({}, {"amount": 1}, 422),
        ({}, {"asked": 1.5}, 422),
        ({}, {"mark": "?"}, 422),
        ({}, {"asked": 1}, 404),
    ],
)
def test_a_bad_answer_changes_nothing(site, headers, changes, status):
    kavach, _, http = site
    before = desk.waiting(kavach)
    assert give_answer(http, first_request(http), headers, **{"approved": False} | changes).status_code == status
    assert desk.waiting(kavach) == before


def test_the_first_answer_wins_and_waits_for_the_agent(site):
    kavach, _, http = site
    request = first_request(http)
    assert give_answer(http, request, approved=False).json()["status"]["hold"]["hindrance"] == "idle"
    assert give_answer(http, request, approved=True).json()["counted"] is False
    assert "already denied by pat" in kavach("approve", request["id"], "--as", "lee").err


def test_the_page_may_load_only_its_own_files(site):
    page = httpx.get(site[1], trust_env=False)
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert httpx.get(page.url.join("/%2e%2e/app.py"), trust_env=False).status_code == 404


def test_a_port_that_is_taken(kavach):
    desk.project(kavach)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, out, err = kavach("ui", "--port", taken.getsockname()[1])
    assert (code, out) == (1, "")
    assert "can't be used: Address already in use" in err
