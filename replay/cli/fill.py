"""`raptor-replay fill`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from replay.cli import options, output
from replay.cli.terminal import tell
from replay.tables import ReadOptions
from replay.tables.errors import listing


@options.with_read_options
def fill(
    data: options.Data,
    *,
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the filled table.")],
    intervals: Annotated[
        bool, Option("--intervals", help="Add each location's 90% interval, as low and high.")
    ] = False,
    marks: Annotated[
        bool, Option("--marks", help="Add a column a location that says which cells were measured.")
    ] = False,
    lowest: Annotated[
        float | None, Option(help="Estimate nothing below this, such as 0 for a concentration.")
    ] = None,
    steps: options.Steps = None,
    copy: options.Copy = None,
    reading: ReadOptions,
) -> None:
    """Write the record with its gaps filled: a row a step, and a column a location."""
    from replay import fill as filling  # pandas, which `--help` should not wait for

    output.refuse_overwriting([data, copy], [out])
    tables = options.read_quantities(data, reading, copy, steps)
    with output.writing(out) as file:
        assert file is not None
        filled = filling.fill(tables, intervals=intervals, marks=marks, lowest=lowest)
        filling.write_csv(filled, file)
    if blank := list(filled.columns[filled.isna().all()]):
        tell(f"Left blank, for want of any reading: {listing(blank)}.")
