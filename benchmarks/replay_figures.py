"""Rewrites the tables of docs/evaluation.md, and the README's picture, from real data.

    python -m benchmarks.replay_figures FOLDER [policies] [paper] [picture]

FOLDER holds the five tables that docs/evaluation.md describes.
"""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
from matplotlib.figure import Figure

from replay.cli.terminal import progress_bar
from replay.datasets import load
from replay.evaluation import choose_k
from replay.paper import POLICIES as PAPER_POLICIES
from replay.paper import panel
from replay.report.canvas import WIDE_INCHES, render
from replay.report.charts import error_against_k
from replay.runner import Runner
from replay.study import Result, conduct
from replay.tables import Table
from replay.verdict import featured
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
STEPS, STARTS = 3000, 3

Figures = dict[str, dict[str, list[tuple[Result, Result]]]]
"""By policy and table, for each starting row: the policy's result and round robin's."""


def stretches(table: Table) -> list[Table]:
    """Evenly spaced starts; in a short table they lie within its first fifth."""
    last = max(len(table.times) - STEPS, len(table.times) // 5)
    return [
        replace(table, times=table.times[start:], values=table.values[start:]).head(STEPS)
        for start in np.linspace(0, last, STARTS, dtype=int)
    ]


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(line).replace("*", r"\*") + " |\n" for line in lines)


def rewrite(section: str, text: str) -> None:
    page = DOCS / "evaluation.md"
    marked = re.compile(f"(<!-- {section} -->\n).*?(<!-- end -->)", re.S)
    changed, found = marked.subn(lambda marks: f"{marks[1]}\n{text}\n{marks[2]}", page.read_text())
    if found != 1:
        raise SystemExit(f"{page} has no section marked {section}")
    page.write_text(changed)
    print(f"{section}\n{text}")


def policies(tables: dict[str, Table]) -> None:
    figures: Figures = {policy: {name: [] for name in tables} for policy in POLICIES}
    for name, table in tables.items():
        for stretch in stretches(table):
            runner = Runner(stretch, progress=progress_bar)
            study = conduct(runner, choose_k(table, None), POLICIES, seeds=1)
            for result in study.results:
                figures[result.policy][name].append((result, study.round_robin))

    def rows(figure: Callable[[Result, Result], float]) -> dict[str, list[float]]:
        return {
            f"`{policy}`": [fmean(figure(*pair) for pair in pairs) for pairs in by_table.values()]
            for policy, by_table in figures.items()
        }

    def ratios(section: str, figure: Callable[[Result, Result], float], spelled: str) -> None:
        cells = [
            [policy, *(format(each, spelled) for each in (*row, geometric_mean(row)))]
            for policy, row in rows(figure).items()
        ]
        rewrite(section, markdown(["policy", *tables, "geometric mean"], cells))

    ratios("rmse", lambda ours, plain: ours.score["rmse"] / plain.score["rmse"], ".3f")
    ratios(
        "estimates", lambda ours, plain: ours.score["estimate_rmse"] / plain.score["rmse"], ".2f"
    )
    ratios("savings", lambda ours, _: ours.savings.total, ".2f")
    shown = {
        "coverage": ".0%",
        "peak_recall": ".0%",
        "change_capture": ".0%",
        "max_age_steps": ".0f",
    }
    cells = [
        [
            f"`{name}`" if policy == f"`{POLICIES[0]}`" else "",
            policy,
            *(format(x, spelled) for x in row),
        ]
        for name, spelled in shown.items()
        for policy, row in rows(lambda ours, _, name=name: ours.score[name]).items()
    ]
    rewrite("others", markdown(["figure", "policy", *tables], cells))


def paper(tables: dict[str, Table]) -> None:
    rows = []
    for name, table in list(tables.items())[:4]:
        found = panel(table.head(STEPS), choose_k(table, None), (1e-5, 1e-3, 1e-1), progress_bar)
        for policy in PAPER_POLICIES:
            points = found.of(policy)
            rows.append(
                [
                    name if policy == PAPER_POLICIES[0] else "",
                    f"`{policy}`",
                    *(f"{point.evar_capture:.3f}" for point in points),
                    amount(points[0].rmse),
                    f"{points[0].max_age_steps:,}",
                    f"{points[0].informed_share:.0%}",
                ]
            )
    header = ["data", "policy", "d = 1e-5", "1e-3", "1e-1", "`rmse`", "longest wait", "informed"]
    rewrite("paper", markdown(header, rows))


def picture(tables: dict[str, Table]) -> None:
    runner = Runner(replace(tables["Ireland"].head(STEPS), unit="knots"), progress=progress_bar)
    study = conduct(runner, 2, ("evar-raptor", "evar-field", "sequential"), sweep=(1, 4, 8))

    def draw(figure: Figure) -> None:
        error_against_k(figure, study, featured(study))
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
    loaded = {name: load(arguments.folder / file) for name, file in TABLES.items()}
    for part in arguments.parts or parts:
        parts[part](loaded)
