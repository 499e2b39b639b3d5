"""A few rules that stand in for a language model, so that the demo needs no account."""

from sandbox.stand_in.model import StandInModel

__all__ = ["SUGGESTIONS", "StandInModel"]

SUGGESTIONS = [
    "Refund 60,000 KRW on order C002, it arrived damaged",
    "C003 주문 80만 원 환불해 주세요. 전원이 켜지지 않아요",
    "Refund 70k on C007 and 90k on C008, both came late",
    "Refund order C004 in full, the customer changed their mind",
    "Refund 1,200,000 KRW on order C005, the screen is cracked",
    "Book a 3-day trip to Busan for a customer visit",
    "Assign LT-001 to Yuna Seo",
    "Run the sales report",
]
