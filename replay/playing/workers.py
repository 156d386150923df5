"""Run replays in parallel, in a pool of worker processes."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future
from multiprocessing import resource_tracker
from typing import Any, Self, TypeVar

# Unlike multiprocessing, loky never runs the main script again, and it can send a class that was
# defined in a notebook.
import loky
import psutil

from replay.errors import ReplayError
from replay.interrupts import uninterrupted
from replay.progress import Bar, no_bar
from replay.tables import Table
from replay.wording import option

Result = TypeVar("Result")
Task = Callable[[Iterable[int]], Result]
"""A function that plays the steps that it is given, and returns its result."""

# A comparison seldom has more than this many replays to play at once.
MOST_WORKERS = 8
# A worker's memory: a fixed amount, plus an amount for each cell (step and location) of each table.
WORKER_BYTES, CELL_BYTES = 200_000_000, 500
# A record with fewer cells than this is replayed without workers, since starting them would take
# about as long as the replay.
FEWEST_CELLS = 2_000
SECONDS_BETWEEN_COUNTS = 0.2

_counts: Any = None
"""In a worker process, the queue on which it reports its progress, as counts of steps played."""


def choose_jobs(tables: Sequence[Table], asked: int | None) -> int:
    """How many replays to play at once: the number asked for, or as the cores and memory allow."""
    if asked is not None:
        if asked < 1:
            raise ReplayError("jobs must be 1 or more")
        return asked
    cells = sum(table.values.size for table in tables)
    # A worker of the user's own multiprocessing pool is not allowed to start processes.
    if cells < FEWEST_CELLS or multiprocessing.current_process().daemon:
        return 1
    fit = psutil.virtual_memory().available // (WORKER_BYTES + CELL_BYTES * cells)
    return max(1, min(int(loky.cpu_count()), fit, MOST_WORKERS))


def succeeded(future: Future[Any]) -> bool:
    """Whether a task has finished without an error.

    Callers treat a failed task as unfinished, so they call `Workers.wait`, which raises its error.
    """
    return future.done() and not future.exception()


class Workers:
    """Runs tasks in the order given, and shows their combined progress on one bar.

    With one job there is no pool, and the tasks run in this process during `wait`. Leaving the
    `with` block ends any task that is still running.
    """

    def __init__(self, jobs: int = 1, bar: Bar = no_bar) -> None:
        self._bar, self._done, self._total = bar, 0, 0
        self._queued: deque[tuple[Future[Any], Task[Any], range]] = deque()
        self._running: set[Future[Any]] = set()
        self._pool = self._counts = None
        self._other_threads = set(threading.enumerate())
        if jobs > 1:
            # Start the resource tracker now. If it started with the first worker, it would unblock
            # the SIGINT that `start` blocks.
            resource_tracker.ensure_running()
            self._counts = loky.backend.get_context().SimpleQueue()
            self._pool = loky.ProcessPoolExecutor(
                jobs, initializer=_start_worker, initargs=(self._counts, os.getpid())
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            with uninterrupted:
                self._pool.shutdown(kill_workers=True)
                # loky does not wait for this thread, which releases the pool's locks as it ends.
                # If Python exits half way through that, the user gets a warning about a leak.
                for thread in set(threading.enumerate()) - self._other_threads:
                    if thread.name == "QueueFeederThread":
                        thread.join(timeout=2)

    def start(self, task: Task[Result], steps: range) -> Future[Result]:
        self._total += len(steps)
        if not self._pool:
            future: Future[Result] = Future()
            self._queued.append((future, task, steps))
            return future
        # Block SIGINT while submitting, since new workers inherit the signal mask. Ctrl-C then
        # reaches only this process, which ends the workers itself.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with uninterrupted:
                future = self._pool.submit(_work, task, steps)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._running.add(future)
        return future

    def wait(self) -> None:
        """Wait until one more task has finished. If it failed, raise its error."""
        if self._queued:
            future, task, steps = self._queued.popleft()
            future.set_result(task(_counted(steps, self._advance)))
            return
        finished: set[Future[Any]] = set()
        while self._running and not finished:
            finished, self._running = futures.wait(
                self._running, SECONDS_BETWEEN_COUNTS, futures.FIRST_COMPLETED
            )
            self._advance(0)
        try:
            for future in finished:
                future.result()
        except loky.BrokenProcessPool as error:
            raise ReplayError(
                "a worker stopped, perhaps for want of memory; play one replay at a time with "
                f"{option('jobs', 1)}"
            ) from error
        except pickle.PicklingError as error:
            raise ReplayError(
                "your policy cannot be copied to another process; keep it in this one with "
                f"{option('jobs', 1)}"
            ) from error

    def results(self, wanted: Sequence[Future[Result]]) -> list[Result]:
        """Wait for these tasks. Others may still be running afterwards."""
        while not all(map(succeeded, wanted)):
            self.wait()
        return [future.result() for future in wanted]

    def here(self, steps: range, replays: int) -> Iterator[int]:
        """Iterate over `steps` for replays that the caller plays itself, updating the bar.

        `replays` is how many are played together, so each step counts that many times.
        """
        self._total += replays * len(steps)
        self._advance(0)
        return _counted(steps, lambda count: self._advance(replays * count))

    def _advance(self, steps: int) -> None:
        self._done += steps
        while self._counts and not self._counts.empty():
            self._done += self._counts.get()
        self._bar(self._done, self._total)


def _counted(steps: range, tell: Callable[[int], None]) -> Iterator[int]:
    """Yield the steps, and periodically call `tell` with the number played since the last call."""
    untold, told_at = 0, time.monotonic()
    for step in steps:
        yield step
        untold += 1
        if step == steps[-1] or time.monotonic() - told_at > SECONDS_BETWEEN_COUNTS:
            tell(untold)
            untold, told_at = 0, time.monotonic()


def _start_worker(counts: Any, parent: int) -> None:
    global _counts
    _counts = counts
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()


def _exit_with(parent: int) -> None:
    """Exit this worker when its parent process has gone.

    A parent that is killed outright, as a notebook's kernel may be, cannot end its workers itself.
    """
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _work(task: Task[Result], steps: range) -> Result:
    return task(_counted(steps, _counts.put))
