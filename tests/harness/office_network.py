"""A company's network, on loopback: a private CA, TLS in front of each plain server, and a proxy with a password."""

import asyncio
import base64
import ssl
from contextlib import closing, suppress
from urllib.parse import urlsplit

import trustme

PROXY_PASSWORD = "made-up-proxy-password"


class OfficeNetwork:
    def __init__(self):
        self.ca = trustme.CA()
        self.tunnels = []  # the port of each connection that went through the proxy
        self.connections = []  # and of each that reached a server, by whichever way
        self._servers = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ca.issue_cert("127.0.0.1", "localhost").configure_cert(self._tls)

    async def __aenter__(self):
        self.proxy = f"me:{PROXY_PASSWORD}@127.0.0.1:{await self._listen(self._tunnel)}"
        return self

    async def __aexit__(self, *_):
        for server in self._servers:
            server.close()

    async def secured(self, url, host="127.0.0.1"):
        """The same address behind TLS, on a port of its own: https for http, smtps for smtp."""
        plain = urlsplit(url)

        async def forward(reader, writer):
            self.connections.append(port)
            await _join(reader, writer, plain.port)

        port = await self._listen(forward, self._tls)
        return plain._replace(scheme=f"{plain.scheme}s", netloc=f"{host}:{port}").geturl()

    def way_to(self, url):
        port = urlsplit(url).port
        assert port in self.connections, f"Nothing reached {url}"
        tunnels = self.tunnels.count(port)
        return "proxy" if tunnels >= self.connections.count(port) else "both" if tunnels else "direct"

    async def _listen(self, serve, tls=None):
        self._servers.append(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls))
        return self._servers[-1].sockets[0].getsockname()[1]

    async def _tunnel(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"CONNECT") or base64.b64encode(f"me:{PROXY_PASSWORD}".encode()) not in head:
            writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        self.tunnels.append(port := int(head.split()[1].rpartition(b":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await _join(reader, writer, port)


async def _join(reader, writer, port):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
