"""An installed command, started by a fork server, with the face of asyncio's `Process`."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE
from contextlib import ExitStack


class Forked:
    def __init__(self, fork, stdin, stdout, stderr):
        self.stdin, self.stdout, self.stderr = stdin, stdout, stderr
        self.send_signal, self.terminate, self.kill = fork.send_signal, fork.terminate, fork.kill
        self._fork = fork

    @classmethod
    async def start(cls, forks, command, env, cwd=".", stdout=PIPE):
        with ExitStack() as theirs:

            async def output():
                reading, writing = os.pipe()
                theirs.callback(os.close, writing)
                reader = asyncio.StreamReader()
                protocol = asyncio.StreamReaderProtocol(reader)
                await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(reading, "rb"))
                return reader, writing

            their_in, our_in = os.pipe()
            theirs.callback(os.close, their_in)
            our_out, their_out = await output() if stdout == PIPE else (None, stdout)
            our_err, their_err = await output()
            streams = {"stdin": their_in, "stdout": their_out, "stderr": their_err}
            fork = forks.popen([sys.executable, *command], cwd=cwd, env=env, **streams)
        writer, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, os.fdopen(our_in, "wb"))
        return cls(fork, writer, our_out, our_err)

    @property
    def returncode(self):
        return self._fork.poll()

    async def communicate(self):
        self.stdin.close()
        output = await asyncio.gather(self.stdout.read(), self.stderr.read())
        await self.wait()
        return output

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.01)
        return self.returncode
