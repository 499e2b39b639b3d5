"""The network between a replica and the embedded Postgres, which can be slow, or go silent and close nothing."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

from psycopg.conninfo import conninfo_to_dict, make_conninfo


class Relay:
    def __init__(self, url, delay=0):
        behind = conninfo_to_dict(url)
        self._postgres = f"{behind['host']}/.s.PGSQL.{behind.get('port', 5432)}"
        self._delay = delay  # seconds, added to each round trip
        self._flowing = threading.Event()
        self._flowing.set()
        self._door = socket.create_server(("127.0.0.1", 0))
        self.url = make_conninfo(url, host="127.0.0.1", port=self._door.getsockname()[1])

    def __enter__(self):
        threading.Thread(target=self.serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        with self._door, suppress(OSError):
            self._door.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def silent(self):
        """What is sent meanwhile arrives afterwards."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def serve(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._door.accept()[0],), daemon=True).start()

    def _join(self, client):
        with client, socket.socket(socket.AF_UNIX) as server, suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(self._postgres)
            answers = threading.Thread(target=self._carry, args=(server, client, 0), daemon=True)
            answers.start()
            self._carry(client, server, self._delay)
            answers.join()

    def _carry(self, source, target, delay):
        with suppress(OSError):
            while data := source.recv(2**20):
                self._flowing.wait()
                if delay:
                    time.sleep(delay)
                target.sendall(data)
        self._flowing.wait()
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
