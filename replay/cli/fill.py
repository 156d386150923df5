"""`raptor-replay fill`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from replay import datasets
from replay.cli import options, output
from replay.cli.terminal import tell
from replay.fill import fill_cells, with_absent_rows
from replay.tables import ReadOptions
from replay.tables.table import describe
from replay.tables.writing import write_csv
from replay.wording import listing


@options.with_read_options
def fill(
    data: options.Data,
    *,
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the filled table.")],
    intervals: Annotated[
        bool, Option("--intervals", help="Add each location's 90% interval, as low and high.")
    ] = False,
    marks: Annotated[
        bool, Option("--marks", help="Add columns that say which cells were measured.")
    ] = False,
    lowest: Annotated[
        float | None,
        Option(metavar="X", help="Estimate nothing below this, such as 0 for a concentration."),
    ] = None,
    highest: Annotated[
        float | None,
        Option(metavar="X", help="Estimate nothing above this, such as 100 for a humidity."),
    ] = None,
    steps: options.Steps = None,
    copy: options.Copy = None,
    reading: ReadOptions,
) -> None:
    """Estimate the gaps in a record, and write it as a table of steps by locations."""
    output.refuse_overwriting([data, copy, reading.locations], [out])
    loaded = datasets.load_quantities(data, reading, copy, lossless=True)
    tables = with_absent_rows([table.head(steps) for table in loaded.values()])
    options.introduce(tables[0].name, describe(tables))
    with output.writing(out) as file:
        assert file is not None
        filled = fill_cells(tables, intervals=intervals, marks=marks, bounds=(lowest, highest))
        write_csv(filled, file)
    if blank := list(filled.columns[filled.isna().all()]):
        tell(f"Left blank, since they have no reading: {listing(blank)}.")
