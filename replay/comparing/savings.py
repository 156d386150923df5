"""Poll savings: how many times more polls the baseline needs to be as accurate as a policy.

The baseline is round robin, with each location's last value as its estimate.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from replay.comparing import search
from replay.comparing.results import Results, Row
from replay.playing.loop import Detail
from replay.playing.policies import ROUND_ROBIN
from replay.playing.replays import ReplayKey, Replays
from replay.scoring import Score
from replay.scoring.bootstrap import difference

SAVINGS = ("poll_savings", "poll_savings_low", "poll_savings_high")


def poll_savings(replays: Replays, results: Results) -> Iterator[Row]:
    """Yield the rows for each policy's poll savings and their confidence interval.

    The savings are also split into two factors. The estimator's factor is what estimates save under
    round robin, and the schedule's factor is what the policy saves beyond that.
    """
    pairs = list(product(results.quantities, results.policies))
    questions: dict[tuple[Results, str, str], Callable[[], tuple[float, float]]] = {}
    for of, name in pairs:
        ours = of.score(name).tallies["estimate_rmse"]
        theirs = of.score(ROUND_ROBIN).tallies["rmse"]
        low, high = difference(ours, theirs, of.block_steps).ratio_interval
        # The upper end of the error's interval gives the lower end of the saving's interval.
        errors = ours.value, high * theirs.value, low * theirs.value
        for figure, error in zip(SAVINGS, errors, strict=True):
            questions[of, name, figure] = partial(_match, replays, of, error)
    matches = replays.answer(questions)

    def ratio(of: Results, name: str, figure: str = "poll_savings") -> float:
        _, polls_needed = matches[of, name, figure]
        # In a very short replay, sleeping nodes may make no scored poll at all.
        return polls_needed / (of.value(name, "polls_per_step") or math.nan)

    for of, name in pairs:
        figures = {figure: ratio(of, name, figure) for figure in SAVINGS}
        figures["poll_savings_from_estimator"] = ratio(of, ROUND_ROBIN)
        figures["poll_savings_from_schedule"] = ratio(of, name) / ratio(of, ROUND_ROBIN)
        figures["round_robin_k"], _ = matches[of, name, "poll_savings"]
        yield from (Row(of.table.quantity, name, of.k, None, *each) for each in figures.items())


def _match(replays: Replays, results: Results, error: float) -> tuple[float, float]:
    """The k at which round robin's last values have this error, and its polls per step at that k.

    On a sparse record the polls are fewer than k, since some steps have fewer than k samples.
    """
    if error == results.value(ROUND_ROBIN, "rmse"):
        return results.k, results.value(ROUND_ROBIN, "polls_per_step")

    def score(k: int) -> Score:
        return replays.score(ReplayKey(ROUND_ROBIN, k), Detail.POLLS, results.index)

    k = search.matching_k(lambda each: score(each)["rmse"], error, results.scenario.max_k)
    if math.isnan(k):
        return k, k
    around = search.neighbours(k, results.scenario.max_k)
    return k, float(np.interp(k, around, [score(each)["polls_per_step"] for each in around]))
