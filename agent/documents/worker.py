"""The child process that reads one document: its bytes on standard input, and JSON on standard output."""

import json
import resource
import sys
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from zipfile import ZipFile

from agent.documents.document import Document, Unreadable

MOST_MEMORY = 1024 * 2**20
MOST_UNPACKED = 50_000_000
OLE_FILE = b"\xd0\xcf\x11\xe0"  # what Office wraps an encrypted file in, and its formats before 2007


def read(format: str, data: bytes, room: int) -> Document:
    document, reader = Document(room), import_module(f"agent.documents.{format}")
    try:
        if format != "pdf":
            _check_package(data)
        reader.read(data, document)
    except Unreadable:
        raise
    except MemoryError:
        raise Unreadable("too_heavy") from None
    except Exception:  # the libraries raise all kinds on a damaged file
        raise Unreadable("broken") from None
    return document


def _check_package(data: bytes) -> None:
    """Raise `Unreadable` if an Office file is encrypted or would unpack too large.

    The declared sizes can be trusted, because `zipfile` never unpacks more than a member declares.
    """
    if data.startswith(OLE_FILE):
        raise Unreadable("encrypted")
    with ZipFile(BytesIO(data)) as package:
        if sum(member.file_size for member in package.infolist()) > MOST_UNPACKED:
            raise Unreadable("unpacks_too_large")


def _serve(format: str, room: str, cpu_seconds: str) -> None:
    limits = {resource.RLIMIT_CPU: int(cpu_seconds), resource.RLIMIT_AS: MOST_MEMORY, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        with suppress(ValueError):  # macOS cannot limit memory, and a lower limit may be in force
            resource.setrlimit(kind, (most, most))
    try:
        json.dump(vars(read(format, sys.stdin.buffer.read(), int(room))), sys.stdout)
    except Unreadable as error:
        json.dump({"fault": error.fault}, sys.stdout)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
