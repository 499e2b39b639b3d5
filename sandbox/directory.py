"""Who is in the workspace. Every person here is made up."""

from dataclasses import dataclass, field
from typing import Any

TEAM_ID = "T0SANDBOX"
APP_ID = "A0SANDBOX"
BOT_ID = "B0SANDBOX"
BOT_USER_ID = "U0BOT"
HOME_ZONE = "Asia/Seoul"


@dataclass
class Person:
    id: str
    name: str
    email: str = ""
    title: str = ""
    tz: str = HOME_ZONE
    locale: str = "en-US"
    deleted: bool = False
    is_bot: bool = False
    is_restricted: bool = False
    team_id: str = TEAM_ID

    @property
    def handle(self) -> str:
        return self.name.partition(" ")[0].lower()


@dataclass
class Group:
    id: str
    members: list[str]


@dataclass
class Channel:
    id: str
    name: str
    members: set[str] = field(default_factory=set)
    is_archived: bool = False
    is_private: bool = False
    is_ext_shared: bool = False
    is_for_talk: bool = False  # The page has boxes to type in it.
    user: str | None = None  # In a DM, the person who talks with the bot.


class Directory:
    def __init__(self) -> None:
        self.people = {BOT_USER_ID: Person(BOT_USER_ID, "Countersign", is_bot=True)}
        self.groups = {"cs-agents": Group("S0CSAGENTS", ["U0YUNA", "U0OMAR"])}
        self.channels = {
            "C0APPROVALS": Channel("C0APPROVALS", "approvals", {BOT_USER_ID}),
            "C0FINANCE": Channel("C0FINANCE", "finance-approvals", {BOT_USER_ID}),
            "C0SUPPORT": Channel("C0SUPPORT", "support", {BOT_USER_ID}, is_for_talk=True),
        }
        self._dms: dict[str, Channel] = {}
        self.add_person("U0JIWOO", "Jiwoo Han", title="Requester")
        self.add_person("U0ALEX", "Alex Rivera", title="Requester in Los Angeles", tz="America/Los_Angeles")
        self.add_person("U0YUNA", "Yuna Seo", title="CS agent")
        self.add_person("U0OMAR", "Omar Haddad", title="CS agent")
        self.add_person("U0MINA", "Mina Park", title="CS lead")
        self.add_person("U0DANA", "Dana Choi", title="CS director")
        self.add_person("U0FELIX", "Felix Jung", title="Finance manager")
        self.add_person("U0CARLA", "Carla Lim", title="CFO")
        self.add_person("U0SORA", "Sora Kang", title="Senior agent")
        self.add_person("U0THEO", "Theo Yoon", title="Team lead")
        self.add_person("U0HANA", "Hana Lee", title="Department head")
        self.add_person("U0PLATFORM1", "Pat Oh", title="Platform admin")
        self.add_person("U0GUEST", "Gus Moon", title="Guest", is_restricted=True)
        self.add_person("U0OUTSIDE", "Olive Stone", title="From another company", team_id="T0ELSEWHERE")

    def add_person(self, id: str, name: str, email: str | None = None, **details: Any) -> Person:
        """Add someone to the workspace and to its public channels. `details` are the other fields of Person."""
        person = self.people[id] = Person(id, name, **details)
        person.email = f"{person.handle}@example.com" if email is None else email
        for channel in self.channels.values():
            if not channel.is_private:
                channel.members.add(id)
        return person

    def dm(self, user: str) -> Channel:
        if user not in self.people:
            raise LookupError(f"Nobody in the sandbox has the id {user}. Add them with add_person().")
        channel_id = f"D{user[1:]}"
        if channel_id not in self._dms:
            self._dms[channel_id] = Channel(channel_id, "directmessage", {user, BOT_USER_ID}, user=user)
        return self._dms[channel_id]

    def channel_by_id(self, channel_id: str) -> Channel | None:
        return self.channels.get(channel_id) or self._dms.get(channel_id)

    def find_channel(self, where: str) -> Channel | None:
        """The conversation behind a "#name", a channel id, or a user id (their DM with the bot)."""
        if where in self.people:
            return self.dm(where)
        named = (channel for channel in self.channels.values() if channel.name == where.removeprefix("#"))
        return self.channel_by_id(where) or next(named, None)
