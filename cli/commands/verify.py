"""`countersign verify`: checks the seal of the database, or of a bundle."""

import asyncio
import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from charset_normalizer import from_path

from cli.formatting import printable
from cli.resources import open_database, which_record
from countersign.records.seal import verify as verifier
from countersign.records.seal.bundle import BadBundle, read_bundle
from countersign.records.seal.checkpoint import FORMAT, Checkpoint, checkpoints_in, public_half
from countersign.records.seal.snapshot import snapshot_of
from countersign.records.seal.verify import Verification
from countersign.settings.environment import load_settings
from countersign.settings.errors import UsageError
from countersign.settings.signing_key import signing_key


async def verify(bundle: Path | None, checkpoints: Sequence[str] = (), keys: Sequence[str] = ()) -> bool:
    """True if the record holds."""
    kept = [checkpoint for given in checkpoints for checkpoint in _read_checkpoints(given)]
    trusted = [_read_key(key) for key in keys]
    if bundle:
        found = _of_bundle(bundle, kept, trusted)
    else:
        if not trusted and (own := signing_key(load_settings().audit_signing_key)):
            trusted = [public_half(own)]
        async with open_database() as database:
            with snapshot_of(database.url) as snapshot:
                found = await asyncio.to_thread(lambda: verifier.verify(snapshot.record(), kept, trusted))
    if found.faults:
        lines = ["The record does NOT hold.", *found.faults]
    elif found.walk.sealed or found.walk.waiting:
        lines = list(_what_holds(found, kept, trusted))
    else:
        lines = ["The record is empty.", *([] if bundle else [which_record()])]
    print("\n".join(map(printable, lines)))
    return not found.faults


def _of_bundle(file: Path, kept: list[Checkpoint], keys: list[str]) -> Verification:
    if file.is_dir():
        raise UsageError(f"{file} is a folder. Give the ZIP file that `audit --bundle` wrote, without unpacking it.")
    try:
        with read_bundle(file) as record:
            return verifier.verify(record, kept, keys)
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}. Give what `audit --bundle` wrote.") from None
    except BadBundle as error:
        raise UsageError(f"{file} is not a whole bundle: {error}. Give what `audit --bundle` wrote.") from None


def _what_holds(found: Verification, kept: list[Checkpoint], trusted: list[str]) -> Iterator[str]:
    walk = found.walk
    yield f"The record holds. Sealed events: {walk.sealed:,}. Of those, with purged content: {walk.erased:,}."
    if walk.waiting:
        yield f"Events that wait to be sealed, which a running bot does within 10 s: {walk.waiting:,}."
    if not walk.sealed:
        return
    since = f"{walk.speaks_from[:19].replace('T', ' ')} UTC"
    yield f"The seal speaks from {since}. Events stored before, and sealed as they then stood: {walk.inherited:,}."
    if walk.late:
        yield f"Events sealed over a minute after their time: {walk.late:,}. The first is {walk.first_late}."
    if walk.last_restore:
        yield f"{walk.last_restore} says that the record came from a backup."
    for key, count in found.signed.items():
        yield f"Signed up to place {count:,} by the {'trusted ' if key in trusted else ''}key {key}."
    if kept:
        yield f"It agrees with what you kept, up to place {max(each.count for each in kept):,}."
    else:
        yield "Only a checkpoint that was kept elsewhere shows a cut-off tail or a chain made anew: give --checkpoint."
    yield f"To keep: {Checkpoint.of(walk.hashes[1], walk.sealed, walk.head, datetime.now(UTC)).line}"


def _read_checkpoints(given: str) -> list[Checkpoint]:
    text = given
    if os.path.isfile(given):  # noqa: PTH113  (Path's raises for a text as long as a checkpoint)
        try:
            text = str(from_path(given).best() or "")
        except OSError as error:
            raise UsageError(f"{given} cannot be read: {error.strerror}.") from None
    elif FORMAT not in given:
        raise UsageError(f"There is no file {given}. Give --checkpoint a file, or the line that begins with {FORMAT}.")
    found = checkpoints_in(text)
    if not found or len(found) < text.count(FORMAT):
        raise UsageError(f"--checkpoint takes the whole line that begins with {FORMAT}, in quotes, or a file with it.")
    return found


def _read_key(given: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", key := given.strip().lower()):
        raise UsageError("--key takes a public key as 64 hex digits: the last word but one of a signed checkpoint.")
    return key
