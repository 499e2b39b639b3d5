"""Real `countersign run` processes, which know of nothing but the servers that a test gives them."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp

from tests.harness.company_server import free_port
from tests.harness.world import POLICY

PROGRAM = Path(sys.executable).with_name("countersign")
HURRIED = Path(__file__).with_name("hurried.py")


class Process:
    def __init__(self, command, folder, environment, log_file, popen):
        self.port, self._log_file = int(environment["PORT"]), log_file
        self.url = f"http://127.0.0.1:{self.port}"
        with log_file.open("wb") as log:
            self._child = popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.pid = self._child.pid

    @property
    def log(self):
        return self._log_file.read_text(encoding="utf-8")

    @property
    def is_running(self):
        return self._child.poll() is None

    async def ready(self, timeout=60):
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout), aiohttp.ClientSession() as http:
                while self.is_running:
                    with suppress(aiohttp.ClientError):
                        async with http.get(f"{self.url}/readyz") as answer:
                            if answer.ok:
                                return self
                    await asyncio.sleep(0.05)
        fate = f"is not ready after {timeout} s" if self.is_running else f"ended with {self._child.returncode}"
        if self.is_running:
            self._child.send_signal(signal.SIGABRT)  # at which faulthandler logs where it was
            await self.exit_code()
        raise AssertionError(f"Process {self.pid} {fate}:\n{self.log}")

    async def exit_code(self, timeout=40):
        async with asyncio.timeout(timeout):
            while self.is_running:
                await asyncio.sleep(0.02)
        return self._child.returncode

    async def answers(self):
        """One round trip through its event loop, after which the timers that were due have fired."""
        async with aiohttp.ClientSession() as http, http.get(f"{self.url}/healthz"):
            pass

    async def readiness(self):
        async with aiohttp.ClientSession() as http, http.get(f"{self.url}/readyz") as answer:
            return answer.status, await answer.json()

    @contextmanager
    def frozen(self):
        self._child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    async def terminate(self):
        self._child.terminate()
        return await self.exit_code()

    async def kill(self):
        """kill -9. An embedded Postgres outlives it, until a later process on the same data is terminated."""
        self._child.kill()
        return await self.exit_code()


class Processes:
    """Writes a config folder under `folder`, and starts replicas there. Leaving the block ends those still running.

    With no `database_url`, they share an embedded Postgres. `agent` adds keys to agent.yaml, or with None
    takes them out.
    """

    def __init__(self, folder, slack, bedrock, company, database_url=None, policy=POLICY, **agent):
        self.folder, self.started = folder, []
        self._forks = None
        self.config = folder / "config"
        self.config.mkdir(parents=True, exist_ok=True)
        (self.config / "policy.yaml").write_text(policy, encoding="utf-8")
        usual = {"model": "bedrock_converse:${BEDROCK_MODEL_ID}", "mcp_servers": {"company": company.server}}
        given = {key: value for key, value in (usual | agent).items() if value is not None}
        (self.config / "agent.yaml").write_text(json.dumps(given), encoding="utf-8")
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),  # so that boto3 finds no real profile
            "PYTHONFAULTHANDLER": "1",
            "COUNTERSIGN_DATA": str(folder / "data"),
            "DATABASE_URL": database_url,
            "SLACK_API_URL": slack.api_url,
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "PAGERDUTY_API_URL": slack.url,
            "PAGERDUTY_API_TOKEN": slack.pagerduty_token,
            "BEDROCK_MODEL_ID": "us.anthropic.claude-stub-v1:0",
            "AWS_ENDPOINT_URL": bedrock.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "made-up-key-id",
            "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await asyncio.gather(*(process.terminate() for process in self.running), return_exceptions=True)
        await asyncio.gather(*(process.kill() for process in self.running))

    @property
    def running(self):
        return [process for process in self.started if process.is_running]

    @property
    def logs(self):
        return "".join(process.log for process in self.started)

    def hurry(self, forks, timings=None):
        """From now on a replica is a fork, which runs with these fields of `Timings` changed."""
        self._forks = forks
        self.environment["HURRIED_TIMINGS"] = json.dumps(timings or {})

    def launch(self, command=None, **variables):
        """Start a replica without waiting for it. A variable given as None is unset."""
        variables = self.environment | {"PORT": free_port()} | variables
        environment = {name: str(value) for name, value in variables.items() if value is not None}
        popen = subprocess.Popen
        if self._forks and not command:
            command, popen = (sys.executable, HURRIED, "run"), self._forks.popen
        log_file = self.folder / f"replica-{len(self.started)}.log"
        self.started.append(Process(command or (PROGRAM, "run"), self.folder, environment, log_file, popen))
        return self.started[-1]

    async def start(self, **variables):
        return await self.launch(**variables).ready()
