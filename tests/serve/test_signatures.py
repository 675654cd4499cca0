"""Each scheme's verdict on a request is that of its sender's own library."""

import time
from base64 import b64encode
from random import Random

import pytest
from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook, WebhookVerificationError
from stripe import SignatureVerificationError, WebhookSignature

from kavach.host.serve.hooks.schemes import SCHEMES
from kavach.host.serve.hooks.signatures import Forged
from tests.serve import senders
from tests.serve.senders import SECRET

LETTERS = '{}":, \n\r\t.=v01tAZaz9+/-é€😀'


def we_take(scheme, body, headers, *secrets, now=None):
    signing = SCHEMES[scheme].signing
    try:
        signing.verify(list(map(signing.key, secrets)), headers, body.encode(), now or time.time())
    except Forged:
        return False
    return True


def they_take(scheme, body, headers, secret):
    try:
        if scheme == "slack":
            return SignatureVerifier(secret).is_valid_request(body, headers)
        if scheme == "stripe":
            return WebhookSignature.verify_header(body, headers.get("stripe-signature"), secret, 300)
        return Webhook(secret).verify(body, headers, json_parse=False) is None
    except (SignatureVerificationError, WebhookVerificationError, TypeError):  # Stripe's, for what is not ASCII
        return False


def edited(random, text, letters):
    at = random.randrange(len(text) + 1)
    return text[:at] + random.choice(["", random.choice(letters)]) + text[at + random.randrange(2) :]


@pytest.mark.parametrize("scheme", ["standard", "stripe", "slack"])
def test_the_senders_library_agrees(scheme):
    random, verdicts = Random(17), []
    for _ in range(1500):
        secret, other = ["whsec_" + b64encode(random.randbytes(random.randint(24, 64))).decode() for _ in range(2)]
        secret = random.choice([secret, secret.rstrip("="), secret.removeprefix("whsec_")])
        body = "".join(random.choices(LETTERS, k=random.randrange(40)))
        at = time.time() + random.choice([0, 0, 0, -200, 200, -400, -86_400])
        headers = getattr(senders, scheme)(body, random.choice([secret] * 5 + [other]), at)
        name, change = random.choice(list(headers)), random.randrange(6)
        if change == 0:
            body = edited(random, body, LETTERS)
        elif change == 1:
            del headers[name]
        elif change == 2:
            headers[name] = edited(random, headers[name], "abcdef123456789ABCXYZv,é")
        verdicts.append(we_take(scheme, body, headers, secret))

        assert verdicts[-1] == they_take(scheme, body, headers, secret), (body, headers, secret)
    assert 400 < sum(verdicts) < 1100


def test_the_example_in_githubs_documentation():
    secret, signature = "It's a Secret to Everybody", "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert we_take("github", "Hello, World!", {"x-hub-signature-256": f"sha256={signature}"}, secret)
    assert not we_take("github", "Hello, World!\n", {"x-hub-signature-256": f"sha256={signature}"}, secret)
    for wrong in [signature, f"sha1={signature}", f"sha256={signature[:-1]}", "sha256=", "sha256=\xff", ""]:
        assert not we_take("github", "Hello, World!", {"x-hub-signature-256": wrong}, secret)


@pytest.mark.parametrize("scheme", ["standard", "stripe", "slack"])
def test_a_timestamp_may_be_five_minutes_off_either_way(scheme):
    at = 1_800_000_000
    headers = getattr(senders, scheme)("{}", at=at)
    verdicts = [we_take(scheme, "{}", headers, SECRET, now=at + off) for off in (-301, -300, 300, 301)]
    assert verdicts == [False, True, True, False]


def test_any_of_several_signatures_may_fit_any_of_several_secrets():
    old, third, at = "whsec_b2xk", "whsec_dGhpcmQ=", time.time()
    standard = senders.standard("{}", old, at)
    standard["webhook-signature"] += " v2a,AAAA " + senders.standard("{}", SECRET, at)["webhook-signature"]
    stripe = senders.stripe("{}", old, at)
    stripe["stripe-signature"] += ",v0=00," + senders.stripe("{}", SECRET, at)["stripe-signature"].partition(",")[2]
    for scheme, headers in [("standard", standard), ("stripe", stripe)]:
        for secret, fits in [(old, True), (SECRET, True), (third, False)]:
            assert we_take(scheme, "{}", headers, secret) == they_take(scheme, "{}", headers, secret) == fits
        assert we_take(scheme, "{}", headers, third, old)


def test_stripes_test_scheme_counts_for_nothing():
    headers = {name: value.replace("v1=", "v0=") for name, value in senders.stripe("{}").items()}
    assert not we_take("stripe", "{}", headers, SECRET)


def test_svix_has_other_names_for_the_standard_headers():
    headers = {name.replace("webhook", "svix"): value for name, value in senders.standard("{}").items()}
    assert we_take("standard", "{}", headers, SECRET)
