"""What the models cost and how long they keep people waiting, beside the plain bot: python -m bench.cost

Both bots are real processes with the same 120 tools. Countersign also has a judge, whose input counts at full price.
"""

import asyncio
import json
import sys
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from bench.load import Crowd
from bench.stage import scratch
from tests.harness.cluster import running_cluster
from tests.harness.fake_bedrock import Bedrock
from tests.harness.world import BASE_POLICY

HERE = Path(__file__).parent
BOTS = {
    "plain": (sys.executable, HERE / "plain_bot.py"),
    "countersign": (sys.executable, "-m", "tests.harness.hurried", "run"),
}
SERVERS = {"company": {"command": sys.executable, "args": [str(HERE / "catalog_server.py")]}}
MODEL, JUDGE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "us.anthropic.claude-haiku-4-5-20251001-v1:0"
VARIABLES = {
    "BEDROCK_MODEL_ID": MODEL,
    "PYTHONPATH": HERE.parent,
    "HURRIED_CONSTANTS": json.dumps({"countersign.conversations.turns.MESSAGES_A_MINUTE": 1000}),
}
POLICY = f"""{BASE_POLICY}
gates:
  - {{name: refunds, tools: [issue_refund], gate_type: mandatory, approvers: [cs_lead], timeout_hours: 4}}
"""
WITH_AUTONOMY = POLICY + "tools: {issue_refund: {autonomy: {mode: supervised}}}"
AGREEABLE = {"block": False, "banned": False, "unsupported": False, "is_wanted": 1, "is_clear": 1, "summary": "Money."}
MOST_BILLED, MOST_WAIT = 0.3, 1.3  # the targets, as multiples of the plain bot's
MODEL_SECONDS, JUDGE_SECONDS, APPROVALS = 1, 0.5, 5
# Each thread: its turns, the bytes of each turn's one lookup, and the seconds between turns by the cache's clock.
THREADS = {
    "6 turns, a 1 kB lookup in each": (6, 1000, 60),
    "6 turns, no lookup": (6, 0, 60),
    "6 turns, a 1 kB lookup, 10 minutes apart": (6, 1000, 600),
    "60 turns, a 20 kB lookup in each": (60, 20_000, 60),
}


class Contender:
    def __init__(self, name, cluster, judge):
        self.name, self.cluster, self.judge, self.crowd = name, cluster, judge, Crowd(cluster.slack)
        self.model, self.seconds = cluster.bedrock, 0
        self.model.cache.now = judge.cache.now = lambda: self.seconds
        self.refunding = self.model.answer
        judge.answer = lambda _: [{"text": json.dumps(AGREEABLE)}]

    async def start(self, policy):
        replicas, slack = self.cluster.replicas, self.cluster.slack
        for earlier in replicas.running:
            await earlier.terminate()
        await slack.until(lambda: not slack.delivery.sockets)
        (replicas.config / "policy.yaml").write_text(policy, encoding="utf-8")
        await replicas.start(command=BOTS[self.name], **VARIABLES)
        await slack.connected()

    async def talk(self, turns, result_bytes, pause):
        """One thread, from an empty cache. Returns the billed input of each model, and the number of summaries."""
        slack, counts, thread = self.cluster.slack, Counter(), None
        person = slack.add_person(f"U0TALKER{len(slack.people)}", "Made Up").id

        def answer(body):
            if "toolConfig" not in body:
                counts["summaries"] += 1
                return [{"text": "A summary. " * 150}]
            assert len([tool for tool in body["toolConfig"]["tools"] if "toolSpec" in tool]) >= 120
            results = [block["toolResult"] for block in body["messages"][-1]["content"] if "toolResult" in block]
            if result_bytes and not results:
                call = {"toolUseId": f"call{self.model.requests}", "name": "get_log", "input": {"size": result_bytes}}
                return [{"toolUse": call}]
            counts["answers"] += all(len(json.dumps(result)) >= result_bytes for result in results)
            return [{"text": f"Answer {counts['answers']} is ready. " + "It left the depot on time. " * 8}]

        self.model.answer, self.seconds = answer, self.seconds + 86_400
        self.model.usage.clear()
        self.judge.usage.clear()
        for turn in range(1, turns + 1):
            message = await slack.send_dm(person, "A question of ordinary length. " * 4, thread=thread)
            thread = thread or message
            await slack.wait_for(person, f"Answer {turn} is ready", thread, 60)
            self.seconds += pause
        return self.model.usage["billedInputTokens"], self.judge.usage["billedInputTokens"], counts["summaries"]

    async def approval(self):
        """The seconds of one approval, with slow models."""
        self.model.answer, self.model.delay, self.judge.delay = self.refunding, MODEL_SECONDS, JUDGE_SECONDS
        return await self.crowd.approval()


def against(target, ratio):
    return f"{ratio:>7.2f}  {'meets' if ratio <= target else 'MISSES'} {target}"


async def compare_bills(plain, ours):
    print(f"{'Billed input, in full-price tokens':<44}{'plain':>12}{'model':>11}{'judge':>11}{'summaries':>11}  ratio")
    for name, thread in THREADS.items():
        theirs, _, _ = await plain.talk(*thread)
        model, judge, summaries = await ours.talk(*thread)
        verdict = against(MOST_BILLED, (model + judge) / theirs)
        print(f"{name:<44}{theirs:>12,.0f}{model:>11,.0f}{judge:>11,.0f}{summaries:>11}{verdict}", flush=True)


async def compare_waits(name, plain, ours):
    await asyncio.gather(plain.approval(), ours.approval())  # to warm up
    asked = ours.judge.requests
    pairs = [(await plain.approval(), await ours.approval()) for _ in range(APPROVALS)]
    theirs, mine = (median(times) for times in zip(*pairs, strict=True))
    questions = (ours.judge.requests - asked) / APPROVALS
    print(f"{name:<44}{theirs:>12.2f}{mine:>13.2f}{questions:>20.0f}{against(MOST_WAIT, mine / theirs)}", flush=True)


async def main():
    async with AsyncExitStack() as stack:
        folder, url = stack.enter_context(scratch())
        contenders = []
        for name in BOTS:
            judge = await stack.enter_async_context(Bedrock())
            judge_model = {"name": f"bedrock_converse:{JUDGE}", "endpoint_url": judge.url}
            cluster = running_cluster(folder / name, url, mcp_servers=SERVERS, judge_model=judge_model)
            contenders.append(Contender(name, await stack.enter_async_context(cluster), judge))
        plain, ours = contenders
        await ours.start(POLICY)
        await plain.start(POLICY)
        await compare_bills(plain, ours)
        print(f"\n{'An approval, median seconds':<44}{'plain':>12}{'countersign':>13}{'calls of the judge':>20}  ratio")
        await compare_waits("A tool behind a gate", plain, ours)
        await ours.start(WITH_AUTONOMY)
        await compare_waits("The same under autonomy", plain, ours)
        assert "judge_unavailable" not in ours.cluster.replicas.logs
        assert not any(each.model.complaints or each.judge.complaints for each in contenders)


if __name__ == "__main__":
    asyncio.run(main())
