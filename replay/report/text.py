"""The comparisons as tables of text for people, and as a document for programs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from replay.comparing.comparison import Comparison, Result
from replay.comparing.verdict import Verdict, saves_polls
from replay.playing.policies import ROUND_ROBIN, label
from replay.scoring import calibration, first_scored
from replay.scoring.bootstrap import CONFIDENCE, Difference
from replay.wording import NOT_MEASURED, Grid, amount, percent, times

ERRORS = {
    "rmse": "Error of last values",
    "estimate_rmse": "Error of estimates",
    "series_rmse": "Error in hindsight",
}
SHARES = {
    "coverage": "Inside the 90% intervals",
    "series_coverage": "Inside them in hindsight",
    "missed_alarms": "Crossings missed",
    "false_alarms": "Alarms that were false",
    "alarm_error": "Alarm error (1 - F1)",
    "last_value_alarm_error": "Alarm error of last values",
    "peak_recall": "Peaks polled",
    "trough_recall": "Troughs polled",
    "change_capture": "Change captured",
    "unanswered_share": "Polls unanswered",
}


def grids(comparison: Comparison) -> list[Grid]:
    """A column for each policy, since there are fewer policies than figures."""
    table, results = comparison.table, list(comparison.results.values())
    compared = [result for result in results if result.versus]
    unit = f", {table.unit}" if table.unit else ""
    measured = [name for name in (*ERRORS, *SHARES) if name in results[0].score.tallies]
    if not any(result.score["unanswered_share"] for result in results):
        measured.remove("unanswered_share")

    def grid(title: str, of: list[Result], column: Callable[[Result], dict[str, str]]) -> Grid:
        columns = [column(result) for result in of]
        rows = [[row, *(cells[row] for cells in columns)] for row in columns[0]]
        if len(comparison.scenario.tables) > 1:
            title = f"{table.quantity}: {title}"
        return Grid(title, ["", *(label(result.policy) for result in of)], rows)

    def figures(result: Result) -> dict[str, str]:
        cells = {}
        for name in measured:
            if name in ERRORS:
                cells[f"{ERRORS[name]} (RMSE{unit})"] = amount(result.score[name])
            else:
                cells[SHARES[name]] = percent(result.score[name])
        savings, clear = result.savings, saves_polls(result)
        unclear = "too few steps" if savings.error.outcome == "unknown" else "none clear"
        return cells | {
            "Polls a step": f"{result.score['polls_per_step']:,.2f}",
            "Longest wait (steps)": f"{result.score.max_age_steps:,}",
            "Poll savings": times(savings.total) if clear else unclear,
            "  from the estimator": times(savings.estimator) if clear else NOT_MEASURED,
            "  from the schedule": times(savings.schedule) if clear else NOT_MEASURED,
        }

    def differences(result: Result) -> dict[str, str]:
        names = ERRORS | SHARES
        return {names[name]: _signed(result.versus[name], name in ERRORS) for name in measured}

    def swept(result: Result) -> dict[str, str]:
        scores = {k: by_policy[result.policy] for k, by_policy in comparison.sweep.items()}
        return {
            f"k = {k}": f"{amount(score['rmse'])} / {amount(score['estimate_rmse'])}"
            for k, score in scores.items()
        }

    def smallest(result: Result) -> dict[str, str]:
        found = comparison.smallest_k[result.policy]
        kinds = {"Last values": found["last_values"], "Estimates": found["estimates"]}
        return {kind: str(k or NOT_MEASURED) for kind, k in kinds.items()}

    found = [grid(f"k = {comparison.k} of {len(table.locations):,} locations", results, figures)]
    if compared:
        title = f"Against round robin, in % or points, with {CONFIDENCE:.0%} intervals"
        found.append(grid(title, compared, differences))
    if comparison.sweep:
        found.append(grid(f"Error of last values / of estimates (RMSE{unit})", results, swept))
    if comparison.max_error is not None:
        title = f"Smallest k with an error within {comparison.max_error:g}{unit}"
        found.append(grid(title, results, smallest))
    return found


def method(comparison: Comparison) -> list[str]:
    """How the figures were got, for someone who has only the output."""
    runner, scenario, steps = comparison.runner, comparison.scenario, len(comparison.table.times)
    way = (
        "through the HTTP service (other k and seeds in-process)"
        if runner.over_http
        else "in-process"
    )
    notes = [
        f"Replayed {steps:,} steps {way}; the first {first_scored(steps):,} are not scored.",
        f"Intervals resample blocks of {comparison.block_steps:,} steps.",
    ]
    if scenario.history:
        notes.append("Every location was reported through the unscored steps.")
    if scenario.sleep or scenario.plan:
        how = "slept between reports" if scenario.sleep else f"followed {scenario.plan}-step plans"
        notes.append(f"Under every policy but round robin, the nodes {how}.")
    for side, percentile in scenario.percentiles.items():
        notes.append(f"Alarms are {side} percentile {percentile:g} of each location's readings.")
    if scenario.settings:
        given = ", ".join(f"{name} = {value}" for name, value in scenario.settings.items())
        notes.append(f"Settings: {given}.")
    notes += [
        f"{result.policy} pools {len(result.seeds)} seeds."
        for result in comparison.results.values()
        if len(result.seeds) > 1
    ]
    return notes


def document(comparisons: Sequence[Comparison], verdict: Verdict) -> dict[str, Any]:
    """A figure that could not be measured is NaN here, and null once encoded."""
    first = comparisons[0]
    table, steps = first.table, len(first.table.times)

    def result(policy: str) -> dict[str, Any]:
        by_quantity = {each.table.quantity: _figures(each, policy) for each in comparisons}
        return {"policy": policy, **by_quantity[table.quantity], "quantities": by_quantity}

    decided = ("worth_it", "policy", "k", "round_robin_k", "settings", "request")
    return {
        "dataset": table.name,
        "locations": len(table.locations),
        "steps": steps,
        "k": first.k,
        "results": [result(policy) for policy in first.runner.policies],
        "round_robin": result(ROUND_ROBIN),
        "verdict": verdict.sentences,
        "decision": {name: getattr(verdict, name) for name in decided},
        "unit": table.unit,
        "step_seconds": table.step_seconds,
        "scored_steps": steps - first_scored(steps),
        "notes": table.notes,
        "settings": first.scenario.settings,
        "history": first.scenario.history,
        "sleep": first.scenario.sleep,
        "plan": first.scenario.plan,
        "sparse": first.scenario.sparse,
        "transport": "http" if first.runner.over_http else "in-process",
        "bootstrap": {"confidence": CONFIDENCE, "block_steps": first.block_steps},
        "max_error": first.max_error,
    }


def _figures(comparison: Comparison, policy: str) -> dict[str, Any]:
    result = comparison.results[policy]
    versus = {name: asdict(difference) for name, difference in result.versus.items()}
    for name in versus.keys() & ERRORS:
        versus[name]["outcome"] = result.versus[name].outcome
    thresholds = comparison.thresholds
    return {
        **result.score.figures,
        "calibration": thresholds and calibration(comparison.table.values, result.run, thresholds),
        "poll_savings": result.savings.total,
        "poll_savings_interval": result.savings.interval,
        "poll_savings_from_estimator": result.savings.estimator,
        "poll_savings_from_schedule": result.savings.schedule,
        "versus_round_robin": versus,
        "seeds": [{"seed": seed, **score.figures} for seed, score in result.seeds.items()],
        "sweep": [{"k": k, **scores[policy].figures} for k, scores in comparison.sweep.items()],
        "smallest_k": comparison.smallest_k.get(policy),
    }


def _signed(versus: Difference, relative: bool) -> str:
    """A difference and its interval: in % for an error, and in points for a share."""
    shares = [versus.difference, *versus.interval]
    if relative:
        shares = [ratio - 1 for ratio in (versus.ratio, *versus.ratio_interval)]
    if not math.isfinite(shares[0]):
        return NOT_MEASURED
    middle, low, high = (
        f"{100 * each:+z.1f}" if abs(each) < 100 else f"{100 * each:+.2g}" for each in shares
    )
    return middle + "%" * relative + ("" if math.isnan(shares[1]) else f" ({low} to {high})")
