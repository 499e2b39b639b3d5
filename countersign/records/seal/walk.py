"""Follows the chain, event by event, and names the first place where it does not hold."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from countersign.ledger.action import ref_of
from countersign.records.seal.chain import START, SealedEvent, commitment_to, hash_of

LATE = timedelta(minutes=1)


class Walk:
    def __init__(self, policy_hashes: Mapping[str, str], stops: Collection[int]) -> None:
        """Start a walk that remembers the hash of the first event, and of the event at each position in `stops`."""
        self._policy_hashes = policy_hashes
        self._stops = {1, *stops}
        self._last: SealedEvent | None = None
        self._misfit: SealedEvent | None = None  # the event that did not follow its predecessor
        self._loose_end: str | None = None  # and the hash that it should have named
        self._began = ""
        self.fault: str | None = None
        self.hashes: dict[int, str] = {}
        self.head = START
        self.sealed = self.waiting = self.erased = self.inherited = self.late = 0
        self.speaks_from = ""
        self.first_late = self.last_restore = ""

    def add(self, entry: SealedEvent) -> None:
        if entry.text is None:
            self.fault = self.fault or f"Event {entry.fields['id']} was removed."
        elif entry.is_waiting:
            self.waiting += 1
        elif entry.hash is None:
            self.fault = self.fault or f"{_named(entry)} was put in: it has no seal, and does not wait for one."
        elif not self.fault:
            self.fault = self._change_in(entry, entry.text) or self._break_before(entry)
        elif self._misfit and entry.fields["previous"] == self._loose_end:
            self.fault = f"{_named(self._misfit)} was reordered: it stands in the place of event {entry.fields['id']}."
            self._misfit = None
        if entry.fields["kind"] == "restored":
            self.last_restore = _named(entry)
        if entry.hash is not None:
            self._count(entry, entry.hash)

    def _change_in(self, entry: SealedEvent, text: str) -> str | None:
        event = entry.fields
        if hash_of(text) != entry.hash:
            return f"{_named(entry)} was changed."
        if entry.content is not None and commitment_to(entry.content, entry.salt or "") != event["commitment"]:
            return f"{_named(entry)} was changed: its content is not what was sealed."
        if event["policy_sha256"] != self._policy_hashes.get(event["policy"]):
            return f"{_named(entry)} was sealed under another text of policy {event['policy']}."
        if entry.content is None and event["commitment"] and event["action"] is None:
            return f"{_named(entry)} was changed: its content was erased, which no purge does."
        return None

    def _break_before(self, entry: SealedEvent) -> str | None:
        last, previous = self._last, entry.fields["previous"]
        if previous == self.head:
            return None
        if last and previous == last.fields["previous"]:
            return f"{_named(last)} was put in, before event {entry.fields['id']}."
        self._misfit, self._loose_end = entry, self.head
        if not last:
            return f"{_named(entry)} is not the first: what came before it was removed."
        return (
            f"{_named(entry)} does not follow event {last.fields['id']}: "
            "what came between them was removed, or one of them was sealed anew."
        )

    def _count(self, entry: SealedEvent, its_hash: str) -> None:
        self.sealed, self.head, self._last = self.sealed + 1, its_hash, entry
        if self.sealed in self._stops:
            self.hashes[self.sealed] = its_hash
        self.erased += entry.content is None and entry.fields["commitment"] is not None
        at, sealed_at = entry.fields["at"] or "", entry.fields["sealed_at"] or ""
        self._began = self._began or sealed_at
        # Events stored before sealing began come first in the chain, and are not late. After them, an old timestamp is
        # suspect.
        if self.sealed == 1 or (at < self._began and self.inherited == self.sealed - 1):
            self.inherited, self.speaks_from = self.sealed, sealed_at
        elif _is_late(at, sealed_at):
            self.late, self.first_late = self.late + 1, self.first_late or _named(entry)


def _is_late(at: str, sealed_at: str) -> bool:
    try:
        return datetime.fromisoformat(sealed_at) - datetime.fromisoformat(at) > LATE
    except (TypeError, ValueError):  # a changed event may have any time, or none
        return True


def _named(entry: SealedEvent) -> str:
    event = entry.fields
    of = f" of {ref_of(event['action'])}" if event["action"] else ""
    return f"Event {event['id']} ({event['kind']}{of}, {event['at']})"
