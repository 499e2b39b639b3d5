"""Each limit, just under and far over, against a replica whose memory is capped: python -m bench.limits [WORD...]

With words, only the cases whose names hold one of them.
"""

import asyncio
import multiprocessing
import re
import sys
import time
from functools import reduce
from pathlib import Path

import httpx
import psutil

from bench.stage import scratch
from countersign.conversations.turns import MESSAGES_A_MINUTE
from tests.harness.cluster import running_cluster
from tests.harness.world import BASE_POLICY, PAT

MEMORY_CAP, SECONDS_CAP = 2**30, 60
SECONDS_TO_GIVE_BACK = 3
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("limits_server.py"))]}
GATE = "  - {{name: gate{0}, tools: [keep], gate_type: mandatory, approvers: [cs_lead], timeout_hours: 4{1}}}\n"
PROSE = "주문 C002 환불 60,000원, write to kim@example.com or call 010-1234-5678. "


def policy(gates=1, size=0):
    text = BASE_POLICY.replace('"get_*"', "statement") + "gates:\n" + GATE.format(0, "")
    text += "".join(GATE.format(number, f", condition: requester.id == 'U{number}'") for number in range(1, gates))
    return text + f"{'#':.<99}\n" * ((size - len(text)) // 100)


def nested(levels):
    return reduce(lambda inner, _: [inner], range(levels - 1), 1)


class Trials:
    """Each returns when the bot has shown what is expected of it."""

    def __init__(self, cluster, replica):
        self.cluster, self.slack, self.replica = cluster, cluster.slack, replica

    def _newcomer(self):
        return self.slack.add_person(f"U0TRIAL{len(self.slack.people)}", "Made Up").id

    async def _see(self, user, text):
        await self.slack.wait_for(user, text, timeout=SECONDS_CAP)

    async def save_policy(self, text, refusal=None):
        adoptions = "SELECT count(*) FROM events WHERE kind = 'policy_adopted'"
        before = await self.cluster.sql(adoptions)
        (self.cluster.replicas.config / "policy.yaml").write_text(text, encoding="utf-8")
        if refusal:
            await self._see(PAT, refusal)
        while not refusal and await self.cluster.sql(adoptions) == before:
            await asyncio.sleep(0.1)

    async def write(self, characters, expected, times=1):
        user, text = self._newcomer(), (PROSE * (characters // len(PROSE) + 1))[:characters]
        for _ in range(times):
            await self.slack.send_dm(user, text)
        await self.slack.until(
            lambda: len(self.slack.messages(user)) >= times + min(times, MESSAGES_A_MINUTE), SECONDS_CAP
        )
        await self._see(user, expected)

    async def call(self, tool, arguments, expected):
        self.cluster.bedrock.script.append([(tool, arguments)])
        await self.slack.send_dm(user := self._newcomer(), "Go on.")
        await self._see(user, expected)

    async def open_requests(self, calls, expected):
        self.cluster.bedrock.script.append([("keep", {"data": number}) for number in range(calls)])
        await self.slack.send_dm(user := self._newcomer(), "Go on.")
        states = "SELECT state, count(*) FROM actions WHERE requester = %s GROUP BY state"
        while {row["state"]: row["count"] for row in await self.cluster.sql(states, user)} != expected:
            await asyncio.sleep(0.2)


CASES = {
    "a DM of 39,999 characters": (Trials.write, 39_999, "Heard:"),
    "a DM of 2,000,000": (Trials.write, 2_000_000, "40,000 characters"),
    "30 DMs in a minute": (Trials.write, 50, "Heard:", 30),
    "600 DMs in a minute": (Trials.write, 50, "30 messages a minute", 600),
    "arguments of 199 kB": (Trials.call, "keep", {"data": "word " * 39_800}, "Waiting for"),
    "arguments of 10 MB": (Trials.call, "keep", {"data": "word " * 2_000_000}, "200 kB"),
    "arguments 20 levels deep": (Trials.call, "keep", {"data": nested(20)}, "Waiting for"),
    "arguments 200 levels deep": (Trials.call, "keep", {"data": nested(200)}, "20 levels"),
    "200 open requests": (Trials.open_requests, 200, {"pending": 200}),
    "600 open requests": (Trials.open_requests, 600, {"pending": 200, "denied": 400}),
    "a result of 99 kB": (Trials.call, "statement", {"size": 99_000}, "Paid 60,000"),
    "a result of 20 MB": (Trials.call, "statement", {"size": 20_000_000}, "cut to the first 100 kB"),
    "a policy of 999 kB": (Trials.save_policy, policy(size=999_000)),
    "a policy of 100 MB": (Trials.save_policy, policy(size=100_000_000), "1 MB"),
    "a policy of 2,000 gates": (Trials.save_policy, policy(gates=2000)),
    "a call under those gates": (Trials.call, "keep", {"data": 1}, "Waiting for"),
    "a policy of 7,000 gates": (Trials.save_policy, policy(gates=7000), "2,000"),
}


def watch(url, longest_stall):
    """How long the replica keeps others waiting. In the sandbox's process, this would time the sandbox's stalls too."""
    with httpx.Client(timeout=SECONDS_CAP, trust_env=False) as http:
        while True:
            started = time.perf_counter()
            http.get(f"{url}/healthz")
            longest_stall.value = max(longest_stall.value, time.perf_counter() - started)
            time.sleep(0.02)


def forget_peak(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def megabytes(pid, field):
    return round(int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6)


async def main(words):
    agent = {"mcp_servers": {"limits": SERVER}, "guards": {"tool_calls_per_turn": 1000}}
    with scratch() as (folder, url):
        async with running_cluster(folder, url, policy(), **agent) as cluster:
            (replica,) = await cluster.start()
            psutil.Process(replica.pid).rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            trials, stall = Trials(cluster, replica), multiprocessing.Value("d")
            watcher = multiprocessing.get_context("fork").Process(target=watch, args=(replica.url, stall), daemon=True)
            watcher.start()
            print(f"{'':<28}{'seconds':>8}{'longest stall':>15}{'MB before':>11}{'peak':>6}{'after':>7}")
            for name, (trial, *given) in CASES.items():
                if not any(word in name for word in words):
                    continue
                before, stall.value, started = megabytes(replica.pid, "VmRSS"), 0, time.perf_counter()
                forget_peak(replica.pid)
                await asyncio.wait_for(trial(trials, *given), SECONDS_CAP)
                seconds = time.perf_counter() - started
                await cluster.settle()
                await asyncio.sleep(SECONDS_TO_GIVE_BACK)
                peak, after = megabytes(replica.pid, "VmHWM"), megabytes(replica.pid, "VmRSS")
                print(f"{name:<28}{seconds:>8.2f}{stall.value:>15.2f}{before:>11}{peak:>6}{after:>7}", flush=True)
            assert watcher.is_alive()
            watcher.kill()
            assert not cluster.slack.refusals and not cluster.bedrock.complaints


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or [""]))
