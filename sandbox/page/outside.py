"""The tab that shows what left Slack: everyone's mail and pages, oldest first."""

from datetime import datetime

from sandbox.mail import Mail
from sandbox.mrkdwn import Json
from sandbox.page.screen import SHOWN, clock_time
from sandbox.pagerduty import PageEvent
from sandbox.workspace import Workspace


def outside(workspace: Workspace, mail: list[Mail], pages: list[PageEvent], user: str) -> list[Json]:
    items = [(each.at, _mail(workspace, each)) for each in mail[-SHOWN:]] + _pages(pages[-SHOWN:])
    items.sort(key=lambda item: item[0])
    return [item | {"time": clock_time(workspace, at, user)} for at, item in items]


def _mail(workspace: Workspace, mail: Mail) -> Json:
    reader = next((person.id for person in workspace.people.values() if person.email in mail.to), None)
    label = f"To {', '.join(mail.to)}"
    return {"kind": "Mail", "label": label, "title": mail.subject, "text": mail.text, "reader": reader}


def _pages(events: list[PageEvent]) -> list[tuple[datetime, Json]]:
    """Each trigger, with what has become of its alert since. Routing keys are secrets, so none is shown."""
    states: dict[tuple[str, str], str] = {}
    items = []
    for event in reversed(events):
        if event.action != "trigger":
            if event.action == "resolve" or event.alert not in states:
                states[event.alert] = f"{event.action}d"
            continue
        payload, links = event.body["payload"], event.body.get("links", [])
        item = {
            "kind": "Page",
            "label": f"PagerDuty, severity {payload['severity']}",
            "title": payload["summary"],
            "text": "\n".join(link["href"] for link in links),
            "state": states.get(event.alert, "triggered"),
        }
        items.append((event.at, item))
    return items
