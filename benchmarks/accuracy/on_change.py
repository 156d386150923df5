"""Nodes that report on change: watching nodes, devices with a fixed rule, and lost messages."""

import numpy as np

from benchmarks.accuracy.alarms import OWN
from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import by_dataset
from benchmarks.harness import Options, benchmark
from replay.comparing.deadband import HEARTBEAT_CYCLES, matching_widths
from replay.evaluation import FixedRule, choose_k
from replay.playing.scenario import prepare
from replay.scoring import Run, first_scored, last_values

LOSS = 0.1
HEARTBEAT_STEPS, CHANGE_STEPS = 24, 4
"""A fixed rule's width is the upper quartile of the location's changes over `CHANGE_STEPS`."""


def _watched(dataset: Dataset, **options: object) -> Run:
    # Bands do not depend on the policy, so this uses the quickest.
    return dataset.run("evar-raptor", on_change=True, **options)


def _messages(dataset: Dataset, run: Run) -> float:
    return dataset.figure(run, "polls_per_step") / choose_k(dataset.table, None)


@benchmark
def watching_nodes(options: Options):
    return by_dataset(_watching, first_rows(options))


def _watching(dataset: Dataset) -> dict[str, float]:
    table, run, k = dataset.table, _watched(dataset), choose_k(dataset.table, None)
    heartbeat = round(HEARTBEAT_CYCLES * len(table.locations) / k) * table.step_seconds
    rival = FixedRule(matching_widths(prepare([table]), heartbeat, k).item(), heartbeat)
    return {
        "polling": dataset.error(dataset.run()),
        "one fixed width": dataset.error(dataset.run(fixed_rule=rival, estimates=False), "rmse"),
        "the present": dataset.error(run),
        "the past": dataset.error(run, "series_rmse"),
        "messages over k": _messages(dataset, run),
        "coverage": dataset.figure(run, "coverage"),
        "of the past": dataset.figure(run, "series_coverage"),
    }


@benchmark
def fixed_rules(options: Options):
    return by_dataset(_undeclared, first_rows(options))


def _undeclared(dataset: Dataset) -> dict[str, float]:
    values = dataset.table.values
    changes = np.abs(values[CHANGE_STEPS:] - values[:-CHANGE_STEPS])
    seen = ~np.isnan(changes).all(axis=0)
    widths = np.nanquantile(np.where(seen, changes, 0), 0.75, axis=0)
    rule = FixedRule(tuple(widths.tolist()), HEARTBEAT_STEPS * dataset.table.step_seconds)
    run = dataset.run("sequential", fixed_rule=rule)
    ignored = dataset.run("sequential", fixed_rule=rule, deadband=0)
    last_values = dataset.figure(run, "rmse")
    return {
        "silence ignored": dataset.figure(ignored, "estimate_rmse") / last_values,
        "the present": dataset.figure(run, "estimate_rmse") / last_values,
        "the past": dataset.figure(run, "series_rmse") / last_values,
        "coverage": dataset.figure(run, "coverage"),
    }


@benchmark
def lost_messages(options: Options):
    return by_dataset(_with_losses, first_rows(options))


def _with_losses(dataset: Dataset) -> dict[str, float]:
    run = _watched(dataset, loss=LOSS)
    return {
        "polling": dataset.error(dataset.run(loss=LOSS)),
        "watching": dataset.error(run),
        "messages over k": _messages(dataset, run),
        "coverage": dataset.figure(run, "coverage"),
    }


@benchmark
def alarms_at_once(options: Options):
    return by_dataset(_known_at_once, first_rows(options))


def _known_at_once(dataset: Dataset) -> dict[str, float]:
    """The share of spells whose chance is at least a half in their very first step."""
    values, threshold = (
        dataset.table.values,
        prepare([dataset.table], above=OWN).thresholds[0].above,
    )
    starts = (values > threshold) & (np.roll(values, 1, axis=0) <= threshold)
    starts[: first_scored(len(values))] = False
    runs = {
        "polling": dataset.run(above=OWN),
        "watching": _watched(dataset, above=OWN),
        "polling, with losses": dataset.run(above=OWN, loss=LOSS),
        "watching, with losses": _watched(dataset, above=OWN, loss=LOSS),
    }
    reported = last_values(values, runs["watching"].polled) > threshold
    shares = {name: float(np.mean(run.chance[starts] >= 0.5)) for name, run in runs.items()}
    return shares | {"watching: last report beyond": float(np.mean(reported[starts]))}
