"""`raptor-replay retire`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from replay import retire as retiring
from replay.cli import options, output, terminal
from replay.datasets import only
from replay.tables import ReadOptions
from replay.tables.writing import write_csv
from replay.wording import TextTable, amount


@options.with_read_options
def retire(
    data: options.Data,
    *,
    keep: Annotated[
        int | None,
        Option(metavar="N", help="How many stations to keep. Default: those that cannot go."),
    ] = None,
    always: Annotated[
        list[str] | None, Option(metavar="NAME", help="A station that must stay. Repeatable.")
    ] = None,
    train: Annotated[
        float, Option(metavar="SHARE", help="The share of steps to train on. The rest score.")
    ] = 0.25,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write the record, with gaps estimated from those kept."),
    ] = None,
    steps: options.Steps = None,
    as_json: options.Json = False,
    copy: options.Copy = None,
    reading: ReadOptions,
) -> None:
    """Find which stations can be retired, and how well the others can then estimate them."""
    output.refuse_overwriting([data, copy, reading.locations], [out])
    table = only(options.read(data, reading, copy, steps))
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
        f"{result.scored_steps:,}, which also decide what can safely go. "
        "Errors are root mean squares.\n"
    )
    stations = [
        [
            each.location,
            amount(each.estimate_rmse),
            amount(each.sd),
            "yes" if each.can_be_spared else "no",
        ]
        for each in result.retired
    ]
    header = ["Station", f"Error{unit}", f"Its own standard deviation{unit}", "Can be spared"]
    if stations:
        terminal.show_table(TextTable("Retired stations, the most needed first", header, stations))
    counts = [
        [
            result.ranking[each.keep - 1],
            f"{each.keep:,}",
            amount(each.retired_rmse),
            amount(each.estimate_rmse),
        ]
        for each in result.counts
    ]
    header = ["Keep down to", "Kept", f"Error at the retired{unit}", f"Error over all{unit}"]
    terminal.show_table(
        TextTable("The ranking, and the error for each number kept", header, counts)
    )
