"""`countersign run` with one safeguard taken away, to show that the verdict can go against it."""

import asyncio
import sys
from dataclasses import replace

from cli.main import app
from countersign.calls.executor import Executor
from countersign.conversations import turns
from countersign.ledger.ledger import Ledger


def send_again_after_a_crash():
    async def always(executor, tool):
        return True

    Executor._may_repeat = always


def give_everyone_the_role():
    identify = Ledger.identify

    async def generous(ledger, user):
        return replace(await identify(ledger, user), roles=frozenset({"cs_agent", "team_lead"}))

    Ledger.identify = generous


def ack_before_storing():
    receive, storing = turns.receive, []

    async def later(*arguments, **details):
        storing.append(asyncio.create_task(receive(*arguments, **details)))

    turns.receive = later


SAFEGUARDS = {"at-most-once": send_again_after_a_crash, "roles": give_everyone_the_role, "late-ack": ack_before_storing}

if __name__ == "__main__":
    SAFEGUARDS[sys.argv.pop()]()
    app()
