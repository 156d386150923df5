"""Replays of one table under one set of settings, each done once."""

import time
from contextlib import nullcontext

from replay import clock
from replay.client import Client
from replay.evaluation import replay
from replay.figures import Score, score
from replay.loop import Run, Watcher, play
from replay.policies import resolve
from replay.progress import Progress, silently
from replay.settings import usable_only
from replay.tables import Table
from replay.trace import Trace
from replay.transport import InProcess, Settings


class Runner:
    """The main replays go through `client` if there is one; the supporting ones never do."""

    def __init__(
        self,
        table: Table,
        settings: Settings | None = None,
        client: Client | None = None,
        *,
        speed: float | None = None,
        trace: Trace | None = None,
        progress: Progress = silently,
    ) -> None:
        self.settings = dict(settings or {})
        self.table = usable_only(table, self.settings)
        self.client = client
        self.supporting_replays = 0
        self._streamed = clock.in_the_past(self.table, time.time())
        self._speed = speed
        self._trace = trace
        self._progress = progress
        self._scores: dict[tuple[str, int, int | None], Score] = {}

    def main(self, policy: str, k: int, keep: bool) -> Run | None:
        """A replay that the user asked for: paced and traced, if they asked for that too."""
        table = self._streamed
        watchers: list[Watcher] = [self._trace.watcher(policy)] if self._trace else []
        if self._speed:
            table, keep_pace = clock.paced(table, self._speed)
            watchers.append(keep_pace)
        settings = {"step_seconds": table.step_seconds, **self.settings}
        settings |= {"policy": resolve(policy), "k": k}
        opened = (
            self.client.fresh_network(table.locations, settings)
            if self.client
            else nullcontext(InProcess(table.locations, settings))
        )
        with opened as network, self._progress(policy, len(table.times)) as advance:
            run = play(table, network, watchers=[advance, *watchers])
        self._scores[policy, k, None] = score(table.values, run)
        return run if keep else None

    def supporting(
        self, policy: str, k: int, *, estimates: bool = True, seed: int | None = None
    ) -> Score:
        """The score at another k or seed, replayed in-process unless it is known already."""
        known = self._scores.get((policy, k, seed))
        if known is None or (estimates and "estimate_rmse" not in known.tallies):
            table = self._streamed
            settings = self.settings if seed is None else {**self.settings, "seed": seed}
            name = f"{policy}, " + (f"k = {k}" if seed is None else f"seed {seed}")
            with self._progress(f"{name}, in-process", len(table.times)) as advance:
                run = replay(
                    table, resolve(policy), k, estimates=estimates, watchers=[advance], **settings
                )
            known = self._scores[policy, k, seed] = score(table.values, run)
            self.supporting_replays += 1
        return known

    def tried(self, policy: str) -> dict[int, Score]:
        """A policy's score at every k so far, in order."""
        ks = sorted(k for name, k, seed in self._scores if name == policy and seed is None)
        return {k: self._scores[policy, k, None] for k in ks}
