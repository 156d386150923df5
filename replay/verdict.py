"""A study in plain sentences, the first of which stands alone."""

import math
from enum import Enum

from replay.bootstrap import Difference, compare
from replay.policies import RANDOM, ROUND_ROBIN
from replay.study import Result, Study
from replay.wording import amount, percent, times

# A difference that is certain but smaller than this is not worth changing a poller for.
NEGLIGIBLE = 0.02
# 90% intervals that hold less than this share of the truth deserve a warning.
POOR_COVERAGE = 0.8


class Outcome(Enum):
    BETTER = "better"
    SAME = "same"
    WORSE = "worse"
    UNKNOWN = "unknown"


def outcome(error: Difference) -> Outcome:
    """Whether an error is clearly, and usefully, unlike round robin's."""
    low, high = error.interval
    if math.isnan(low):
        return Outcome.UNKNOWN
    if low <= 0 <= high or abs(error.ratio - 1) < NEGLIGIBLE:
        return Outcome.SAME
    return Outcome.BETTER if high < 0 else Outcome.WORSE


def contenders(study: Study) -> list[Result]:
    """The policies to pass judgement on, the closest to the truth first."""
    others = [result for result in study.results if result.policy != ROUND_ROBIN]
    judged = [result for result in others if result.policy != RANDOM] or others
    return sorted(judged, key=lambda each: min(each.score["estimate_rmse"], each.score["rmse"]))


def featured(study: Study) -> Result:
    """The policy that the verdict leads with."""
    return next(iter(contenders(study)), study.round_robin)


def verdict(study: Study) -> list[str]:
    if study.k >= len(study.table.locations):
        return [f"With k = {study.k} every location is polled at every step; try a smaller --k."]
    best = featured(study)
    if not best.savings.measurable:
        return ["There are too few readings to judge by; replay more steps."]
    sentences = [_against_round_robin(study, result) for result in contenders(study)]
    sentences.insert(1, _savings(study, best))
    if _random_does_as_well(study, best):
        sentences.append(f"Polling at random gives estimates as good as {best.policy}'s.")
    if risk := study.settings.get("risk"):
        sentences += [_extremes(study, result, risk) for result in contenders(study)]
    if study.max_error is not None:
        sentences.append(_smallest_k(study, study.max_error))
    if best.score["coverage"] < POOR_COVERAGE:
        sentences.append(
            f"The 90% intervals are too narrow for this data: under {best.policy} they held "
            f"{percent(best.score['coverage'])} of the unpolled readings."
        )
    return sentences


def _against_round_robin(study: Study, result: Result) -> str:
    name = result.policy
    errors = {"the last values": result.versus["rmse"]}
    if not _hollow_win(study, result):
        errors["the estimates"] = result.versus["estimate_rmse"]
    outcomes = set(map(outcome, errors.values()))
    if Outcome.UNKNOWN in outcomes:
        return f"There are too few readings to tell {name} from round robin."
    same = [kind for kind, error in errors.items() if outcome(error) is Outcome.SAME]
    if outcomes == {Outcome.SAME}:
        return (
            f"Round robin is just as good as {name} on this data: there is no clear difference "
            f"of {NEGLIGIBLE:.0%} or more in {' or '.join(same)}."
        )
    if Outcome.WORSE not in outcomes:
        lead = f"{name} beats round robin on this data: it leaves"
    elif Outcome.BETTER not in outcomes:
        lead = f"Round robin beats {name} on this data: {name} leaves"
    else:
        lead = f"Neither {name} nor round robin wins outright on this data: {name} leaves"
    changes = [f"{_change(error)} in {kind}" for kind, error in errors.items() if kind not in same]
    unclear = f", with no clear difference in {same[0]}" if same else ""
    return f"{lead} {' and '.join(changes)}{unclear}."


def _hollow_win(study: Study, result: Result) -> bool:
    """Beating round robin's estimates means nothing if its plain last values are closer still."""
    return (
        outcome(result.versus["estimate_rmse"]) is Outcome.BETTER
        and result.score["estimate_rmse"] >= study.round_robin.score["rmse"]
    )


def _change(error: Difference) -> str:
    if error.ratio >= 2:
        return f"{times(error.ratio)} the error" if math.isfinite(error.ratio) else "more error"
    return f"{abs(error.ratio - 1):.0%} {'less' if error.ratio < 1 else 'more'} error"


def _savings(study: Study, result: Result) -> str:
    savings = result.savings
    whose = (
        "the service's estimates" if result is study.round_robin else f"{result.policy}'s estimates"
    )
    if not (savings.total >= 1 + NEGLIGIBLE and savings.interval[0] > 1):
        return f"Against round robin with last values, {whose} bring no clear saving of polls."
    sentence = (
        f"Round robin with last values needs {times(savings.total)} the polls "
        f"(k = {savings.total * study.k:.1f}, not {study.k}) to match {whose}"
    )
    if result is study.round_robin or math.isnan(savings.schedule):
        return f"{sentence}."
    if outcome(result.versus["estimate_rmse"]) is Outcome.SAME:
        return f"{sentence}. That is the estimator's doing, and it works under any policy."
    return (
        f"{sentence}: {times(savings.estimator)} from the estimator, which works under any "
        f"policy, and {times(savings.schedule)} from the schedule."
    )


def _random_does_as_well(study: Study, best: Result) -> bool:
    """A win over round robin that chance also has is no credit to the policy."""
    chance = next((result for result in study.results if result.policy == RANDOM), best)
    if chance is best or outcome(best.versus["estimate_rmse"]) is not Outcome.BETTER:
        return False
    if _hollow_win(study, best):
        return False
    ours, theirs = (result.score.tallies["estimate_rmse"] for result in (best, chance))
    return outcome(compare(ours, theirs, study.block_steps)) is not Outcome.BETTER


def _extremes(study: Study, result: Result, risk: float) -> str:
    figure, which = ("peak_recall", "highest") if risk > 0 else ("trough_recall", "lowest")
    return (
        f"With risk {risk:g}, {result.policy} polled {percent(result.score[figure])} of the "
        f"{which} readings; round robin polled {percent(study.round_robin.score[figure])}."
    )


def _smallest_k(study: Study, limit: float) -> str:
    found = [
        (k, f"{result.policy}'s {kind}")
        for result in study.with_round_robin
        if result.smallest_k
        for kind, k in (
            ("estimates", result.smallest_k.estimates),
            ("last values", result.smallest_k.last_values),
        )
        if k is not None
    ]
    within = f"the error within {amount(limit, study.table.unit)}"
    if not found:
        return f"No k keeps {within}."
    k = min(k for k, _ in found)
    way = next(way for each, way in found if each == k)
    plain = study.round_robin.smallest_k and study.round_robin.smallest_k.last_values
    if plain == k:
        way = "plain round robin and last values"
    compared = f"; round robin with last values needs k = {plain}" if plain and plain > k else ""
    return f"The smallest k that keeps {within} is {k}, with {way}{compared}."
