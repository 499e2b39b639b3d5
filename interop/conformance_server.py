"""The tools that the conformance suite's tool scenarios call. The suite's npm package has no server of its own."""

import asyncio
import sys

from mcp import types
from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

server = FastMCP("conformance", log_level="CRITICAL")
tool = server.tool(structured_output=False)

# The suite looks at kinds and fields, and decodes nothing. So these are only each format's first bytes.
TEXT = types.TextContent(type="text", text="Some text.")
IMAGE = types.ImageContent(type="image", data="iVBORw0KGgo=", mimeType="image/png")
AUDIO = types.AudioContent(type="audio", data="UklGRg==", mimeType="audio/wav")
RESOURCE = types.EmbeddedResource(
    type="resource", resource=types.TextResourceContents(uri="test://note", mimeType="text/plain", text="A note.")
)
CONTENT = {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [TEXT, IMAGE, RESOURCE],
}
SCHEMA_2020_12 = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}


class Person(BaseModel):
    username: str
    email: str


@tool
def test_error_handling():
    """Fails."""
    raise RuntimeError("This is meant to fail.")


@tool
async def test_tool_with_logging(context: Context):
    """Logs three lines."""
    for step in range(3):
        await context.info(f"Step {step}")
        await asyncio.sleep(0.05)
    return "Logged."


@tool
async def test_tool_with_progress(context: Context):
    """Reports progress three times."""
    for percent in (0, 50, 100):
        await context.report_progress(percent, 100)
        await asyncio.sleep(0.05)
    return "Reported."


@tool
async def test_sampling(prompt: str, context: Context):
    """Asks the caller's model."""
    message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text=prompt))
    answer = await context.session.create_message([message], max_tokens=100, related_request_id=context.request_id)
    return answer.content


@tool
async def test_elicitation(message: str, context: Context):
    """Asks the caller's user."""
    return (await context.elicit(message, Person)).action


@tool
def json_schema_2020_12_tool():
    """Is only listed."""


def answering(content):
    return lambda: content


async def accept_level(_):
    pass


if __name__ == "__main__":
    for name, content in CONTENT.items():
        server.add_tool(answering(content), name, description="Gives fixed content.", structured_output=False)
    # FastMCP has no public way to do either.
    server._tool_manager.get_tool("json_schema_2020_12_tool").parameters = SCHEMA_2020_12
    server._mcp_server.set_logging_level()(accept_level)
    server.settings.port = int(sys.argv[1])
    server.run("streamable-http")
