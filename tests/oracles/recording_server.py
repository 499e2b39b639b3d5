"""An MCP server on the official SDK that writes down each message as it arrives, before anything parses it.

Its folder holds `tools.json`, a schema for each name, and gets `received.jsonl`. A call with an argument `say` is
answered with that text, which is given as structured content too if `structured` is true.
"""

import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response


class Recorder:
    def __init__(self, folder):
        self.folder, self._record = folder, folder / "received.jsonl"
        self._record.touch()

    def offer(self, schemas):
        (self.folder / "tools.json").write_text(json.dumps(schemas))

    @property
    def messages(self):
        return self._record.read_bytes().splitlines()

    @property
    def over_stdio(self):
        """Its entry in `mcp_servers`."""
        return {"command": sys.executable, "args": [__file__, str(self.folder)]}

    @asynccontextmanager
    async def over_http(self):
        """Serves in this process, and gives its entry in `mcp_servers`."""
        from cli.server.serving import serving

        manager = StreamableHTTPSessionManager(self._server(), stateless=True, json_response=True)

        async def app(scope, receive, send):
            if scope["method"] != "POST":
                await Response(status_code=405)(scope, receive, send)
                return
            parts = []

            async def receive_and_note():
                message = await receive()
                if message["type"] == "http.request":
                    parts.append(message["body"])
                    if not message["more_body"]:
                        self._note(b"".join(parts))
                return message

            await manager.handle_request(scope, receive_and_note, send)

        async with manager.run(), serving(app, "127.0.0.1", 0) as port:
            yield {"url": f"http://127.0.0.1:{port}/mcp"}

    async def serve_stdio(self):
        async def lines():
            async for line in anyio.wrap_file(sys.stdin.buffer):
                self._note(line)
                yield line.decode()

        server = self._server()
        async with stdio_server(stdin=lines()) as streams:
            await server.run(*streams, server.create_initialization_options())

    def _note(self, message):
        with self._record.open("ab") as record:
            record.write(message.rstrip() + b"\n")

    def _server(self):
        server, schemas = Server("recorder"), json.loads((self.folder / "tools.json").read_text())

        @server.list_tools()
        async def list_tools():
            return [types.Tool(name=name, description=name, inputSchema=schema) for name, schema in schemas.items()]

        @server.call_tool(validate_input=False)
        async def call_tool(_, arguments):
            text = arguments.get("say", "Done.")
            data = json.loads(text) if arguments.get("structured") else None
            return types.CallToolResult(content=[types.TextContent(type="text", text=text)], structuredContent=data)

        return server


if __name__ == "__main__":
    anyio.run(Recorder(Path(sys.argv[1])).serve_stdio)
