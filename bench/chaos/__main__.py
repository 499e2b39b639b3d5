"""Seeded requests on two replicas, under faults at random: python -m bench.chaos --help"""

import asyncio
import sys
import time
from argparse import ArgumentParser
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bench.chaos import sabotage
from bench.chaos.faults import Faults
from bench.chaos.people import POLICY, People
from bench.chaos.verdict import CHARGES
from tests.harness.cluster import BreakablePostgres, running_cluster
from tests.harness.processes import PROGRAM

AT_ONCE = 24
MODEL = {"name": "bedrock_converse:stub", "timeout": 3}


async def play(cluster, postgres, options):
    people = People(cluster, AT_ONCE)
    command = (sys.executable, sabotage.__file__, "run", options.without) if options.without else (PROGRAM, "run")
    faults = Faults(cluster, postgres, command)
    cluster.slack.retry_delays = (0, 1, 2, 4, 8, 16, 32)
    await faults.start_replicas()
    numbers = iter(range(options.requests))

    async def keep_playing(team):
        for number in numbers:
            await people.play(number, team, Random(f"{options.seed}/{number}"))
            if number % 100 == 99:
                print(f"{number + 1} played, {faults.counts.total()} faults", file=sys.stderr)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(faults.rage(Random(f"{options.seed}/large"), Random(f"{options.seed}/small")))
        await asyncio.gather(*map(keep_playing, people.teams))
        faults.is_over = True
    with suppress(TimeoutError):  # the verdict says what is left
        await cluster.settle()
    return people.stories, faults


async def judge(cluster, stories, faults):
    """True if every promise held."""
    calls, events = defaultdict(list), defaultdict(list)
    for call in cluster.bank.calls:
        calls[call["order_id"]].append(call)
    for event in await cluster.sql(
        """SELECT events.*, actions.state AS row_state, arguments ->> 'order_id' AS order_id
           FROM events JOIN actions ON actions.id = action ORDER BY events.id"""
    ):
        events[event["order_id"]].append(event)

    endings = Counter(events[story.order][-1]["state"] if events[story.order] else "no call" for story in stories)
    unknown = sum(any(event["state"] == "unknown" for event in trail) for trail in events.values())
    print(f"Faults: {_listed(faults.counts)}")
    print(
        f"Endings: {_listed(endings)}. {unknown} were unknown on the way. The bank got {len(cluster.bank.calls)} calls."
    )
    if seconds := faults.takeover_seconds:
        print(f"After {len(seconds)} kills with jobs in hand, they were taken over within {max(seconds):.1f} s.")
    # A form that a fault has delayed is refused, rightly.
    malformed = [
        each for each in [*cluster.slack.refusals, *cluster.bedrock.complaints] if "expired_trigger_id" not in each
    ]
    has_held = not malformed
    for charge, is_guilty in CHARGES.items():
        guilty = [story for story in stories if is_guilty(story, calls[story.order], events[story.order])]
        has_held &= not guilty
        print(f"{len(guilty):>5} {charge}")
        for story in guilty[:3]:
            trail = " ".join(event["kind"] for event in events[story.order])
            print(
                f"{'':>8}{story.order}, {story.plot}: paid {[each['amount'] for each in calls[story.order]]}; {trail}"
            )
    for call in malformed[:5]:
        print(f"A malformed call: {call}")
    return has_held


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


async def main(options):
    started = time.monotonic()
    with TemporaryDirectory() as scratch, closing(BreakablePostgres(Path(scratch))) as postgres:
        async with running_cluster(options.keep or Path(scratch), postgres.url, POLICY, model=MODEL) as cluster:
            stories, faults = await play(cluster, postgres, options)
            print(f"{len(stories)} requests, seed {options.seed}, {time.monotonic() - started:.0f} s")
            return await judge(cluster, stories, faults)


if __name__ == "__main__":
    parser = ArgumentParser("python -m bench.chaos", description="Exits with 1 if a promise was broken.")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="fixes the stories and the order of faults, not the timing")
    parser.add_argument("--without", choices=sabotage.SAFEGUARDS, help="take this safeguard away")
    parser.add_argument(
        "--keep", type=lambda path: Path(path).resolve(), help="a new folder for the logs and the calls"
    )
    sys.exit(not asyncio.run(main(parser.parse_args())))
