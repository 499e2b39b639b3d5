"""The doctor's checks of on-call schedules."""

from collections.abc import Collection

import aiohttp

from bot.slack.directory import SlackDirectory
from cli.commands.doctor.diagnosis import Diagnosis, failed, passed, warned
from countersign.db.job import TryLater
from countersign.settings.environment import Settings
from escalation.schedules import Unanswered, read_shift


class Schedules:
    """Asks PagerDuty once for each, and stores nothing."""

    def __init__(self, http: aiohttp.ClientSession, settings: Settings) -> None:
        self._http = http
        self._settings = settings
        self._emails: dict[str, list[str]] = {}
        self._problems: dict[str, str] = {}

    async def emails(self, schedule: str) -> Collection[str]:
        if schedule not in self._emails:
            try:
                self._emails[schedule] = (await read_shift(self._http, self._settings, schedule)).emails
            except Unanswered as problem:
                self._emails[schedule], self._problems[schedule] = [], str(problem)
        return self._emails[schedule]

    async def examine(self, schedule: str, directory: SlackDirectory) -> Diagnosis:
        subject, emails = f"Schedule {schedule}", await self.emails(schedule)
        if problem := self._problems.get(schedule):
            return failed(subject, problem)
        if not emails:
            return warned(
                subject,
                "Nobody is on call, so its requests step up. If someone should be, check the id, "
                "and that an escalation policy uses the schedule: PagerDuty lists no other.",
            )
        try:
            found = {email: await directory.members(email) for email in emails}
        except TryLater as error:
            return failed(subject, f"{error}. Try again in a minute.")
        if strangers := [email for email, people in found.items() if not people]:
            return failed(
                subject,
                f"{', '.join(strangers)} is on call, but no full member in Slack has that email. "
                "Give them the same one in both.",
            )
        return passed(subject, f"{', '.join(each.name for people in found.values() for each in people)} is on call")
