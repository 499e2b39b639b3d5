"""Calls and findings as lines for a terminal, with no secret in them."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from countersign.ledger.action import HIDDEN, conceal
from countersign.masking.redaction import map_texts, redaction_of
from countersign.policy.verdict import Call, Finding
from countersign.settings.clients import PERSONAL

LONGEST_VALUE = 200


@dataclass(frozen=True)
class Wording:
    """Formats one call, and the findings on it, with its secret arguments hidden."""

    call: Call
    secret: Collection[str]  # the names of arguments

    def call_line(self) -> str:
        return printable(f"{self.call.tool} {self.values(self.call.arguments)}".strip())

    def values(self, named: Mapping[str, Any]) -> str:
        shown = redaction_of(dict(self.call.arguments)).hide_alike(dict(named))
        return ", ".join(f"{name}={self._value(name, value)}" for name, value in shown.items())

    def finding(self, finding: Finding) -> str:
        """Whether the gate applies, and on what grounds."""
        if not finding.gate.condition:
            return "always applies"
        verdict = {True: "matches", False: "does not match", None: "cannot be evaluated"}[finding.matched]
        saw = f" (saw {self.values(finding.seen)})" if finding.seen else ""
        error = f"; {self.text(str(finding.error))}" if finding.error else ""
        return printable(f"{verdict}: {' '.join(finding.gate.condition.split())}{saw}{error}")

    def text(self, text: str) -> str:
        """Printable text with the secrets taken out, for what may repeat one, such as a tool's error."""
        text = redaction_of(dict(self.call.arguments)).conceal(text)
        return printable(conceal(text, [self.call.arguments.get(name) for name in self.secret]))

    def _value(self, name: str, value: Any) -> str:
        reads_secret = any(secret == name or secret in re.split(r'[.\[\]"]', name) for secret in self.secret)
        if reads_secret or (self.secret and name == "args"):
            return HIDDEN
        # Hidden first, since JSON escapes a secret into something that is no longer recognised.
        written = self.text(json.dumps(map_texts(value, self.text), ensure_ascii=False))
        return written if len(written) <= LONGEST_VALUE else written[:LONGEST_VALUE] + "…"


def through(client: str) -> str:
    return "with a personal token" if client == PERSONAL else f"through {printable(client)}"


def printable(text: str) -> str:
    """One line, with nothing that a terminal or a YAML parser would act on."""
    return "".join(character if character.isprintable() else " " for character in text)
