"""Errors of the field model and its peers, as shares of round robin's last-value error."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.accuracy import cost, fields, forecasts, peers
from replay.evaluation import choose_k, evaluate, replay
from replay.playing.scenario import prepare
from replay.scoring import Run, calibration, score
from replay.tables import Table
from scheduler import POLICIES

PARTS = (
    "cold",
    "forecasts",
    "peers",
    "later",
    "coverage",
    "alarms",
    "quantities",
    "pacific",
    "cost",
)
WORST_STEPS = 300
DATA = Path(__file__).parents[3] / "shared" / "data"
Row = dict[str, float]


@cache
def run(table: Table, policy: str = "evar-field", history: bool = False) -> Run:
    return replay(table, policy, history=history)


@cache
def round_robin(table: Table) -> float:
    return evaluate(table, "sequential", estimates=False)["rmse"]


def error(table: Table, *runs: Run, figure: str = "estimate_rmse") -> float:
    """That of the best of the runs."""
    return min(score(table.values, each)[figure] for each in runs) / round_robin(table)


def cold(table: Table) -> Row:
    return {
        "the present": error(table, run(table)),
        "the past": error(table, run(table), figure="series_rmse"),
        "straight lines": error(table, peers.straight_lines(table.values, run(table).polled)),
        "worst stretch, over last values": worst_stretch(table.values, run(table)),
    }


def worst_stretch(values: np.ndarray, played: Run) -> float:
    """The estimates' error over that of the same polls' last values, where that is highest."""
    last = pd.DataFrame(np.where(played.polled, values, np.nan)).ffill().to_numpy()
    squares = (np.array([played.estimates.estimate, last]) - values) ** 2
    sums = np.where(np.isnan(squares).any(axis=0), 0, squares).sum(axis=2)
    sums = sums[:, ~np.isnan(played.estimates.estimate).all(axis=1)]
    ours, theirs = (np.convolve(each, np.ones(WORST_STEPS), "valid") for each in sums)
    return float(np.sqrt(np.max(ours / theirs)))


def forecast(table: Table) -> Row:
    return {"forecasts, over the last value": forecasts.error(table)}


def beside_peers(table: Table) -> Row:
    k, taught = choose_k(table, None), run(table, history=True)
    return {
        "the present, with history": error(table, taught),
        "trained filter": error(table, *peers.trained_filter(table, k)),
        "PySensors": error(table, *peers.pysensors(table.values, k)),
        "the past, with history": error(table, taught, figure="series_rmse"),
        "statsmodels": error(table, peers.dynamic_factors(table.values, taught.polled)),
    }


def later(table: Table) -> Row:
    figures = score(table.values, run(table))
    return {
        "later rows, present": figures["estimate_rmse"] / round_robin(table),
        "past": figures["series_rmse"] / round_robin(table),
        "coverage": figures["coverage"],
    }


def coverage(tables: list[Table]) -> None:
    rows = []
    for policy in POLICIES:
        scores = [score(table.values, run(table, policy)) for table in tables]
        shares = [[each[name] for each in scores] for name in ("coverage", "series_coverage")]
        cells = (f"{np.mean(it):.2f} ({min(it):.2f} to {max(it):.2f})" for it in shares)
        rows.append([f"`{policy}`", *cells])
    show(["policy", "coverage of the present", "of the past"], rows)


def alarms(tables: list[Table]) -> None:
    """1 − F1 of estimates above each location's 90th percentile, and the stated chances."""
    bins: dict[int, np.ndarray] = {}

    def measure(table: Table) -> Row:
        thresholds = prepare([table], above="p90").thresholds[0]
        aimed = replay(table, "evar-field", above="p90")
        for each in calibration(table.values, aimed, thresholds):
            sums = each["readings"] * np.array([1, each["stated"], each["observed"]])
            tenth = min(int(10 * each["stated"]), 9)
            bins[tenth] = bins.get(tenth, 0) + sums
        usual = evaluate(table, "sequential", estimates=False, above="p90")
        runs = {"alarm error, threshold set": aimed, "not set": run(table)}
        return {
            name: score(table.values, each, thresholds=thresholds)["alarm_error"]
            / usual["last_value_alarm_error"]
            for name, each in runs.items()
        }

    report([[table] for table in tables], measure)
    counts, stated, observed = np.array([bins[tenth] for tenth in sorted(bins)]).T
    shares = [[f"{share:.0%}" for share in each / counts] for each in (stated, observed)]
    show(["stated chance", "came true"], zip(*shares, strict=True))


def quantities(records: dict[str, dict[str, Table]]) -> None:
    rows, ratios = [], []
    for name, tables in records.items():
        shared, usual = (evaluate(tables, it)["quantities"] for it in ("evar-field", "sequential"))
        for quantity, table in tables.items():
            ours = shared[quantity]["estimate_rmse"]
            alone = evaluate(table, "evar-field")["estimate_rmse"]
            ratios.append((ours / alone, ours / usual[quantity]["estimate_rmse"]))
            rows.append([f"{name}, {quantity}", *(f"{each:.2f}" for each in ratios[-1])])
    means = (f"{geometric_mean(each):.2f}" for each in zip(*ratios, strict=True))
    header = ["quantity", "over its own schedule", "over `sequential`"]
    show(header, [*rows, ["geometric mean", *means]])


def pacific(table: Table) -> None:
    rows = []
    for name, each in ("with", table), ("without", replace(table, positions=None)):
        figures = evaluate(each, "evar-field")
        errors = (figures[it] / round_robin(table) for it in ("estimate_rmse", "series_rmse"))
        rows.append([name, *(f"{it:.2f}" for it in (*errors, figures["coverage"]))])
    show(["positions", "present", "past", "coverage"], rows)


def report(groups: list[list[Table]], measure: Callable[[Table], Row]) -> None:
    """A row for each group of stretches of one table, with their mean."""
    measured = [[measure(table) for table in group] for group in groups]
    figures = np.array([np.mean([[*row.values()] for row in rows], axis=0) for rows in measured])
    figures = np.vstack([figures, np.exp(np.log(figures).mean(axis=0))])
    names = [group[0].name for group in groups] + ["geometric mean"]
    rows = ([name, *(f"{it:.2f}" for it in row)] for name, row in zip(names, figures, strict=True))
    show(["table", *measured[0][0]], rows)


def show(header: list[str], rows: Iterable[Iterable[str]]) -> None:
    print()
    for cells in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(cells).replace("*", r"\*") + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real tables")
    parser.add_argument("--starts", type=int, default=3, help="starting rows to average over")
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    parts = args.parts or (
        ("cold", "forecasts", "peers", "alarms", "cost") if args.quick else PARTS
    )
    if not args.data.is_dir():
        print("The real tables are skipped: name their folder with --data.")
        parts = [part for part in parts if part == "cost"]

    steps = 200 if args.quick else fields.STEPS
    whole = fields.real(args.data)[: 2 if args.quick else None] if args.data.is_dir() else []
    groups = [
        [fields.stretch(it, 50 * n, steps) for n in range(1 if args.quick else args.starts)]
        for it in whole
    ]
    firsts = [group[0] for group in groups]
    rest = [fields.stretch(it, fields.STEPS, steps) for it in whole if len(it.times) >= 4000]
    sizes = (12, 50) if args.quick else (12, 50, 1000, 10_000, 100_000)
    header = ["locations", "first estimate, s", "schedule, ms", "readings and estimates, ms"]
    commands = {
        "cold": lambda: report(groups, cold),
        "forecasts": lambda: report([[it] for it in [*whole, fields.molene(args.data)]], forecast),
        "peers": lambda: report([[table] for table in firsts], beside_peers),
        "later": lambda: report([[table] for table in rest], later),
        "coverage": lambda: coverage([table.head(1000) for table in firsts]),
        "alarms": lambda: alarms(firsts),
        "quantities": lambda: quantities(fields.several(args.data)),
        "pacific": lambda: pacific(fields.pacific(args.data).head(steps)),
        "cost": lambda: show(header, map(cost.measure, sizes)),
    }
    for part in parts:
        commands[part]()


if __name__ == "__main__":
    main()
