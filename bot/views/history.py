"""A request's history, as a person would tell it."""

from bot.views import status
from bot.views.blocks import Block, context, section
from bot.views.mrkdwn import escape, mention, moment
from countersign.ledger.action import A_CLIENT
from countersign.ledger.events.base import SYSTEM
from countersign.ledger.events.stored import StoredEvent
from countersign.text.i18n import say
from countersign.text.titles import title_of, titles_of

MOST_EVENTS = 40
LINES_A_BLOCK = 10


def timeline(events: list[StoredEvent]) -> list[Block]:
    lines = [f"{moment(event.at)}  {text}" for event in events if (text := _told(event))]
    left_out = [context(say("Earlier steps left out: {count}", count=len(lines) - MOST_EVENTS))]
    blocks, lines = left_out if len(lines) > MOST_EVENTS else [], lines[-MOST_EVENTS:]
    return blocks + [section("\n".join(lines[at : at + LINES_A_BLOCK])) for at in range(0, len(lines), LINES_A_BLOCK)]


def _told(event: StoredEvent) -> str:
    who = status.acting(event.actor, event.detail.get("on_behalf_of", ""))
    gate, target = (escape(title_of(str(event.detail.get(name, "")))) for name in ("gate", "target"))
    match event.kind:
        case "proposed" if "client" in event.detail and not event.actor.startswith(A_CLIENT):
            return say("Asked for by {who}, through {client}", who=who, client=escape(event.detail["client"]))
        case "running" | "handed_over" if "handed_to" in event.detail:
            return say("Handed over to its caller")
        case "proposed":
            return say("Asked for by {who}", who=who)
        case "asked" if gate:
            return say("Put to gate {gate}", gate=gate)
        case "voted":
            return say("Approved by {who}", who=who)
        case "questioned":
            return say("Question from {who}", who=who)
        case "replied":
            return say("Question answered by {who}", who=who)
        case "noted":
            return say("Note from {who}", who=who)
        case "edited":
            return say("Edited by {who}", who=who)
        case "rejected":
            return say("Rejected by {who}", who=who)
        case "answered":
            return say("Answered by {who}", who=who)
        case "withdrawn" if event.role != "requester":
            return say("Cancelled by {who}", who=who)
        case "withdrawn":
            return say("Withdrawn by {who}", who=who)
        case "reassigned":
            return say("{person} added as a decider by {who}", person=mention(event.detail["to"]), who=who)
        case "pending" if changed := event.detail.get("changed"):
            return say("Sent back for approval, because this changed: {facts}", facts=escape(", ".join(changed)))
        case "pending" if gained := event.detail.get("gained"):
            return say("Sent for approval, because this gate now applies: {gates}", gates=escape(titles_of(gained)))
        case "deciders_changed":
            added, removed = (status.mentions(event.detail[name], 3) for name in ("added", "removed"))
            came = [say("May now decide: {people}", people=added)] * bool(added)
            return " · ".join(came + [say("May no longer decide: {people}", people=removed)] * bool(removed))
        case "granted":
            return say("Later calls allowed by {who}", who=who)
        case "grant_used":
            return say("Allowed by {who}, with the grant {grant}", who=who, grant=event.detail["grant"])
        case "grant_ended" if event.actor != SYSTEM:
            return say("Grant revoked by {who}", who=who)
        case "glass_broken":
            return say("Glass of gate {gate} broken by {who}", gate=gate, who=who)
        case "glass_judged" if event.detail["justified"]:
            return say("Judged as justified by {who}", who=who)
        case "glass_judged":
            return say("Judged as not justified by {who}", who=who)
        case "continued":
            return say("Continued by {who}", who=who)
        case "denied" if "earlier" in event.detail:
            return say("Skipped, because an earlier call did not succeed")
        case "files_added":
            return say("Files added by {who}", who=who)
        case "files_opened":
            return say("Files opened by {who}", who=who)
        case "graded":
            return say("Graded by {who}", who=who)
        case "escalated" if event.actor != SYSTEM:
            return say("Escalated to {role} by {who}", role=target, who=who)
        case "escalated":
            return say("Escalated to {role}", role=target)
    return {
        "reminded": say("Reminder sent"),
        "glass_reminded": say("Reminder sent"),
        "glass_escalated": say("The admins were asked to judge it"),
        "glass_mended": say("The broken glass no longer counts"),
        "grant_ended": say("Its grant ended"),
        "grant_lifted": say("The grant no longer covers it"),
        "emailed": say("Email sent"),
        "paged": say("PagerDuty paged"),
        "stranded": say("Too few people could decide"),
        "pending": say("Sent back for approval"),
        "held": say("Held while the agent was paused"),
        "held_back": say("Held back behind an earlier call"),
        "running": say("Sent to the tool"),
        "done": say("Done"),
        "failed": say("Failed"),
        "unknown": say("No answer from the tool"),
        "late_answer": say("A late answer from the tool said otherwise"),
        "expired": say("Expired"),
        "denied": say("Stopped by the policy"),
        "shadowed": say("Recorded, and not run"),
    }.get(event.kind, "")
