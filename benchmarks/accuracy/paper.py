"""The paper's experiment: EVAR capture at three scales d, and what that measure leaves out."""

from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import in_parallel
from benchmarks.harness import Options, benchmark
from replay.comparing.paper import panels


@benchmark
def paper(options: Options):
    yield "dataset", "policy", "d = 1e-5", "1e-3", "1e-1", "`rmse`", "longest wait", "informed"
    for rows in in_parallel(_rows, first_rows(options)[:4]):
        yield from rows


def _rows(dataset: Dataset) -> list[list[str]]:
    (panel,) = panels([dataset.table], scales=(1e-5, 1e-3, 1e-1), jobs=1)
    return [
        [
            "" if row else dataset.table.name,
            f"`{policy}`",
            *(f"{point.evar_capture:.3f}" for point in points),
            f"{points[0].rmse:#.3g}",
            f"{points[0].max_age_steps:,}",
            f"{points[0].informed_share:.0%}",
        ]
        for row, (policy, points) in enumerate(panel.points.items())
    ]
