"""`raptor-replay paper`: reproduce the paper's Figure 1."""

from dataclasses import asdict

from typer import Argument, Option

from replay.cli import options, terminal
from replay.cli.output import writing
from replay.cli.reader import Reader, with_reader
from replay.comparing.paper import CAVEATS, POLICIES, panels
from replay.datasets import DATASETS, only
from replay.errors import ReplayError
from replay.playing.policies import by_name
from replay.tables import DataError, Table

IN_THE_PAPER = [name for name in DATASETS if name != "simulated"]


@with_reader
def paper(
    data: list[str] | None = Argument(
        None, metavar="[DATA]...", help="Files or named datasets. Default: the paper's four."
    ),
    *,
    k: int | None = Option(
        None,
        min=1,
        metavar="K",
        help="Polls per step. Default: the paper's k, or a ninth of the locations.",
    ),
    policy: list[str] | None = Option(
        None, metavar="NAME", help="Add a policy, or your own as module:Class. Repeatable."
    ),
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    report: options.Report = None,
    reader: Reader,
) -> None:
    """Reproduce the paper's Figure 1: how much EVAR each policy captures at each scale d."""
    if reader.copy and len(data or ()) != 1:
        raise ReplayError("--from gives your copy of one dataset, so name exactly one dataset")
    reader.refuse_overwriting(data or (), report)
    policies = list(by_name([*POLICIES, *(policy or ())]))
    left_out: dict[str, str] = {}
    tables = [only(reader.read(each)) for each in data] if data else _available(reader, left_out)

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


def _available(reader: Reader, left_out: dict[str, str]) -> list[Table]:
    """Load as many of the paper's datasets as possible, and record each failure in `left_out`.

    ERA needs an account, so it is often left out.
    """
    tables = []
    for name in IN_THE_PAPER:
        try:
            tables += reader.read(name)
        except DataError as error:
            left_out[name] = str(error)
            terminal.tell(f"Leaving out {name}: {error}", style="yellow")
    if not tables:
        raise ReplayError(
            "none of the paper's datasets could be loaded; name files of your own, "
            "or try: raptor-replay paper simulated"
        )
    return tables
