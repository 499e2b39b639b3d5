"""What Slack would never send gets a plain answer and one line in the log."""

import json
import time
from urllib.parse import urlencode

import aiohttp
from pydantic import SecretStr
from slack_sdk.signature import SignatureVerifier
from structlog.testing import capture_logs

from tests.harness.world import JIWOO, MINA

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
DM = {"type": "message", "channel_type": "im", "channel": "D1", "user": JIWOO, "ts": "1.1", "text": "hi"}
CLICK = {"type": "block_actions", "user": {"id": MINA}, "trigger_id": "1", "container": {}}
EVENTS = [None, [], "x", {}, {"type": "message"}, {"type": "app_home_opened", "tab": "home"}]
EVENTS += [DM | change for change in ({"text": 5}, {"ts": None}, {"user": []}, {"files": [1]}, {"channel": "D\0"})]
INTERACTIONS = [[], CLICK, CLICK | {"actions": []}, CLICK | {"actions": [7]}, CLICK | {"type": "view_submission"}]
BODIES = [
    *((JSON, body) for body in ("", "{", "nonsense", "[]", "7", "null", "{}", '{"type": []}', "[" * 100_000)),
    (JSON, '{"type": "url_verification"}'),
    *((JSON, json.dumps({"type": "event_callback", "event": event})) for event in EVENTS),
    *((FORM, urlencode({"payload": json.dumps(each)})) for each in INTERACTIONS),
    *((FORM, body) for body in ("payload=%7B", "command=%2Fcountersign", "nonsense")),
]
BUTTONS = ["approve", "reject", "withdraw", "ask", "open_files", "read_remarks", "stop", "home_on", "promote"]
VALUES = ["", "x", "1001:1", "1001:1:x", "-1:1:1", "1:" * 9 + "1", "9" * 30, "9" * 30 + ":1:1", "²", None]


def complaints(logs):
    return [line["event"] for line in logs if line["log_level"] in ("warning", "error")]


async def test_a_signed_body_of_the_wrong_shape_gets_a_400(world):
    world.settings = {"slack_app_token": None, "slack_signing_secret": SecretStr(world.slack.signing_secret)}
    await world.start()
    url, now = f"{world.replicas[0].url}/slack/events", str(int(time.time()))
    async with aiohttp.ClientSession() as http:
        for kind, body in BODIES:
            signature = SignatureVerifier(world.slack.signing_secret).generate_signature(timestamp=now, body=body)
            headers = {"Content-Type": kind, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
            with capture_logs() as logs:
                assert (await http.post(url, data=body, headers=headers)).status == 400, body[:200]
                for spoilt in ({"X-Slack-Signature": "v0=é"}, {"X-Slack-Request-Timestamp": "soon"}):
                    assert (await http.post(url, data=body, headers=headers | spoilt)).status == 401
            assert complaints(logs) == ["bad_request"]


async def test_over_a_socket_it_is_acked_and_dropped(running):
    with capture_logs() as logs:
        assert await running.slack.send_event(DM | {"text": 5})
    assert complaints(logs) == ["bad_request"] and not await running.sql("SELECT FROM turns")


async def test_a_garbled_button_gets_a_private_word(running):
    card = await running.request()
    presses = [*((name, "x") for name in BUTTONS), *(("approve", value) for value in VALUES)]
    with capture_logs() as logs:
        for name, value in presses:
            assert await running.slack.press(MINA, card, {"type": "button", "action_id": name, "value": value})
    assert complaints(logs) == ["bad_request"] * len(presses)
    assert ["can't read" in word for word in running.whispered(MINA)] == [True] * len(presses)
    assert (await running.action()).state == "pending"


async def test_a_garbled_form_stays_open_and_says_so(running):
    assert await running.slack.click(MINA, await running.request(), "Reject")
    (await running.slack.modal(MINA)).raw["private_metadata"] = "garbled"
    assert "can't read" in (await running.slack.submit(MINA, {"Reason": "No."}))["Reason"]
