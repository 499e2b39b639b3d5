import pytest

from bot.manifest import manifest
from countersign.settings.errors import UsageError


@pytest.mark.parametrize(
    ("typed", "app", "bot"),
    [
        ("Countersign", "Countersign", "countersign"),
        ("  Refund   Desk (EU)! ", "Refund Desk (EU)!", "refund-desk-eu"),
        ("Café_Bot.2", "Café_Bot.2", "cafe_bot.2"),
        ("결재 도우미", "결재 도우미", "countersign"),
        ("\u1100\u1161" * 35, "가" * 35, "countersign"),  # as macOS may spell it
    ],
)
def test_the_bots_name_is_adapted_to_what_slack_takes(typed, app, bot):
    made = manifest(typed, None)
    assert (made["display_information"]["name"], made["features"]["bot_user"]["display_name"]) == (app, bot)


@pytest.mark.parametrize(
    ("name", "url", "cause"),
    [
        (" ", None, "1 to 35"),
        ("x" * 36, None, "has 36"),
        ("Bot\x1b", None, "cannot be shown"),
        ("Slackbot", None, "Slack's own"),
        ("Bot", "", "https://"),
        ("Bot", "http://bot.example.com", "https://"),
        ("Bot", "https://", "https://"),
        ("Bot", "https://bot example.com", "https://"),
        ("Bot", "https://bot.example.com:port", "https://"),
        ("Bot", "https://bot.example.com/?a=1", "no ? or #"),
        ("Bot", "https://localhost:3000", "cannot reach"),
    ],
)
def test_what_slack_would_refuse_is_refused_with_the_cause(name, url, cause):
    with pytest.raises(UsageError) as refusal:
        manifest(name, url)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("url", ["https://bot.example.com", " HTTPS://bot.example.com/slack/events/ "])
def test_an_address_gets_the_path_once(url):
    assert manifest("Bot", url)["settings"]["interactivity"]["request_url"] == "https://bot.example.com/slack/events"
