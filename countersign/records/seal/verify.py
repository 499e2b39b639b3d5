"""Checks a record: its policies, its chain, its checkpoints and its requests."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice

from countersign.records.seal.chain import Record
from countersign.records.seal.checkpoint import Checkpoint, checkpoints_in
from countersign.records.seal.histories import Histories
from countersign.records.seal.walk import Walk

MOST_FAULTS = 10  # of requests


@dataclass(frozen=True)
class Verification:
    faults: list[str]  # none, if the record holds
    walk: Walk
    signed: dict[str, int]  # by public key, how many events its latest checkpoint covers


def verify(record: Record, kept: Sequence[Checkpoint] = (), keys: Collection[str] = ()) -> Verification:
    """Check a record for tampering, and return the faults found.

    The auditor supplies `kept` (checkpoints stored elsewhere) and `keys` (trusted public keys).
    """
    policy_hashes = {digest: sha256(source).hexdigest() for digest, source in record.policies.items()}
    faults = [f"The text of policy {name} was changed." for name, full in policy_hashes.items() if full[:12] != name]
    faults += ["A stored checkpoint cannot be read." for line in record.checkpoints if not checkpoints_in(line)][:1]
    stored = checkpoints_in("\n".join(record.checkpoints))
    checkpoints = sorted([*kept, *stored], key=lambda each: each.count)

    walk = Walk(policy_hashes, [each.count for each in checkpoints])
    with closing(Histories()) as histories:
        for entry in record.entries:
            walk.add(entry)
            if entry.text is not None:
                histories.add(entry)
        of_requests = list(islice(histories.faults(record), MOST_FAULTS))

    signed = {each.key: each.count for each in checkpoints if each.key}
    of_checkpoints = _against(checkpoints, walk)
    if fault := walk.fault or next(of_checkpoints, None) or _checkpoint_fault(record, checkpoints, walk, keys):
        faults.append(fault)
    return Verification(faults + of_requests, walk, signed)


def _against(checkpoints: list[Checkpoint], walk: Walk) -> Iterator[str]:
    held = 0
    for each in checkpoints:
        name = f"The checkpoint of {each.time}"
        restore = f" {walk.last_restore} says that the record came from a backup." if walk.last_restore else ""
        if each.is_forged:
            yield f"{name} does not match its signature."
        elif walk.sealed and not walk.hashes[1].startswith(each.origin):
            yield f"{name} is of another record, or this one was rewritten from its first event."
        elif each.count > walk.sealed:
            yield f"{name} counts {each.count:,} events, and {walk.sealed:,} are left: the tail was cut off.{restore}"
        elif walk.hashes[each.count] != each.head:
            yield f"{name} does not match: the chain was rewritten between places {held + 1} and {each.count}.{restore}"
        held = each.count


def _checkpoint_fault(record: Record, checkpoints: list[Checkpoint], walk: Walk, keys: Collection[str]) -> str | None:
    """Return a fault if no trusted checkpoint covers the record, or None. A bundle must be covered to its end.

    A checkpoint covers every event before it, so after a key rotation the new key alone is enough.
    """
    covered = max((each.count for each in checkpoints if not keys or each.key in keys), default=0)
    if keys and record.is_bundle and checkpoints and not any(each.key for each in checkpoints):
        return "The bundle is not signed: it was written without AUDIT_SIGNING_KEY, or its signatures were removed."
    if keys and walk.sealed and not covered:
        return (
            f"No checkpoint is signed by {' or '.join(keys)}. "
            "Either the bot has not run with that key yet, or its checkpoints were removed."
        )
    if record.is_bundle and covered < walk.sealed:
        by = " by that key" if keys else ""
        return f"No checkpoint{by} covers the events after the first {covered:,}, and a bundle always ends with one."
    return None
