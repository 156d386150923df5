"""Times a piece of work."""

import time
from collections.abc import Callable

import psutil


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def cpu_seconds(work: Callable[[], object], pid: int | None = None) -> float:
    """The CPU time that this process, or the one named, uses while the work is done."""
    return seconds(work, time.process_time if pid is None else lambda: cpu_clock(pid))


def cpu_clock(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system
