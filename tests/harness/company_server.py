"""The sample company's MCP server as a real process, and its own record of what it was asked to do."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"Nothing listens on port {port}.")


class Company:
    def __init__(self, folder, popen=subprocess.Popen):
        self._popen = popen
        self.file, self.port = folder / "company.sqlite3", free_port()
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.server = {"url": self.url}  # for agent.yaml
        self.start()
        self._pristine = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(self.file)) as live:
            live.backup(self._pristine)

    def start(self):
        command = [sys.executable, "-m", "mcp_server.server", "--http", str(self.port)]
        self.process = self._popen(command, env=os.environ | {"COUNTERSIGN_SAMPLE_DB": str(self.file)})
        wait_for_port(self.port)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def reset(self):
        if self.process.poll() is not None:
            self.start()
        with closing(sqlite3.connect(self.file)) as live:
            self._pristine.backup(live)

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.file, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(query, values)]

    @property
    def writes(self):
        """The arguments of every write that it received, repeats included."""
        return [json.loads(row["arguments"]) for row in self.sql("SELECT arguments FROM calls ORDER BY rowid")]

    @property
    def refunds(self):
        return [write["amount"] for write in self.writes if "amount" in write]
