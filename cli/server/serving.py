"""Serves an ASGI app with uvicorn, inside an event loop that has other work and its own signal handling."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp

BACKLOG = 1024
SHUTDOWN_SECONDS = 3  # for requests in flight to end
KEEP_ALIVE_SECONDS = 3630  # longer than load balancers keep an idle connection, so that none reuses one as it closes


@asynccontextmanager
async def serving(app: ASGIApp, host: str, port: int) -> AsyncIterator[int]:
    """Serve `app` until the block ends, and yield the port. Raises `OSError` if the port cannot be opened."""
    # Bound here, since uvicorn would exit the process if the port is taken.
    async with await asyncio.get_running_loop().create_server(
        asyncio.Protocol, host, port, start_serving=False
    ) as bound:
        sockets = [each.dup() for each in bound.sockets]
    config = uvicorn.Config(
        app,
        http="h11",  # which, unlike httptools, limits the size of headers
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    config.load()
    # The steps of `Server.serve`, which would also take over SIGINT and SIGTERM.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup(sockets)
    main_loop = asyncio.create_task(server.main_loop())
    try:
        yield sockets[0].getsockname()[1]
    finally:
        main_loop.cancel()
        await server.shutdown(sockets)
