"""Handle Ctrl-C and termination signals, deferring them during work that must not be cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# This many stop signals interrupt even an `uninterrupted` block. Someone who keeps pressing Ctrl-C
# would rather skip the clean-up than wait for a hung service.
SIGNALS_TO_FORCE = 3


class Interrupted(BaseException):
    """A stop signal arrived."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


class _Guard(threading.local):
    """`with uninterrupted:` finishes its block before a stop signal takes effect."""

    def __init__(self) -> None:
        self.depth = 0
        self.held: list[int] = []

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if self.held and not self.depth:
            self._stop()

    def receive(self, signal_number: int, _: FrameType | None) -> None:
        self.held.append(signal_number)
        if not self.depth or len(self.held) >= SIGNALS_TO_FORCE:
            self._stop()

    def _stop(self) -> None:
        first = self.held[0]
        self.held.clear()
        raise Interrupted(first)


uninterrupted = _Guard()


@contextmanager
def stop_signals_raise() -> Iterator[None]:
    """Within this block, stop signals raise `Interrupted`, so that every `finally` clause runs."""
    # An ignored signal stays ignored: that is how nohup works.
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, uninterrupted.receive) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
