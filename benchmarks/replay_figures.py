"""Rewrites the tables of docs/evaluation.md, and the README's picture, from real data.

    python -m benchmarks.replay_figures FOLDER [policies] [paper] [picture]

FOLDER holds the tables that docs/evaluation.md describes.
"""

import argparse
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from replay.cli.terminal import progress
from replay.comparison import Comparison
from replay.datasets import load
from replay.paper import panel
from replay.policies import by_name
from replay.report.charts import error_against_k
from replay.report.style import WIDE_INCHES, render
from replay.runner import Runner
from replay.scenario import choose_k, prepare
from replay.tables import Table
from replay.verdict import decide
from replay.wording import amount

DOCS = Path(__file__).parents[1] / "docs"
TABLES = {
    "Intel lab†": "intel_lab_temperature_preprocessed.csv",
    "ERA5*": "era5_uk_t2m.csv",
    "Ireland": "ireland_wind.csv",
    "Thurston*": "thurston_wa_rain.csv",
    "Beijing": "beijing_pm25.csv",
}
POLICIES = ("sequential", "evar-raptor", "evar-field", "random")
STEPS = 3000


def rewrite(section: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    text = "".join("| " + " | ".join(line).replace("*", r"\*") + " |\n" for line in lines)
    page = DOCS / "evaluation.md"
    marked = re.compile(f"(<!-- {section} -->\n).*?(<!-- end -->)", re.S)
    changed, found = marked.subn(lambda marks: f"{marks[1]}\n{text}\n{marks[2]}", page.read_text())
    if found != 1:
        raise SystemExit(f"{page} has no section marked {section}")
    page.write_text(changed)
    print(f"{section}\n{text}")


def compared(table: Table, policies: Sequence[str], sweep: Sequence[int] = ()) -> Comparison:
    runner = Runner(prepare([table]), by_name(policies), choose_k(table, None), progress=progress)
    return Comparison(runner, seeds=1, sweep=sweep)


def policies(tables: dict[str, Table]) -> None:
    comparisons = [compared(table, POLICIES) for table in tables.values()]
    results = {policy: [each.results[policy] for each in comparisons] for policy in POLICIES}
    header = ["policy", *tables]

    def ratios(section: str, by_policy: dict[str, list[float]]) -> None:
        rows = [
            [f"`{policy}`", *(f"{ratio:.2f}" for ratio in (*row, geometric_mean(row)))]
            for policy, row in by_policy.items()
        ]
        rewrite(section, [*header, "geometric mean"], rows)

    ratios("savings", {name: [each.savings.total for each in results[name]] for name in POLICIES})
    ratios(
        "rmse",
        {name: [each.versus["rmse"].ratio for each in results[name]] for name in POLICIES[1:]},
    )
    formats = {"peak_recall": ".0%", "change_capture": ".0%", "max_age_steps": ".0f"}
    rows = [
        [
            f"`{figure}`" if policy == POLICIES[0] else "",
            f"`{policy}`",
            *(format(each.score[figure], spelled) for each in results[policy]),
        ]
        for figure, spelled in formats.items()
        for policy in POLICIES
    ]
    rewrite("others", ["figure", *header], rows)


def paper(tables: dict[str, Table]) -> None:
    rows = []
    for name, table in list(tables.items())[:4]:
        found = panel(table, choose_k(table, None), scales=(1e-5, 1e-3, 1e-1), progress=progress)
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
    rewrite("paper", header, rows)


def picture(tables: dict[str, Table]) -> None:
    comparison = compared(replace(tables["Ireland"], unit="knots"), POLICIES[:3], (1, 4, 8))

    def draw(figure: Figure) -> None:
        error_against_k(figure, comparison, decide([comparison]))
        credit = f"Ireland wind, the first {STEPS:,} days. Data: Haslett and Raftery (1989)."
        figure.supxlabel(credit, x=0.99, ha="right", size=8)

    (DOCS / "images/error-against-k.png").write_bytes(render(draw, WIDE_INCHES, "png"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (policies, paper, picture)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    loaded = {name: load(arguments.folder / file).head(STEPS) for name, file in TABLES.items()}
    for part in arguments.parts or parts:
        parts[part](loaded)
