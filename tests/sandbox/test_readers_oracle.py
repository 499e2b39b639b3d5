"""The readers oracle sees every surface of the sandbox, and knows who reads each."""

import smtplib
from asyncio import to_thread
from email.message import EmailMessage

import pytest
from aiohttp import ClientSession
from yarl import URL

from sandbox.api import views
from sandbox.directory import Channel
from sandbox.files import File
from sandbox.readers import PAGER
from sandbox.slack import Sandbox
from sandbox.surfaces import View

JIWOO, GUEST = "U0JIWOO", "U0GUEST"


def section(text):
    return [{"type": "section", "text": {"type": "mrkdwn", "text": text}}]


def post(slack, where, text="Hello", **details):
    return slack.post(slack.find_channel(where), slack.bot_user_id, text, **details)


def in_one_version(slack, text):
    message = post(slack, GUEST)
    for each in (text, "Gone again"):
        message.rewrite(each, [])
        slack.changed(message)
    slack.delete(message)


def in_a_modal(slack, text):
    raw = {"type": "modal", "blocks": [], "private_metadata": text}
    slack.show_modal(GUEST, View(slack.reader(GUEST), GUEST, raw))


SURFACES = {
    "blocks": lambda slack, text: post(slack, GUEST, blocks=section(text)),
    "notification": lambda slack, text: post(slack, GUEST, text, blocks=section("Hello")),
    "metadata": lambda slack, text: post(slack, GUEST, metadata={"event_type": "x", "event_payload": {"a": text}}),
    "ephemeral": lambda slack, text: post(slack, "#support", text, visible_to=GUEST),
    "file": lambda slack, text: post(slack, GUEST, files=[File("a.txt", text.encode())]),
    "file name": lambda slack, text: post(slack, GUEST, files=[File(text, b"a")]),
    "one version": in_one_version,
    "modal": in_a_modal,
    "home": lambda slack, text: views.publish(
        slack, {"user_id": GUEST, "view": {"type": "home", "blocks": section(text)}}
    ),
}


@pytest.mark.parametrize("text", ["", 'said "no"\n안 돼요'])
@pytest.mark.parametrize("surface", SURFACES)
def test_each_surface_of_slack_is_read(surface, text):
    slack = Sandbox()
    SURFACES[surface](slack, slack.readers.private(JIWOO, text=text))
    assert {leak.reader for leak in slack.readers.leaks()} == {GUEST}


@pytest.mark.parametrize(
    ("audience", "where", "is_a_leak"),
    [
        (JIWOO, JIWOO, False),
        (JIWOO, "#support", True),
        ("#board", "#board", False),
        ("#board", JIWOO, False),
        ("#board", GUEST, True),
        ("#approvals", "#support", True),
    ],
)
def test_a_channel_covers_itself_and_its_members(audience, where, is_a_leak):
    slack = Sandbox()
    slack.channels["C0BOARD"] = Channel("C0BOARD", "board", {JIWOO}, is_private=True)
    post(slack, where, slack.readers.private(audience))
    assert bool(slack.readers.leaks()) == is_a_leak


async def test_mail_and_pages_are_read():
    slack, mail = Sandbox(), EmailMessage()
    mail.set_content(marker := slack.readers.private(JIWOO), cte="base64")
    payload = {"summary": marker, "source": "a test", "severity": "info"}

    def send():
        with smtplib.SMTP("127.0.0.1", URL(slack.smtp_url).port, local_hostname="localhost") as client:
            client.send_message(mail, "bot@example.com", ["jiwoo@example.com", "gus@example.com", "all@example.com"])

    await slack.start()
    try:
        await to_thread(send)
        async with ClientSession() as http:
            event = {"routing_key": slack.routing_key, "event_action": "trigger", "payload": payload}
            await http.post(slack.pagerduty_url, json=event)
    finally:
        await slack.stop()
    assert {leak.reader for leak in slack.readers.leaks()} == {GUEST, "all@example.com", PAGER}
