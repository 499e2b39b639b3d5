"""Convert every action to format 2, and move its delivery state to the table `deliveries`.

Format 1 was one flat object that left out each field with its default value. Format 2 has parts, and spells out
every field. The tables below hold the fields and defaults as they were, so no later change to the models affects this.
A row that cannot be converted is left as it is. The ledger then reports it as unreadable, as it did before.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from psycopg import AsyncConnection
from psycopg.rows import DictRow

from countersign.masking.redaction import HIDDEN, hide_credentials, map_texts, redaction_of

Record = dict[str, Any]
BATCH = 500

SCHEMA = """
CREATE TABLE deliveries (
    action bigint PRIMARY KEY REFERENCES actions ON DELETE CASCADE,
    version integer NOT NULL,  -- an optimistic lock, like the action's own
    places text[] NOT NULL,
    unreachable text[] NOT NULL,
    notices json NOT NULL,
    has_siblings boolean NOT NULL,
    was_paged boolean NOT NULL
);

-- These served older replicas that ran beside newer ones.
ALTER TABLE waits ALTER people DROP DEFAULT, ALTER policy DROP DEFAULT, ALTER saved_at DROP DEFAULT;
DROP TRIGGER files_go_with_the_text ON turns;
DROP FUNCTION forget_files;
"""
SAVE = """
    WITH converted AS (
        UPDATE actions SET record = new.record::json
        FROM unnest(%(ids)s::bigint[], %(records)s::text[]) AS new(id, record) WHERE actions.id = new.id)
    INSERT INTO deliveries
    SELECT action, 1, places, unreachable, notices::json, has_siblings, was_paged
    FROM json_to_recordset(%(deliveries)s) AS delivery(
        action bigint, places text[], unreachable text[], notices text, has_siblings boolean, was_paged boolean)"""
# Release 0.1.0 stored no digest of a call's tool. Such a call takes the tool's first definition on record. If there is
# none yet, this trigger fills it in when the tool's server is first listed.
AWAIT_DEFINITIONS = """
CREATE FUNCTION give_first_definition() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE actions SET version = version + 1, record = regexp_replace(
        record::text, '"assessment":\\{"definition":""', '"assessment":{"definition":"' || NEW.digest || '"')::json
    WHERE tool = NEW.tool AND state IN ('pending', 'approved')
      AND strpos(record::text, '"assessment":{"definition":""') > 0;
    RETURN NULL;
END $$;
CREATE TRIGGER give_first_definition AFTER INSERT ON definitions FOR EACH ROW EXECUTE FUNCTION give_first_definition();
"""


class Shape:
    """The fields of an object: the names of the required ones, and the default of each other one."""

    def __init__(self, required: str = "", **defaults: Any) -> None:
        self.required, self.defaults = required.split(), defaults
        self.inner: dict[str, Shape] = {}

    def holding(self, **inner: "Shape") -> "Shape":
        """Name the fields that hold an object of another shape, or a list of them."""
        self.inner = inner
        return self

    def whole(self, stored: Any) -> Any:
        """Return the value with every default filled in. One of the wrong type is returned as it is."""
        if isinstance(stored, list):
            return [self.whole(each) for each in stored]
        if not isinstance(stored, dict):
            return stored
        fields = {name: stored[name] for name in self.required if name in stored}
        fields |= {name: stored.get(name, default) for name, default in self.defaults.items()}
        return {name: self.inner[name].whole(value) if name in self.inner else value for name, value in fields.items()}


# fmt: off
BREAK_GLASS = Shape("by", review_by=[], within_hours=24)
GATE = Shape(
    "name tools gate_type", approvers=[], approvals_required=1, channel=None, decisions=["approve", "edit", "reject"],
    timeout_hours=None, escalation_on_timeout=None, escalation_policy=None, expire_hours=None, calendar=None,
    condition=None, message=None, replaces=[], after=[], approvers_from=None, grant=None, break_glass=None,
).holding(grant=Shape(minutes=30, calls=20, same=[]), break_glass=BREAK_GLASS)
LEVEL = Shape(
    "level target", sla_minutes=None, context_to_include=[], auto_escalate_on_sla_breach=True,
    notification_channels=["slack"], pagerduty={},
).holding(pagerduty=Shape(severity="error", routing_key=None))
LADDER = Shape("gate", levels=[], triggers=[], calendar=None).holding(
    gate=GATE,
    levels=LEVEL,
    triggers=Shape("type", minutes=None, threshold=None, max_retries=None),
    calendar=Shape("timezone", days=["mon", "tue", "wed", "thu", "fri"], hours="09:00-18:00", holidays=None, closed=[]),
)
VOTE = Shape("by email role at", on_behalf_of="", grants=False)
REVIEW = Shape(
    "ladder position", seen={}, no_longer_matches=False, unchecked="", standing_by_for="", rushed_by="", named=[],
    assigned=[], replaceable_by=[], votes=[], grant="", is_broken=False, asked=[], delegates=[], stage=None,
    stopped_at=None, stranded=False,
).holding(ladder=LADDER, position=Shape("started_at entered_at", level=0, reminders=0, reminded_at=None), votes=VOTE)
BROKEN_GLASS = Shape(
    "gate terms at reason", asked_at=None, reminders=0, judges=[], is_with_admins=False, judgement=None
).holding(terms=BREAK_GLASS, judgement=Shape("is_justified at by", on_behalf_of=""))
GRANT = Shape("key gate gate_digest definition scope same votes calls ends_at", ending=None, ended_by="").holding(
    votes=VOTE
)
PARTS = {
    "request": Shape(
        "asker", asker_name="", words="", lead_up=[], reason="", attachments=0, later_attachments=0, withheld={}
    ).holding(withheld=Shape(has_words=False, files=[], later_files=[])),
    "assessment": Shape(
        definition="", facts={}, first_facts=None, lookups=[], pinned={}, moved_pins=[], shown={}, verdict="", gates=[]
    ).holding(
        moved_pins=Shape("name was now", may_be_absent=False),
        shown=Shape(title="", link="", facts={}, diffs={}, code=[], locked=[], secret=[]),
    ),
    "approval": Shape(
        reviews=[], stage=0, approved_at=None, proposed=None, editors=[], remarks=[], grants=[], broken_glass=[]
    ).holding(
        reviews=REVIEW,
        remarks=Shape("kind number text at by name", on_behalf_of="", answers=0, told_at=[]),
        grants=GRANT,
        broken_glass=BROKEN_GLASS,
    ),
    "autonomy": Shape(
        mode=None, routing="", confidence=None, unsupported=[], graders=[], is_sampled=False, grade=None
    ).holding(confidence=Shape("signals score score_for_triggers", summary=""), graders=REVIEW),
    "execution": Shape(pause="none", held_back=None, has_no_admin=False, shares_result=False).holding(
        held_back=Shape(
            "since", blockers=[], waived=[], number=0, is_waiting=False, needs_continue=False, was_skipped=False,
            reminders=0,
        )
    ),
}
OUTSIDE_THE_PARTS = Shape(caller=None, is_erased=False, outcome=None).holding(
    caller=Shape(
        "client", owner="", fingerprint="", nonce="", runs_it=False, editable=False, released_at=None, claimed_at=None,
        claim="",
    ),
    outcome=Shape("at", by="", on_behalf_of="", text="", cause=""),
)
DELIVERY = Shape(places=[], unreachable=[], notices=[], has_siblings=False, was_paged=False).holding(
    notices=Shape("kind", gate="", level=0, reason="", raised_by="", people=None, by_dm=False)
)
# fmt: on


async def migrate(connection: AsyncConnection[DictRow]) -> None:
    await connection.execute(SCHEMA)
    first = await connection.execute("SELECT DISTINCT ON (tool) tool, digest FROM definitions ORDER BY tool, id")
    first_digests = {row["tool"]: row["digest"] async for row in first}
    after, awaits_definitions = -1, False
    query = "SELECT id, tool, state, arguments::text, record::text FROM actions WHERE id > %s ORDER BY id LIMIT %s"
    while rows := await (await connection.execute(query, [after, BATCH])).fetchall():
        records, deliveries, after = {}, [], rows[-1]["id"]
        for row in rows:
            try:
                record, delivery = convert(json.loads(row["record"]), json.loads(row["arguments"]))
                if row["state"] in ("pending", "approved") and not record["assessment"]["definition"]:
                    record["assessment"]["definition"] = first_digests.get(row["tool"], "")
                    awaits_definitions |= row["tool"] not in first_digests
                notices = _as_text(delivery["notices"])
                records[row["id"]] = _as_text(record)
            except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
                continue
            if any(delivery.values()):
                deliveries.append(delivery | {"action": row["id"], "notices": notices})
        batch = {"ids": list(records), "records": list(records.values()), "deliveries": json.dumps(deliveries)}
        await connection.execute(SAVE, batch)
    if awaits_definitions:
        await connection.execute(AWAIT_DEFINITIONS)


def convert(old: Record, arguments: Record) -> tuple[Record, Record]:
    """Return an action's record in format 2, and its delivery state."""
    editors = [*old.get("earlier_editors", []), old["edited_by"]] if old.get("edited_by") else []
    flat = old | {
        "words": old.get("request", ""),
        "editors": list(dict.fromkeys(editors)),
        "pause": "held" if old.get("was_held") else "lifted" if old.get("was_ever_held") else "none",
    }
    record = {"format": 2, **OUTSIDE_THE_PARTS.whole(flat), **{name: part.whole(flat) for name, part in PARTS.items()}}
    delivery = DELIVERY.whole(flat)
    places = delivery["places"] + delivery["unreachable"]
    if not (isinstance(places, list) and all(place.isprintable() for place in places)):
        raise ValueError("The places are not names")
    if not (isinstance(delivery["has_siblings"], bool) and isinstance(delivery["was_paged"], bool)):
        raise ValueError("A flag is neither true nor false")
    if not old.get("is_redacted"):
        _redact(record, delivery, arguments)
    return record, delivery


def _redact(record: Record, delivery: Record, arguments: Record) -> None:
    """Hide the credentials in all that the action shows. Releases up to 0.2.0 stored them as they came."""
    request, assessment, approval = record["request"], record["assessment"], record["approval"]
    shown = assessment["shown"]
    redaction = redaction_of([arguments, approval["proposed"]] if approval["proposed"] else arguments)
    conceal_random: Callable[[str], str] = partial(redaction.conceal, only_random=True)

    def in_text(text: str) -> str:
        return hide_credentials(redaction.conceal(text))

    def in_facts(facts: Record) -> Record:
        return dict(map_texts(redaction.hide_alike(facts), conceal_random)) if facts else facts

    shown["title"] = hide_credentials(conceal_random(shown["title"]))
    shown["link"] = shown["link"] if conceal_random(shown["link"]) == shown["link"] else ""
    shown["facts"] = in_facts(shown["facts"])
    request["lead_up"] = [in_text(text) for text in request["lead_up"]]
    request["words"], request["reason"] = in_text(request["words"]), in_text(request["reason"])
    secrets = [arguments.get(name) for name in shown["secret"]]
    for review in approval["reviews"] + record["autonomy"]["graders"]:
        review["seen"], review["unchecked"] = in_facts(review["seen"]), in_text(_without(secrets, review["unchecked"]))
    for pin in assessment["moved_pins"]:
        pin["was"], pin["now"] = (in_facts({pin["name"]: pin[when]})[pin["name"]] for when in ("was", "now"))
    for remark in approval["remarks"]:
        remark["text"] = redaction.conceal(remark["text"])
    for glass in approval["broken_glass"]:
        glass["reason"] = redaction.conceal(glass["reason"])
    for notice in delivery["notices"]:
        notice["reason"] = redaction.conceal(notice["reason"], only_random=notice["kind"] != "glass_broken")
    for grant in approval["grants"]:
        grant["same"] = in_facts(grant["same"])


def _without(secret: Any, text: str) -> str:
    if isinstance(secret, dict | list):
        for part in secret.values() if isinstance(secret, dict) else secret:
            text = _without(part, text)
    elif secret is not None and not isinstance(secret, bool) and str(secret).strip():
        text = text.replace(str(secret), HIDDEN)
    return text


def _as_text(value: Any) -> str:
    """Return compact JSON. Raises `ValueError` for what Postgres would refuse, such as half a surrogate pair."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode().decode()
