"""The doctor's checks of Slack. They only read."""

from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from bot.manifest import OPTIONAL_SCOPES, SCOPES
from bot.slack.api import TIMEOUT_SECONDS, SlackApi, SlackRefused, SlackUnreachable
from bot.slack.directory import SlackDirectory, Workspace
from cli.commands.doctor.diagnosis import Diagnosis, failed, passed, warned
from cli.commands.doctor.on_call import Schedules
from countersign.db.clock import Clock
from countersign.db.job import TryLater
from countersign.ledger.people import people_in
from countersign.policy.model.field_types import schedule_of
from countersign.policy.model.policy import Policy
from countersign.policy.verdict import reviewing_gate
from countersign.settings.environment import Settings

UPDATE_THE_APP = "Paste what `countersign manifest` prints over the app's manifest, then reinstall the app."
INVITE = "Check its name in the policy, and type /invite @Countersign in it."


class _NotJoined(Exception):
    """The bot cannot post in a channel."""


async def examine_slack(settings: Settings, policy: Policy | None) -> AsyncIterator[Diagnosis]:
    token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as http:
        api, schedules = SlackApi(token, settings.slack_api_url, http), Schedules(http, settings)
        yield await _events(api, settings)
        fix = "Set SLACK_BOT_TOKEN to the xoxb-… token under the app's OAuth & Permissions."
        if not token or token.startswith("xapp-"):
            yield failed("Bot token", "That is the app token. " * bool(token) + fix)
            return
        try:
            workspace = await Workspace.of(api)
        except (TryLater, SlackRefused) as error:
            yield _token_trouble("Bot token", error, fix, settings)
            return
        yield passed("Bot token", workspace.url)
        granted = (await api.client.auth_test()).headers.get("x-oauth-scopes", "").replace(" ", "").split(",")
        missing = [f"{scope} (to {use})" for scope, use in SCOPES.items() if scope not in granted]
        yield failed("Scopes", f"Add {', '.join(missing)}, then reinstall the app.") if missing else passed("Scopes")
        if absent := [f"{scope} (to {use})" for scope, use in OPTIONAL_SCOPES.items() if scope not in granted]:
            yield warned("Optional scopes", f"Add {', '.join(absent)} if you want that. {UPDATE_THE_APP}")
        if policy:
            directory = SlackDirectory(api, workspace, Clock(), schedules.emails)
            places = dict.fromkeys([policy.approval_channel, *(gate.channel for gate in policy.gates)])
            for place in [place for place in places if place and place != "dm"]:
                yield await _channel(api, directory, policy, place)
            for place in dict.fromkeys(policy.channels):
                yield await _mentions(api, directory, place, granted)
            for role, entries in policy.roles.items():
                named = [entry for entry in entries if not schedule_of(entry)]
                if named or not entries:
                    yield await _role(directory, role, named)
            for schedule in policy.schedules:
                yield await schedules.examine(schedule, directory)


async def _events(api: SlackApi, settings: Settings) -> Diagnosis:
    if settings.slack_app_token:
        try:
            await api.call("apps_connections_open", app_token=settings.slack_app_token.get_secret_value())
        except (TryLater, SlackRefused) as error:
            fix = "SLACK_APP_TOKEN must be an xapp-… token with connections:write."
            return _token_trouble("App token", error, fix, settings)
        return passed("App token", "Socket Mode")
    if settings.slack_signing_secret:
        return passed("Signing secret", "set; only a request from Slack can prove it right")
    return failed("App token", "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP.")


def _token_trouble(subject: str, error: Exception, fix: str, settings: Settings) -> Diagnosis:
    if isinstance(error, SlackUnreachable):
        fix = f"{settings.slack_api_url} did not answer. Check the network, and SLACK_API_URL if you set it. "
        fix += "A proxy goes in HTTPS_PROXY, and a private CA in EXTRA_CA_CERTS."
    return failed(subject, f"{error}. {fix}")


async def _channel(api: SlackApi, directory: SlackDirectory, policy: Policy, place: str) -> Diagnosis:
    subject = f"Channel {place}"
    try:
        channel = await _joined(api, directory, place)
        left_out = await _left_out(api, directory, policy, place) if channel.get("is_private") else []
    except (TryLater, SlackRefused, _NotJoined) as error:
        return failed(subject, f"{error}. {INVITE}")
    warnings = []
    if channel.get("is_ext_shared"):
        warnings.append("It is shared with another organization, whose people can read the cards.")
    if left_out:
        warnings.append(
            f"It is private, and these approvers are not in it: {', '.join(left_out)}. "
            "They hear of a request only from its first reminder on. Add them to the channel."
        )
    return warned(subject, " ".join(warnings)) if warnings else passed(subject)


async def _mentions(api: SlackApi, directory: SlackDirectory, place: str, granted: list[str]) -> Diagnosis:
    subject = f"Mentions in {place}"
    if "app_mentions:read" not in granted:
        return failed(
            subject, f"Slack sends none without app_mentions:read and the app_mention event. {UPDATE_THE_APP}"
        )
    try:
        channel = await _joined(api, directory, place)
    except (TryLater, SlackRefused, _NotJoined) as error:
        return failed(subject, f"{error}. {INVITE}")
    if channel.get("is_ext_shared"):
        return warned(subject, "It is shared with another organization, whose people can read the agent's answers.")
    return passed(subject)


async def _joined(api: SlackApi, directory: SlackDirectory, place: str) -> dict[str, Any]:
    if (channel_id := await directory.channel(place)).startswith("#"):
        raise _NotJoined("There is no such channel, it is archived, or the bot is not in it")
    channel: dict[str, Any] = (await api.call("conversations_info", channel=channel_id))["channel"]
    if channel.get("is_archived") or not channel.get("is_member"):
        raise _NotJoined("It is archived, or the bot is not in it")
    return channel


async def _left_out(api: SlackApi, directory: SlackDirectory, policy: Policy, place: str) -> list[str]:
    """The names of the approvers whose cards go to a channel that they are not in."""
    gates = [reviewing_gate(policy, gate) for gate in policy.gates if gate.needs_people]
    roles = [role for gate in gates if policy.channel_of(gate) == place for role in gate.approvers]
    members = api.pages("conversations_members", "members", channel=await directory.channel(place))
    inside = {user async for user in members}
    return [person.name for person in await people_in(policy, directory, roles) if person.id not in inside]


async def _role(directory: SlackDirectory, role: str, entries: list[str]) -> Diagnosis:
    subject = f"Role {role}"
    try:
        found = {entry: await directory.members(entry) for entry in entries}
    except TryLater as error:
        return failed(subject, f"{error}. Try again in a minute.")
    if nobody := [entry for entry, people in found.items() if not people]:
        return failed(
            subject, f"{', '.join(nobody)}: unknown, empty, a guest or deactivated. Correct it in the policy."
        )
    names = list(dict.fromkeys(person.name for people in found.values() for person in people))
    if not names:
        return warned(subject, "It is empty, so whatever is sent to it steps up. Add people to it in the policy.")
    return passed(subject, ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else ""))
