"""Mail, against a real aiosmtpd server."""

import asyncio
import email
import email.policy
from collections import Counter, defaultdict

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from pydantic import SecretStr

from cli.commands.doctor.command import _mail as examine_mail
from countersign.policy.load import parse_policy
from countersign.settings.environment import Settings
from escalation.channels import MailServer, missing_channels
from tests.harness.scripted_model import refund
from tests.harness.world import DANA, FELIX, MINA, PAT, with_levels

POLICY = with_levels(
    "{level: 1, target: finance, notification_channels: [slack, email], context_to_include: [inquiry]}"
)


class Inbox:
    login_refusal = None

    def __init__(self):
        self.mail, self.tries, self.refusals = defaultdict(list), Counter(), defaultdict(list)

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.tries[address] += 1
        envelope.rcpt_tos.append(address)
        return self.refusals[address].pop() if self.refusals[address] else "250 OK"

    async def handle_DATA(self, server, session, envelope):
        for address in envelope.rcpt_tos:
            self.mail[address].append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
async def inbox(world):
    def authenticate(server, session, envelope, mechanism, given):
        if inbox.login_refusal:
            return AuthResult(success=False, handled=False, message=inbox.login_refusal)
        return AuthResult(success=(given.login, given.password) == (b"bot@example.com", b"p/ss#1"), handled=False)

    def connection():
        return SMTP(inbox, hostname="localhost", authenticator=authenticate, auth_require_tls=False)

    inbox = Inbox()
    server = await asyncio.get_running_loop().create_server(connection, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    world.settings["smtp_url"] = SecretStr(f"smtp://bot%40example.com:p%2Fss%231@127.0.0.1:{port}")
    yield inbox
    server.close()


async def test_each_person_gets_one_mail_though_the_server_defers_one(world, inbox):
    await world.start(POLICY + 'tools: {issue_refund: {title: "환불 {reason}", secret: [order_id]}}')
    reason = "배송 지연 때문에 고객이 전액 환불을 요청함\r\nBcc: x@example.com =?utf-8?q?=0A?="
    inbox.refusals["felix@example.com"] = ["451 Try later"]
    await world.request(refund(reason=reason), text="C002 주문 환불해 주세요")
    await world.skip(hours=1)

    assert inbox.tries == {"felix@example.com": 2, "dana@example.com": 1}
    (mail,), (other,) = inbox.mail["dana@example.com"], inbox.mail["felix@example.com"]
    assert "환불 배송 지연 때문에 고객이 전액 환불을 요청함" in mail["Subject"] and "\n" not in mail["Subject"]
    assert "Bcc" not in mail and mail["Message-ID"] != other["Message-ID"]
    text, link = mail.get_content(), world.cards(DANA)[0].ts.replace(".", "")
    for expected in ("Jiwoo Han", "amount: 60000", "Nobody decided in time.", "주문 환불해 주세요", "/archives/"):
        assert expected in text
    assert link in text or world.cards()[0].ts.replace(".", "") in text
    assert "C002" not in text
    assert {each["user"] for each in await world.details("emailed")} == {FELIX, DANA}


async def test_a_refusal_is_reported_and_a_closed_request_is_not_mailed(world, inbox):
    await world.start(POLICY)
    inbox.refusals["felix@example.com"] = ["550 No felix@example.com here"]
    inbox.refusals["dana@example.com"] = ["451 Try later"] * 100
    card = await world.request()
    await world.skip_without_settling(hours=1)
    await world.slack.wait_for(PAT, "refused a recipient (550)")
    await world.click(MINA, card, "Approve")
    assert not inbox.mail and inbox.tries["felix@example.com"] == 1
    (failure,) = await world.details("notification_failed")
    assert (failure["channel"], failure["level"]) == ("email", 1) and "@" not in str(failure)


UNSUCCESSFUL = "535 5.7.139 Authentication unsuccessful, "


async def test_microsoft_365s_refusal_of_passwords_is_named_to_the_doctor_and_the_admins(world, inbox):
    settings = Settings(smtp_url=world.settings["smtp_url"], smtp_from="bot@example.com")
    for inbox.login_refusal, is_named in [
        (UNSUCCESSFUL + "the user credentials were incorrect.", False),
        ("535 5.7.8 Username and Password not accepted.", False),
        (UNSUCCESSFUL + "basic authentication is disabled.", True),
        (UNSUCCESSFUL + "SmtpClientAuthentication is disabled for the Tenant.", True),
        (UNSUCCESSFUL + "user is locked by your organization's security defaults policy.", True),
        (UNSUCCESSFUL + "the request did not meet the criteria to be authenticated successfully.", True),
        ("550 5.7.30 Basic authentication is not supported for Client Submission.", True),
    ]:
        diagnosis = await examine_mail(settings, parse_policy(POLICY))
        assert (diagnosis.state, "MX host" in diagnosis.detail) == ("FAILED", is_named), inbox.login_refusal
    await world.start(POLICY)
    await world.request()
    await world.skip(hours=1)
    notice = await world.slack.wait_for(PAT, "Microsoft 365 does not take a password")
    assert diagnosis.detail in notice.text and not inbox.mail


async def test_mail_goes_out_while_slack_is_down(world, inbox):
    await world.start(POLICY)
    await world.request()
    await world.restart()  # which forgets who is who
    for method in ("users.info", "users.lookupByEmail", "chat.postMessage"):
        world.slack.fail(method, "500", times=1000)
    await world.skip_without_settling(hours=1)
    await world.slack.until(lambda: len(inbox.mail) == 2)
    assert set(inbox.mail) == {"felix@example.com", "dana@example.com"}


async def test_mail_that_is_not_set_up_is_recorded_as_skipped(world):
    world.settings["smtp_url"] = None
    await world.start(POLICY)
    await world.request()
    await world.skip(hours=1)
    (skipped,) = await world.details("notification_skipped")
    assert skipped["channel"] == "email" and world.cards(DANA)


@pytest.mark.parametrize(
    ("url", "port", "start_tls"),
    [
        ("smtp://mail.example.com", 25, None),
        ("smtp://bot:pw@mail.example.com", 587, True),
        ("smtp://bot:pw@[::1]:2525", 2525, None),
        ("smtps://bot:pw@mail.example.com", 465, False),
    ],
)
def test_a_password_needs_tls_unless_it_stays_on_this_machine(url, port, start_tls):
    server = MailServer.of(Settings(smtp_url=url, smtp_from="bot@example.com"))
    assert (server.port, server.client()._start_tls_on_connect) == (port, start_tls)


@pytest.mark.parametrize(
    ("url", "sender", "fix"),
    [
        (None, None, "Set SMTP_URL"),
        ("mail.example.com:25", "bot@example.com", "Write SMTP_URL"),
        ("smtp://bot:hunter/2@mail.example.com", "bot@example.com", "percent-encoded"),
        ("smtp://mail.example.com", "Countersign", "Set SMTP_FROM"),
    ],
)
def test_a_warning_names_the_fix_and_not_the_password(url, sender, fix):
    (warning,) = missing_channels(parse_policy(POLICY), Settings(smtp_url=url, smtp_from=sender))
    assert fix in warning and "hunter" not in warning
