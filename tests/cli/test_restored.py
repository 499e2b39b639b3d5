"""A backup by the real pg_dump, restored after the bot has gone on working."""

import subprocess
from pathlib import Path

import psycopg
import pytest

from cli.commands.restored import restored
from cli.commands.verify import verify
from countersign.settings.errors import UsageError
from tests.harness.scripted_model import refund
from tests.harness.world import MINA, PAT, ref_of


def run_tool(url, name, *arguments):
    """One of the programs that came with the server at this address."""
    with psycopg.connect(url) as connection:
        (folder,) = connection.execute("SELECT setting FROM pg_config WHERE name = 'BINDIR'").fetchone()
    subprocess.run([Path(folder) / name, "--dbname", url, *arguments], check=True)


async def checkpoint_of(world):
    await world.replicas[0].sealer.look()
    return (await world.replicas[0].sealer.checkpoint(world.ledger.database)).line


async def test_nothing_runs_twice_and_no_id_is_used_twice(world, postgres, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    await world.start()
    card = await world.request()
    before = await checkpoint_of(world)
    run_tool(world.database_url, "pg_dump", "--format", "custom", "--file", "backup")
    await world.click(MINA, card, "Approve")
    await world.ask(refund(1000, "C003"))
    ids = [(await world.action()).id]
    after = await checkpoint_of(world)

    for times in (1, 2):  # the same backup, restored on two occasions
        await world.stop()
        world.database_url = postgres.create()
        monkeypatch.setenv("DATABASE_URL", world.database_url)
        with pytest.raises(UsageError, match="holds no record"):
            await restored()
        run_tool(world.database_url, "pg_restore", "--exit-on-error", "backup")
        for _ in range(times):
            await restored()
        assert "Writing tools are paused" in capsys.readouterr().out

        await world.start()
        await world.ask(refund(1000 + times, "C003"))
        ids.append((await world.action()).id)
        assert (await world.action()).state == "approved"
        events = await world.sql("SELECT kind FROM events WHERE kind IN ('restored', 'paused') ORDER BY id")
        assert [event["kind"] for event in events] == ["restored", "paused", "restored"][: times + 1]
        for command in (f"cancel {ref_of(card)} it has run", "resume"):
            await world.slack.command(PAT, command)
            await world.settle()
        assert (await world.action(card)).state == "withdrawn"
        await world.replicas[0].sealer.look()
        assert await verify(None, [before]) and not await verify(None, [after])
        assert capsys.readouterr().out.count("the record came from a backup") == 2
    assert ids == sorted(set(ids))
    assert world.company.refunds == [60_000, 1000, 1001, 1002]
