"""A session with a server that runs as a child process, one JSON message to a line.

The library's own transport copies all that it has of a line whenever more arrives, parses the line once for each
kind of message, and keeps it until the next. For a large result that is seconds, and several times its size.
"""

import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import structlog
from anyio.abc import ByteReceiveStream, ByteSendStream, ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import types
from mcp.client.session import MessageHandlerFnT
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.shared.message import SessionMessage

from countersign.settings.agent_file import McpServer
from countersign.settings.network import network_variables
from countersign.tools.connection import WatchedSession
from countersign.tools.messages import read_message

log = structlog.get_logger()

PASSED_ON = ("COUNTERSIGN_DATA", "COUNTERSIGN_SAMPLE_DB")


@asynccontextmanager
async def stdio_session(
    name: str, settings: McpServer, on_message: MessageHandlerFnT, exit_wait: float
) -> AsyncIterator[WatchedSession]:
    async with await _start(settings) as process, anyio.create_task_group() as pipes:
        assert process.stdin and process.stdout
        to_session, from_server = anyio.create_memory_object_stream[SessionMessage | Exception]()
        to_server, from_session = anyio.create_memory_object_stream[SessionMessage]()
        with to_session, from_server, to_server, from_session:
            pipes.start_soon(_read, name, process.stdout, to_session)
            pipes.start_soon(_write, from_session, process.stdin)
            try:
                async with WatchedSession(from_server, to_server, on_message) as session:
                    yield session
            finally:
                with anyio.CancelScope(shield=True):
                    await _end(process, exit_wait)
                pipes.cancel_scope.cancel()


async def _start(settings: McpServer) -> Process:
    """Start the server's process. It shares our stderr, but has its own process group, so our Ctrl-C misses it."""
    command = settings.command or ""
    passed_on = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    return await anyio.open_process(
        [shutil.which(command, path=Path(sys.executable).parent) or command, *settings.args],
        env=get_default_environment() | passed_on | network_variables() | settings.env,
        cwd=settings.cwd,
        stderr=None,
        start_new_session=True,
    )


async def _end(process: Process, exit_wait: float) -> None:
    """Close its input, then send SIGTERM, then SIGKILL, waiting `exit_wait` seconds in between."""
    assert process.stdin
    with anyio.move_on_after(exit_wait):
        with suppress(OSError, anyio.BrokenResourceError):
            await process.stdin.aclose()
        await process.wait()
        return
    await terminate_posix_process_tree(process, exit_wait)


async def _read(name: str, stdout: ByteReceiveStream, session: ObjectSendStream[SessionMessage | Exception]) -> None:
    """Pass each line of the server's output to the session.

    No variable holds a line or a message, since that would keep it in memory until the next one arrived.
    """
    lines = BufferedByteReceiveStream(stdout)
    async with session:
        with suppress(anyio.IncompleteRead, anyio.ClosedResourceError, anyio.BrokenResourceError):
            while True:
                try:
                    await session.send(_message_in(await lines.receive_until(b"\n", sys.maxsize)))
                except (ValueError, RecursionError):  # its text stays out of the log, as it may hold a secret
                    log.warning("mcp_line_ignored", server=name, problem="It is not JSON-RPC. Log to stderr instead.")


async def _write(session: ObjectReceiveStream[SessionMessage], stdin: ByteSendStream) -> None:
    """Write the session's messages to the server's input.

    A broken pipe is not caught, so it ends the session. Otherwise the request would wait for an answer in vain.
    """
    with suppress(anyio.ClosedResourceError):
        async for each in session:
            await stdin.send(each.message.model_dump_json(by_alias=True, exclude_none=True).encode() + b"\n")


def _message_in(line: bytes) -> SessionMessage:
    return SessionMessage(types.JSONRPCMessage.model_validate(read_message(line)))
