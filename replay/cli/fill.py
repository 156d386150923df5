"""`raptor-replay fill`: write a record with its gaps estimated."""

from pathlib import Path

import numpy as np
from typer import Option

from replay.cli import options, output
from replay.cli.reader import Reader, introduce, with_reader
from replay.cli.terminal import tell
from replay.fill import fill_cells, with_absent_rows
from replay.tables.table import Table, describe, sampled
from replay.tables.writing import write_csv
from replay.wording import listing


@with_reader
def fill(
    data: options.Data,
    *,
    out: Path = Option(metavar="FILE.csv", help="Where to write the filled table."),
    intervals: bool = Option(False, "--intervals", help="Add columns for the 90% intervals."),
    marks: bool = Option(False, "--marks", help="Add columns that say which cells were measured."),
    lowest: float | None = Option(None, metavar="X", help="A floor for estimates, e.g. 0."),
    highest: float | None = Option(None, metavar="X", help="A cap on estimates, e.g. 100."),
    reader: Reader,
) -> None:
    """Estimate the gaps in a record, and write it as a table of steps by locations."""
    reader.refuse_overwriting([data], out)
    tables = with_absent_rows(reader.load(data, lossless=True))
    introduce(tables[0].name, describe(tables))
    with output.writing(out) as file:
        assert file is not None
        filled = fill_cells(tables, intervals=intervals, marks=marks, bounds=(lowest, highest))
        write_csv(filled, file)
    _tell_of_unread(tables, blank=list(filled.columns[filled.isna().all()]))


def _tell_of_unread(tables: list[Table], blank: list[str]) -> None:
    table = tables[0]
    if blank:
        tell(f"Left blank, since they have no reading: {listing(blank)}.")
    if table.kind == "total":  # no other meter says what one has counted
        return
    unread = [table.locations[it] for it in np.flatnonzero(~sampled(tables).any(axis=0))]
    if placed := [name for name in unread if name in (table.positions or {})]:
        tell(f"Estimated from their positions, since they have no reading: {listing(placed)}.")
    elif blank:
        tell("With a position in --locations, such a place is estimated from the others.")
