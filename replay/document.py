"""A study as JSON, for programs."""

from dataclasses import asdict
from typing import Any

from replay.bootstrap import CONFIDENCE
from replay.loop import first_scored
from replay.study import Result, Study
from replay.verdict import outcome, verdict


def document(study: Study) -> dict[str, Any]:
    """A figure that could not be measured is NaN here, and null once encoded."""
    table = study.table
    return {
        "dataset": table.name,
        "locations": len(table.locations),
        "steps": len(table.times),
        "k": study.k,
        "results": [_result(result) for result in study.results],
        "round_robin": _result(study.round_robin),
        "verdict": verdict(study),
        "unit": table.unit,
        "step_seconds": table.step_seconds,
        "scored_steps": len(table.times) - first_scored(len(table.times)),
        "notes": table.notes,
        "settings": study.settings,
        "transport": "http" if study.over_http else "in-process",
        "bootstrap": {"confidence": CONFIDENCE, "block_steps": study.block_steps},
        "max_error": study.max_error,
    }


def _result(result: Result) -> dict[str, Any]:
    versus = {name: asdict(difference) for name, difference in result.versus.items()}
    for name in versus.keys() & {"rmse", "estimate_rmse"}:
        versus[name]["outcome"] = outcome(result.versus[name]).value
    return {
        "policy": result.policy,
        **result.score.figures,
        "poll_savings": result.savings.total,
        "poll_savings_interval": result.savings.interval,
        "poll_savings_from_estimator": result.savings.estimator,
        "poll_savings_from_schedule": result.savings.schedule,
        "versus_round_robin": versus,
        "seeds": [{"seed": seed, **score.figures} for seed, score in result.seeds.items()],
        "sweep": [{"k": k, **score.figures} for k, score in result.sweep.items()],
        "smallest_k": result.smallest_k and asdict(result.smallest_k),
    }
