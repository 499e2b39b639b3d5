"""The commands that read or erase the record."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from cli.options import DEFAULT_FOLDER, Folder, Since
from countersign.settings.errors import UsageError

if TYPE_CHECKING:
    from countersign.db.database import Database

commands = typer.Typer()

EVER = "1970-01-01"


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


@commands.command()
def requests(
    ref: Annotated[str | None, typer.Argument(metavar="[ID]", help="One request, such as A-1042.")] = None,
    config: Folder = DEFAULT_FOLDER,
    trace: Annotated[bool, typer.Option("--trace", help="With an id: every step of its turn.")] = False,
    state: Annotated[str | None, typer.Option(help="open, or a state such as pending or rejected.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only this tool's calls.")] = None,
    requester: Annotated[str | None, typer.Option(help="A Slack user id or an email.")] = None,
    since: Since = EVER,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 50,
) -> None:
    """List requests, or show one with its history."""
    from cli.commands.requests import describe, listing
    from cli.resources import parse_since

    if trace and not ref:
        raise UsageError("--trace needs a request's id, as in `countersign requests A-1042 --trace`.")
    start = parse_since(since)

    async def show(database: "Database") -> None:
        print(
            await (describe(database, ref, trace) if ref else listing(database, state, tool, requester, start, limit))
        )

    _with_database(show)


@commands.command()
def audit(
    config: Folder = DEFAULT_FOLDER,
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="The CSV is safe in a spreadsheet.")
    ] = Format.jsonl,
    since: Since = EVER,
) -> None:
    """Export the audit trail."""
    from cli.commands.audit import export
    from cli.resources import parse_since

    start = parse_since(since)
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        _with_database(lambda database: export(database, start, format == Format.csv, out))


@commands.command()
def purge(
    older_than: Annotated[str, typer.Option(metavar="SPAN", help="Such as 90d, or a date.")],
    config: Folder = DEFAULT_FOLDER,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Erase the content of old, finished conversations.

    The audit events stay. What is in Slack is not touched.
    """
    from cli.resources import parse_since
    from countersign.records.purge import purge

    now = datetime.now(UTC)
    if (before := parse_since(older_than, now)) > now - timedelta(hours=24):
        raise UsageError("Give --older-than 24h or more: `last_24h` in the policy counts the latest day's calls.")

    async def erase(database: "Database") -> None:
        count = await purge(database, before, now, dry_run)
        print(f"Conversations that {'would be' if dry_run else 'were'} erased: {count:,}.")

    _with_database(erase)


def _with_database(work: Callable[["Database"], Awaitable[None]]) -> None:
    from cli.resources import open_database

    async def run() -> None:
        async with open_database() as database:
            await work(database)

    asyncio.run(run())
