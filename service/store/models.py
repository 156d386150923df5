"""Runs the field model where it holds up no write, and shares what it learns through Redis."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from scheduler import Parameters, Training
from service import work
from service.redis import StoreUnavailable
from service.store import scripts
from service.store.journal import Journal

Result = TypeVar("Result")


class Models:
    """One worker's. Learning has a thread, and so has prediction, which need not wait for it."""

    def __init__(self) -> None:
        self._learning = ThreadPoolExecutor(1, "learning")
        self._predicting = ThreadPoolExecutor(1, "predicting")
        self._running: dict[Training, asyncio.Task[Parameters]] = {}

    async def learned(self, journal: Journal, quantity: str, training: Training) -> Parameters:
        """The training's result: from this worker, from another, or by running it."""
        if training.parameters is not None:
            return training.parameters
        if training not in self._running:
            task = asyncio.create_task(self._fetch_or_learn(journal, quantity, training))
            self._running[training] = task
            task.add_done_callback(lambda _: self._running.pop(training))
        return await asyncio.shield(self._running[training])

    async def predict(self, cells: int, question: Callable[[], Result]) -> Result:
        """Asks a model that has been learned about this many locations and times."""
        if cells * work.ITEMS_PER_ESTIMATE <= work.LIGHT_ITEMS:
            return question()
        return await asyncio.get_running_loop().run_in_executor(self._predicting, question)

    async def each_of(self, results: Iterator[Result]) -> AsyncIterator[Result]:
        """Works them out one at a time, so that a long job takes turns with other questions."""
        loop = asyncio.get_running_loop()
        while result := await loop.run_in_executor(self._predicting, next, results, None):
            yield result

    def close(self) -> None:
        """Starts no more work."""
        for threads in self._learning, self._predicting:
            threads.shutdown(wait=False, cancel_futures=True)

    async def _fetch_or_learn(self, journal: Journal, quantity: str, job: Training) -> Parameters:
        key, loop = job.key.encode(), asyncio.get_running_loop()
        stored = await journal.link.command("HGET", journal.keys.models, quantity) or b""
        if stored.startswith(key):
            packed = stored.removeprefix(key)
        else:
            packed = await loop.run_in_executor(self._learning, lambda: job.learn().to_bytes())
            # Another processor may round differently, so the first result to be stored counts.
            with contextlib.suppress(StoreUnavailable):
                _, packed = await journal.run(scripts.SAVE_MODEL, quantity, key, packed)
        job.parameters = await self.predict(
            len(packed) // 100, lambda: Parameters.from_bytes(packed)
        )
        return job.parameters
