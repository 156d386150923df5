"""What plans and wake-ups cost, how accurate they are, and what a threshold finds.

python -m benchmarks.planning [cost] [thresholds] [accuracy] [--quick] [--data FOLDER]

`accuracy` takes several minutes, so it runs only if it is named.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.accuracy import fields
from benchmarks.serving.bench import table as show
from replay.evaluation import choose_k, evaluate, replay
from replay.scoring import first_scored, last_values
from replay.tables import Table
from scheduler import Network

PARTS = ("cost", "thresholds", "accuracy")
DATA = Path(__file__).parents[2] / "shared" / "data"
K, STEP = 6, 60.0


def cost(policy: str, size: int, rounds: int) -> list[str]:
    """CPU time, in schedules. Each call follows new readings, so that none finds a warm cache."""
    random, names = np.random.default_rng(0), [f"sensor-{i}" for i in range(size)]
    network = Network(names, k=K, policy=policy, step_seconds=STEP)
    times = np.arange(5 * size) // K * STEP
    network.observe_many(names * 5, random.normal(20, 1, len(times)).tolist(), times.tolist())
    at = times[-1] + STEP
    network.schedule(at, preview=True)  # learns the field model
    spent: dict[str, list[float]] = defaultdict(list)

    def timed(name, call, *arguments):
        start = time.process_time()
        result = call(*arguments)
        spent[name].append(time.process_time() - start)
        return result

    for _ in range(rounds):
        polled = timed("schedule", network.schedule, at).locations
        network.observe_many(polled, random.normal(20, 1, K).tolist(), [at] * K)
        at += STEP
    lengths = [min(steps, 2_500_000 // size) for steps in (rounds // 2, 5 * rounds)]
    for steps in lengths:
        timed("plan", network.plan, at, steps)

    # Round robin fills the calendar far sooner than the field model would.
    network.configure(policy="sequential")
    sleepers = sorted(names, key=partial(network.wake, at=at))
    network.configure(policy=policy)
    for number, name in enumerate(sleepers[:rounds]):
        woke_at = at + (1 + number // K) * STEP
        network.observe(name, random.normal(20, 1), woke_at)
        timed("wake", network.wake, name, woke_at)
    seconds = [np.median(spent["wake"]), *np.divide(spent["plan"], lengths)]
    ratios = (f"{each / np.median(spent['schedule']):.1f}" for each in seconds)
    return [f"`{policy}`", f"{size:,}", *ratios]


def alarms(table: Table, threshold: float | np.ndarray, **settings) -> list[float]:
    """By last values: the share of crossings that were known, and of alarms that were false."""
    polled = replay(table, estimates=False, **settings).polled
    scored = ~np.isnan(table.values)
    scored[: first_scored(len(polled))] = False
    crossed = (table.values > threshold)[scored]
    raised = (last_values(table.values, polled) > threshold)[scored]
    return [raised[crossed].mean(), 1 - crossed[raised].mean()]


def thresholds(tables: list[Table]) -> list[list[str]]:
    ways = {
        "round robin": lambda _: {"policy": "sequential"},
        "`evar-raptor`": lambda _: {},
        "with `risk` 1": lambda _: {"risk": 1},
        "with the threshold": lambda threshold: {"above": threshold},
    }
    shares = defaultdict(list)
    for table in tables:
        common = float(np.nanpercentile(table.values, 90))
        own = np.nanpercentile(table.values, 90, axis=0)
        for name, way in ways.items():
            shares[name].append(
                alarms(table, common, **way(common)) + alarms(table, own, **way("p90"))
            )
    return [[name, *(f"{it:.0%}" for it in np.mean(shares[name], axis=0))] for name in ways]


def accuracy(tables: list[Table]) -> list[list[str]]:
    rows = {}
    for table in tables:
        run = partial(evaluate, table, "evar-field")
        k = choose_k(table, None)
        round_robin = evaluate(table, "sequential")["estimate_rmse"]
        awake, asleep = run()["estimate_rmse"], run(sleep=True)
        planned = run(plan=-(-len(table.locations) // k))["estimate_rmse"]
        errors = awake / round_robin, asleep["estimate_rmse"] / round_robin
        rows[table.name] = *errors, asleep["polls_per_step"] / k, planned / awake
    rows["geometric mean"] = tuple(map(geometric_mean, zip(*rows.values(), strict=True)))
    return [[name.replace("*", r"\*"), *(f"{it:.2f}" for it in row)] for name, row in rows.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real tables")
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    parts = args.parts or (PARTS if args.quick else PARTS[:2])

    if "cost" in parts:
        sizes = {"evar-raptor": (12, 1000, 100_000), "evar-field": (12, 50, 1000)}
        rows = [
            cost(policy, size, 10 if args.quick else 40)
            for policy in sizes
            for size in sizes[policy][: 1 if args.quick else None]
        ]
        header = ["policy", "N", "a wake-up", "a step of a short plan", "of a long plan"]
        show("Cost, in schedules", header, rows)
    if not args.data.is_dir():
        print("The real tables are skipped: name their folder with --data.")
        return
    tables = [table.head(fields.STEPS) for table in fields.real(args.data)]
    tables = [tables[0].head(200)] if args.quick else tables
    if "thresholds" in parts:
        header = ["polling", "one for all: known", "false", "each its own: known", "false"]
        show("Thresholds", header, thresholds(tables))
    if "accuracy" in parts:
        header = ["table", "awake", "asleep", "polls used", "plan over awake"]
        show("Error of the estimates, over round robin's", header, accuracy(tables))


if __name__ == "__main__":
    main()
