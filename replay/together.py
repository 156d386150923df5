"""Several replays at once, so that one is served while another waits."""

import threading
from collections.abc import Callable, Sequence
from concurrent import futures

from replay.interrupts import uninterrupted
from replay.loop import Run


class _Abandoned(Exception):
    """Another replay failed, or a stop signal came."""


class Together:
    """Runs replays in threads. Each must have `check` as a watcher, and wait through `sleep`."""

    def __init__(self) -> None:
        self._over = threading.Event()

    def check(self, *_: object) -> None:
        if self._over.is_set():
            raise _Abandoned

    def sleep(self, seconds: float) -> None:
        self._over.wait(min(seconds, threading.TIMEOUT_MAX))

    def run(self, replays: Sequence[Callable[[], Run]]) -> list[Run]:
        """However this ends, no request is still under way by then."""
        if len(replays) == 1:
            return [replays[0]()]
        pool = futures.ThreadPoolExecutor(len(replays))
        try:
            started = [pool.submit(replay) for replay in replays]
            for finished in futures.as_completed(started):
                finished.result()
            return [each.result() for each in started]
        finally:
            with uninterrupted:
                self._over.set()
                pool.shutdown()
