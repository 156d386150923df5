"""`raptor-replay run`."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Option

from replay.cli import options, terminal
from replay.cli.output import refuse_overwriting, writing
from replay.client import Client
from replay.comparison import DEFAULT_SEEDS, Comparison, compare_quantities
from replay.errors import ReplayError
from replay.policies import COMPARED_BY_DEFAULT, by_name, is_custom
from replay.runner import Runner
from replay.scenario import SHORTEST_STEP_SECONDS, prepare
from replay.search import k_grid
from replay.summary import document, grids, method
from replay.tables import ReadOptions
from replay.tables.errors import listing
from replay.temporary import temporary_service
from replay.verdict import USUAL_URL, Verdict, decide
from scheduler import POLICIES, Settings
from service.values import is_plain_number

QUESTIONS = "Further questions, answered in-process"
SETTINGS = "Network settings"
POLLING = "How the network is polled"
NOT_SETTABLE = ("k", "policy", "step_seconds", "value_field")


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
            f"Repeatable. Default: {', '.join(COMPARED_BY_DEFAULT)}.",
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
    unit: Annotated[
        str | None, Option(metavar="TEXT", help="The readings' unit, if the data names none.")
    ] = None,
    history: Annotated[
        bool,
        Option(
            "--history",
            help="Report every location through the unscored first quarter.",
            rich_help_panel=POLLING,
        ),
    ] = False,
    sparse: Annotated[
        bool | None,
        Option(
            help="Poll among the locations sampled in a step, and score on the others. "
            "Default: if gaps are many and short.",
            show_default=False,
            rich_help_panel=POLLING,
        ),
    ] = None,
    sweep: Annotated[
        bool,
        Option("--sweep", help="Also try k = 1, 2, 4, 8 and so on.", rich_help_panel=QUESTIONS),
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
    above: Annotated[
        str | None,
        Option(
            metavar="X",
            help="Score alarms above X, or above each location's own percentile, such as p90.",
            rich_help_panel=SETTINGS,
        ),
    ] = None,
    below: Annotated[
        str | None, Option(metavar="X", help="The same, below X.", rich_help_panel=SETTINGS)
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
    names = policy or list(COMPARED_BY_DEFAULT)
    _check(names, url, in_process, speed, max_error)
    policies = by_name(names)
    refuse_overwriting([data, copy], [report, trace])
    settings = _settings(other or [], risk=risk, accuracy=accuracy, seed=seed)
    for side, text in {"above": above, "below": below}.items():
        if text is not None:
            settings[side] = float(text) if is_plain_number(text) else text

    table, *further = options.read_quantities(data, reading, copy, steps).values()
    tables = [replace(table, unit=unit or table.unit), *further]
    if unknown := set(report_location or ()) - set(table.locations):
        raise ReplayError(
            f"--report-location: the data has no {listing(sorted(unknown))}; "
            f"it has {listing(table.locations)}"
        )
    if speed and speed > (fastest := table.step_seconds / SHORTEST_STEP_SECONDS):
        raise ReplayError(
            f"--speed can be at most {fastest:g} for this data; "
            "leave it out to play as fast as possible"
        )
    scenario = prepare(tables, history=history, sparse=sparse, **settings)
    k = scenario.choose_k(k)
    ks = {scenario.choose_k(each) for each in sweep_k or ()}
    if sweep or (report and not ks):
        grid = k_grid(scenario.max_k, ratio=2)
        ks.update([k], (each for each in grid if each < len(table.locations)))

    with writing(report) as page, writing(trace) as decisions:
        with _service(url, api_key, in_process) as client:
            runner = Runner(
                scenario,
                policies,
                k,
                client=client,
                speed=speed,
                trace=decisions,
                progress=terminal.progress,
            )
        comparisons = compare_quantities(runner, seeds, sorted(ks), max_error)
        verdict = decide(comparisons, client.address if client and url else USUAL_URL)
        if page:
            # matplotlib takes most of a second to import.
            from replay.report import comparison_page

            page.write(comparison_page(comparisons, verdict, report_location or ()))

    if as_json:
        terminal.show_json(document(comparisons, verdict))
    else:
        _show(comparisons, verdict)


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
        if is_custom(name) and not in_process:
            raise ReplayError(f"a service cannot run your own policy {name}; add --in-process")


def _settings(assignments: list[str], **named: object) -> dict[str, Any]:
    settable = [name for name in Settings.model_fields if name not in NOT_SETTABLE]
    given = {}
    for assignment in assignments:
        name, _, value = map(str.strip, assignment.partition("="))
        if name not in settable:
            raise ReplayError(f"a replay cannot set {name!r}; choose from {', '.join(settable)}")
        try:
            given[name] = msgspec.json.decode(value)
        except msgspec.DecodeError as error:
            raise ReplayError(
                f"--set takes NAME=JSON, such as 'valid_range=[-40,60]', not {assignment!r}"
            ) from error
    return given | {name: value for name, value in named.items() if value is not None}


def _service(
    url: str | None, api_key: str | None, in_process: bool
) -> AbstractContextManager[Client | None]:
    if url is not None:
        return Client(url, api_key)
    if in_process:
        return nullcontext()
    terminal.tell("Starting a temporary service. --in-process gives the same figures sooner.")
    return temporary_service()


def _show(comparisons: list[Comparison], verdict: Verdict) -> None:
    """The decision comes last, where it stays on the screen."""
    terminal.show()
    for comparison in comparisons:
        for grid in grids(comparison):
            terminal.show_grid(grid)
    terminal.show(" ".join(method(comparisons[0])), style="dim")
    terminal.show("\n".join(["", *verdict.findings, ""]))
    terminal.show(verdict.headline, style="bold")
    if verdict.advice:
        terminal.show(verdict.advice)
    if verdict.request:
        terminal.show(f"\n  {verdict.request}", wrap=False)
