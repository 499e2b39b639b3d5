"""The product beside the plain bot, as real processes on one Postgres: python -m bench.speed [ROUNDS]"""

import asyncio
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil

from bench.load import Crowd, percentile
from bench.stage import scratch
from tests.processes import PROGRAM
from tests.rig import rigged

BOTS = {"plain": (sys.executable, Path(__file__).with_name("plain_bot.py")), "countersign": (PROGRAM, "run")}


async def measure(rig, crowd, command):
    started = time.perf_counter()
    bot = await rig.replicas.start(command=command)
    figures = {"start to ready, s": time.perf_counter() - started}
    await rig.slack.connected()
    await crowd.rate(32, 16)  # warms up the caches and the pools
    rig.slack.ack_seconds.clear()

    times = []
    for _ in range(40):
        await asyncio.sleep(0.03)  # one at a time means that the last one is over
        times.append(await crowd.approval())
    figures["DM to card plus click to reply, median, ms"] = 1000 * median(times)
    process = psutil.Process(bot.pid)
    spent = sum(process.cpu_times()[:2])
    figures["approvals a second, 16 at once"] = await crowd.rate(200, 16)
    figures["the bot's CPU for one, ms"] = 1000 * (sum(process.cpu_times()[:2]) - spent) / 200
    rig.bedrock.delay = 1
    figures["approvals a second, 1 s model, 64 at once"] = await crowd.rate(64 if command == BOTS["plain"] else 192, 64)
    rig.bedrock.delay = 0
    figures["ack, p99, ms"] = 1000 * percentile(rig.slack.ack_seconds, 0.99)
    figures["memory, MB"] = process.memory_info().rss / 1e6
    await bot.terminate()
    await rig.slack.until(lambda: not rig.slack.delivery.sockets)
    return figures


def seconds_for_help():
    started = time.perf_counter()
    subprocess.run([PROGRAM, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


async def main(rounds):
    results = defaultdict(lambda: defaultdict(list))
    with scratch() as (folder, url):
        async with rigged(folder, url) as rig:
            crowd = Crowd(rig.slack)
            for _ in range(rounds):
                for name, command in BOTS.items():
                    for measure_name, value in (await measure(rig, crowd, command)).items():
                        results[measure_name][name].append(value)
            orders = [call["order_id"] for call in rig.bank.calls]
            assert len(orders) == len(set(orders)) and not rig.slack.refusals
    print(f"{f'Medians of {rounds} rounds':<46}{'plain':>9}{'countersign':>13}{'ratio':>8}")
    for name, by_bot in results.items():
        plain, ours = median(by_bot["plain"]), median(by_bot["countersign"])
        print(f"{name:<46}{plain:>9.1f}{ours:>13.1f}{ours / plain:>8.2f}")
    print(f"countersign --help: {median(seconds_for_help() for _ in range(5)):.2f} s")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 3))
