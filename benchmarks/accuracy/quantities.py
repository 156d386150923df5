"""What it costs when several quantities share one schedule."""

from benchmarks.accuracy.datasets import QUICK_STEPS, STEPS, path_of
from benchmarks.accuracy.tabulate import in_parallel, with_mean
from benchmarks.harness import Options, benchmark
from replay.datasets import load_quantities
from replay.evaluation import evaluate
from replay.tables import ReadOptions, Table

RECORDS = {
    "Molène": ("molene_weather.csv", ("temp", "humidity", "wind_speed")),
    "Cook Farm": ("cookfarm_soil.csv", ("vwc_30", "vwc_60", "temp_30")),
}


@benchmark
def several_quantities(options: Options):
    steps, names, records = QUICK_STEPS // 2 if options.quick else STEPS, [], []
    for name, (file, columns) in RECORDS.items():
        tables = load_quantities(path_of(file, options), ReadOptions(value_column=columns))
        names += [f"{name}, {quantity}" for quantity in tables]
        records.append({quantity: table.head(steps) for quantity, table in tables.items()})
    yield "quantity", "over a schedule of its own", "over `sequential`"
    yield from with_mean(names, [row for rows in in_parallel(_ratios, records) for row in rows])


def _ratios(tables: dict[str, Table]) -> list[list[float]]:
    """Each quantity's error under the shared schedule, over its error under the other two."""
    shared, in_turn = (evaluate(tables, it)["quantities"] for it in ("evar-field", "sequential"))
    return [
        [
            shared[quantity]["estimate_rmse"] / other["estimate_rmse"]
            for other in (evaluate(table, "evar-field"), in_turn[quantity])
        ]
        for quantity, table in tables.items()
    ]
