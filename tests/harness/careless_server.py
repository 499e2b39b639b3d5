"""An MCP server written without an SDK, which sends whatever a test tells it to. Its tools are made up.

`pay` answers with its argument `say`: JSON text, which follows the id in the answer. `pages.json` in its folder
maps each cursor to a page of tools, with "" for the first. Any other cursor gets a page that names a further cursor.
"""

import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

TRANSPORTS = ["stdio", "json", "sse"]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "careless", "version": "1"}}


def tool(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}} | fields


def answer(folder, message):
    params = message.get("params", {})
    if message["method"] == "tools/call":
        said = params["arguments"].get("say", '"result": {}')
    elif message["method"] == "tools/list":
        pages, cursor = json.loads((folder / "pages.json").read_text()), params.get("cursor", "")
        endless = {"tools": [tool(f"more{cursor}")] * cursor.startswith("+"), "nextCursor": cursor + "."}
        page = pages.get(cursor, endless)
        said = json.dumps(page if "error" in page else {"result": page})[1:-1]
    else:
        said = f'"result": {json.dumps(HELLO if message["method"] == "initialize" else {})}'
    return f'{{"jsonrpc": "2.0", "id": {message["id"]}, {said}}}'


@asynccontextmanager
async def careless_server(folder, transport="json", pages=None):
    """Gives its entry in `mcp_servers`."""
    from aiohttp import web
    from aiohttp.test_utils import RawTestServer

    async def handle(request):
        if "id" not in (message := await request.json()):
            return web.Response(status=202)
        if transport == "json":
            response = web.Response(text=answer(folder, message), content_type="application/json")
        else:
            events = f": hello\r\n\r\nevent: message\r\ndata: {answer(folder, message)}\r\n\r\n"
            response = web.Response(text=events, content_type="text/event-stream")
        response.enable_compression()
        return response

    (folder / "pages.json").write_text(json.dumps(pages or {"": {"tools": [tool("pay")]}}))
    if transport == "stdio":
        yield {"command": sys.executable, "args": ["-I", __file__, str(folder)]}
    else:
        async with RawTestServer(handle) as server:
            yield {"url": str(server.make_url("/mcp"))}


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        if "id" in (message := json.loads(line)):
            print(answer(Path(sys.argv[1]), message), flush=True)
