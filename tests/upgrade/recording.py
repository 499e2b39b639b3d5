"""Runs a release's replica, and saves what a kill -9 would leave of it as a fixture. `leftovers.py` puts it back."""

import io
import json
import lzma
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from zipfile import ZipFile

from sandbox.slack import Sandbox

MESSAGE_FIELDS = ("channel", "ts", "thread_ts", "user", "visible_to", "text", "blocks", "metadata")
COMPRESSED = ("database.sql", "slack.json", "statuses.json", "audit.jsonl")


@asynccontextmanager
async def new_world(world_class, company_class, database_url, scratch):
    """A world of the release's own test harness, not started yet."""
    company, slack = company_class(scratch), Sandbox()
    await slack.start()
    world = world_class(slack, company, database_url, scratch)
    try:
        yield world
    finally:
        try:
            await world.stop()  # which gives the calls that hang 25 s
            await slack.stop()
        finally:
            company.kill()


async def save(scenario, folder):
    world, slack = scenario.world, scenario.slack
    (programs,) = await world.sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'")
    actions = await world.sql(
        "SELECT conversation, 'A-' || id AS ref, state FROM actions WHERE conversation IS NOT NULL ORDER BY id"
    )
    threads = [
        {"name": name, "user": dm.user, "ts": dm.ts}
        | {"requests": {row["ref"]: row["state"] for row in actions if dm.ts in row["conversation"]}}
        for name, dm in scenario.threads.items()
    ]
    # Nothing below awaits, so the replica and the sandbox stand still, and all the files show one moment.
    texts = {
        "database.sql": dump(Path(programs["setting"], "pg_dump"), world.database_url),
        "index.json": as_json(made_at=world.clock.now().isoformat(), threads=threads, **scenario.index),
        "slack.json": as_json(
            messages=[stored(each) for history in slack.histories.values() for each in history.by_ts.values()],
            forms=[{"user": user, "view": view.raw} for user, view in slack.modals.items()],
            homes=[{"user": user, "view": view.raw} for user, view in getattr(slack, "homes", {}).items()],
            alerts=[page.body["dedup_key"] for page in slack.pages],
        ),
        "company.json": as_json(
            **{table: world.company.sql(f"SELECT * FROM {table}") for table in ("orders", "trips", "calls")}
        ),
    }
    files = {name: text.encode() for name, text in texts.items()} | scenario.files
    for name, data in files.items():
        refuse_traces_of_this_machine(name, data)
    for name, data in files.items():
        if name in COMPRESSED:
            (folder / f"{name}.xz").write_bytes(lzma.compress(data))
        else:
            (folder / name).write_bytes(data)


def stored(message):
    fields = {key: value for key in MESSAGE_FIELDS if (value := vars(message)[key])}
    files = [{"id": each.id, "name": each.name, "hex": each.data.hex()} for each in getattr(message, "files", ())]
    return fields | ({"files": files} if files else {})


def dump(pg_dump, database_url):
    """Plain statements, with none of psql's own commands, so that any client can restore it."""
    command = [pg_dump, "--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8", database_url]
    script = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    script = re.sub(r"^(\\(un)?restrict .*|--\n-- .*\n--)\n+", "", script, flags=re.MULTILINE)
    heading = "-- Written by tests/upgrade/release.py: do not edit. All the data is made up.\n"
    return heading + re.sub(r";\n\n+", ";\n", script)


def as_json(**parts):
    """With each item of a list on one line."""

    def lines(part):
        if not isinstance(part, list):
            return json.dumps(part, ensure_ascii=False)
        return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in part) + "\n]"

    return "{\n" + ",\n".join(f'"{name}": {lines(part)}' for name, part in parts.items()) + "\n}\n"


def refuse_traces_of_this_machine(name, data):
    if name.endswith(".zip"):
        with ZipFile(io.BytesIO(data)) as archive:
            data = b"".join(map(archive.read, archive.namelist()))
    for trace in (str(Path.cwd()), sys.prefix, f"{tempfile.gettempdir()}/", f"//{socket.gethostname()}", "127.0.0.1"):
        if trace.encode() in data or trace.encode().hex().encode() in data:
            raise ValueError(f"{name} would hold {trace}, which must not be committed.")
