"""`raptor-replay run`: compare polling policies on a record."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from typer import Option

from replay.cli import options, terminal
from replay.cli.output import writing
from replay.cli.reader import Reader, with_reader
from replay.comparing.results import Results
from replay.comparing.search import k_grid
from replay.comparing.study import DEFAULT_SEEDS, study
from replay.comparing.verdict import USUAL_URL, ReplayVerdict, decide
from replay.errors import ReplayError
from replay.networks.remote import ReplayClient, connect
from replay.networks.temporary import temporary_service
from replay.playing.policies import COMPARED_BY_DEFAULT, by_name, is_custom, label
from replay.playing.scenario import SHORTEST_STEP_SECONDS, prepare
from replay.playing.trace import write_trace
from replay.report import text
from replay.report.document import document
from replay.wording import listing
from scheduler import POLICIES, Settings
from service.values.numbers import is_plain_number

NOT_SETTABLE = ("k", "policy", "step_seconds", "value_field")
POLICY_HELP = (
    f"One of {', '.join(POLICIES)}; with --in-process, also your own as module:Class. "
    f"Repeatable. Default: {', '.join(COMPARED_BY_DEFAULT)}."
)
SPARSE_HELP = (
    "Choose only among the locations that were sampled in each step, as in a manual programme. "
    "Default: on if the record has many short gaps."
)
# More thresholds than this would scroll the tables off the screen.
MOST_THRESHOLDS_SHOWN = 100

# Each of these makes an option that --help lists in its own panel.
Polling = partial(Option, rich_help_panel="How the network is polled", metavar="N")
Question = partial(Option, rich_help_panel="Further questions, answered in-process", metavar="N")
Setting = partial(Option, rich_help_panel="Network settings", metavar="X")


@with_reader
def run(
    data: options.Data,
    *,
    k: int | None = Option(
        None, min=1, metavar="N", help="Locations to poll in each step. Default: a ninth of them."
    ),
    policy: list[str] | None = Option(None, metavar="NAME", help=POLICY_HELP),
    url: str | None = Option(
        None, "--url", metavar="URL", help="Your service. Default: a temporary one."
    ),
    api_key: options.ApiKey = None,
    in_process: bool = Option(
        False, "--in-process", help="Use no service. This is faster, with the same figures."
    ),
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    report: options.Report = None,
    report_location: list[str] | None = Option(
        None, metavar="NAME", help="A location to plot in the report. Repeatable."
    ),
    trace: Path | None = Option(None, metavar="FILE.csv", help="Also write a row for each poll."),
    unit: str | None = Option(
        None, metavar="TEXT", help="The readings' unit, if the data names none."
    ),
    history: bool = Polling(
        False, "--history", help="Give the network every reading of the unscored first quarter."
    ),
    sleep: bool = Polling(
        False, "--sleep", help="Let each node sleep until the time that GET /wake gives it."
    ),
    on_change: bool = Polling(
        False, "--on-change", help="Like --sleep, but a node also reports when it leaves its band."
    ),
    loss: float = Polling(0.0, metavar="SHARE", help="Lose this share of reports and of replies."),
    plan: int | None = Polling(None, min=1, help="Plan the polls N steps at a time."),
    sparse: bool | None = Polling(None, help=SPARSE_HELP),
    speed: float | None = Polling(None, help="Pace the replay at N times real time."),
    sweep: bool = Question(False, "--sweep", help="Also try k = 1, 2, 4, 8 and so on."),
    sweep_k: list[int] | None = Question(None, min=1, help="A k to try. Repeatable."),
    max_error: float | None = Question(None, help="Find the smallest k with an RMSE within N."),
    seeds: int = Question(DEFAULT_SEEDS, min=1, help="Average the random policy over N seeds."),
    above: str | None = Setting(
        None, help="Score alarms above this value, or each location's percentile, such as p90."
    ),
    below: str | None = Setting(None, help="Like --above, for alarms on low readings."),
    warn_within: int | None = Setting(
        None, min=1, metavar="STEPS", help="Score warnings of a crossing within so many steps."
    ),
    risk: float | None = Setting(None, help="Above 0 favours high readings, below 0 low ones."),
    accuracy: float | None = Setting(
        None, help="The policy's accuracy bound. A smaller one means a longer warm-up."
    ),
    seed: int | None = Setting(None, help="The first seed for the random policy."),
    other: list[str] | None = Setting(
        None, "--set", metavar="NAME=JSON", help="Any other setting. Repeatable."
    ),
    reader: Reader,
) -> None:
    """Replay a record under each policy, and say whether any is worth using over round robin."""
    names = policy or list(COMPARED_BY_DEFAULT)
    _check(names, url, in_process, speed, max_error)
    policies = by_name(names)
    reader.refuse_overwriting([data], report, trace)
    settings = _settings(other or [], risk=risk, accuracy=accuracy, seed=seed)
    for side, limit in {"above": above, "below": below}.items():
        if limit is not None:
            settings[side] = float(limit) if is_plain_number(limit) else limit

    table, *further = reader.read(data)
    tables = [replace(table, unit=unit or table.unit), *further]
    if unknown := set(report_location or ()) - set(table.locations):
        raise ReplayError(
            f"--report-location: the data has no {listing(sorted(unknown))}; "
            f"it has {listing(table.locations)}"
        )
    if speed and speed > (fastest := table.step_seconds / SHORTEST_STEP_SECONDS):
        raise ReplayError(
            f"--speed can be at most {fastest:g} for this data, or steps would be under a "
            "millisecond apart; without --speed, the replay does not wait between steps at all"
        )
    scenario = prepare(
        tables,
        history=history,
        sleep=sleep,
        on_change=on_change,
        loss=loss,
        plan=plan,
        sparse=sparse,
        warn_within=warn_within,
        kinds_given=len(reader.options.kind),
        **settings,
    )
    doubling = k_grid(scenario.max_k, ratio=2)[:-1] or [1]
    ks = [*map(scenario.choose_k, sweep_k or ()), *(doubling if sweep else ())]

    with writing(report) as page, writing(trace) as decisions:
        running = ", ".join(label(it) for it in policies if it not in scenario.stand_ins(policies))
        with _service(url, api_key, in_process) as client, terminal.bar(running) as bar:
            results = study(
                scenario,
                policies,
                k,
                seeds=seeds,
                sweep=ks,
                sweep_best=doubling if report and not ks else (),
                max_error=max_error,
                client=client,
                speed=speed,
                trace=trace is not None,
                jobs=jobs,
                bar=bar,
            )
        verdict = decide(results, client.address if client and url else USUAL_URL)
        if decisions:
            write_trace(decisions, scenario, {name: results.played[name] for name in policies})
        if page:
            # matplotlib takes most of a second to import.
            from replay.report.pages import comparison_page

            page.write(comparison_page(results, verdict, report_location or ()))

    if as_json:
        terminal.show_json(document(results, verdict))
    else:
        _show(results, verdict)


def _check(
    names: list[str], url: str | None, in_process: bool, speed: float | None, limit: float | None
) -> None:
    if url is not None and in_process:
        raise ReplayError("--url uses a service and --in-process uses none; give one of them")
    if speed is not None and not 0 < speed < math.inf:
        raise ReplayError("--speed must be above 0; 1 is real time, and 60 is sixty times as fast")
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


@contextmanager
def _service(
    url: str | None, api_key: str | None, in_process: bool
) -> Iterator[ReplayClient | None]:
    if in_process:
        yield None
    elif url is not None:
        with connect(url, api_key) as client:
            yield client
    else:
        terminal.tell("Starting a temporary service. --in-process gives the same figures sooner.")
        with temporary_service() as client:
            yield client


def _show(results: Results, verdict: ReplayVerdict) -> None:
    """Print the results, with the decision last so that it stays on the screen."""
    terminal.show()
    for quantity in results.quantities:
        for shown in text.text_tables(quantity):
            terminal.show_table(shown)
    terminal.show(" ".join(text.method(results)), style="dim")
    terminal.show("\n".join(["", *verdict.findings, ""]))
    terminal.show(verdict.headline, style="bold")
    if verdict.advice:
        terminal.show(verdict.advice)
    if verdict.request:
        terminal.show(f"\n  {verdict.request}", wrap=False)
    if verdict.thresholds and len(verdict.thresholds) <= MOST_THRESHOLDS_SHOWN:
        terminal.show("\nThis gives each location its threshold:")
        terminal.show(f"\n  {verdict.thresholds_request}", wrap=False)
    elif verdict.thresholds:
        terminal.show("\n--report and --json have the commands that set each location's threshold.")
