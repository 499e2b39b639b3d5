"""`countersign purge`: erases the content of old, finished conversations."""

from datetime import UTC, datetime, timedelta

from cli.options import parse_since
from cli.resources import open_database
from countersign.records.purge import purge as purge_conversations
from countersign.settings.errors import UsageError


async def purge(older_than: str, dry_run: bool) -> None:
    now = datetime.now(UTC)
    if (before := parse_since(older_than, now)) > now - timedelta(hours=24):
        raise UsageError("Give --older-than 24h or more: `last_24h` in the policy counts the latest day's calls.")
    async with open_database() as database:
        count = await purge_conversations(database, before, now, dry_run)
    print(f"Conversations that {'would be' if dry_run else 'were'} erased: {count:,}.")
