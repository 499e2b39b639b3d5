"""Notices that a watched file has been saved, and tells the admins what came of it."""

from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from countersign.db.database import Database, Session
from countersign.ledger import outbox
from countersign.ledger.origin import ADMINS
from countersign.settings.errors import ConfigError
from countersign.text.i18n import Message, joined
from countersign.text.messages import filtered

MOST_PROBLEMS_TOLD = 10
_MENDED = "mended"  # the subject of good news. That of a fault is a digest of its text
Stamp = tuple[int, ...]


class SavedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = self.stamp()

    def stamp(self) -> Stamp:
        """Return the file's inode, times and size, which change with every save. It is empty if the file is missing."""
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def at_rest(self) -> Stamp | None:
        """Return the stamp if it has not changed since the last call, or else None. A half-written file can be
        valid.
        """
        before, self._seen = self._seen, self.stamp()
        return before if before == self._seen else None


class ReloadNotices:
    """Tells the admins the result of a reload once, however many replicas see the save.

    Each replica may have its own copy of the file, so file times cannot identify a save. Instead, each remembers the
    last notice that it knows of. A later notice on the same subject is another replica's report of the same save.
    """

    def __init__(self, database: Database, file: Path) -> None:
        self._database = database
        self._file = file
        self._place = 0  # the id of the last notice that this replica has sent, or found sent
        self._subject = _MENDED  # of that notice

    async def start(self) -> None:
        """Resume from the last notice sent, so that a restart repeats no error, and can report that one is fixed."""
        if notices := await self._told_since(self._database):
            self._place, self._subject = notices[-1]

    async def fault(self, heading: str | Message, error: ConfigError, is_new_save: bool) -> None:
        lines = [joined([problem.place, problem.message], ": ") for problem in error.problems[:MOST_PROBLEMS_TOLD]]
        text = filtered(joined([heading, *lines], "\n"), lambda part: part.replace(str(self._file), self._file.name))
        subject = sha256(str(text).encode()).hexdigest()[:12]
        if is_new_save or subject != self._subject:
            await self._tell(subject, text)

    async def all_is_well(self, text: str | Message) -> None:
        """Tell the admins that the file is good again, but only after an error that this replica knew of."""
        if self._subject != _MENDED:
            await self._tell(_MENDED, text)
        elif (notices := await self._told_since(self._database)) and notices[-1][1] == _MENDED:
            self._place = notices[-1][0]  # a fault came and went between two looks at this copy

    async def _tell(self, subject: str, text: str | Message) -> None:
        async with self._database.exclusively(f"{self._file.stem} news") as session:
            if not (place := await self._find(session, subject)):
                await outbox.tell(session, ADMINS, f"{self._file.stem}-news:{subject}:{uuid4().hex}", text)
                place = await self._find(session, subject)
        self._place, self._subject = place, subject

    async def _find(self, session: Session, subject: str) -> int:
        return next((place for place, about in await self._told_since(session) if about == subject), 0)

    async def _told_since(self, session: Session) -> list[tuple[int, str]]:
        rows = await session.rows(
            """SELECT id, split_part(key, ':', 2) AS subject FROM outbox
               WHERE audience = %(admins)s AND starts_with(key, %(prefix)s) AND id > %(place)s ORDER BY id""",
            {"admins": ADMINS, "prefix": f"{self._file.stem}-news:", "place": self._place},
        )
        return [(row["id"], row["subject"]) for row in rows]
