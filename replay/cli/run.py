"""`raptor-replay run`."""

# ruff: noqa: B008  (Typer reads its options from the defaults)

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from typer import Option

from replay.cli import options, terminal
from replay.cli.output import refuse_overwriting, writing
from replay.comparing.comparison import DEFAULT_SEEDS, Comparison, compare_quantities
from replay.comparing.search import k_grid
from replay.comparing.verdict import USUAL_URL, Verdict, decide
from replay.errors import ReplayError
from replay.networks.client import Client
from replay.networks.temporary import temporary_service
from replay.playing.policies import COMPARED_BY_DEFAULT, by_name, is_custom
from replay.playing.runner import Runner
from replay.playing.scenario import SHORTEST_STEP_SECONDS, prepare
from replay.report.text import document, grids, method
from replay.tables import ReadOptions
from replay.tables.errors import listing
from scheduler import POLICIES, Settings
from service.values import is_plain_number

NOT_SETTABLE = ("k", "policy", "step_seconds", "value_field")
POLICY_HELP = (
    f"One of {', '.join(POLICIES)}; with --in-process, also your own as module:Class. "
    f"Repeatable. Default: {', '.join(COMPARED_BY_DEFAULT)}."
)
SPARSE_HELP = (
    "Poll among a step's samples and score on the rest. Default: if gaps are many and short."
)

# The panels of --help.
Polling = partial(Option, rich_help_panel="How the network is polled")
Question = partial(Option, rich_help_panel="Further questions, answered in-process")
Setting = partial(Option, rich_help_panel="Network settings", metavar="X")


@options.with_read_options
def run(
    data: options.Data,
    *,
    k: int | None = Option(None, min=1, metavar="N", help="Polls a step. Default: a ninth of all."),
    policy: list[str] | None = Option(None, metavar="NAME", help=POLICY_HELP),
    steps: options.Steps = None,
    url: str | None = Option(None, help="A running service. Default: a temporary one."),
    api_key: options.ApiKey = None,
    in_process: bool = Option(False, "--in-process", help="Use no service: the same, sooner."),
    as_json: options.Json = False,
    report: options.Report = None,
    report_location: list[str] | None = Option(
        None, metavar="NAME", help="One to plot. Repeatable."
    ),
    trace: Path | None = Option(None, metavar="FILE.csv", help="Also write every decision."),
    unit: str | None = Option(None, help="The readings' unit, if the data names none."),
    history: bool = Polling(False, "--history", help="Report all of the unscored first quarter."),
    sleep: bool = Polling(False, "--sleep", help="Nodes sleep until the time that /wake gives."),
    plan: int | None = Polling(None, min=1, metavar="N", help="Follow plans of this many steps."),
    sparse: bool | None = Polling(None, help=SPARSE_HELP),
    speed: float | None = Polling(None, help="Play on the wall clock, this many times as fast."),
    sweep: bool = Question(False, "--sweep", help="Also try k = 1, 2, 4, 8 and so on."),
    sweep_k: list[int] | None = Question(None, min=1, metavar="K", help="A k to try. Repeatable."),
    max_error: float | None = Question(None, help="Find the smallest k with an RMSE within this."),
    seeds: int = Question(DEFAULT_SEEDS, min=1, metavar="N", help="Seeds to try for random."),
    above: str | None = Setting(None, help="A threshold, or each location's percentile, as p90."),
    below: str | None = Setting(None, help="The same, for alarms on low readings."),
    risk: float | None = Setting(None, help="Above 0 favours high readings, below 0 low ones."),
    accuracy: float | None = Setting(None, help="Smaller means a longer warm-up."),
    seed: int | None = Setting(None, help="The first seed of random."),
    other: list[str] | None = Setting(
        None, "--set", metavar="NAME=JSON", help="Any other setting. Repeatable."
    ),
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
    scenario = prepare(tables, history=history, sleep=sleep, plan=plan, sparse=sparse, **settings)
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
            from replay.report.pages import comparison_page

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
