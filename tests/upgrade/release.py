"""Makes a release's fixture anew, by running that release from this repository's history.

    .venv/bin/python -m tests.upgrade.release 632b522

A fixture that fails is a fault in today's code. Make it anew only to add to its scenario.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

RELEASES = ("7ee83f2", "632b522")
HERE = Path(__file__).parent
# Checkpoints, Slack's messages and queued jobs are ordered by the machine's own time, which no test can move.
# So a fixture is made at a time that is past on every machine.
LONG_AGO = datetime(2025, 1, 6, tzinfo=UTC)


def export(release, folder):
    archive = subprocess.run(["git", "archive", release], cwd=HERE.parents[1], capture_output=True, check=False)
    if archive.returncode:
        why = archive.stderr.decode().strip()
        raise SystemExit(f"Cannot read commit {release} ({why}). Run this in a clone with the whole history.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)


def install(folder):
    """Give the exported release an environment of its own, and return its Python."""
    subprocess.run(["make", "--silent", "dev"], cwd=folder, check=True)
    return f"{folder}/.venv/bin/python"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", choices=RELEASES)
    parser.add_argument("--same-libraries", action="store_true", help="use this environment, and install nothing")
    options = parser.parse_args()
    if not shutil.which("faketime"):
        raise SystemExit("This needs the program faketime. On Debian: apt-get install faketime")
    with tempfile.TemporaryDirectory() as folder:
        export(options.release, folder)
        python = sys.executable if options.same_libraries else install(folder)
        offset = (LONG_AGO - datetime.now(UTC)).total_seconds()
        command = ["faketime", "-m", "-f", f"{offset:+.0f}", python, HERE / options.release / "make.py"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([folder, str(HERE)]), "NO_FAKE_STAT": "1"}
        environment["FAKETIME_DONT_FAKE_MONOTONIC"] = "0"  # or time.sleep fails
        return subprocess.run(command, cwd=folder, env=environment, check=False).returncode


if __name__ == "__main__":
    raise SystemExit(main())
