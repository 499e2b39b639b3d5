"""One line of the doctor's report."""

from dataclasses import dataclass
from functools import partial
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    state: Literal["ok", "warning", "FAILED", "skipped"]
    subject: str
    detail: str = ""  # for a failure, the cause and the fix

    def __str__(self) -> str:
        detail = self.detail.strip().replace("\n", "\n" + " " * 11)
        return f"{self.state:<8} {self.subject}" + (f": {detail}" if detail else "")


passed = partial(Diagnosis, "ok")
warned = partial(Diagnosis, "warning")
failed = partial(Diagnosis, "FAILED")
skipped = partial(Diagnosis, "skipped")
