"""Replays of one table under one set of settings, each done once."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial

from replay import clock
from replay.client import Client
from replay.evaluation import replay
from replay.figures import Score, score
from replay.loop import Run, Watcher, play
from replay.policies import resolve
from replay.progress import Progress, silently
from replay.settings import usable_only
from replay.tables import Table
from replay.together import Together
from replay.trace import Trace
from replay.transport import InProcess, Settings, Transport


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

    def main(self, policies: Sequence[str], k: int) -> Iterator[tuple[str, Run]]:
        """The replays that the user asked for: paced and traced, if they asked for that too."""
        # A trace is easier to read, and to compare, one policy after another.
        at_once = self.client is not None and self._trace is None
        for group in [policies] if at_once else [[policy] for policy in policies]:
            for policy, run in zip(group, self._play_together(group, k), strict=True):
                self._scores[policy, k, None] = score(self.table.values, run)
                yield policy, run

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

    def _play_together(self, policies: Sequence[str], k: int) -> list[Run]:
        table, together = self._streamed, Together()
        watchers: list[Watcher] = []
        if self._speed:
            table, keep_pace = clock.paced(table, self._speed, together.sleep)
            watchers.append(keep_pace)
        with ExitStack() as stack:
            networks = [stack.enter_context(self._network(table, each, k)) for each in policies]
            shown = self._progress(", ".join(policies), len(policies) * len(table.times))
            watchers += [stack.enter_context(shown), together.check]
            if self._trace:
                watchers.insert(0, self._trace.watcher(*policies))
            return together.run(
                [partial(play, table, each, watchers=watchers) for each in networks]
            )

    def _network(self, table: Table, policy: str, k: int) -> AbstractContextManager[Transport]:
        settings = {"step_seconds": table.step_seconds, **self.settings}
        settings |= {"policy": resolve(policy), "k": k}
        if self.client:
            return self.client.fresh_network(table.locations, settings)
        return nullcontext(InProcess(table.locations, settings))
