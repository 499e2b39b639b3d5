"""auth.test, users.* and usergroups.*."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sandbox.api.checks import SlackError, flag, paged, required
from sandbox.directory import BOT_ID, BOT_USER_ID, TEAM_ID, Person
from sandbox.mrkdwn import Json
from sandbox.workspace import Workspace


def auth_test(workspace: Workspace, arguments: Json) -> Json:
    return {
        "url": f"{workspace.url}/",
        "team": "Sandbox",
        "team_id": TEAM_ID,
        "user": workspace.people[BOT_USER_ID].handle,
        "user_id": BOT_USER_ID,
        "bot_id": BOT_ID,
        "is_enterprise_install": False,
    }


def info(workspace: Workspace, arguments: Json) -> Json:
    if not (person := workspace.people.get(required(arguments, "user"))):
        raise SlackError("user_not_found")
    return {"user": _user(workspace, person) | _locale(person, arguments)}


def list_users(workspace: Workspace, arguments: Json) -> Json:
    people, cursor = paged([each for each in workspace.people.values() if each.team_id == TEAM_ID], arguments)
    return {"members": [_user(workspace, person) | _locale(person, arguments) for person in people], **cursor}


def lookup_by_email(workspace: Workspace, arguments: Json) -> Json:
    email = required(arguments, "email").lower()
    for person in workspace.people.values():
        if person.email.lower() == email and not person.deleted:
            return {"user": _user(workspace, person)}
    raise SlackError("users_not_found")


def list_groups(workspace: Workspace, arguments: Json) -> Json:
    return {
        "usergroups": [
            {"id": group.id, "team_id": TEAM_ID, "handle": handle, "name": handle, "date_delete": 0}
            | ({"users": list(group.members)} if flag(arguments, "include_users") else {})
            for handle, group in workspace.groups.items()
        ]
    }


def list_group_members(workspace: Workspace, arguments: Json) -> Json:
    for group in workspace.groups.values():
        if group.id == required(arguments, "usergroup"):
            return {"users": list(group.members)}
    raise SlackError("no_such_subteam")


def _locale(person: Person, arguments: Json) -> Json:
    """Only users.info and users.list give it, and only when asked."""
    return {"locale": person.locale} if flag(arguments, "include_locale") else {}


def _user(workspace: Workspace, person: Person) -> Json:
    profile = {"real_name": person.name, "display_name": "", "title": person.title}
    if person.email and "users:read.email" in workspace.scopes:
        profile["email"] = person.email
    return {
        "id": person.id,
        "team_id": person.team_id,
        "name": person.handle,
        "real_name": person.name,
        "tz": person.tz,
        "tz_offset": int((datetime.now(ZoneInfo(person.tz)).utcoffset() or timedelta()).total_seconds()),
        "deleted": person.deleted,
        "is_bot": person.is_bot,
        "is_restricted": person.is_restricted,
        "profile": profile,
    }
