"""Build the JSON document of the results. Unmeasured figures are NaN, which is written as null."""

from typing import Any

from replay.comparing import choice
from replay.comparing.findings import Alarms
from replay.comparing.results import Results, Row
from replay.comparing.verdict import ReplayVerdict
from replay.comparing.warnings import Warnings, advised_chance
from replay.playing.policies import DEADBAND, MARGIN_RULE, ROUND_ROBIN
from replay.scoring import calibration, first_scored
from replay.scoring.bootstrap import CONFIDENCE


def document(results: Results, verdict: ReplayVerdict) -> dict[str, Any]:
    table, scenario, steps = results.table, results.scenario, len(results.table.times)

    def result(policy: str) -> dict[str, Any]:
        by_quantity = {each.table.quantity: _result(each, policy) for each in results.quantities}
        return {"policy": policy, **by_quantity[table.quantity], "quantities": by_quantity}

    return {
        "dataset": table.name,
        "locations": len(table.locations),
        "steps": steps,
        "k": results.k,
        "results": [result(policy) for policy in results.asked],
        "round_robin": result(ROUND_ROBIN),
        **({"deadband": _deadband(results)} if scenario.on_change else {}),
        **({"warnings": _warnings(results)} if scenario.warn_within else {}),
        "verdict": verdict.sentences,
        "decision": {
            "worth_it": verdict.worth_it,
            "policy": verdict.policy,
            "k": results.k,
            "round_robin_k": verdict.round_robin_k,
            "settings": verdict.settings,
            "request": verdict.request,
            "alarms": _alarms(choice.leading(results)),
            "thresholds": verdict.thresholds,
            "thresholds_request": verdict.thresholds_request,
        },
        "unit": table.unit,
        "step_seconds": table.step_seconds,
        "scored_steps": steps - first_scored(steps),
        "notes": table.notes,
        "settings": scenario.settings,
        "history": scenario.history,
        "sleep": scenario.sleep,
        "on_change": scenario.on_change,
        "loss": scenario.loss,
        "plan": scenario.plan,
        "sparse": scenario.sparse,
        "transport": "http" if results.over_http else "in-process",
        "bootstrap": {"confidence": CONFIDENCE, "block_steps": results.block_steps},
        "max_error": results.max_error,
    }


def _result(results: Results, policy: str) -> dict[str, Any]:
    rows, scored = results.figures(policy), results.score(policy)

    def figures(k: int | None = None, seed: int | None = None) -> dict[str, float | None]:
        own = results.figures(policy, k, seed)
        return {it: _number(it, own[it].value) if it in own else None for it in scored.figures}

    def value(figure: str) -> float:
        return _number(figure, rows[figure].value)

    truth, thresholds = results.table.values, results.thresholds
    kinds = [kind for kind in ("estimates", "last_values") if f"smallest_k_{kind}" in rows]
    return {
        **figures(),
        "calibration": thresholds and calibration(truth, results.run(policy), thresholds),
        "poll_savings": value("poll_savings"),
        "poll_savings_interval": [value("poll_savings_low"), value("poll_savings_high")],
        "poll_savings_from_estimator": value("poll_savings_from_estimator"),
        "poll_savings_from_schedule": value("poll_savings_from_schedule"),
        "versus_round_robin": {
            figure: _versus(rows[figure]) for figure in scored.tallies if policy != ROUND_ROBIN
        },
        "seeds": [{"seed": seed, **figures(seed=seed)} for seed in results.seeds(policy)],
        "sweep": [{"k": k, **figures(k)} for k in results.sweep if results.figures(policy, k)],
        "smallest_k": {kind: value(f"smallest_k_{kind}") for kind in kinds} or None,
    }


def _deadband(results: Results) -> dict[str, Any]:
    by_quantity = {
        each.table.quantity: {
            it: _number(it, row.value) for it, row in each.figures(DEADBAND).items()
        }
        for each in results.quantities
    }
    return {**by_quantity[results.table.quantity], "quantities": by_quantity}


def _warnings(results: Results) -> dict[str, Any]:
    best = choice.best_policy(results)

    def section(of: Results) -> dict[str, Any]:
        def counts(name: str, chance: float | None = None) -> dict[str, float]:
            found = Warnings.of(of, name, chance)._asdict()
            if name != MARGIN_RULE:
                del found["margin"]
            return found | {
                it: _number("spells", found[it]) for it in ("warned", "unwarned", "false")
            }

        enough = choice.has_enough_new_spells(of)
        return {
            "within_steps": of.scenario.warn_within,
            "spells": int(Warnings.of(of, ROUND_ROBIN).spells),
            "policy": best,
            **counts(best),
            "warn_chance": of.warn_chance,
            "advised_warn_chance": advised_chance(of, best) if enough else None,
            "margin_rule": counts(MARGIN_RULE),
            "by_warn_chance": [
                {"warn_chance": it, **counts(best, it), "margin_rule": counts(MARGIN_RULE, it)}
                for it in of.warn_chances
            ],
        }

    by_quantity = {each.table.quantity: section(each) for each in results.quantities if each.warns}
    return {**next(iter(by_quantity.values())), "quantities": by_quantity}


def _versus(row: Row) -> dict[str, Any]:
    return {
        "difference": row.difference,
        "interval": [row.low, row.high],
        "ratio": row.ratio,
        "ratio_interval": [row.ratio_low, row.ratio_high],
    } | ({"outcome": row.outcome} if row.outcome else {})


def _alarms(results: Results) -> dict[str, Any] | None:
    def counts(alarms: Alarms) -> dict[str, float]:
        return {name: _number("spells", number) for name, number in alarms._asdict().items()}

    return results.thresholds and {
        "quantity": results.table.quantity,
        "spells": int(results.value(ROUND_ROBIN, "spells")),
        "policies": {it: counts(Alarms.of(results, it)) for it in (*results.asked, ROUND_ROBIN)},
        "last_values": counts(Alarms.baseline(results)),
    }


def _number(figure: str, value: float) -> float:
    """Convert a figure that is a count to an int, since the results frame stores only floats."""
    is_count = any(
        word in figure for word in ("spell", "false_warnings", "max_age_steps", "smallest_k")
    )
    return int(value) if is_count and value.is_integer() else value
