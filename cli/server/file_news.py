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


class FileNews:
    """Tells each piece of news once, however many replicas see the save.

    Replicas may each have a copy of the file, so no file time names a save. Each keeps its place in what the admins
    were told: a notice on the same subject beyond that place is another replica's word on the same save.
    """

    def __init__(self, database: Database, file: Path) -> None:
        self._database = database
        self._file = file
        self._place = 0  # the id of the last notice that this replica has sent, or found sent
        self._subject = _MENDED  # of that notice

    async def start(self) -> None:
        """Take up from the last notice. A restart repeats no fault, and can be what mends one."""
        if notices := await self._told_since(self._database):
            self._place, self._subject = notices[-1]

    async def fault(self, heading: str | Message, error: ConfigError, is_new_save: bool) -> None:
        lines = [joined([problem.place, problem.message], ": ") for problem in error.problems[:MOST_PROBLEMS_TOLD]]
        text = filtered(joined([heading, *lines], "\n"), lambda part: part.replace(str(self._file), self._file.name))
        subject = sha256(str(text).encode()).hexdigest()[:12]
        if is_new_save or subject != self._subject:
            await self._tell(subject, text)

    async def all_is_well(self, text: str | Message) -> None:
        """It is news only after a fault that this replica knew of."""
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
