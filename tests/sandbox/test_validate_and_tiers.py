import pytest
from slack_sdk.errors import SlackApiError

from bot.slack import pacer
from bot.slack.api import web_client
from sandbox.api import limits
from sandbox.slack import Sandbox

# Calls a minute, by the tiers in slackapi/java-slack-sdk (metadata/web-api/rate_limit_tiers.json).
DOCUMENTED = {
    20: "usergroups.list users.conversations users.list",
    50: "chat.delete chat.update conversations.history conversations.info conversations.open conversations.replies "
    "users.lookupByEmail",
    100: "chat.postEphemeral conversations.members files.completeUploadExternal files.getUploadURLExternal files.info "
    "users.info views.open views.publish views.update",
}
EMPTY = {"type": "section", "text": {"type": "plain_text", "text": ""}}


@pytest.mark.parametrize(
    ("rate", "method"), [(rate, each) for rate, names in DOCUMENTED.items() for each in names.split()]
)
def test_the_pacer_and_the_sandbox_keep_to_each_methods_tier(rate, method):
    assert pacer.A_MINUTE.get(method.replace(".", "_"), pacer.USUAL_A_MINUTE) == rate
    assert limits.A_MINUTE.get(method, limits.USUAL_A_MINUTE) == rate


@pytest.mark.parametrize(
    ("arguments", "error", "pointers"),
    [
        ({"blocks": [EMPTY]}, "invalid_blocks", ["/0/text/text"]),
        ({"message": {"blocks": [EMPTY]}}, "invalid_message", ["/blocks/0/text/text"]),
        ({"view": {"type": "home", "blocks": [EMPTY]}}, "invalid_view", ["/blocks/0/text/text"]),
        ({}, "invalid_arguments", []),
    ],
)
async def test_blocks_validate_needs_no_token_and_points_at_the_fault(arguments, error, pointers):
    slack = Sandbox()
    await slack.start()
    try:
        with pytest.raises(SlackApiError) as refusal:
            await web_client(None, slack.api_url).blocks_validate(**arguments)
    finally:
        await slack.stop()
    answer = refusal.value.response
    assert (answer["error"], [each["pointer"] for each in answer.get("errors", [])]) == (error, pointers)
