"""The record as one ZIP file, which can be read and verified with no database."""

import asyncio
import json
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import TypeAdapter

from countersign.masking.redaction import HIDDEN, redaction_of
from countersign.records.bundle_page import BundlePage
from countersign.records.seal.chain import SEALED_FIELDS, Record, Request, SealedEvent
from countersign.records.seal.checkpoint import Checkpoint
from countersign.records.seal.sealer import Sealer
from countersign.records.seal.snapshot import snapshot_of

EVENTS, REQUESTS, CHECKPOINTS, POLICIES = "events.jsonl", "requests.jsonl", "checkpoints.txt", "policies/"
PAGE = "record.html"
README = """\
The record of a Countersign installation, in the format countersign-v1. All text is UTF-8, and all hashes are hex.

record.html      For people: each request, with who allowed it, knowing what, under which rule. It is not sealed.
events.jsonl     An event a line. `sealed` is the event as JSON text, and `hash` is the SHA-256 of that text. Its
                 `previous` is the hash of the line before, or 64 zeros. Its `commitment` is the SHA-256 of the text
                 `salt` followed by the text `content`. Those two are null once a `purged` event has named the request.
requests.jsonl   How each request stood, which its events must bear out.
policies/        Each policy. An event names its file by `policy`, and its SHA-256 by `policy_sha256`.
checkpoints.txt  FORMAT ORIGIN COUNT HEAD TIME KEY SIGNATURE. HEAD is the hash of line COUNT of the events.
                 SIGNATURE is Ed25519, by the public KEY, over the first five words with a space between each.

To check it: countersign verify FILE.zip --key PUBLIC_KEY --checkpoint KEPT_ELSEWHERE
"""
_NUMBERS = ("id", "action", "version")
_TEXTS = [name for name in SEALED_FIELDS if name not in _NUMBERS]
_REQUEST = TypeAdapter(Request)
_Line = TypeVar("_Line")


class BadBundle(Exception):
    """The file is no bundle, or a damaged one."""


async def write_bundle(url: str, sealer: Sealer, out: IO[bytes]) -> Checkpoint | None:
    """Seal the pending events, write the record to `out` as a ZIP file, and return its final checkpoint."""
    await sealer.catch_up()
    with snapshot_of(url) as snapshot:
        # Seal exactly the snapshot's events, so that the bundle's requests match the state after its last event.
        async with sealer.turn() as turn:
            tail = await sealer.seal(turn, snapshot.waiting())
            last = await sealer.checkpoint(turn)
        record = snapshot.record()
        entries = chain((entry for entry in record.entries if entry.text and not entry.is_waiting), tail)
        checkpoints = [*record.checkpoints, *([last.line] if last else [])]
        await asyncio.to_thread(_write, replace(record, entries=entries, checkpoints=checkpoints), out)
    return last


def _write(record: Record, out: IO[bytes]) -> None:
    with ZipFile(out, "w", ZIP_DEFLATED, compresslevel=3) as bundle, closing(BundlePage(record.policies)) as page:
        bundle.writestr("README.txt", README)
        bundle.writestr(CHECKPOINTS, "".join(f"{line}\n" for line in record.checkpoints))
        for digest, source in record.policies.items():
            bundle.writestr(f"{POLICIES}{digest}.yaml", source)
        _write_lines(bundle, EVENTS, map(_event_line, page.noting(record.entries)))
        _write_lines(bundle, REQUESTS, map(_request_line, record.requests))
        with bundle.open(PAGE, "w", force_zip64=True) as file:
            for piece in page.html():
                file.write(piece.encode())


def _write_lines(bundle: ZipFile, name: str, lines: Iterable[dict[str, Any]]) -> None:
    with bundle.open(name, "w", force_zip64=True) as file:
        for line in lines:
            # A lone surrogate is written as its JSON escape.
            file.write(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")


def _event_line(entry: SealedEvent) -> dict[str, Any]:
    return {"hash": entry.hash, "sealed": entry.text, "salt": entry.salt, "content": entry.content}


def _request_line(request: Request) -> dict[str, Any]:
    shown = redaction_of(request.arguments).shown
    arguments = {name: HIDDEN if name in request.secret else value for name, value in shown.items()}
    return vars(request) | {"arguments": arguments}


@contextmanager
def read_bundle(file: Path) -> Iterator[Record]:
    try:
        with ZipFile(file) as bundle:
            names = bundle.namelist()
            if missing := {EVENTS, REQUESTS, CHECKPOINTS} - set(names):
                raise BadBundle(f"it has no {min(missing)}")
            if len(set(names)) < len(names):
                raise BadBundle("two of its files have one name")
            policies = {Path(name).stem: bundle.read(name) for name in names if _is_policy(name)}
            checkpoints = bundle.read(CHECKPOINTS).decode(errors="replace").splitlines()
            entries, requests = _read_lines(bundle, EVENTS, _entry), _read_lines(bundle, REQUESTS, _request)
            yield Record(policies, checkpoints, entries, requests, is_bundle=True)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadBundle(str(error) or "it ends too soon") from None


def _is_policy(name: str) -> bool:
    return name.startswith(POLICIES) and name.endswith(".yaml")


def _read_lines(bundle: ZipFile, name: str, read: Callable[[Any], _Line]) -> Iterator[_Line]:
    with bundle.open(name) as file:
        for number, line in enumerate(file, start=1):
            try:
                yield read(json.loads(line))
            except (AttributeError, KeyError, TypeError, ValueError):
                raise BadBundle(f"line {number} of {name} was changed, and cannot be read") from None


def _entry(line: Any) -> SealedEvent:
    text, salt, content = line["sealed"], line["salt"], line["content"]
    sealed = json.loads(text)
    fields = {name: sealed[name] for name in SEALED_FIELDS}
    # Each of these raises for a value of the wrong type.
    array("q", [fields[name] or 0 for name in _NUMBERS])
    "".join([text, salt or "", content or "", *(fields[name] or "" for name in _TEXTS)]).encode()
    if content is not None:
        json.loads(content)
    return SealedEvent(fields, text, line["hash"], salt, content)


def _request(line: Any) -> Request:
    return _REQUEST.validate_python(line)
