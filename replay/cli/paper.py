"""`raptor-replay paper`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from replay.cli import options, terminal
from replay.cli.output import refuse_overwriting, writing
from replay.comparing.paper import CAVEATS, POLICIES, panels
from replay.datasets import DATASETS, only
from replay.errors import ReplayError
from replay.playing.policies import by_name
from replay.tables import DataError, ReadOptions, Table

IN_THE_PAPER = [name for name in DATASETS if name != "simulated"]


@options.with_read_options
def paper(
    data: Annotated[
        list[str] | None,
        Argument(metavar="[DATA]...", help="Files or named datasets. Default: the paper's four."),
    ] = None,
    *,
    k: Annotated[
        int | None,
        Option(min=1, metavar="K", help="Polls per step. Default: the paper's, or a ninth."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Add a policy, or your own as module:Class. Repeatable."),
    ] = None,
    steps: options.Steps = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    report: options.Report = None,
    copy: options.Copy = None,
    reading: ReadOptions,
) -> None:
    """Reproduce the paper's Figure 1, in-process: EVAR capture against the scale d."""
    if copy and len(data or ()) != 1:
        raise ReplayError("--from is the copy of one dataset; name that dataset alone")
    refuse_overwriting([*(data or ()), copy, reading.locations], [report])
    policies = list(by_name([*POLICIES, *(policy or ())]))
    left_out: dict[str, str] = {}
    if data:
        tables = [only(options.read(each, reading, copy, steps)) for each in data]
    else:
        tables = _available(reading, steps, left_out)

    with writing(report) as page:
        with terminal.bar("the paper's experiment") as bar:
            found = panels(tables, k, policies, jobs=jobs, bar=bar)
        if page:
            # matplotlib takes most of a second to import.
            from replay.report.pages import paper_page

            page.write(paper_page(found, list(left_out)))

    if as_json:
        results = [
            {"dataset": each.table.name, **asdict(point), "k": each.k, "unit": each.table.unit}
            for each in found
            for points in each.points.values()
            for point in points
        ]
        terminal.show_json({"results": results, "left_out": left_out, "notes": CAVEATS})
        return
    terminal.show()
    for each in found:
        terminal.show_table(each.text_table())
    for caveat in CAVEATS:
        terminal.show(caveat)
    if left_out:
        terminal.show(f"Left out, for the reasons above: {', '.join(left_out)}.")


def _available(reading: ReadOptions, steps: int | None, left_out: dict[str, str]) -> list[Table]:
    """The paper's datasets that can be loaded. ERA needs an account, so it is often left out."""
    tables = []
    for name in IN_THE_PAPER:
        try:
            tables += options.read(name, reading, None, steps)
        except DataError as error:
            left_out[name] = str(error)
            terminal.tell(f"Leaving out {name}: {error}", style="yellow")
    if not tables:
        raise ReplayError(
            "none of the paper's datasets could be loaded; name files of your own, "
            "or try: raptor-replay paper simulated"
        )
    return tables
