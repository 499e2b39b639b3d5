"""What the Bedrock stand-in does with a request's prefix: it binds thinking blocks to it, and caches it.

The prefix runs tools, system text, messages. Four bytes of JSON count as a token.
"""

import hashlib
import json
import time
from dataclasses import dataclass

BOUND_ELSEWHERE = (
    "{place}: Invalid `signature` in `thinking` block. The block is bound to a different conversation. "
    "The system prompt, the tools or an earlier message has changed."
)
MOST_POINTS = 4
LOOKS_BACK = 20  # how many blocks before a cache point are tried for a hit
LIFETIMES = {"5m": 300, "1h": 3600}
READ_PRICE, WRITE_PRICES = 0.1, {"5m": 1.25, "1h": 2}
# By a part of the model's id: the fewest tokens that it caches. Any other model refuses a cache point.
SHORTEST_CACHED = {"claude-haiku-4-5": 4096, "claude-sonnet-4": 1024, "claude-sonnet-5-5": 512, "amazon.nova": 1000}


@dataclass
class Block:
    place: str
    content: dict
    digest: str  # of this block and all before it
    tokens: int  # likewise
    ttl: str | None = None  # if a cache point follows it


def blocks_of(body):
    """The request's blocks in order. A cache point is no part of the prefix, so it may move between requests."""
    sections = [("tools", body.get("toolConfig", {}).get("tools", [])), ("system", body.get("system", []))]
    sections += [(f"messages.{n}.content", message["content"]) for n, message in enumerate(body.get("messages", []))]
    blocks, running, size = [], hashlib.sha256(), 0
    for section, contents in sections:
        for n, content in enumerate(contents):
            if "cachePoint" not in content:
                text = json.dumps(content).encode()
                running.update(section.encode() + text)
                size += len(text)
                blocks.append(Block(f"{section}.{n}", content, running.hexdigest(), size // 4))
            elif blocks:
                blocks[-1].ttl = content["cachePoint"].get("ttl", "5m")
    return blocks


def thinking_after(blocks, account):
    signature = f"{account}:{blocks[-1].digest}"
    return {"reasoningContent": {"reasoningText": {"text": "Let me think this over.", "signature": signature}}}


def complaints_about_thinking(blocks, account):
    for n, block in enumerate(blocks):
        if "reasoningContent" in block.content and block.content != thinking_after(blocks[:n], account):
            yield BOUND_ELSEWHERE.format(place=block.place)
            return


def complaints_about_points(blocks, model):
    points = [block for block in blocks if block.ttl]
    if len(points) > MOST_POINTS:
        yield f"A maximum of {MOST_POINTS} blocks with cache_control may be provided. Found {len(points)}."
    for block in points:
        is_about_tools = block.content.keys() & {"toolSpec", "toolUse", "toolResult"}
        if "reasoningContent" in block.content or ("amazon.nova" in model and is_about_tools):
            yield f"{block.place}: A cache point may not follow this block."


class PromptCache:
    """Caches only at cache points. Set `now` to a story's clock, in seconds, to let entries lapse."""

    def __init__(self):
        self.now = time.monotonic
        self.shortest = dict(SHORTEST_CACHED)
        self._expiries = {}

    def shortest_for(self, model):
        """The fewest tokens that this model caches, or None if it does not cache."""
        return next((tokens for part, tokens in self.shortest.items() if part in model), None)

    def bill(self, blocks, model):
        """Read and write the cache. Returns Bedrock's counts of input tokens, and their price in full-price tokens."""
        now = self.now()
        points = [n for n, block in enumerate(blocks) if block.ttl and block.tokens >= self.shortest_for(model)]
        hits = [
            (n, blocks[point].ttl)
            for point in points
            for n in range(max(point - LOOKS_BACK, 0), point + 1)
            if self._expiries.get((model, blocks[n].digest), now) > now
        ]
        read = cached = blocks[max(hits)[0]].tokens if hits else 0
        price = read * READ_PRICE
        for point in (blocks[n] for n in points if blocks[n].tokens > read):
            price += (point.tokens - cached) * WRITE_PRICES[point.ttl]
            cached = point.tokens
        for n, ttl in [*hits, *((n, blocks[n].ttl) for n in points)]:
            self._expiries[model, blocks[n].digest] = now + LIFETIMES[ttl]
        rest = blocks[-1].tokens - cached
        return {"inputTokens": rest, "cacheReadInputTokens": read, "cacheWriteInputTokens": cached - read}, price + rest
