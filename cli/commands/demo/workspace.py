"""The sandbox as the demo's workspace: the settings that lead to it, and the people whom a policy needs in it."""

from dataclasses import replace

from pydantic import SecretStr

from countersign.policy.model.field_types import schedule_of
from countersign.policy.model.policy import Policy
from countersign.settings.environment import Settings
from sandbox.directory import Channel, Group
from sandbox.slack import Sandbox

READ_KOREAN = ("U0YUNA", "U0HANA", "U0SEOAH")  # in the demo, if the policy has several languages


def sandbox_settings(sandbox: Sandbox) -> Settings:
    """Settings that point at the sandbox.

    They ignore the environment, so that a rehearsal can reach no real Slack, mailbox or pager.
    """
    return Settings.model_construct(
        slack_bot_token=SecretStr(sandbox.bot_token),
        slack_app_token=SecretStr(sandbox.app_token),
        slack_api_url=sandbox.api_url,
        smtp_url=SecretStr(sandbox.smtp_url),
        smtp_from="Countersign <countersign@example.com>",
        pagerduty_routing_key=SecretStr(sandbox.routing_key),
        pagerduty_events_url=sandbox.pagerduty_url,
        pagerduty_api_token=SecretStr(sandbox.pagerduty_token),
        pagerduty_api_url=sandbox.url,
        port=0,
    )


def populate(sandbox: Sandbox, policy: Policy) -> None:
    """Give the sandbox the people, groups, schedules and channels that the policy names, so that any can be tried."""
    sample_people = list(sandbox.people)
    for person in sandbox.people.values():
        if policy.is_multilingual and person.id in READ_KOREAN:
            person.locale, person.title = "ko-KR", f"{person.title} · 한국어"
    for role, entries in policy.roles.items():
        for entry in entries:
            known = {name for person in sandbox.people.values() for name in (person.id, person.email)}
            made_up_id = f"U0NEW{len(sandbox.people)}"
            if schedule := schedule_of(entry):
                sandbox.schedules.setdefault(schedule, replace(sandbox.schedules["PSCHED1"]))
            elif entry.startswith("@"):
                if entry[1:] not in sandbox.groups:
                    members = [
                        sandbox.add_person(f"{made_up_id}X{n}", f"{entry[1:]} {n}", "", title=role) for n in (1, 2)
                    ]
                    sandbox.groups[entry[1:]] = Group(f"S{made_up_id}", [member.id for member in members])
            elif entry not in known and "@" in entry:
                sandbox.add_person(made_up_id, entry.partition("@")[0].title(), entry, title=role)
            elif entry not in known:
                sandbox.add_person(entry, entry, "", title=role)
    places = [
        policy.approval_channel,
        *(gate.channel for gate in policy.gates if gate.channel and gate.channel != "dm"),
    ]
    for place in places:
        if not sandbox.find_channel(place):
            channel_id = f"C0NEW{len(sandbox.channels)}" if place.startswith("#") else place
            sandbox.channels[channel_id] = Channel(channel_id, place.removeprefix("#"), set(sandbox.people))
    # The page lists people in this order, so the newcomers follow the bot and the first requester.
    newcomers = [id for id in sandbox.people if id not in sample_people]
    sandbox.people = {id: sandbox.people[id] for id in [*sample_people[:2], *newcomers, *sample_people[2:]]}
