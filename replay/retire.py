"""Which stations to keep, and what retiring the rest costs on steps that the choice did not see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from replay import datasets
from replay.errors import ReplayError
from replay.reconstruction import Reconstruction
from replay.tables import ReadOptions, Source, Table
from replay.tables.errors import listing
from replay.tables.table import Array
from replay.tables.writing import rounded, time_index
from replay.wording import amount

MOST_STATIONS = 3000
LEAST_STEPS = 10
"""With readings, to train on."""
COUNTS_SCORED = 60
SPARE_BELOW = math.sqrt(0.5)
"""An error under this share of a station's standard deviation recovers half of its variance."""


@dataclass(frozen=True)
class Retired:
    """One station that goes. Its figures are NaN if it has no reading to be scored on."""

    location: str
    estimate_rmse: float
    sd: float
    """Of its own readings: the error of knowing nothing but its mean."""
    can_be_spared: bool


@dataclass(frozen=True)
class Count:
    """The cost of keeping the first `keep` stations of the ranking."""

    keep: int
    estimate_rmse: float
    retired_rmse: float


@dataclass(frozen=True)
class Retirement:
    """The choice and its errors, as `raptor-replay retire --json` prints them."""

    verdict: str
    keep: list[str]
    estimate_rmse: float
    """Over all stations, as in a replay; a kept station's readings have no error."""
    retired_rmse: float
    unit: str | None
    retired: list[Retired]
    ranking: list[str]
    counts: list[Count]
    trained_steps: int
    scored_steps: int


def retire(
    data: "Table | Source",
    keep: int,
    options: ReadOptions | None = None,
    *,
    always: Sequence[str] = (),
    train: float = 0.25,
) -> Retirement:
    """Choose `keep` stations, `always` among them, on the first `train` share of the steps."""
    table = data if isinstance(data, Table) else datasets.load(data, options)
    names, forced = table.locations, _columns(table, always, "--always")
    if not max(len(forced), 1) <= keep < len(names):
        raise ReplayError(
            f"--keep must be at least {max(len(forced), 1)}, and below the number of stations, "
            f"which is {len(names):,}"
        )
    if not 0 < train < 1:
        raise ReplayError("--train is a share of the steps, such as 0.5")
    start = int(len(table.times) * train)
    model, truth = _trained(table, slice(start)), table.values[start:]
    if np.isnan(truth).all():
        raise ReplayError("there is no reading to score on after the training; lower --train")
    ranking = model.rank(keep, forced)

    counts = {keep, len(names) - 1, *_counts(len(names) - 1)}
    errors = {}
    for count in sorted(counts):
        estimates = model.estimate(ranking[:count], table.times, table.values)[start:]
        errors[count] = pd.DataFrame((estimates - truth) ** 2).sum().to_numpy()
    readings, sd = np.sum(~np.isnan(truth), axis=0), pd.DataFrame(truth).std(ddof=0).to_numpy()

    # A constant station is estimated exactly, but for rounding.
    limits = SPARE_BELOW * np.maximum(sd, 1e-6 * np.nanmax(sd))

    def rmse(count: int, stations: list[int]) -> float:
        scored = readings[stations].sum()
        return math.sqrt(errors[count][stations].sum() / scored) if scored else math.nan

    def retired(count: int) -> list[Retired]:
        own = {station: rmse(count, [station]) for station in ranking[count:]}
        return [
            Retired(names[each], error, float(sd[each]), bool(error <= limits[each]))
            for each, error in own.items()
        ]

    curve = {
        count: Count(count, rmse(count, ranking), rmse(count, ranking[count:])) for count in errors
    }
    return Retirement(
        verdict=_verdict(table, curve[keep], retired(keep), retired(len(names) - 1)[0]),
        keep=[names[station] for station in ranking[:keep]],
        estimate_rmse=curve[keep].estimate_rmse,
        retired_rmse=curve[keep].retired_rmse,
        unit=table.unit,
        retired=retired(keep),
        ranking=[names[station] for station in ranking],
        counts=list(curve.values()),
        trained_steps=start,
        scored_steps=len(truth),
    )


def estimate_retired(
    data: "Table | Source", keep: Sequence[str], options: ReadOptions | None = None
) -> pd.DataFrame:
    """The record with its blanks estimated from the kept stations, as `retire` scores them.

    It trains on the steps at which a retired station has a reading.
    """
    table = data if isinstance(data, Table) else datasets.load(data, options)
    kept = _columns(table, keep, "keep")
    training = np.flatnonzero(np.isfinite(np.delete(table.values, kept, axis=1)).any(axis=1))
    estimates = _trained(table, training).estimate(kept, table.times, table.values)
    estimates = rounded(estimates, estimates.std(axis=0) / 10)
    values = np.where(np.isnan(table.values), estimates, table.values)
    return pd.DataFrame(values, time_index(table.times), table.locations)


def _columns(table: Table, names: Sequence[str], option: str) -> list[int]:
    if unknown := [name for name in names if name not in table.locations]:
        raise ReplayError(f"{option} {listing(unknown)} is not among {listing(table.locations)}")
    return [table.locations.index(name) for name in dict.fromkeys(names)]


def _trained(table: Table, steps: slice | np.ndarray) -> Reconstruction:
    if len(table.locations) > MOST_STATIONS:
        raise ReplayError(f"at most {MOST_STATIONS:,} stations can be ranked; pick with --columns")
    values: Array = table.values[steps]
    if (found := np.count_nonzero(~np.isnan(values).all(axis=1))) < LEAST_STEPS:
        raise ReplayError(
            f"only {found} steps with readings are left to train on, and {LEAST_STEPS} are "
            "needed; use a longer record, or raise --train"
        )
    return Reconstruction(table.times[steps], values)


def _counts(most: int) -> list[int]:
    """Every number up to `most`, or fewer of the large ones where that would be slow."""
    if most <= COUNTS_SCORED:
        return list(range(1, most + 1))
    return [round(count) for count in np.geomspace(1, most, COUNTS_SCORED // 3)]


def _verdict(table: Table, count: Count, retired: list[Retired], least_needed: Retired) -> str:
    scored = [each for each in retired if not math.isnan(each.estimate_rmse)]
    lost = [each.location for each in scored if not each.can_be_spared]
    error = amount(count.retired_rmse, table.unit)
    if not scored:
        return "The retired stations have no readings after the training, so nothing can be scored."
    if len(lost) == len(scored) and not least_needed.can_be_spared:
        return (
            "No station can be spared: the others recover less than half of a retired station's "
            f"variance. Keeping {count.keep:,} leaves an error of {error} at the rest."
        )
    verdict = (
        f"Keeping {count.keep:,} of {len(table.locations):,} stations leaves an error of {error} "
        f"at the {len(retired):,} retired."
    )
    if lost:
        verdict += (
            f" Less than half of the variance is recovered at {listing(lost, 6)}: keep more "
            "stations, or name these with --always."
        )
    return verdict
