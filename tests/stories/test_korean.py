from tests.harness.world import ALEX, MINA, POLICY


async def test_a_request_in_korean(world):
    await world.start(POLICY + "language: KO")
    card = await world.request(text="C002 주문 6만 원 환불해 주세요")
    assert card.buttons == ["승인", "수정", "반려", "상위 보고", "질문"] and card.text.startswith("승인 요청")
    await world.click(ALEX, card, "승인")
    assert "결재 권한이 없습니다" in world.whispered(ALEX)[0]
    await world.fill(MINA, card, "반려", {"사유": "사진이 없습니다"})
    assert "@Mina Park 님이 반려해 실행하지 않았습니다" in world.said()[0]
