"""`retire` and `estimate_retired`, and the `Retirement` that reports the choice and its errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from replay import datasets
from replay.errors import ReplayError
from replay.retire.angles_and_totals import AngleReconstruction, add_up, as_rises
from replay.retire.ranking import rank
from replay.retire.reconstruction import Reconstruction
from replay.retire.trial import Trial
from replay.tables import ReadOptions, Table
from replay.tables.table import Array
from replay.tables.writing import rounded, time_index
from replay.wording import amount, listing, option

MOST_STATIONS = 3000
LEAST_STEPS = 10
"""Training needs this many steps that have readings."""
COUNTS_SCORED = 60
"""With up to about this many stations, the error is computed for every number of kept stations.

With more stations, it is computed for a sample of those numbers.
"""


@dataclass(frozen=True)
class Retired:
    """How well a station could be estimated if it were closed. With no reading to check the
    estimates against, its errors are NaN."""

    location: str
    estimate_rmse: float
    sd: float
    """The standard deviation of its readings, which is the error if only their mean is known."""
    can_be_spared: bool


@dataclass(frozen=True)
class Count:
    """The errors that result from keeping the first `keep` stations of the ranking."""

    keep: int
    estimate_rmse: float
    retired_rmse: float


@dataclass(frozen=True)
class Retirement:
    """The choice and its errors, as `raptor-replay retire --json` prints them."""

    verdict: str
    can_go: list[str]
    """The largest set of stations found that can all be retired safely, regardless of `keep`."""
    keep: list[str]
    estimate_rmse: float
    """The error over all stations, as in a replay. A kept station's readings have no error."""
    retired_rmse: float
    unit: str | None
    retired: list[Retired]
    ranking: list[str]
    counts: list[Count]
    trained_steps: int
    scored_steps: int


def retire(
    data: datasets.Data,
    keep: int | None = None,
    options: ReadOptions | None = None,
    *,
    always: Sequence[str] = (),
    train: float = 0.25,
    **keywords: Any,
) -> Retirement:
    """Choose `keep` stations to stay, including those in `always`, and score the choice.

    It trains on the first `train` share of the steps, and scores on the rest. Without `keep`, as
    many stations are retired as can safely go. `options` and `keywords` are as for `load`.
    """
    table = as_rises(datasets.load(data, options, **keywords))
    names, forced = table.locations, _columns(table, always, "always")
    if keep is not None and not max(len(forced), 1) <= keep < len(names):
        raise ReplayError(
            f"{option('keep')} must be at least {max(len(forced), 1)}, and below the number of "
            f"stations, which is {len(names):,}"
        )
    if not 0 < train < 1:
        raise ReplayError(f"{option('train')} is a share of the steps, such as 0.5")
    start = int(len(table.times) * train)
    model = _trained(table, slice(start))
    if np.isnan(table.values[start:]).all():
        raise ReplayError(f"no reading is left to score on after training; lower {option('train')}")
    trial = Trial(model, table, start)
    needed = trial.needed(forced)
    kept = needed if keep is None else trial.choose(keep, forced, needed)
    spared = trial.shares(kept) <= 1
    ranking = rank(trial.prior, [forced, kept, trial.lost(kept), range(len(names))])

    def count(stations: list[int]) -> Count:
        others = np.setdiff1d(ranking, stations).tolist()
        return Count(len(stations), trial.rmse(stations, ranking), trial.rmse(stations, others))

    def retired(station: int) -> Retired:
        error = trial.rmse(kept, [station])
        return Retired(names[station], error, float(trial.sd[station]), bool(spared[station]))

    numbers = sorted({len(kept), len(names) - 1, *_counts(len(names) - 1)} - {0})
    chosen, gone = count(kept), [retired(station) for station in ranking[len(kept) :]]
    # The search in `Trial.needed` is greedy, so the first few stations of the ranking may turn out
    # to be a smaller set that is also enough.
    tops = (ranking[:number] for number in numbers if number >= len(forced))
    needed = min([needed, *(top for top in tops if not trial.lost(top))], key=len)
    can_go = [names[each] for each in ranking[::-1] if each not in needed and trial.readings[each]]
    return Retirement(
        verdict=_verdict(table, chosen, gone, can_go, len(needed)),
        can_go=can_go,
        keep=[names[station] for station in ranking[: len(kept)]],
        estimate_rmse=chosen.estimate_rmse,
        retired_rmse=chosen.retired_rmse,
        unit=table.unit,
        retired=gone,
        ranking=[names[station] for station in ranking],
        counts=[count(ranking[:number]) for number in numbers],
        trained_steps=start,
        scored_steps=len(table.times) - start,
    )


def estimate_retired(
    data: datasets.Data, keep: Sequence[str], options: ReadOptions | None = None, **keywords: Any
) -> pd.DataFrame:
    """Return the record with its blanks estimated from the stations in `keep`.

    This uses the same regression that `retire` scores. It trains on the steps at which any retired
    station has a reading.
    """
    table = datasets.load(data, options, **keywords)
    kept = _columns(table, keep, "keep")
    training = np.flatnonzero(np.isfinite(np.delete(table.values, kept, axis=1)).any(axis=1))
    training = training if len(kept) < len(table.locations) else np.arange(len(table.times))
    estimates = _trained(as_rises(table), training).estimate(kept)
    errors = estimates.std(axis=0) / 10
    estimates = add_up(estimates, table.values) if table.kind == "total" else estimates
    estimates = rounded(estimates, errors, table.kind)
    values = np.where(np.isnan(table.values), estimates, table.values)
    return pd.DataFrame(values, time_index(table.times), table.locations)


def _columns(table: Table, names: Sequence[str], given_as: str) -> list[int]:
    if unknown := [name for name in names if name not in table.locations]:
        raise ReplayError(
            f"{option(given_as)}: {listing(unknown)} is not among {listing(table.locations)}"
        )
    return [table.locations.index(name) for name in dict.fromkeys(names)]


def _trained(table: Table, steps: slice | np.ndarray) -> Reconstruction:
    if len(table.locations) > MOST_STATIONS:
        raise ReplayError(
            f"at most {MOST_STATIONS:,} stations can be ranked; pick with {option('columns')}"
        )
    values: Array = table.values[steps]
    if (found := np.count_nonzero(~np.isnan(values).all(axis=1))) < LEAST_STEPS:
        raise ReplayError(
            f"only {found} steps with readings are left to train on, and {LEAST_STEPS} are "
            f"needed; use a longer record, or raise {option('train')}"
        )
    model = AngleReconstruction if table.kind == "angle" else Reconstruction
    return model(table.times, table.values, steps)


def _counts(most: int) -> list[int]:
    """The numbers of kept stations to score: all up to `most`, or a geometric series if many."""
    if most <= COUNTS_SCORED:
        return list(range(1, most + 1))
    return [round(count) for count in np.geomspace(1, most, COUNTS_SCORED // 3)]


def _verdict(
    table: Table, count: Count, retired: list[Retired], can_go: list[str], needed: int
) -> str:
    """Say which stations can safely go, and then the error with the number that is kept."""
    scored = [each for each in retired if not math.isnan(each.estimate_rmse)]
    if retired and not scored:
        return "The retired stations have no readings after the training, so nothing can be scored."
    sentences = [
        f"{len(can_go):,} of {len(table.locations):,} stations can safely go: {listing(can_go, 6)}."
        if can_go
        else "No station can be spared: for each, the others recover under half of its variance."
    ]
    if retired:
        sentences.append(
            f"Keeping {count.keep:,} leaves an error of {amount(count.retired_rmse, table.unit)} "
            f"at the {len(retired):,} retired."
        )
    if can_go and (lost := [each.location for each in scored if not each.can_be_spared]):
        sentences.append(
            f"Less than half of the variance is recovered at {listing(lost, 6)}: name these with "
            f"{option('always')}, or leave out {option('keep')} to keep the {needed:,} that are "
            "needed."
        )
    return " ".join(sentences)
