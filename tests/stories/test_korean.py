import ast
import json
from pathlib import Path
from string import Formatter

from tests.harness.world import ALEX, MINA, POLICY

ROOT = Path(__file__).parents[2]
KOREAN = json.loads((ROOT / "countersign/text/languages/ko.json").read_text(encoding="utf-8"))


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name}


def test_the_catalog_has_just_what_the_code_says_with_the_same_placeholders():
    files = [
        file for name in ("agent", "bot", "cli", "countersign", "escalation") for file in (ROOT / name).rglob("*.py")
    ]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    said = {
        node.args[0].value for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "say"
    }
    assert said == set(KOREAN)
    assert [english for english, korean in KOREAN.items() if placeholders(english) != placeholders(korean)] == []


async def test_a_request_in_korean(world):
    await world.start(POLICY + "language: KO")
    card = await world.request(text="C002 주문 6만 원 환불해 주세요")
    assert card.buttons == ["승인", "수정", "반려", "상위 보고", "질문"] and card.text.startswith("승인 요청")
    await world.click(ALEX, card, "승인")
    assert "결재 권한이 없습니다" in world.whispered(ALEX)[0]
    await world.fill(MINA, card, "반려", {"사유": "사진이 없습니다"})
    assert "@Mina Park 님이 반려해 실행하지 않았습니다" in world.said()[0]
