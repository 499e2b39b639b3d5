"""A fake SMTP server that keeps what it is given and passes nothing on. It implements just enough for that."""

import asyncio
import email
import email.policy
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime

from sandbox.workspace import Workspace


@dataclass(frozen=True)
class Mail:
    at: datetime
    to: list[str]
    sender: str
    subject: str
    text: str


class MailServer:
    def __init__(self, workspace: Workspace) -> None:
        self.received: list[Mail] = []
        self._workspace = workspace
        self._server: asyncio.Server | None = None

    async def start(self) -> str:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return f"smtp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def stop(self) -> None:
        if self._server:
            self._server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        recipients: list[str] = []
        with closing(writer), suppress(ConnectionError):
            writer.write(b"220 sandbox\r\n")
            async for line in reader:
                answer = b"250 OK\r\n"
                match line[:4].upper():
                    case b"EHLO" | b"HELO" | b"MAIL" | b"RSET":
                        recipients = []
                    case b"RCPT":
                        recipients.append(line.decode(errors="replace").partition("<")[2].partition(">")[0])
                    case b"DATA" if recipients:
                        writer.write(b"354 Go on\r\n")
                        await self._receive(reader, recipients)
                    case b"QUIT":
                        writer.write(b"221 Bye\r\n")
                        return
                    case _:
                        answer = b"502 The sandbox does not take this command here\r\n"
                writer.write(answer)

    async def _receive(self, reader: asyncio.StreamReader, recipients: list[str]) -> None:
        lines = []
        while (line := await reader.readline()) != b".\r\n":
            if not line:
                raise ConnectionResetError
            lines.append(line.removeprefix(b"."))
        message = email.message_from_bytes(b"".join(lines), policy=email.policy.default)
        body = message.get_body(("plain",))
        text = body.get_content().replace("\r\n", "\n") if body else ""
        sender, subject = (str(message.get(name, "")) for name in ("From", "Subject"))
        self.received.append(Mail(self._workspace.now(), recipients, sender, subject, text))
        parts = [part.get_content() for part in message.walk() if not part.is_multipart()]
        self._workspace.readers.show_mail(recipients, *map(str, message.values()), *parts)
        self._workspace.changed()
