"""A fork server: it imports the libraries once, and starts each Python program as a fork of itself.

A fork is a real process, with its own environment, folder and streams, that starts in milliseconds instead of seconds.
It is killed when the process that asked for it ends.
"""

import faulthandler
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


class ForkServer:
    def __init__(self, address):
        self.address = address

    @contextmanager
    def running(self, *modules):
        """It imports the modules when it is first asked for a fork, so an unused server costs nothing."""
        with socket.create_server(self.address, family=socket.AF_UNIX) as listener:
            command = [sys.executable, "-P", __file__, "serve", str(listener.fileno()), *modules]
            env = {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
            server = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True
            )
        with server:  # which ends when its stdin closes
            yield

    def popen(self, command, **options):
        """Like `subprocess.Popen`, for `python FILE …` and `python -m MODULE …`."""
        return Fork(self.address, command[1:], **options)

    @property
    def python(self):
        """A command to give in place of `python`. It passes its streams to a fork, and ends when that does."""
        return [sys.executable, "-I", "-S", __file__, "relay", self.address]

    def stdio_server(self, script, folder, **env):
        """An MCP server's entry in agent.yaml."""
        command, *arguments = self.python
        return {"command": command, "args": [*arguments, script], "cwd": str(folder), "env": env}

    def pid_behind(self, relay_pid):
        return int(Path(f"{self.address}.{relay_pid}").read_text())


class Fork:
    def __init__(self, address, arguments, cwd=".", env=os.environ, stdin=0, stdout=1, stderr=2):
        self.returncode = None
        self._line = socket.socket(socket.AF_UNIX)
        self._line.connect(address)
        with Path(os.devnull).open() as nothing:
            streams = [nothing if stdin == subprocess.DEVNULL else stdin, stdout, stderr]
            socket.send_fds(self._line, [b"."], [each if isinstance(each, int) else each.fileno() for each in streams])
        request = [list(map(str, arguments)), os.path.realpath(cwd), dict(env)]
        self._line.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._read_number()

    def poll(self):
        if self.returncode is None and select.select([self._line], [], [], 0)[0]:
            self.wait()
        return self.returncode

    def wait(self):
        if self.returncode is None:
            with self._line:
                self.returncode = self._read_number()
        return self.returncode

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _read_number(self):
        if not (number := self._line.recv(4, socket.MSG_WAITALL)):
            raise ConnectionError("The fork server has ended. Its error is on stderr.")
        return int.from_bytes(number, signed=True)


def serve(listener, modules):
    """Returns only in a fork, with the arguments of the program that it is to run."""
    gc.disable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for module in modules:
            importlib.import_module(module)
        gc.freeze()
        with listener.accept()[0] as line:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return start(line)
    os._exit(0)


def start(line):
    """Forks once more, so that the program has a parent to report how it ended."""
    _, streams, _, _ = socket.recv_fds(line, 1, 3)
    with line.makefile() as request:
        arguments, folder, environment = json.loads(request.readline())
    with ExitStack() as received:
        for stream in streams:
            received.callback(os.close, stream)
        if not (pid := os.fork()):
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
    if pid:
        watch(pid, line)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, buffering=1, encoding="utf-8", closefd=False) for number, mode in enumerate("rww")
    )
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    if "PYTHONFAULTHANDLER" in environment:
        faulthandler.enable()
    gc.enable()
    return arguments


def watch(pid, line):
    def kill_when_abandoned():
        with suppress(OSError):
            line.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    try:
        threading.Thread(target=kill_when_abandoned).start()
        line.sendall(pid.to_bytes(4))
        line.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
    finally:
        os._exit(0)


if __name__ == "__main__":
    role, where, *rest = sys.argv[1:]
    if role == "relay":
        fork = Fork(where, rest)
        Path(f"{where}.{os.getpid()}").write_text(str(fork.pid))
        signal.signal(signal.SIGINT, lambda number, _: os.kill(fork.pid, number))  # Ctrl-C lets it clean up
        sys.exit(fork.wait())
    sys.argv = serve(socket.socket(fileno=int(where)), rest)
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__")
    elif "-c" in sys.argv[:2]:  # after -u, from pytest-xdist
        exec(sys.argv[-1])
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
