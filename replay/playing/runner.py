"""Replays of one scenario, each done once."""

import copy
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, TextIO

from replay.networks.client import Client
from replay.networks.transport import Array, InProcess
from replay.playing.loop import Gateway, play, play_in_process
from replay.playing.policies import ROUND_ROBIN, label, resolve
from replay.playing.scenario import Scenario
from replay.playing.trace import Trace
from replay.progress import Progress, no_progress
from replay.scoring import Run, Score
from scheduler import Policy


class Runner:
    """Plays the main replays at once, then the supporting ones on demand and in-process."""

    def __init__(
        self,
        scenario: Scenario,
        policies: Mapping[str, str | Policy],
        k: int,
        *,
        client: Client | None = None,
        speed: float | None = None,
        trace: TextIO | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.scenario, self.policies, self.k = scenario, policies, k
        self.over_http = client is not None
        self._progress = progress
        self.runs = self._play_main(client, speed, trace)
        """At the main k: by policy, a run for each quantity."""
        self._scores: dict[tuple[str, int, int | None], list[Score]] = {
            (name, k, None): scenario.score(runs) for name, runs in self.runs.items()
        }

    def scores(
        self, name: str, k: int, *, estimates: bool = True, seed: int | None = None
    ) -> list[Score]:
        """A score for each quantity, from a new replay unless they are known already."""
        known = self._scores.get((name, k, seed))
        if known and ("estimate_rmse" in known[0].tallies or not estimates):
            return known
        scenario = self.scenario.for_policy(name)
        settings = self._settings(scenario, name, k) | ({} if seed is None else {"seed": seed})
        work = f"{label(name)}, " + (f"k = {k}" if seed is None else f"seed {seed}")
        steps = self._progress(scenario.steps, f"{work}, in-process")
        runs = play_in_process(scenario, settings, steps, estimates=estimates, series=k == self.k)
        if k == self.k:
            self.runs.setdefault(name, runs)
        self._scores[name, k, seed] = scenario.score(runs)
        return self._scores[name, k, seed]

    def tried(self, name: str) -> dict[int, list[Score]]:
        """A policy's scores at every k so far, in order."""
        ks = sorted(k for policy, k, seed in self._scores if policy == name and seed is None)
        return {k: self._scores[name, k, None] for k in ks}

    def _play_main(
        self, client: Client | None, speed: float | None, trace: TextIO | None
    ) -> dict[str, list[Run]]:
        scenario = self.scenario.starting_now(speed) if speed else self.scenario
        with ExitStack() as stack:
            gateways = {}
            for name in self.policies:
                given = scenario.locations(), self._settings(scenario, name, self.k)
                network = (
                    stack.enter_context(client.fresh_network(*given))
                    if client
                    else InProcess(*given)
                )
                gateways[name] = Gateway(scenario.for_policy(name), network)
            steps = self._progress(scenario.steps, ", ".join(map(label, gateways)))
            on_step = Trace(trace, scenario.tables, list(gateways)).write if trace else None
            play(
                list(gateways.values()),
                _on_time(steps, scenario.times) if speed else steps,
                on_step,
            )
            return {name: gateway.runs() for name, gateway in gateways.items()}

    def _settings(self, scenario: Scenario, name: str, k: int) -> dict[str, Any]:
        policy = self.policies.get(name, ROUND_ROBIN)
        # An instance must not bring what it learned to the next replay.
        fresh = resolve(policy) if isinstance(policy, str) else copy.deepcopy(policy)
        return scenario.network_settings(fresh, k)


def _on_time(steps: Iterable[int], times: Array) -> Iterator[int]:
    for step in steps:
        time.sleep(max(0.0, times[step] - time.time()))
        yield step
