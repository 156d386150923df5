"""`raptor-replay run`."""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay import budget, policies, settings
from replay.cli import options, terminal
from replay.cli.output import refuse_overwriting, writing
from replay.client import Client
from replay.document import document
from replay.errors import ReplayError
from replay.evaluation import choose_k
from replay.runner import Runner
from replay.study import DEFAULT_SEEDS, Study, conduct
from replay.summary import grids, method
from replay.tables import ReadOptions
from replay.tables.errors import listing
from replay.temporary import temporary_service
from replay.trace import Trace
from replay.verdict import verdict
from scheduler import POLICIES

QUESTIONS = "Further questions, answered in-process"
SETTINGS = "Network settings"


@options.with_read_options
def run(
    data: options.Data,
    *,
    k: Annotated[
        int | None,
        Option(min=1, metavar="K", help="Polls a step. Default: a ninth of the locations."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(POLICIES)}; with --in-process, also your own as module:Class. "
            f"Repeatable. Default: {', '.join(policies.COMPARED_BY_DEFAULT)}.",
        ),
    ] = None,
    steps: options.Steps = None,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="A running service. Default: a temporary one."),
    ] = None,
    api_key: options.ApiKey = None,
    in_process: Annotated[
        bool, Option("--in-process", help="Use no service: the same polls, much sooner.")
    ] = False,
    speed: Annotated[
        float | None,
        Option(metavar="X", help="Play on the wall clock, X times as fast as real time."),
    ] = None,
    as_json: options.Json = False,
    report: options.Report = None,
    report_location: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A location for the report to plot. Repeatable."),
    ] = None,
    trace: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Also write every decision.")
    ] = None,
    sweep: Annotated[
        bool, Option("--sweep", help="Also try k = 1, 2, 4, 8, …", rich_help_panel=QUESTIONS)
    ] = False,
    sweep_k: Annotated[
        list[int] | None,
        Option(min=1, metavar="K", help="Also try this k. Repeatable.", rich_help_panel=QUESTIONS),
    ] = None,
    max_error: Annotated[
        float | None,
        Option(
            metavar="X",
            help="Find the smallest k that keeps the RMSE within X.",
            rich_help_panel=QUESTIONS,
        ),
    ] = None,
    seeds: Annotated[
        int, Option(min=1, metavar="N", help="Seeds to try for random.", rich_help_panel=QUESTIONS)
    ] = DEFAULT_SEEDS,
    risk: Annotated[
        float | None,
        Option(
            metavar="D",
            help="Above 0 favours high readings, below 0 low ones.",
            rich_help_panel=SETTINGS,
        ),
    ] = None,
    accuracy: Annotated[
        float | None,
        Option(metavar="C", help="Smaller means a longer warm-up.", rich_help_panel=SETTINGS),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The first seed of random.", rich_help_panel=SETTINGS)
    ] = None,
    other: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=JSON",
            help="Any other setting, such as 'valid_range=[-40,60]'. Repeatable.",
            rich_help_panel=SETTINGS,
        ),
    ] = None,
    copy: options.Copy = None,
    reading: ReadOptions,
) -> None:
    """Stream readings through the service, once per policy, and score each against round robin."""
    names = policy or list(policies.COMPARED_BY_DEFAULT)
    _check(names, url, in_process, speed, max_error)
    refuse_overwriting([data, copy], [report, trace])
    named = {"risk": risk, "accuracy": accuracy, "seed": seed}
    chosen = settings.checked(
        dict(map(_setting, other or ()))
        | {name: value for name, value in named.items() if value is not None}
    )

    table = options.read(data, reading, copy, steps)
    if unknown := set(report_location or ()) - set(table.locations):
        raise ReplayError(
            f"--report-location: the data has no {listing(sorted(unknown))}; "
            f"it has {listing(table.locations)}"
        )
    k = choose_k(table, k)
    ks = {choose_k(table, each) for each in sweep_k or ()}
    if sweep or (report and not ks):
        ks.update([k, *budget.ladder(len(table.locations), ratio=2)[:-1]])

    with writing(report) as page, writing(trace) as decisions, ExitStack() as service:
        client = None
        if url is not None:
            client = service.enter_context(Client(url, api_key))
        elif not in_process:
            terminal.tell(
                "Starting a temporary service. --in-process gives the same figures sooner."
            )
            client = service.enter_context(temporary_service())
        runner = Runner(
            table,
            chosen,
            client,
            speed=speed,
            trace=Trace(decisions, table) if decisions else None,
            progress=terminal.progress_bar,
        )
        study = conduct(
            runner,
            k,
            names,
            seeds=seeds,
            sweep=sorted(ks),
            max_error=max_error,
            keep_runs=bool(page),
        )
        if page:
            # matplotlib takes most of a second to import.
            from replay.report import study_page

            page.write(study_page(study, report_location or ()))

    if as_json:
        terminal.show_json(document(study))
    else:
        _show(study)


def _check(
    names: list[str], url: str | None, in_process: bool, speed: float | None, limit: float | None
) -> None:
    if url is not None and in_process:
        raise ReplayError("--url uses a service and --in-process uses none; give one of them")
    if speed is not None and not 0 < speed < math.inf:
        raise ReplayError("--speed must be above 0: 1 is real time, 60 a minute every second")
    if limit is not None and not 0 <= limit < math.inf:
        raise ReplayError("--max-error must be 0 or more, in the readings' own units")
    for name in names:
        if policies.is_custom(name) and not in_process:
            raise ReplayError(f"a service cannot run your own policy {name}; add --in-process")
        policies.resolve(name)


def _setting(assignment: str) -> tuple[str, Any]:
    name, _, value = assignment.partition("=")
    try:
        return name.strip(), json.loads(value)
    except ValueError as error:
        raise ReplayError(
            f"--set takes NAME=JSON, such as 'valid_range=[-40,60]', not {assignment!r}"
        ) from error


def _show(study: Study) -> None:
    terminal.show()
    for grid in grids(study):
        terminal.show_grid(grid)
    terminal.show(" ".join(method(study)), style="dim")
    terminal.show()
    for place, sentence in enumerate(verdict(study)):
        terminal.show(sentence, style=None if place else "bold")
