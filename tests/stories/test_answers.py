"""What a person reads of the model's Markdown."""

from tests.harness.world import JIWOO


async def test_an_answer_with_two_tables_arrives_whole_and_in_order(running):
    table = "| Name | Sum |\n|-|-|\n| 김*늘, 박*윤 | 3*15 + 2*4 |"
    running.model.script.append(f":tada: **53원**을 환불\n\n{table}\n\n{table}\n\nSee __init__.py")
    dm = await running.say("Sum it up")
    cells = "Name\nSum\n김*늘, 박*윤\n3*15 + 2*4"
    assert running.said(JIWOO, dm) == [f"🎉 53원을 환불\n{cells}", cells, "See __init__.py"]
    assert [message.blocks[-1]["type"] for message in running.slack.messages(JIWOO, dm)] == [
        "table",
        "table",
        "rich_text",
    ]
