"""The headers with which each sender signs a body. Its own library makes them, but for GitHub, which has none."""

import hmac
import re
import time
from datetime import UTC, datetime

from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook
from stripe import WebhookSignature

SECRET = "whsec_bm90IGEgcmVhbCBzZWNyZXQsIGJ1dCBhIHRlc3Qncw=="


def standard(body, secret=SECRET, at=None, id="msg_1"):
    at = int(at or time.time())
    signature = Webhook(secret).sign(id, datetime.fromtimestamp(at, UTC), body)
    return {"webhook-id": id, "webhook-timestamp": str(at), "webhook-signature": signature}


def stripe(body, secret=SECRET, at=None):
    return {"stripe-signature": WebhookSignature.generate_signature_header(body, secret, int(at or time.time()))}


def github(body, secret=SECRET, at=None, id="1"):
    signature = hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
    return {"x-hub-signature-256": f"sha256={signature}", "x-github-delivery": id}


def slack(body, secret=SECRET, at=None):
    timestamp = str(int(at or time.time()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return {"x-slack-request-timestamp": timestamp, "x-slack-signature": signature}


PAYING = f"""
type Push {{ id: String }}

agent Desk {{
    can Bank
    on push(body: Push) ! Error {{ const _ = try Bank.mark(body.id) }}
}}

fn main() {{ agents.serve(Desk.start(Bank: World()), webhooks: ["push": Webhook.github("{SECRET}")]) }}
"""


def serving(project, server=None, **options):
    """Starts a server for `PAYING`, unless one is given. Gives it once it is ready, and the address of its webhook."""
    server = server or project.command("serve", "--port", "0", **options)
    server.until(lambda: "/ui/" in server.errors)
    return server, re.search(r"http://\S+/hooks/Desk/push", server.errors)[0]


def push(client, url, id, delivery="1"):
    body = f'{{"id": "{id}"}}'
    return client.post(url, content=body, headers=github(body, id=delivery))
