"""Several approvers, reviews and pages of requests, over HTTP and on the page. On one machine and in a cluster."""

import pytest

from tests.command import Kavach
from tests.serve.served import PROGRAM, Project
from tests.ui.site import give_answer, token

SOURCE = (
    PROGRAM.replace('by "finance"', 'by 2 of "finance"')
    .replace("    fn refund(customer", "    /// Gives money back.\n    fn refund(customer")
    .replace(
        "can Payments,",
        'on check(part: Part) -> Part ! Error { try agents.review(part, by: "finance") }\ncan Review, Payments,',
    )
)


@pytest.fixture(scope="module")
def office(tmp_path_factory, own_environment, in_cluster):
    project = Project(Kavach(tmp_path_factory.mktemp("office")), SOURCE, in_cluster)
    project.tokens["bo"] = token(project.kavach, "bo", "--role", "finance")
    with project.serving():
        yield project


def test_two_tokens_approve_one_over_http_and_one_on_the_page(office):
    reply = office.send("pay", customer="c" * 400, amount=300.5)
    event = reply.json()["id"]
    assert office.answer(f"{event}-1", approved=True, value={"amount": 1}).status_code == 422
    said = office.answer(f"{event}-1").json()
    assert (said["approvals"], said["needed"], said["is_open"], said["held"]) == (1, 2, True, None)
    again = office.answer(f"{event}-1")
    assert (again.status_code, "1 of 2" in again.json()["detail"]) == (409, True)
    assert office.get(f"/approvals/{event}-1", "lee").status_code == 404
    request = office.get(f"/approvals/{event}-1", "bo").json()
    arguments = {"customer": "c" * 400, "amount": 300.5}
    assert (request["arguments"], request["doc"]) == (arguments, "Gives money back.")
    assert request["event"] == {"id": event, "handler": "pay", "arguments": arguments}
    assert [each["by"] for each in request["answers"]] == ["ada"]
    assert set(request) == set(office.get("/openapi.json").json()["components"]["schemas"]["Request"]["required"])
    with office.page("ada") as ada, office.page("bo") as bo:
        (card,) = ada.get("inbox").json()["requests"]
        assert give_answer(ada, card, approved=True).json()["status"]["stage"] == "open"
        assert [each["by"] for each in give_answer(bo, card, approved=True).json()["status"]["answers"]] == [
            "ada",
            "bo",
        ]
    assert office.end_of(reply.headers["location"])["result"] == "paid 300.5"


def test_reviews_are_listed_in_pages_and_corrected(office):
    replies = [office.send("check", part={"name": name, "weight": 1}) for name in "abc"]
    listed, path = [], "/approvals?limit=2"
    while path:
        page = office.get(path, "ada")
        listed, path = listed + page.json(), page.links.get("next", {}).get("url")
    assert [each["review"]["value"]["name"] for each in listed] == ["a", "b", "c"]
    assert "kavach_approvals_waiting 3.0" in office.get("/metrics").text
    assert [office.get(f"/approvals?{bad}", "ada").status_code for bad in ("limit=0", "after=x")] == [400, 400]
    id = listed[0]["id"]
    misfit = office.answer(id, approved=True, value={"parts": [{"name": 5}]})
    assert (misfit.status_code, misfit.json()["path"]) == (422, "value.parts[0].name")
    assert office.answer(id, approved=False, value={"name": "z"}).status_code == 422
    for request in listed:
        assert office.answer(request["id"], approved=True, value={"name": "z"}).status_code == 200
    assert office.end_of(replies[0].headers["location"])["result"] == {"name": "z", "parts": [], "weight": 1}
