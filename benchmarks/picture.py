"""Redraws the README's picture of error against k."""

import argparse
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.accuracy.datasets import FILES, STEPS
from benchmarks.harness import DATA
from replay.comparing.study import study
from replay.comparing.verdict import decide
from replay.datasets import load
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from replay.report.charts import error_against_k
from replay.report.style import WIDE_INCHES, render

PICTURE = Path(__file__).parents[1] / "docs/images/error-against-k.png"
POLICIES = ("sequential", "evar-raptor", "evar-field")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.picture", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the real datasets' folder")
    wind = load(parser.parse_args().data / FILES["Ireland wind"]).head(STEPS)
    scenario = prepare([replace(wind, unit="knots")])
    results = study(scenario, by_name(POLICIES), seeds=1, sweep=(1, 4, 8))

    def draw(figure: Figure) -> None:
        error_against_k(figure, results, decide(results))
        credit = f"Ireland wind, the first {STEPS:,} days. Data: Haslett and Raftery (1989)."
        figure.supxlabel(credit, x=0.99, ha="right", size=8)

    PICTURE.write_bytes(render(draw, WIDE_INCHES, "png"))


if __name__ == "__main__":
    main()
