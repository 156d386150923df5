"""`retire` beside PySensors: both choose on the first quarter, and are scored on the rest.

python -m benchmarks.retire [--quick] [--data FOLDER]
"""

import math
import warnings
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.accuracy.peers import pysensors
from benchmarks.fill import real_tables, rmse
from replay.retire.ranking import choose
from replay.retire.reconstruction import Reconstruction
from replay.scoring import fill_unknown, first_scored


def with_defaults(truth: np.ndarray, keep: int) -> np.ndarray:
    """PySensors as it comes. It cannot take gaps, so they hold the other stations' mean."""
    from pysensors import SSPOR

    training = truth[: first_scored(len(truth))]
    training = np.nan_to_num(fill_unknown(training), nan=np.nanmean(training))
    with warnings.catch_warnings(action="ignore"):  # it warns of its own defaults
        model = SSPOR(n_sensors=keep).fit(training, seed=0)
        kept = model.get_selected_sensors()
        seen = pd.DataFrame(fill_unknown(truth[:, kept])).ffill().fillna(0)
        estimates = model.predict(seen.to_numpy())
    estimates = estimates.clip(0) if np.nanmin(truth) >= 0 else estimates
    estimates[:, kept] = np.where(np.isnan(truth[:, kept]), estimates[:, kept], truth[:, kept])
    return estimates


def main() -> None:
    tables = real_tables(__doc__, steps=3000)
    print(
        "| table | kept | over PySensors | over its best settings in hindsight |\n|---|---|---|---|"
    )
    ratios = []
    for table in tables:
        size, scored = len(table.locations), slice(first_scored(len(table.times)), None)
        truth, counts = table.values, (math.ceil(size / 9), round(size / 3))
        model = Reconstruction(table.times, truth, slice(scored.start))
        for keep in counts:
            # `retire` may amend this choice by the scored steps, which its rival does not see.
            ours = model.estimate(choose(model.prior(), keep, [], range(size)))
            default = rmse(with_defaults(truth, keep)[scored], truth[scored])
            best = min(
                rmse(run.estimates[0][scored], truth[scored]) for run in pysensors(truth, keep)
            )
            ratios.append(rmse(ours[scored], truth[scored]) / np.array([default, best]))
        cells = [f"{few:.2f}, {more:.2f}" for few, more in zip(*ratios[-2:], strict=True)]
        print(f"| {table.name} | {counts[0]}, {counts[1]} of {size} | {' | '.join(cells)} |")
    means = [f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    print(f"| geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
