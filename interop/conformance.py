"""The MCP conformance suite's tool scenarios, against one server: direct, and through the gateway."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp
from aiohttp import web

from interop.programs import started
from interop.serving import serving
from interop.stage import TOKEN
from tests.harness.company_server import free_port, wait_for_port

PACKAGE = "@modelcontextprotocol/conformance"
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "json-schema-2020-12",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "tools-call-with-progress",
    "tools-call-with-logging",
    "tools-call-sampling",
    "tools-call-elicitation",
]


@contextmanager
def conformance_server():
    port = free_port()
    with subprocess.Popen([sys.executable, "-m", "interop.conformance_server", str(port)]) as process:
        try:
            wait_for_port(port)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


@asynccontextmanager
async def with_token(gateway_url):
    """The suite cannot send a header. This adds the token, and changes nothing else."""

    async def forward(request):
        headers = {**request.headers, "Authorization": f"Bearer {TOKEN}"}
        body = await request.read()
        async with aiohttp.request(request.method, f"{gateway_url}/mcp", headers=headers, data=body) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            return response

    app = web.Application()
    app.router.add_route("*", "/mcp", forward)
    async with serving(app) as url:
        yield f"{url}/mcp"


async def run_scenario(scenario, url, folder):
    """The table's cell, and what the suite said of each check that did not pass."""
    folder.mkdir(parents=True)
    command = ["conformance", "server", "--url", url, "--scenario", scenario, "--output-dir", str(folder)]
    async with started(command, folder, folder) as process:
        await process.wait()
    checks = [check for file in folder.rglob("checks.json") for check in json.loads(file.read_text(encoding="utf-8"))]
    if not checks:
        return "did not run", (folder / "output.log").read_text(encoding="utf-8")
    faults = [check.get("errorMessage", check["id"]) for check in checks if check["status"] not in ("SUCCESS", "INFO")]
    return "fails" if faults else "passes", "; ".join(faults)
