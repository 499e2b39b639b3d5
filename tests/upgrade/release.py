"""The last release, installed from this repository's history. Run as a script, it makes the fixture anew.

    .venv/bin/python -m tests.upgrade.release

A fixture that fails is a fault in today's code. Make it anew only to add to `scenario.py`.
"""

import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

RELEASE = "7ee83f2"
HERE = Path(__file__).parent
FIXTURE = HERE / RELEASE
REPOSITORY = HERE.parents[1]
# Checkpoints, Slack's messages and queued jobs are ordered by the machine's own time, which no test can move.
# So the fixture is made at a time that is past on every machine.
LONG_AGO = datetime(2025, 1, 6, tzinfo=UTC)


def install_release():
    """The folder of its source, which has a .venv of its own. It is kept for the next run."""
    folder = REPOSITORY / ".venv" / "releases" / RELEASE
    if not (folder / "Makefile").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True, check=False)
        if archive.returncode:
            why = archive.stderr.decode().strip()
            raise SystemExit(f"Cannot read commit {RELEASE} ({why}). Run this in a clone with the whole history.")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    subprocess.run(["make", "--silent", "dev"], cwd=folder, check=True)
    return folder


def make_fixture():
    if not shutil.which("faketime"):
        raise SystemExit("This needs the program faketime. On Debian: apt-get install faketime")
    folder = install_release()
    offset = (LONG_AGO - datetime.now(UTC)).total_seconds()
    command = ["faketime", "-m", "-f", f"{offset:+.0f}", folder / ".venv/bin/python", HERE / "scenario.py", FIXTURE]
    # time.sleep fails under faketime unless the monotonic clock moves too.
    environment = os.environ | {"PYTHONPATH": str(folder), "FAKETIME_DONT_FAKE_MONOTONIC": "0", "NO_FAKE_STAT": "1"}
    return subprocess.run(command, cwd=folder, env=environment, check=False).returncode


if __name__ == "__main__":
    raise SystemExit(make_fixture())
