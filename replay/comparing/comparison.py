"""Policies side by side, each against round robin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from replay.comparing import search
from replay.playing.policies import RANDOM, ROUND_ROBIN
from replay.playing.runner import Runner
from replay.scoring import Run, Score, pooled
from replay.scoring.bootstrap import Difference, Interval, block_steps, difference
from replay.tables import Table

DEFAULT_SEEDS = 3


@dataclass(frozen=True)
class Savings:
    """How many times more polls round robin's last values need to match a policy's estimates.

    `total` is `estimator` times `schedule`. NaN means that round robin needs less than k = 1.
    """

    total: float
    interval: Interval
    estimator: float
    schedule: float
    error: Difference
    """The estimates' error against that of round robin's last values, at the same k."""


@dataclass(frozen=True, eq=False)
class Result:
    policy: str
    score: Score
    run: Run
    seeds: dict[int, Score]
    versus: dict[str, Difference]
    """Each figure against round robin's; empty for round robin itself."""
    savings: Savings


class Comparison:
    """The results for one quantity. Each question runs the replays that it still needs."""

    def __init__(
        self,
        runner: Runner,
        quantity: int = 0,
        *,
        seeds: int = DEFAULT_SEEDS,
        sweep: Sequence[int] = (),
        max_error: float | None = None,
    ) -> None:
        self.runner, self.scenario, self.k = runner, runner.scenario, runner.k
        self.table: Table = runner.scenario.tables[quantity]
        self.thresholds = runner.scenario.thresholds[quantity]
        self.max_error = max_error
        self._quantity = quantity
        names = list(dict.fromkeys([*runner.policies, ROUND_ROBIN]))
        self._seeds = {name: self._by_seed(name, seeds) for name in names}
        # First, since the savings can reuse these replays but not the other way round.
        for k in sweep:
            self.score(ROUND_ROBIN, k)
        scored_steps = len(self.score(ROUND_ROBIN, self.k).tallies["rmse"].sums)
        self.block_steps = block_steps(scored_steps, len(self.table.locations) / self.k)
        self.results = {name: self._result(name) for name in names}
        """Those asked for, in that order, and round robin."""
        self.round_robin = self.results[ROUND_ROBIN]

        self.smallest_k: dict[str, dict[str, int | None]] = {}
        """By policy, the fewest polls that keep `estimates` or `last_values` within the limit."""
        if max_error is not None:
            self.smallest_k = {name: self._smallest_k(name, max_error) for name in names}
        ks = set(sweep)
        if found := [each["estimates"] for each in self.smallest_k.values() if each["estimates"]]:
            # The next k shows whether the smallest was only lucky.
            ks |= {min(found), min(min(found) + 1, self.scenario.max_k)}
        ks = ks | {self.k} if ks else ks
        self.sweep = {k: {name: self.score(name, k) for name in names} for k in sorted(ks)}

    def score(self, name: str, k: int, *, estimates: bool = True) -> Score:
        if k == self.k:
            return pooled(list(self._seeds[name].values()))
        return self.runner.scores(name, k, estimates=estimates)[self._quantity]

    def errors(self, name: str, figure: str) -> dict[int, float]:
        """A policy's error at every k for which some question has measured it."""
        errors = {k: self.score(name, k, estimates=False)[figure] for k in self.runner.tried(name)}
        return {k: error for k, error in errors.items() if not math.isnan(error)}

    def _error(self, name: str, figure: str, k: int) -> float:
        return self.score(name, k, estimates=figure == "estimate_rmse")[figure]

    def _by_seed(self, name: str, seeds: int) -> dict[int, Score]:
        first = int(self.scenario.settings.get("seed") or 0)
        by_seed = {first: self.runner.scores(name, self.k)}
        for seed in range(first + 1, first + seeds) if name == RANDOM else ():
            by_seed[seed] = self.runner.scores(name, self.k, seed=seed)
        return {seed: scores[self._quantity] for seed, scores in by_seed.items()}

    def _result(self, name: str) -> Result:
        score, baseline = self.score(name, self.k), self.score(ROUND_ROBIN, self.k)
        versus = {
            figure: difference(tally, baseline.tallies[figure], self.block_steps)
            for figure, tally in score.tallies.items()
            if name != ROUND_ROBIN
        }
        run = self.runner.runs[name][self._quantity]
        return Result(name, score, run, self._seeds[name], versus, self._savings(score, baseline))

    def _savings(self, score: Score, baseline: Score) -> Savings:
        def to_match(error: float) -> float:
            if error == baseline["rmse"]:
                return 1.0
            last_value_error = partial(self._error, ROUND_ROBIN, "rmse")
            return search.matching_k(last_value_error, error, self.scenario.max_k) / self.k

        total, estimator = to_match(score["estimate_rmse"]), to_match(baseline["estimate_rmse"])
        ours, theirs = score.tallies["estimate_rmse"], baseline.tallies["rmse"]
        error = difference(ours, theirs, self.block_steps)
        low, high = error.ratio_interval
        interval = (to_match(high * baseline["rmse"]), to_match(low * baseline["rmse"]))
        return Savings(total, interval, estimator, total / estimator, error)

    def _smallest_k(self, name: str, limit: float) -> dict[str, int | None]:
        return {
            kind: search.smallest_k(partial(self._error, name, figure), limit, self.scenario.max_k)
            for kind, figure in {"estimates": "estimate_rmse", "last_values": "rmse"}.items()
        }


def compare_quantities(
    runner: Runner,
    seeds: int = DEFAULT_SEEDS,
    sweep: Sequence[int] = (),
    max_error: float | None = None,
) -> list[Comparison]:
    """A comparison for each quantity. `max_error` is in the units of the first."""
    return [
        Comparison(runner, place, seeds=seeds, sweep=sweep, max_error=None if place else max_error)
        for place in range(len(runner.scenario.tables))
    ]
