"""Child processes that a test can stall, kill and start again."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
_given_ports = set()


def free_port():
    """A loopback port that is free now, and that this run has not handed out before.

    It lies below those of outgoing connections, which could take it while its server restarts.
    """
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given_ports:
                _given_ports.add(port)
                return port


def wait_until(condition, *, seconds=60.0, ignoring=()):
    """Poll until `condition()` is truthy, and return that value."""
    give_up = time.monotonic() + seconds
    while True:
        try:
            if last := condition():
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > give_up:
            raise TimeoutError(f"{condition.__qualname__} still gave {last!r} after {seconds} s")
        time.sleep(0.02)


def children_of(pid):
    """The id and the command line of each child of a process."""
    listing = subprocess.check_output(["ps", "-Awwo", "ppid=,pid=,args="], text=True)
    rows = (line.split(maxsplit=2) for line in listing.splitlines())
    return {int(child): command for parent, child, command in rows if int(parent) == pid}


class Process:
    """A command in a process group of its own, whose output goes to a file."""

    def __init__(self, command, log_path, **popen_options):
        self.command = [str(word) for word in command]
        self.log_path = Path(log_path)
        self.popen_options = popen_options
        self.popen = None

    def is_ready(self):
        return True

    @property
    def pid(self):
        return self.popen.pid

    @property
    def output(self):
        return self.log_path.read_text(errors="replace")

    def spawn(self):
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.popen_options,
            )
        return self

    def wait_until_ready(self):
        def ready():
            assert self.popen.poll() is None, f"{self.command[0]} exited:\n{self.output}"
            return self.is_ready()

        try:
            wait_until(ready)
        except BaseException:
            self.kill()
            raise
        return self

    def start(self):
        return self.spawn().wait_until_ready()

    def signal_group(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        """SIGKILL the whole group."""
        if self.popen is not None:
            self.signal_group(signal.SIGKILL)
            self.popen.wait()

    def stop(self):
        """SIGTERM the leader, as a supervisor would, and return its exit code."""
        self.popen.terminate()
        try:
            return self.popen.wait(60)
        finally:
            self.kill()

    @contextlib.contextmanager
    def stalled(self):
        self.signal_group(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_group(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
