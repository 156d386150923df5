"""What goes on each page."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jinja2
import numpy as np

from replay.loop import Run
from replay.paper import CAVEATS, Panel
from replay.report import charts
from replay.report.canvas import picture
from replay.report.figure_one import figure_one
from replay.study import Result, Study
from replay.summary import grids, method, relative, saved
from replay.verdict import featured, verdict
from replay.wording import amount, percent

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("replay.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Tile(NamedTuple):
    figure: str
    name: str
    detail: str


def study_page(study: Study, locations: Sequence[str] = ()) -> str:
    """The verdict, and the pictures behind it. `locations` are those to show one by one."""
    best = featured(study)
    assert best.run is not None
    columns = {study.table.locations.index(name): "" for name in locations}
    close_ups = [
        (
            study.table.locations[column],
            why,
            picture(
                partial(
                    charts.truth_and_estimate,
                    study=study,
                    policy=best.policy,
                    run=best.run,
                    column=column,
                )
            ),
        )
        for column, why in (columns or _telling_columns(study, best.run)).items()
    ]
    return _TEMPLATES.get_template("study.html").render(
        study=study,
        policy=best.policy,
        verdict=verdict(study),
        tiles=_tiles(study, best),
        against_k=picture(partial(charts.error_against_k, study=study, featured=best)),
        over_time=picture(partial(charts.error_over_time, study=study)),
        shares=picture(
            partial(charts.share_of_polls, study=study, policy=best.policy, run=best.run)
        ),
        latest=picture(partial(charts.latest_polls, study=study)),
        close_ups=close_ups,
        grids=grids(study),
        method=method(study),
    )


def paper_page(panels: Sequence[Panel], left_out: Sequence[str] = ()) -> str:
    return _TEMPLATES.get_template("paper.html").render(
        panels=panels,
        figure=picture(partial(figure_one, panels=panels)),
        caveats=CAVEATS,
        left_out=left_out,
    )


def _tiles(study: Study, best: Result) -> list[Tile]:
    def error(name: str, figure: str) -> Tile:
        versus = best.versus.get(figure)
        detail = f"{relative(versus)} against round robin" if versus else "RMSE"
        return Tile(amount(best.score[figure], study.table.unit), name, detail)

    savings = best.savings
    low, high = (saved(each, study.k) for each in savings.interval)
    spread = "" if np.isnan(savings.interval[1]) else f"{low} to {high}, "
    return [
        error("error of estimates", "estimate_rmse"),
        error("error of last values", "rmse"),
        Tile(saved(savings.total, study.k), "poll savings", f"{spread}against plain round robin"),
        Tile(percent(best.score["coverage"]), "inside the 90% intervals", "of unpolled readings"),
    ]


def _telling_columns(study: Study, run: Run) -> dict[int, str]:
    """The middle location and the worst, by error, so that the pictures flatter nothing."""
    assert run.estimates is not None
    errors = np.abs(run.estimates.estimate - study.table.values)
    counts = (~np.isnan(errors)).sum(axis=0)
    scored = np.flatnonzero(counts)
    if not len(scored):
        return {}
    ranked = scored[np.argsort(np.nansum(errors, axis=0)[scored] / counts[scored])]
    return {
        int(ranked[(len(ranked) - 1) // 2]): "a typical location",
        int(ranked[-1]): "the location with the largest error",
    }
