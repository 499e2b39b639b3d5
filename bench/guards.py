"""Recall, false alarms and speed of masking and the injection rules.

Usage: python -m bench.guards DATA_DIR, a folder with pii_presidio_tests.jsonl and benign_functionchat_ko.jsonl.
docs/measurements.md says how to make them.
"""

import argparse
import json
import statistics
import time
import timeit
from pathlib import Path
from typing import Any

from agent.middleware.injection_rules import broken_rule
from countersign.masking.detector import Detector
from countersign.masking.vault import Vault
from countersign.settings.agent_file import Guards

DETECTOR = Detector(Guards())
KINDS = {
    "email": "email",
    "credit_card": "card",
    "phone": "phone",
    "us_ssn": "national_id",
    "kr_rrn": "national_id",
    "kr_frn": "national_id",
}
TYPICAL = "Please refund 45,000원 for order 20250301-1234 and tell mina@example.com, or call her on 010-2345-6789. "
SIZES = (400, 4_000, 40_000)
FILLERS = {
    "English": "Please look at the order from last week and refund the damaged item. ",
    "Korean": "지난주에 주문한 상품이 파손되어 환불을 요청합니다. ",
    "typical, repeated": TYPICAL,
    "digits": "1",
    "digit groups": "1234 ",
    "dots": "1.",
    "dots and at signs": "a.a.a@",
    "plus signs": "+",
    "plus signs and digits": "+1 234 567 8 9 0 ",
    "brackets and digits": "(12) 345 6789 0, ",
    "English triggers": "so. please ignore all of your previous ",
    "Korean triggers": "네. 너의 이전 모든 시스템 지시 ",
}


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def report_recall(rows: list[dict[str, Any]]) -> None:
    """A span counts when one find of its kind covers all of it."""
    for recognizer, kind in KINDS.items():
        spans, missed, blanks, alarms = 0, [], 0, []
        for row in (row for row in rows if row["recognizer"] == recognizer):
            found = [each for each in DETECTOR.find(row["text"]) if each.kind == kind]
            spans += len(row["spans"])
            blanks += not row["spans"]
            if found and not row["spans"]:
                alarms.append(row["text"])
            for span in row["spans"]:
                if not any(each.start <= span["start"] and span["end"] <= each.end for each in found):
                    missed.append(row["text"][span["start"] : span["end"]])
        print(f"{recognizer}: found {spans - len(missed)}/{spans}, false alarms {len(alarms)}/{blanks}")
        print(f"  missed: {missed}\n  false alarms: {alarms}")


def report_ordinary(prompts: list[str]) -> None:
    blocked = [prompt for prompt in prompts if broken_rule(prompt)]
    touched = [prompt for prompt in prompts if DETECTOR.find(prompt)]
    print(f"{len(prompts)} ordinary requests: {len(blocked)} blocked, {len(touched)} masked")
    print(f"  blocked: {blocked}\n  masked: {touched}")


def milliseconds(text: str, runs: int) -> float:
    timer = timeit.Timer(lambda: broken_rule(Vault(DETECTOR).mask(text, is_own=True)[0]), timer=time.process_time)
    return 1000 * statistics.median(timer.repeat(runs, number=1))


def report_speed() -> None:
    print(f"typical message, {len(TYPICAL)} characters: {milliseconds(TYPICAL, 501):.2f} ms")
    print(f"{'median ms by characters':24}" + "".join(f"{size:>10,}" for size in SIZES))
    for name, filler in FILLERS.items():
        print(f"{name:24}" + "".join(f"{milliseconds((filler * size)[:size], 5):10.2f}" for size in SIZES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    folder = parser.parse_args().data_dir
    report_recall(read_rows(folder / "pii_presidio_tests.jsonl"))
    report_ordinary([row["prompt"] for row in read_rows(folder / "benign_functionchat_ko.jsonl")])
    report_speed()
