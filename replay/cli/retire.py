"""`raptor-replay retire`: find the stations that can be retired."""

from pathlib import Path

from typer import Option

from replay import retire as retiring
from replay.cli import options, output, terminal
from replay.cli.reader import Reader, with_reader
from replay.datasets import only
from replay.tables.writing import write_csv
from replay.wording import TextTable, amount

YES_OR_NO = {True: "yes", False: "no"}


@with_reader
def retire(
    data: options.Data,
    *,
    keep: int | None = Option(
        None, metavar="N", help="How many stations to keep. Default: as many as are needed."
    ),
    always: list[str] | None = Option(
        None, metavar="NAME", help="A station that must be kept. Repeatable."
    ),
    train: float = Option(0.25, metavar="SHARE", help="The share of the steps to train on."),
    out: Path | None = Option(
        None,
        metavar="FILE.csv",
        help="Write the record, with its gaps estimated from the kept stations.",
    ),
    as_json: options.Json = False,
    reader: Reader,
) -> None:
    """Find which stations can be retired, and how well the others can then estimate them."""
    reader.refuse_overwriting([data], out)
    table = only(reader.read(data))
    with output.writing(out) as file:
        result = retiring.retire(table, keep, always=always or (), train=train)
        if file:
            write_csv(retiring.estimate_retired(table, result.keep), file)
    if as_json:
        terminal.show_json(result)
    else:
        _show(result)


def _show(result: retiring.Retirement) -> None:
    unit = f", {result.unit}" if result.unit else ""
    terminal.show(result.verdict, style="bold")
    if result.can_go:
        terminal.show(f"Can safely go: {', '.join(result.can_go)}")
    terminal.show(f"Keep: {', '.join(result.keep)}")
    terminal.show(
        f"Trained on the first {result.trained_steps:,} steps, and scored on the other "
        f"{result.scored_steps:,}. The scored steps also decide which stations can safely go. "
        "Errors are root mean squares.\n"
    )
    if result.retired:
        header = [
            "Station",
            f"Error{unit}",
            f"Standard deviation{unit}",
            "Half of variance recovered",
        ]
        rows = [
            [it.location, amount(it.estimate_rmse), amount(it.sd), YES_OR_NO[it.can_be_spared]]
            for it in result.retired
        ]
        terminal.show_table(TextTable("Retired stations, the most needed first", header, rows))
    header = ["Last station kept", "Kept", f"Error at the retired{unit}", f"Error over all{unit}"]
    rows = []
    for count in result.counts:
        errors = amount(count.retired_rmse), amount(count.estimate_rmse)
        rows.append([result.ranking[count.keep - 1], f"{count.keep:,}", *errors])
    terminal.show_table(TextTable("The ranking, and the error for each number kept", header, rows))
