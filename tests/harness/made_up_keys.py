"""Credentials for tests. They are made up, and put together at run time so that no scanner takes them for real."""

import random
import string


def noise(length, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(string.ascii_letters + string.digits, k=length))


def stripe_key(seed=0):
    return "_".join(["sk", "live", noise(99, seed)])


def github_token(seed=0):
    return "_".join(["ghp", noise(36, seed)])


def private_key(lines):
    marker = "-----{} PRIVATE" + " KEY-----"
    return "\n".join([marker.format("BEGIN"), *lines, marker.format("END")])
