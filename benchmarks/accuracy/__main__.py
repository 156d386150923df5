"""Errors of the field model and its peers, as shares of round robin's last-value error."""

import argparse
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

from benchmarks.accuracy import cost, fields
from benchmarks.accuracy.peers import PEERS
from replay.evaluation import choose_k, evaluate
from replay.scoring import score
from replay.search import matching_k
from replay.tables import Table
from scheduler import POLICIES

PARTS = ("tables", "cuts", "simulated", "policies", "cost")
DATA = Path(__file__).parents[3] / "shared" / "data"
Row = dict[str, float]


def against_peers(table: Table) -> Row:
    k = choose_k(table, None)

    @cache
    def round_robin(polls: int) -> float:
        return evaluate(table, "sequential", polls, estimates=False)["rmse"]

    ours = evaluate(table, "evar-field", k)
    row = {"`evar-field`": ours["estimate_rmse"] / round_robin(k)}
    for name, peer in PEERS.items():
        errors = (score(table.values, run)["estimate_rmse"] for run in peer(table.values, k))
        row[name] = min(errors) / round_robin(k)
    savings = matching_k(round_robin, ours["estimate_rmse"], len(table.locations)) / k
    return row | {"coverage": ours["coverage"], "poll savings": savings}


def under_every_policy(table: Table) -> Row:
    """The estimates' error as a share of the same run's last-value error."""
    runs = {f"`{policy}`": evaluate(table, policy) for policy in POLICIES}
    return {name: run["estimate_rmse"] / run["rmse"] for name, run in runs.items()}


def line(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)).replace("*", r"\*") + " |", flush=True)


def report_cost(sizes: tuple[int, ...]) -> None:
    print("\nCost\n")
    cost.measure(12)  # so that no row pays for numpy's first calls
    rows = [cost.measure(size) for size in sizes]
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        line(*cells)


def report(title: str, tables: list[Table], measure: Callable[[Table], Row]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(f"\n{title}\n")
    rows: list[Row] = []
    for table in tables:
        rows.append(measure(table))
        if len(rows) == 1:
            line("table", "N", "k", *rows[0])
            line(*["---"] * (3 + len(rows[0])))
        figures = (f"{figure:.3f}" for figure in rows[-1].values())
        line(table.name, len(table.locations), choose_k(table, None), *figures)
    means = (geometric_mean(row[name] for row in rows) for name in rows[0])
    line("geometric mean", "", "", *(f"{mean:.3f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real tables")
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if not find_spec("pysensors"):
        parser.error("PySensors is not installed; run: pip install -e '.[bench]'")
    if args.data != DATA and not args.data.is_dir():
        parser.error(f"{args.data} is not a folder; docs/evaluation.md says what it should hold")

    steps = 300 if args.quick else fields.STEPS
    whole = fields.real(args.data) if args.data.is_dir() else []
    if not whole:
        print("The real tables are skipped: name their folder with --data.")
    real = [table.head(steps) for table in whole]
    cuts = [table.head(steps) for table in fields.other_cuts(whole)] if whole else []
    simulated = fields.simulated(steps, 30 if args.quick else 200)
    parts = {
        "tables": ("The real tables", real, against_peers),
        "cuts": ("Other cuts of them", cuts, against_peers),
        "simulated": ("Simulated fields", simulated, against_peers),
        "policies": ("Estimates over last values", real + simulated[:2], under_every_policy),
    }
    for part in args.parts or (("tables", "simulated", "cost") if args.quick else PARTS):
        if part == "cost":
            report_cost((12, 50) if args.quick else (12, 50, 200, 1000, 10_000, 100_000))
        elif parts[part][1]:
            report(*parts[part])


if __name__ == "__main__":
    main()
