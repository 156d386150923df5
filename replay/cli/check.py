"""`raptor-replay check`: find the faulty sensors in a record."""

from pathlib import Path

from typer import Option

from replay import check as checking
from replay.cli import options, terminal
from replay.cli.output import writing
from replay.cli.reader import Reader, with_reader
from replay.report.faults import MOST_ROWS, document, headline, notes, text_tables
from replay.tables.writing import write_csv


@with_reader
def check(
    data: options.Data,
    *,
    out: Path | None = Option(
        None,
        metavar="FILE.csv",
        help="Write the record with the shifts taken out, and the changed cells marked.",
    ),
    report: options.Report = None,
    as_json: options.Json = False,
    reader: Reader,
) -> None:
    """Find the locations that have shifted against the others, and stuck or suspect readings."""
    reader.refuse_overwriting([data], out, report)
    tables = reader.read(data, lossless=True)
    with writing(out) as file, writing(report) as page:
        faults = checking.check({table.quantity: table for table in tables})
        if file:
            write_csv(faults.corrected(), file)
        if page:
            # matplotlib takes most of a second to import.
            from replay.report.pages import faults_page

            page.write(faults_page(faults))
    if as_json:
        terminal.show_json(document(faults))
        return
    terminal.show()
    for table in text_tables(faults):
        terminal.show_table(table)
    terminal.show(headline(faults), style="bold")
    terminal.show(" ".join(notes(faults)))
    if len(faults.suspect) > MOST_ROWS:
        terminal.show("--json lists them all.")
    if faults.shifts and not (report or out):
        terminal.show("--report draws each shift, and --out writes the record without them.")
