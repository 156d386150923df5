"""From the comparisons to a decision, in plain sentences."""

import json
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from replay.comparing.comparison import Comparison, Result
from replay.playing.policies import RANDOM, ROUND_ROBIN, label
from replay.scoring import Score
from replay.scoring.bootstrap import Difference, difference
from replay.wording import amount, percent, polls, times
from scheduler import POLICIES

# 90% intervals that hold less than this share of the truth deserve a warning.
POOR_COVERAGE = 0.8
MANY_UNANSWERED = 0.1
PLAIN = "round robin without estimates"
"""What savings are measured against: polling in turn, and using each last value."""
USUAL_URL = "http://localhost:8000"


@dataclass
class Verdict:
    """What to do. `worth_it` is None where the data cannot say."""

    headline: str
    policy: str
    k: int
    worth_it: bool | None = None
    round_robin_k: float | None = None
    """The polls that round robin needs to do as well, if that is clearly more than k."""
    advice: str = ""
    settings: dict[str, Any] | None = None
    request: str | None = None
    findings: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [each for each in (self.headline, self.advice, *self.findings) if each]


def decide(comparisons: Sequence[Comparison], url: str = USUAL_URL) -> Verdict:
    """The first quantity leads, but the policy is the one that serves all of them best."""
    first, policy = comparisons[0], _best_policy(comparisons)
    k = first.k
    if first.max_error is not None:
        verdict = _within_limit(first, policy, first.max_error)
    elif k >= len(first.table.locations):
        text = f"With k = {k} every location is polled at every step; try a smaller --k."
        return Verdict(text, policy, k)
    else:
        verdict = _at_main_k(first, first.results[policy])
    if len(comparisons) > 1:
        verdict.headline = f"{first.table.quantity}: {verdict.headline}"
    if verdict.worth_it:
        _advise(verdict, first, url)
    if first.round_robin.savings.error.outcome == "unknown":
        if first.max_error is not None:
            verdict.findings.append("This rests on few readings; replay more steps to be sure.")
    elif k < len(first.table.locations):
        if verdict.k == k:
            verdict.findings += _findings(first, first.results[verdict.policy])
        verdict.findings += _remarks(first, first.results[verdict.policy].score)
        verdict.findings += [_other_quantity(each, verdict.policy) for each in comparisons[1:]]
    if first.scenario.sparse:
        verdict.findings.append(
            "This record is sparse, so each policy chose among the locations sampled in a step, "
            "and the errors are those of the samples that it left. The record cannot show what "
            f"happened between samples, a free choice of locations, or k above "
            f"{first.scenario.max_k}."
        )
    return verdict


def saves_polls(result: Result) -> bool:
    return result.savings.error.outcome == "better" and result.savings.total >= 1


def about(needed: float, k: int) -> float:
    """Round robin's polls as a whole number, unless that would hide or inflate the saving."""
    return round(needed, None if needed >= k + 2 else 1)


def _best_policy(comparisons: Sequence[Comparison]) -> str:
    """Round robin, unless another is clearly better: by its alarms, or else its estimates."""
    ratios = {}
    for name in _contenders(comparisons[0]):
        errors = [_deciding_error(each.results[name]) for each in comparisons]
        if any(error.outcome == "better" for error in errors):
            ratios[name] = sum(error.ratio for error in errors if math.isfinite(error.ratio))
    return min(ratios, key=ratios.__getitem__, default=ROUND_ROBIN)


def _deciding_error(result: Result) -> Difference:
    alarms = result.versus.get("alarm_error")
    if alarms and alarms.outcome in ("better", "worse"):
        return alarms
    return result.versus["estimate_rmse"]


def _contenders(comparison: Comparison) -> list[str]:
    """Random polling is a yardstick, and is judged only if nothing else was asked for."""
    others = [name for name in comparison.results if name != ROUND_ROBIN]
    return [name for name in others if name != RANDOM] or others


def _at_main_k(comparison: Comparison, result: Result) -> Verdict:
    k, table = comparison.k, comparison.table
    if result.savings.error.outcome == "unknown":
        text = "There are too few readings to judge by; replay more steps."
        return Verdict(text, result.policy, k)
    if not saves_polls(result) and _alarms_better(comparison, result):
        text = f"Worth it for the alarms: at {polls(k, table)} they beat those of {PLAIN}."
        return Verdict(text, result.policy, k, worth_it=True)
    if not saves_polls(result):
        text = f"Not worth it at {polls(k, table)}: there is no clear saving over {PLAIN}."
        advice = "Keep polling in turn and using each location's last value, or try another --k."
        return Verdict(text, result.policy, k, worth_it=False, advice=advice)
    needed = result.savings.total * k
    do = f"Worth it: {polls(k, table)} {'does' if k == 1 else 'do'}"
    if comparison.scenario.sparse and needed >= comparison.scenario.max_k - 1e-9:
        needed = comparison.scenario.max_k
        text = f"{do} better than {needed} under {PLAIN}, the most that this record can judge."
    else:
        text = f"{do} what about {about(needed, k):,g} do under {PLAIN}, {_saving(k, needed)}."
    return Verdict(text, result.policy, k, worth_it=True, round_robin_k=needed)


def _alarms_better(comparison: Comparison, result: Result) -> bool:
    if not comparison.thresholds:
        return False
    plain = comparison.round_robin.score.tallies["last_value_alarm_error"]
    alarms = difference(result.score.tallies["alarm_error"], plain, comparison.block_steps)
    return alarms.outcome == "better"


def _within_limit(comparison: Comparison, preferred: str, limit: float) -> Verdict:
    table = comparison.table
    within = f"the error within {limit:g} {table.unit or ''}".strip()
    names = [preferred, *_contenders(comparison), ROUND_ROBIN]
    found = {name: k for name in names if (k := comparison.smallest_k[name]["estimates"])}
    plain = comparison.smallest_k[ROUND_ROBIN]["last_values"]
    if plain and plain <= min(found.values(), default=plain):
        text = f"Not worth it: {PLAIN} keeps {within} at {polls(plain, table)}."
        advice = "Poll in turn, and use each location's last value."
        return Verdict(text, ROUND_ROBIN, plain, worth_it=False, advice=advice)
    if not found:
        text = f"No k up to {comparison.scenario.max_k} keeps {within}."
        return Verdict(text, preferred, comparison.k)
    policy = min(found, key=found.__getitem__)
    k = found[policy]
    text = f"Worth it: {polls(k, table)} {'keeps' if k == 1 else 'keep'} {within}, "
    if plain:
        text += f"where {PLAIN} needs {plain}, {_saving(k, plain)}."
    else:
        text += f"which {PLAIN} misses at every k up to {comparison.scenario.max_k}."
    verdict = Verdict(text, policy, k, worth_it=True, round_robin_k=plain)
    errors = comparison.errors(policy, "estimate_rmse")
    if misses := [each for each, error in errors.items() if each > k and error > limit]:
        verdict.findings.append(
            f"Take care: k = {misses[-1]} misses the target, at "
            f"{amount(errors[misses[-1]], table.unit)}, so k = {k} may have met it by luck. "
            "Replay more steps, or allow more polls."
        )
    return verdict


def _saving(k: int, needed: float) -> str:
    return f"a saving of {1 - k / needed:.0%}"


def _advise(verdict: Verdict, comparison: Comparison, url: str) -> None:
    policy, k, table = verdict.policy, verdict.k, comparison.table
    ours = amount(comparison.score(policy, k)["estimate_rmse"], table.unit or "in the data's units")
    theirs = amount(comparison.score(ROUND_ROBIN, k, estimates=False)["rmse"])
    use = "Keep round robin" if policy == ROUND_ROBIN else f"Use {policy}"
    verdict.advice = (
        f"{use} with k = {k} of the {len(table.locations):,} locations, and read the service's "
        f"estimates. They are typically off by {ours}, and round robin's last values "
        f"by {theirs}."
    )
    if comparison.scenario.percentiles:
        verdict.advice += " Give each location its threshold with PUT /locations."
    if policy in POLICIES:
        verdict.settings = comparison.scenario.network_settings(policy, k)
        body = shlex.quote(json.dumps(verdict.settings, ensure_ascii=False))
        verdict.request = f"curl -X PUT {shlex.quote(f'{url}/networks/default')} --json {body}"


def _findings(comparison: Comparison, best: Result) -> Iterator[str]:
    savings = best.savings
    for name in sorted(_contenders(comparison), key=lambda name: name != best.policy):
        yield _against_round_robin(comparison, comparison.results[name])
    if best.versus and saves_polls(best) and savings.estimator > savings.schedule:
        yield "Most of the saving comes from the estimates, which work under any policy."
    chance = comparison.results.get(RANDOM, best)
    if best.versus and chance is not best:
        ours, theirs = (each.score.tallies["estimate_rmse"] for each in (best, chance))
        if difference(ours, theirs, comparison.block_steps).outcome != "better":
            yield "Polling at random comes about as close, so the policy matters little here."


def _remarks(comparison: Comparison, score: Score) -> Iterator[str]:
    if risk := comparison.scenario.settings.get("risk"):
        figure, which = ("peak_recall", "highest") if risk > 0 else ("trough_recall", "lowest")
        shares = (
            f"{label(name)} {percent(result.score[figure])}"
            for name, result in comparison.results.items()
        )
        yield f"With risk {risk:g}, the share of the {which} readings polled: {', '.join(shares)}."
    if comparison.thresholds:
        missed, false = score.tallies["missed_alarms"], score.tallies["false_alarms"]
        plain = comparison.round_robin.score["last_value_alarm_error"]
        yield (
            f"At k = {comparison.k}, the estimates missed {missed.sums.sum():,.0f} of the "
            f"{missed.counts.sum():,.0f} readings beyond the threshold, and raised "
            f"{false.sums.sum():,.0f} false alarms. The alarm error (1 - F1) is "
            f"{percent(score['alarm_error'])}, and {percent(plain)} with round robin's last values."
        )
    if score["coverage"] < POOR_COVERAGE:
        yield (
            "The 90% intervals are too narrow for this data: they held "
            f"{percent(score['coverage'])} of the unpolled readings."
        )
    if score["unanswered_share"] > MANY_UNANSWERED:
        yield (
            f"{score['unanswered_share']:.0%} of the polls found no reading. Where every sensor "
            "answers, fewer polls will do."
        )


def _against_round_robin(comparison: Comparison, result: Result) -> str:
    errors = {"last values": result.versus["rmse"]}
    estimates = result.versus["estimate_rmse"]
    # Beating round robin's estimates means nothing if its plain last values are closer still.
    if estimates.outcome != "better" or result.savings.error.ratio < 1:
        errors["estimates"] = estimates
    if comparison.thresholds:
        errors["alarms"] = result.versus["alarm_error"]
    changes = [
        f"{_change(error)} in the {kind}"
        for kind, error in errors.items()
        if error.outcome in ("better", "worse")
    ]
    lead = f"At k = {comparison.k}, {result.policy}"
    if not changes:
        return f"{lead} is no clear gain over round robin."
    return f"{lead} leaves {' and '.join(changes)} than round robin."


def _change(error: Difference) -> str:
    if error.ratio >= 2:
        return f"{times(error.ratio)} more error" if math.isfinite(error.ratio) else "more error"
    return f"{abs(error.ratio - 1):.0%} {'less' if error.ratio < 1 else 'more'} error"


def _other_quantity(comparison: Comparison, policy: str) -> str:
    result, table = comparison.results[policy], comparison.table
    error = amount(result.score["estimate_rmse"], table.unit)
    saving = "there is no clear saving"
    if saves_polls(result):
        saving = f"{PLAIN} needs {times(result.savings.total)} the polls to match them"
    return f"At k = {comparison.k}, the estimates of {table.quantity} are off by {error}; {saving}."
