"""`fill` beside statsmodels' DynamicFactorMQ and straight lines, on cells that none of them saw.

python -m benchmarks.fill [--quick] [--data FOLDER]
"""

import argparse
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.accuracy import fields
from replay.fill import fill
from replay.tables import Table

DATA = Path(__file__).parents[2] / "shared" / "data"
OUTAGE_STEPS = 24


def real_tables(description: str, steps: int) -> list[Table]:
    """The first steps of the tables that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real tables")
    args = parser.parse_args()
    if not args.data.is_dir():
        print("Skipped: name the folder of the real tables with --data.")
        sys.exit()
    tables = fields.real(args.data)
    return [tables[0].head(200)] if args.quick else [table.head(steps) for table in tables]


def rmse(estimates: np.ndarray, truth: np.ndarray) -> float:
    known = ~np.isnan(truth)
    return float(np.sqrt(np.mean((estimates - truth)[known] ** 2)))


def held_out(shape: tuple[int, int]) -> np.ndarray:
    """A tenth of the cells one by one, and a tenth in outages."""
    random = np.random.default_rng(0)
    outages = random.random((shape[0] // OUTAGE_STEPS + 1, shape[1])) < 0.1
    return outages.repeat(OUTAGE_STEPS, axis=0)[: shape[0]] | (random.random(shape) < 0.1)


def dynamic_factors(seen: pd.DataFrame) -> np.ndarray:
    """Three factors, and an AR(1) a location. EM stops after 50 rounds, a tenth of its default."""
    from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

    with warnings.catch_warnings(action="ignore"):  # it warns when EM is stopped
        fitted = DynamicFactorMQ(seen, factors=1, factor_multiplicities=3).fit(maxiter=50)
        estimates = fitted.predict(information_set="smoothed").to_numpy()
    return estimates.clip(0) if seen.min(axis=None) >= 0 else estimates


def main() -> None:
    tables = real_tables(__doc__, steps=500)
    dynamic_factors(pd.DataFrame(tables[0].values[:50]))  # pays for the imports
    print("| table | over straight lines | over statsmodels | times as fast | coverage |")
    print("|---|---|---|---|---|")
    rows = []
    for table in tables:
        seen = pd.DataFrame(np.where(held_out(table.values.shape), np.nan, table.values))
        seen = seen.loc[:, seen.count() > OUTAGE_STEPS]
        truth = np.where(seen.isna(), table.values[:, seen.columns], np.nan)
        gappy = replace(table, locations=[table.locations[n] for n in seen], values=seen.to_numpy())

        start = time.process_time()
        filled = fill(gappy, intervals=True)
        between = time.process_time()
        peer = dynamic_factors(seen)
        speed = (time.process_time() - between) / (between - start)

        filled = filled.reindex(pd.to_datetime(table.times, unit="s", utc=True)).to_numpy()
        ours, low, high = (filled[:, part::3] for part in range(3))
        lines = seen.interpolate(limit_direction="both").to_numpy()
        inside = np.mean(((low <= truth) & (truth <= high))[~np.isnan(truth)])
        error = rmse(ours, truth)
        rows.append((error / rmse(lines, truth), error / rmse(peer, truth), speed, inside))
        _show(table.name, *rows[-1])
    _show("geometric mean", *map(geometric_mean, zip(*rows, strict=True)))


def _show(name: str, lines: float, peer: float, speed: float, inside: float) -> None:
    print(f"| {name} | {lines:.2f} | {peer:.2f} | {speed:.1f} | {inside:.0%} |", flush=True)


if __name__ == "__main__":
    main()
