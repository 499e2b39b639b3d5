"""An aiohttp application on a free loopback port."""

from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def serving(app):
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
