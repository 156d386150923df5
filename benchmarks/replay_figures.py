"""Prints the tables of docs/evaluation.md from real data, and can redraw the README's picture."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from replay.comparing.paper import panels
from replay.comparing.results import Results
from replay.comparing.study import study
from replay.comparing.verdict import decide
from replay.datasets import load
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from replay.report.charts import error_against_k
from replay.report.style import WIDE_INCHES, render
from replay.tables import Table
from replay.wording import amount

DATA = Path(__file__).parents[2] / "shared" / "data"
PICTURE = Path(__file__).parents[1] / "docs/images/error-against-k.png"
TABLES = {
    "Intel lab†": "intel_lab_temperature_preprocessed.csv",
    "ERA5*": "era5_uk_t2m.csv",
    "Ireland": "ireland_wind.csv",
    "Thurston*": "thurston_wa_rain.csv",
    "Beijing": "beijing_pm25.csv",
}
POLICIES = ("sequential", "evar-raptor", "evar-field", "random")
STEPS = 3000


def show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(line).replace("*", r"\*") + " |", flush=True)


def compared(table: Table, policies: Sequence[str], sweep: Sequence[int] = ()) -> Results:
    return study(prepare([table]), by_name(policies), seeds=1, sweep=sweep)


def policies(tables: dict[str, Table]) -> None:
    results = [compared(table, POLICIES) for table in tables.values()]

    def ratios(title: str, by_policy: dict[str, list[float]]) -> None:
        rows = [
            [f"`{policy}`", *(f"{ratio:.2f}" for ratio in (*row, geometric_mean(row)))]
            for policy, row in by_policy.items()
        ]
        show([title, *tables, "geometric mean"], rows)

    ratios(
        "error of last values",
        {name: [each.row(name, "rmse").ratio for each in results] for name in POLICIES[1:]},
    )
    ratios(
        "poll savings",
        {name: [each.value(name, "poll_savings") for each in results] for name in POLICIES},
    )
    formats = {"peak_recall": ".0%", "change_capture": ".0%", "max_age_steps": ".0f"}
    rows = [
        [
            f"`{figure}`" if policy == POLICIES[0] else "",
            f"`{policy}`",
            *(format(each.value(policy, figure), spelled) for each in results),
        ]
        for figure, spelled in formats.items()
        for policy in POLICIES
    ]
    show(["figure", "policy", *tables], rows)


def paper(tables: dict[str, Table]) -> None:
    rows = []
    for name, table in list(tables.items())[:4]:
        (found,) = panels([table], scales=(1e-5, 1e-3, 1e-1))
        for place, (policy, points) in enumerate(found.points.items()):
            rows.append(
                [
                    "" if place else name,
                    f"`{policy}`",
                    *(f"{point.evar_capture:.3f}" for point in points),
                    amount(points[0].rmse),
                    f"{points[0].max_age_steps:,}",
                    f"{points[0].informed_share:.0%}",
                ]
            )
    header = ["data", "policy", "d = 1e-5", "1e-3", "1e-1", "`rmse`", "longest wait", "informed"]
    show(header, rows)


def picture(tables: dict[str, Table]) -> None:
    results = compared(replace(tables["Ireland"], unit="knots"), POLICIES[:3], (1, 4, 8))

    def draw(figure: Figure) -> None:
        error_against_k(figure, results, decide(results))
        credit = f"Ireland wind, the first {STEPS:,} days. Data: Haslett and Raftery (1989)."
        figure.supxlabel(credit, x=0.99, ha="right", size=8)

    PICTURE.write_bytes(render(draw, WIDE_INCHES, "png"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real tables")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    mode.add_argument("--picture", action="store_true", help="only redraw the picture")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.exit(message="The real tables are skipped: name their folder with --data.\n")
    steps = 100 if arguments.quick else STEPS
    loaded = {name: load(arguments.data / file).head(steps) for name, file in TABLES.items()}
    for part in [picture] if arguments.picture else [policies, paper]:
        part(loaded)
