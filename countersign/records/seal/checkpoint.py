"""Checkpoints: one-line statements of the chain's length and latest hash.

A copy kept elsewhere reveals whether the chain was later rewritten or truncated.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

FORMAT = "countersign-v1"
ORIGIN_LENGTH = 16
_LINE = re.compile(
    rf"{FORMAT}\s+([0-9a-f]{{16}})\s+([1-9][0-9]{{0,17}})\s+([0-9a-f]{{64}})\s+([0-9]{{8}}T[0-9]{{6}}Z)"
    r"\s+(?:unsigned|([0-9a-f]{64})\s+([0-9a-f]{128}))\b"
)


@dataclass(frozen=True)
class Checkpoint:
    origin: str  # how the first event's hash begins, which tells one installation from another
    count: int
    head: str
    time: str
    key: str = ""  # the public one
    signature: str = ""

    @classmethod
    def of(cls, first: str, count: int, head: str, now: datetime) -> "Checkpoint":
        return cls(first[:ORIGIN_LENGTH], count, head, f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}")

    @property
    def statement(self) -> str:
        return f"{FORMAT} {self.origin} {self.count} {self.head} {self.time}"

    @property
    def line(self) -> str:
        return f"{self.statement} {self.key} {self.signature}" if self.key else f"{self.statement} unsigned"

    @property
    def is_forged(self) -> bool:
        try:
            if self.key:
                key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.key))
                key.verify(bytes.fromhex(self.signature), self.statement.encode())
        except InvalidSignature:
            return True
        return False

    def signed(self, key: Ed25519PrivateKey) -> "Checkpoint":
        return replace(self, key=public_half(key), signature=key.sign(self.statement.encode()).hex())


def public_half(key: Ed25519PrivateKey) -> str:
    return bytes(key.public_key().public_bytes_raw()).hex()


def checkpoints_in(text: str) -> list[Checkpoint]:
    """Find the checkpoints anywhere in a text, so that a whole Slack message can be pasted in."""
    return [Checkpoint(origin, int(count), *rest) for origin, count, *rest in _LINE.findall(text)]
