"""views.*, and the response actions with which an app answers a submission."""

import time

from sandbox import blockkit
from sandbox.api.checks import Refusal, SlackError, required
from sandbox.mrkdwn import Json
from sandbox.surfaces import View
from sandbox.workspace import Trigger, Workspace

MOST_STACKED = 3


def open_view(workspace: Workspace, arguments: Json) -> Json:
    raw, user = _view(arguments), _spend_trigger(workspace, arguments).user
    workspace.show_modal(user, view := View(workspace.reader(user), user, raw))
    return {"view": view.raw}


def push(workspace: Workspace, arguments: Json) -> Json:
    raw, trigger = _view(arguments), _spend_trigger(workspace, arguments)
    if not isinstance(trigger.source, View) or trigger.user not in workspace.modals:
        raise SlackError("not_found")
    return {"view": _push(workspace, workspace.modals[trigger.user], raw).raw}


def update(workspace: Workspace, arguments: Json) -> Json:
    raw = _view(arguments)
    key, name = ("external_id", "external_id") if arguments.get("external_id") else ("id", "view_id")
    wanted = required(arguments, name)
    view = next((view for top in workspace.modals.values() for view in top.stack if view.raw.get(key) == wanted), None)
    if not view:
        raise SlackError("not_found")
    if arguments.get("hash") not in (None, view.raw["hash"]):
        raise SlackError("hash_conflict")
    view.rewrite(raw)
    workspace.drawn(view)
    return {"view": view.raw}


def publish(workspace: Workspace, arguments: Json) -> Json:
    raw, user = _view(arguments, "home"), required(arguments, "user_id")
    if user not in workspace.people:
        raise SlackError("user_not_found")
    workspace.homes[user] = view = View(workspace.reader(user), user, raw)
    workspace.drawn(view)
    return {"view": view.raw}


def answer_submission(workspace: Workspace, view: View, ack: Json) -> dict[str, str]:
    """Do what the ack of a submission asks for. The result is its errors, by block id."""
    match ack.get("response_action"):
        case "errors":
            errors, inputs = ack.get("errors"), {block["block_id"] for block in view.input_blocks}
            if not errors or not isinstance(errors, dict) or errors.keys() - inputs:
                raise Refusal("invalid_errors", f"{errors} must be keyed by the ids of input blocks: {sorted(inputs)}")
            return errors
        case "update":
            view.rewrite(_view(ack))
            workspace.drawn(view)
        case "push":
            _push(workspace, view, _view(ack))
        case "clear":
            workspace.show_modal(view.user, None)
        case None:
            if workspace.modals.get(view.user) is view:
                workspace.show_modal(view.user, view.previous)
        case unknown:
            raise Refusal("invalid_response_action", str(unknown))
    return {}


def _push(workspace: Workspace, under: View, raw: Json) -> View:
    if len(under.stack) >= MOST_STACKED:
        raise Refusal("push_limit_reached")
    workspace.show_modal(under.user, view := View(under.reader, under.user, raw, under))
    return view


def _view(arguments: Json, kind: str = "modal") -> Json:
    if found := blockkit.view_problems(arguments.get("view")):
        raise Refusal("view_too_large" if found[0].endswith(" in all") else "invalid_arguments", *found)
    view: Json = arguments["view"]
    if view["type"] != kind:
        raise Refusal("invalid_arguments", f"/view/type: must be {kind}")
    return view


def _spend_trigger(workspace: Workspace, arguments: Json) -> Trigger:
    if not (trigger := workspace.triggers.get(required(arguments, "trigger_id"))):
        raise Refusal("invalid_trigger_id")
    if trigger.has_opened_a_view:
        raise Refusal("exchanged_trigger_id")
    if time.monotonic() - trigger.issued > workspace.trigger_lifetime:
        raise Refusal("expired_trigger_id")
    trigger.has_opened_a_view = True
    return trigger
