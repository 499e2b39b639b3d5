"""The shop's files. Every path that a tool takes goes through `Folder.resolve`."""

import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mcp.server.fastmcp.exceptions import ToolError

FIRST_FILES = {
    "config/checkout.yaml": """\
service: checkout
replicas: 4
log_level: info
payments:
  provider: examplepay
  currency: KRW
  timeout_seconds: 5
  retries: 2
database:
  host: orders.internal.example.com
  pool_size: 10
cart:
  most_items: 50
  keep_days: 14
""",
    "logs/checkout.log": """\
02:57:10 INFO  checkout 1.9.0 started
02:58:31 INFO  order C105 paid
02:59:02 ERROR order C103: the payment timed out after 5 s
02:59:47 ERROR order C104: the payment timed out after 5 s
03:00:05 ERROR health check failed
""",
    "logs/old/checkout.1.log": "23:10:44 INFO  checkout 1.8.2 started\n",
    "logs/old/checkout.2.log": "08:02:19 INFO  checkout 1.8.1 started\n",
}


class Folder:
    def __init__(self, place: Path) -> None:
        self._place = place

    @cached_property
    def root(self) -> Path:
        """Filled aside and moved in, so that servers starting together all see every file."""
        if not self._place.exists():
            self._place.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._place.parent) as aside:
                draft = Path(aside, "files")
                for name, text in FIRST_FILES.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).write_text(text, encoding="utf-8")
                with suppress(OSError):
                    draft.rename(self._place)
        return self._place.resolve(strict=True)

    def resolve(self, path: str) -> Path:
        """Where a path leads, with every `..` and link followed. No tool can make a link."""
        try:
            target = (self.root / path).resolve()
        except (OSError, RuntimeError, ValueError):
            raise ToolError(f"{path!r} is not a usable path.") from None
        if not target.is_relative_to(self.root):
            raise ToolError(f"{path} is outside the sample's folder. Give a path such as config/checkout.yaml.")
        return target

    def read(self, path: str) -> str:
        try:
            return self.resolve(path).read_bytes().decode(errors="replace")
        except OSError as error:
            raise ToolError(f"{path} cannot be read: {error.strerror}.") from None

    def write(self, path: str, content: str) -> None:
        target = self.resolve(path)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content.encode())
        except OSError as error:
            raise ToolError(f"{path} cannot be written: {error.strerror}.") from None
