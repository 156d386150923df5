"""Learns the field model's parameters in the background, and shares them through Redis."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping

from scheduler import Parameters, Training
from service import work
from service.errors import Refusal
from service.redis import StoreUnavailable
from service.store import scripts
from service.store.journal import Journal

log = logging.getLogger(__name__)

_THREADS = 2


class Models:
    """Trains one worker's field models, in separate threads so that no other work is held up."""

    def __init__(self) -> None:
        self._turns = work.Turns(_THREADS, "learning")
        self._background: dict[str, asyncio.Task[None]] = {}

    async def learned(self, journal: Journal, quantity: str, training: Training) -> Parameters:
        """The training's parameters. It runs the training only if no worker has the result yet."""
        return training.parameters or await self._turns.take(
            journal.name, lambda: self._fetch_or_learn(journal, quantity, training)
        )

    async def learn_unshared(self, network: str, training: Training) -> None:
        """Runs a training for a past time. Redis keeps only the newest result, so not this one."""

        def learn() -> None:
            training.parameters = training.parameters or training.learn()

        if training.parameters is None:
            await self._turns.take(network, lambda: self._turns.in_thread(learn))

    async def latest(
        self, journal: Journal, trainings: Mapping[str, Training]
    ) -> dict[str, Parameters]:
        """The last parameters that any worker stored for each quantity, even if out of date."""
        stored = await journal.link.command("HMGET", journal.keys.models, *trainings)
        found = {}
        for (quantity, training), entry in zip(trainings.items(), stored, strict=True):
            key = training.key.encode()
            version = key[: key.index(b"-") + 1]
            if training.parameters is None and entry and entry.startswith(version):
                found[quantity] = await _unpack(entry[len(key) :])
                if entry.startswith(key):
                    training.parameters = training.parameters or found[quantity]
        return found

    def learn_later(self, journal: Journal, trainings: Mapping[str, Training]) -> None:
        """Runs the trainings in the background, unless this network has some running already."""
        if journal.name not in self._background:
            self._background[journal.name] = asyncio.create_task(self._catch_up(journal, trainings))

    def close(self) -> None:
        """Cancels the background trainings, and starts no more."""
        for task in self._background.values():
            task.cancel()
        self._turns.close()

    async def _catch_up(self, journal: Journal, trainings: Mapping[str, Training]) -> None:
        try:
            for quantity, training in trainings.items():
                await self.learned(journal, quantity, training)
        except (StoreUnavailable, Refusal) as error:
            log.warning("learning was put off: %s", error)
        except Exception:
            log.exception("learning failed")
        finally:
            del self._background[journal.name]

    async def _fetch_or_learn(self, journal: Journal, quantity: str, job: Training) -> Parameters:
        if job.parameters is not None:  # it was learned while this waited for its turn
            return job.parameters
        key = job.key.encode()
        stored = await journal.link.command("HGET", journal.keys.models, quantity) or b""
        if stored.startswith(key):
            packed = stored.removeprefix(key)
        else:
            packed = await self._turns.in_thread(lambda: job.learn().to_bytes())
            # Processors may round differently, so all workers use the first result that is stored.
            with contextlib.suppress(StoreUnavailable):
                _, packed = await journal.run(scripts.SAVE_MODEL, quantity, key, packed)
        job.parameters = await _unpack(packed)
        return job.parameters


async def _unpack(packed: bytes) -> Parameters:
    return await work.offload(work.items_in(packed), Parameters.from_bytes, packed)
