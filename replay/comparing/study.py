"""Play the replays that a comparison needs, and gather their figures into one `Results`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from replay.comparing import search
from replay.comparing.choice import best_policy, best_watchers
from replay.comparing.deadband import deadband_rows
from replay.comparing.results import Results, Row
from replay.comparing.savings import poll_savings
from replay.comparing.warnings import warning_rows
from replay.networks.remote import ReplayClient
from replay.playing.loop import Detail, Played
from replay.playing.policies import RANDOM, ROUND_ROBIN
from replay.playing.replays import ReplayKey, Replays
from replay.playing.scenario import Scenario
from replay.playing.workers import Workers, choose_jobs
from replay.progress import Bar, no_bar
from replay.scoring import Score, pooled
from replay.scoring.bootstrap import block_steps, difference
from scheduler import Policy

DEFAULT_SEEDS = 3
# `sweep_best` skips any k that is this many times larger or smaller than the main one.
NEAR_FACTOR = 4
ON_LAST_VALUES = {
    "estimate_rmse": "rmse",
    "spell_errors": "last_value_spell_errors",
    "spells_missed": "last_value_spells_missed",
    "alarm_error": "last_value_alarm_error",
}
"""Maps each figure that scores the estimates to the matching figure for last values."""
ERRORS = {*ON_LAST_VALUES, *ON_LAST_VALUES.values(), "series_rmse", "warning_error"}
"""The figures for which lower is better."""


def study(
    scenario: Scenario,
    policies: Mapping[str, str | Policy],
    k: int | None = None,
    *,
    seeds: int = DEFAULT_SEEDS,
    sweep: Sequence[int] = (),
    sweep_best: Sequence[int] = (),
    max_error: float | None = None,
    client: ReplayClient | None = None,
    speed: float | None = None,
    trace: bool = False,
    jobs: int | None = None,
    bar: Bar = no_bar,
) -> Results:
    """Compare the policies with round robin, at k or at the smallest k that meets `max_error`.

    Parameters
    ----------
    sweep
        More values of k at which to play every policy.
    sweep_best
        More values of k at which to play only the best policy and round robin. Values far from
        the main k are skipped.
    client, speed
        Where and how fast to play the policies at the main k: on the service that `client` is
        connected to, and paced at `speed` times real time. Either may be None.
    jobs
        How many replays to play at once. No figure depends on it.
    """
    asked, stand_ins = list(policies), scenario.stand_ins(policies)
    policies = {name: policy for name, policy in policies.items() if name not in stand_ins}
    names = list(dict.fromkeys([*policies, ROUND_ROBIN]))
    seeds = seeds if RANDOM in names and not scenario.on_change else 1
    with Workers(choose_jobs(scenario.tables, jobs), bar) as workers:
        replays = Replays(scenario, policies, workers)
        smallest = {} if max_error is None else _smallest_ks(replays, names, max_error)
        if enough := _advisable_k(smallest):
            sweep = [*sweep, scenario.choose_k(k)] if k else sweep
            k = enough
            # If the next k misses the target, the smallest may have met it only by luck.
            sweep_best = [*sweep_best, scenario.choose_k(k + 1)]
        k = scenario.choose_k(k)
        sweep_best = [each for each in sweep_best if k / NEAR_FACTOR < each < k * NEAR_FACTOR]

        more_seeds = range(scenario.seed + 1, scenario.seed + seeds)
        main = [ReplayKey(name, k) for name in names] + [
            ReplayKey(RANDOM, k, seed) for seed in more_seeds
        ]
        detail = Detail.TRACE if trace else Detail.HINDSIGHT
        together = [ReplayKey(name, k) for name in policies] if client or speed else []
        for key in [key for key in main if key not in together]:
            replays.start(key, detail)
        for name, other_k in product(names, set(sweep) - {k}):
            replays.start(ReplayKey(name, other_k), Detail.ESTIMATES)
        for other_k in set(sweep_best) - {k}:
            replays.start(ReplayKey(ROUND_ROBIN, other_k), Detail.POLLS)
        if together:
            replays.play_together(together, detail, client, speed)

        played = replays.finished(main)
        scores = {name: _pool_seeds(name, played) for name in names}
        rate = scores[ROUND_ROBIN][0].tallies["polls_per_step"]
        cycle_steps = len(scenario.table.locations) / rate.value
        block = block_steps(len(rate.sums), cycle_steps)
        rows = list(_compared(scenario, k, scores, block))
        rows += [
            Row(scenario.table.quantity, name, k, None, f"smallest_k_{kind}", found or math.nan)
            for (name, kind), found in smallest.items()
        ]
        results = Results(
            frame=_frame(rows),
            scenario=scenario,
            k=k,
            asked=asked,
            sweep=sorted({k, *sweep, *sweep_best}) if sweep or sweep_best else [],
            max_error=max_error,
            over_http=client is not None,
            cycle_steps=cycle_steps,
            block_steps=block,
            played={it: played[ReplayKey(it, k)]._replace(scores=scores[it]) for it in names},
        )

        best = best_policy(results)
        # The largest k takes longest, so it goes first.
        for other_k in sorted(sweep_best, reverse=True):
            replays.start(ReplayKey(best, other_k), Detail.ESTIMATES)
        if scenario.on_change or not (scenario.sparse or k >= scenario.max_k):
            rows += deadband_rows(replays, results, best_watchers(results))
        for quantity in results.quantities:
            rows += warning_rows(quantity, best) if quantity.warns else ()
        rows += poll_savings(replays, results)
        rows += _other_replays(replays.finished(), results)
    for name, same in stand_ins.items():
        rows += [row._replace(policy=name) for row in rows if row.policy == same]
        results.played[name] = results.played[same]
    return replace(results, frame=_frame(rows))


def _smallest_ks(
    replays: Replays, names: list[str], limit: float
) -> dict[tuple[str, str], int | None]:
    """For each policy, the smallest k that keeps the error within `limit`, or None.

    There are two results for each policy, keyed (name, "estimates") and (name, "last_values").
    """

    def smallest(name: str, figure: str, detail: Detail) -> int | None:
        def error_at(k: int) -> float:
            return replays.score(ReplayKey(name, k), detail)[figure]

        return search.smallest_k(error_at, limit, replays.scenario.max_k)

    kinds = {
        "estimates": ("estimate_rmse", Detail.ESTIMATES),
        "last_values": ("rmse", Detail.POLLS),
    }
    return replays.answer(
        {(name, kind): partial(smallest, name, *kinds[kind]) for kind in kinds for name in names}
    )


def _advisable_k(smallest: Mapping[tuple[str, str], int | None]) -> int | None:
    """The smallest k at which the error target is met, or None.

    It may be met by round robin's last values, or by the estimates under any policy except
    `random`.
    """
    ks = [k for (name, kind), k in smallest.items() if kind == "estimates" and name != RANDOM]
    return min(filter(None, [*ks, smallest.get((ROUND_ROBIN, "last_values"))]), default=None)


def _pool_seeds(name: str, played: Mapping[ReplayKey, Played]) -> list[Score]:
    by_seed = [each.scores for key, each in played.items() if key.policy == name]
    return [pooled(of_quantity) for of_quantity in zip(*by_seed, strict=True)]


def _compared(
    scenario: Scenario, k: int, scores: Mapping[str, list[Score]], block: int
) -> Iterator[Row]:
    """Each policy's figures at k, compared with round robin, its last values, and `random`."""
    for (place, table), name in product(enumerate(scenario.tables), scores):
        score, round_robin = scores[name][place], scores[ROUND_ROBIN][place].tallies
        for figure, value in score.figures.items():
            row = Row(table.quantity, name, k, None, figure, value)
            tally = score.tallies.get(figure)
            if tally and name != ROUND_ROBIN:
                versus = difference(tally, round_robin[figure], block)
                bounds = versus.difference, *versus.interval, versus.ratio, *versus.ratio_interval
                row = Row(*row[:6], *bounds, versus.outcome if figure in ERRORS else "")
            if tally and figure in ON_LAST_VALUES:
                versus = difference(tally, round_robin[ON_LAST_VALUES[figure]], block)
                row = row._replace(versus_last_values=versus.outcome)
            if tally and figure in ON_LAST_VALUES and RANDOM in scores:
                versus = difference(tally, scores[RANDOM][place].tallies[figure], block)
                row = row._replace(versus_random=versus.outcome)
            yield row


def _other_replays(played: Mapping[ReplayKey, Played], results: Results) -> Iterator[Row]:
    """Rows for the replays at every k but the main one, and for each seed at the main k."""
    for key in sorted(played, key=lambda key: (key.policy, key.k)):
        seed = results.scenario.seed if key.seed is None else key.seed
        for table, score in zip(results.scenario.tables, played[key].scores, strict=True):
            replay = table.quantity, key.policy, key.k, seed if key.k == results.k else None
            yield from (Row(*replay, *figure) for figure in score.figures.items())


def _frame(rows: list[Row]) -> pd.DataFrame:
    # These are stored as objects, since pandas would turn a mix of numbers and None into floats.
    return pd.DataFrame(rows).assign(
        seed=pd.Series([row.seed for row in rows], dtype=object),
        warn_chance=pd.Series([row.warn_chance for row in rows], dtype=object),
    )
