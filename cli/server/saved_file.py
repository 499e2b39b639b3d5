"""Notices when a file has been saved."""

from pathlib import Path

Stamp = tuple[int, ...]


class SavedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = self.stamp()

    def stamp(self) -> Stamp:
        """It differs after every save."""
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def at_rest(self) -> Stamp | None:
        """Its stamp, once it has stood still between two looks: half a file can be a valid one."""
        before, self._seen = self._seen, self.stamp()
        return before if before == self._seen else None
