"""Policies side by side on one table, each against round robin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from replay import budget
from replay.bootstrap import Difference, Interval, block_steps, compare
from replay.figures import Score, pooled
from replay.loop import Run
from replay.policies import COMPARED_BY_DEFAULT, RANDOM, ROUND_ROBIN
from replay.runner import Runner
from replay.tables import Table
from replay.transport import Settings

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
    measurable: bool
    """Whether the data is long enough to put an interval on the error behind them."""


@dataclass(frozen=True)
class SmallestK:
    """The fewest polls a step that keep each kind of error within a limit."""

    estimates: int | None
    last_values: int | None


@dataclass(frozen=True, eq=False)
class Result:
    policy: str
    score: Score
    run: Run | None
    """Kept only on request, since it is several times the size of the table."""
    seeds: dict[int, Score]
    versus: dict[str, Difference]
    """Each figure against round robin's; empty for round robin itself."""
    savings: Savings
    sweep: dict[int, Score]
    smallest_k: SmallestK | None


@dataclass(frozen=True, eq=False)
class Study:
    table: Table
    k: int
    settings: Settings
    over_http: bool
    results: list[Result]
    round_robin: Result
    round_robin_errors: dict[int, float]
    """The error of its last values at every k that was tried."""
    block_steps: int
    max_error: float | None
    supporting_replays: int

    @property
    def with_round_robin(self) -> list[Result]:
        asked = self.round_robin in self.results
        return self.results if asked else [*self.results, self.round_robin]


def conduct(
    runner: Runner,
    k: int,
    policies: Sequence[str] = COMPARED_BY_DEFAULT,
    *,
    seeds: int = DEFAULT_SEEDS,
    sweep: Sequence[int] = (),
    max_error: float | None = None,
    keep_runs: bool = False,
) -> Study:
    """Replay each policy at `k`, then whatever else the comparison needs."""
    played = runner.main(list(dict.fromkeys(policies)), k)
    runs = {policy: run if keep_runs else None for policy, run in played}
    baseline = runner.supporting(ROUND_ROBIN, k)
    # First, since the savings can reuse these but not the other way round.
    for each in sweep:
        runner.supporting(ROUND_ROBIN, each)
    locations = len(runner.table.locations)
    block = block_steps(len(baseline.tallies["rmse"].sums), locations / k)

    def result_of(policy: str) -> Result:
        by_seed = _by_seed(runner, policy, k, seeds)
        score = pooled(list(by_seed.values()))
        versus = {
            name: compare(tally, baseline.tallies[name], block)
            for name, tally in score.tallies.items()
            if policy != ROUND_ROBIN
        }
        ks = sorted({*sweep, k}) if sweep else []
        return Result(
            policy,
            score,
            runs.get(policy),
            by_seed,
            versus,
            _savings(runner, k, score, block),
            {each: score if each == k else runner.supporting(policy, each) for each in ks},
            None if max_error is None else _smallest_k(runner, policy, max_error),
        )

    results = {policy: result_of(policy) for policy in dict.fromkeys([*runs, ROUND_ROBIN])}
    return Study(
        runner.table,
        k,
        runner.settings,
        runner.client is not None,
        [results[policy] for policy in runs],
        results[ROUND_ROBIN],
        {each: score["rmse"] for each, score in runner.tried(ROUND_ROBIN).items()},
        block,
        max_error,
        runner.supporting_replays,
    )


def _by_seed(runner: Runner, policy: str, k: int, seeds: int) -> dict[int, Score]:
    first = int(runner.settings.get("seed") or 0)
    further = range(first + 1, first + seeds) if policy == RANDOM else ()
    return {
        first: runner.supporting(policy, k),
        **{seed: runner.supporting(policy, k, seed=seed) for seed in further},
    }


def _error(runner: Runner, policy: str, figure: str, k: int) -> float:
    return runner.supporting(policy, k, estimates=figure == "estimate_rmse")[figure]


def _savings(runner: Runner, k: int, score: Score, block: int) -> Savings:
    baseline = runner.supporting(ROUND_ROBIN, k)
    last_value_error = partial(_error, runner, ROUND_ROBIN, "rmse")

    def to_match(error: float) -> float:
        if error == baseline["rmse"]:
            return 1.0
        return budget.matching_k(last_value_error, error, len(runner.table.locations)) / k

    total, estimator = to_match(score["estimate_rmse"]), to_match(baseline["estimate_rmse"])
    error = compare(score.tallies["estimate_rmse"], baseline.tallies["rmse"], block)
    low, high = error.ratio_interval
    interval = (to_match(high * baseline["rmse"]), to_match(low * baseline["rmse"]))
    return Savings(total, interval, estimator, total / estimator, not math.isnan(error.interval[0]))


def _smallest_k(runner: Runner, policy: str, limit: float) -> SmallestK:
    def by(figure: str) -> int | None:
        error_at = partial(_error, runner, policy, figure)
        return budget.smallest_k(error_at, limit, len(runner.table.locations))

    return SmallestK(estimates=by("estimate_rmse"), last_values=by("rmse"))
