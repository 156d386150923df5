"""How well threshold crossings are detected, and whether their stated chances come true."""

import numpy as np
import pandas as pd

from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import by_dataset, in_parallel
from benchmarks.harness import Options, benchmark
from replay.playing.scenario import prepare
from replay.scoring import AlarmThresholds, calibration, first_scored, last_values, score

OWN = "p90"
"""The threshold that lies at each location's own 90th percentile."""


def _thresholds(dataset: Dataset) -> AlarmThresholds:
    return prepare([dataset.table], above=OWN).thresholds[0]


@benchmark
def alarms(options: Options):
    return by_dataset(_alarm_errors, first_rows(options))


def _alarm_errors(dataset: Dataset) -> dict[str, float]:
    aimed, not_aimed, round_robin = (
        score(dataset.table.values, run, thresholds=_thresholds(dataset))
        for run in (
            dataset.run(above=OWN),
            dataset.run(),
            dataset.run("sequential", estimates=False),
        )
    )
    baseline = round_robin["last_value_alarm_error"]
    return {
        "threshold set": aimed["alarm_error"] / baseline,
        "not set": not_aimed["alarm_error"] / baseline,
    }


@benchmark
def chances(options: Options):
    bins = pd.concat(in_parallel(_calibration, first_rows(options)))
    yield "stated chance", "came true"
    for _, tenth in bins.groupby((10 * bins["stated"]).astype(int).clip(upper=9)):
        shares = np.average(tenth[["stated", "observed"]], axis=0, weights=tenth["readings"])
        yield [f"{share:.0%}" for share in shares]


def _calibration(dataset: Dataset) -> pd.DataFrame:
    run = dataset.run(above=OWN)
    return pd.DataFrame(calibration(dataset.table.values, run, _thresholds(dataset)))


@benchmark
def last_value_alarms(options: Options):
    yield "polling", "one threshold: detected", "false", "a threshold each: detected", "false"
    ways = "round robin", "`evar-raptor`", "with `risk` 1", "with the threshold set"
    shares = np.mean(in_parallel(_detections, first_rows(options)), axis=0)
    for way, row in zip(ways, shares, strict=True):
        yield way, *(f"{share:.0%}" for share in row)


def _detections(dataset: Dataset) -> np.ndarray:
    """For each way of polling, the shares of crossings detected and of alarms that were false."""
    truth = dataset.table.values
    scored = ~np.isnan(truth)
    scored[: first_scored(len(truth))] = False

    def shares(level: float | np.ndarray, policy: str, **settings: object) -> tuple[float, float]:
        polled = dataset.run(policy, estimates=False, **settings).polled
        crossed, raised = (truth > level)[scored], (last_values(truth, polled) > level)[scored]
        return raised[crossed].mean(), 1 - crossed[raised].mean()

    common, own = float(np.nanpercentile(truth, 90)), np.nanpercentile(truth, 90, axis=0)
    return np.hstack(
        [
            [
                shares(level, "sequential"),
                shares(level, "evar-raptor"),
                shares(level, "evar-raptor", risk=1),
                shares(level, "evar-raptor", above=setting),
            ]
            for level, setting in ((common, common), (own, OWN))
        ]
    )
