"""Asks PagerDuty's REST API who is on call."""

from dataclasses import dataclass
from datetime import datetime

import aiohttp
from pydantic import AwareDatetime, BaseModel, ValidationError

from countersign.settings.environment import Settings
from countersign.settings.network import proxy_for
from countersign.text.i18n import joined, message
from countersign.text.messages import reason_of
from countersign.timings import Timings
from escalation.channels import NotSetUp, api_token, is_address

PAGE_SIZE, MOST_PAGES = 100, 10

_REFUSALS = {
    400: message("Check the schedule's id in the policy."),
    401: message("PAGERDUTY_API_TOKEN must be a REST API key. An Events routing key does not work."),
    403: message("PAGERDUTY_API_TOKEN may not read this schedule."),
    404: message("Check the schedule's id in the policy, and PAGERDUTY_API_URL."),
}
_CHECK_THE_ADDRESS = message("Check PAGERDUTY_API_URL.")


class Unanswered(Exception):
    """It is not known who is on call. The message gives the cause, and never the token."""


@dataclass(frozen=True)
class Shift:
    emails: list[str]  # in lower case. With none, nobody is on call
    ends_at: datetime | None


class _Schedule(BaseModel):
    id: str


class _User(BaseModel):
    email: str


class _OnCall(BaseModel):
    user: _User
    schedule: _Schedule | None = None
    end: AwareDatetime | None = None


class _Page(BaseModel):
    oncalls: list[_OnCall]
    more: bool = False


async def read_shift(
    http: aiohttp.ClientSession, settings: Settings, schedule: str, timings: Timings | None = None
) -> Shift:
    timeout = (timings or Timings()).on_call_timeout
    """A person is listed once for each escalation policy that uses the schedule."""
    rows: list[_OnCall] = []
    for _ in range(MOST_PAGES):
        page = await _read_page(http, settings, schedule, offset=len(rows), timeout=timeout)
        rows += page.oncalls
        if not page.more:
            ours = [row for row in rows if row.schedule and row.schedule.id == schedule]
            emails = sorted({row.user.email.lower() for row in ours if is_address(row.user.email)})
            return Shift(emails, min((row.end for row in ours if row.end), default=None))
    raise Unanswered(joined([message("PagerDuty's list of on-calls does not end."), _CHECK_THE_ADDRESS]))


async def _read_page(
    http: aiohttp.ClientSession, settings: Settings, schedule: str, offset: int, timeout: float
) -> _Page:
    url = f"{settings.pagerduty_api_url.rstrip('/')}/oncalls"
    try:
        async with http.get(
            url,
            params={"schedule_ids[]": schedule, "include[]": "users", "limit": PAGE_SIZE, "offset": offset},
            headers={
                "Authorization": f"Token token={api_token(settings)}",
                "Accept": "application/vnd.pagerduty+json;version=2",
            },
            timeout=aiohttp.ClientTimeout(total=timeout),
            allow_redirects=False,
            proxy=proxy_for(url),
        ) as answer:
            if answer.status != 200:
                fix = _CHECK_THE_ADDRESS if answer.status < 400 else _REFUSALS.get(answer.status, "")
                raise Unanswered(joined([message("PagerDuty answered {status}.", status=answer.status), fix]))
            return _Page.model_validate_json(await answer.read())
    except NotSetUp as fix:
        raise Unanswered(reason_of(fix)) from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unanswered(message("PagerDuty did not answer ({error}).", error=type(error).__name__)) from None
    except ValidationError:
        raise Unanswered(
            joined([message("The answer is not a list of on-calls with their emails."), _CHECK_THE_ADDRESS])
        ) from None
