"""The options that several commands share, and the reading of the data that they name."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from replay import datasets
from replay.cli.terminal import tell
from replay.tables import ReadOptions, Table
from replay.tables.table import describe

READING = "Reading the data"

Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A file of readings, or the name of a dataset.")
]
Steps = Annotated[int | None, typer.Option(min=1, help="Use only the first N steps.", metavar="N")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Replays to run at once. Default: one for each core."),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a report, as one HTML file.")
]
Copy = Annotated[
    Path | None,
    typer.Option(
        "--from",
        metavar="FILE",
        help="Your own copy of a named dataset, in its publisher's format.",
        rich_help_panel=READING,
    ),
]
ApiKey = Annotated[
    str | None,
    typer.Option(metavar="KEY", envvar="RAPTOR_API_KEY", help="The key of the service at --url."),
]


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `ReadOptions`, gathered in its `reading`."""
    flags = [_flag(option) for option in fields(ReadOptions)]
    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "reading"
    ]

    @functools.wraps(command)
    def wrapped(**given: Any) -> None:
        reading = ReadOptions(**{flag.name: given.pop(flag.name) for flag in flags})
        command(**given, reading=reading)

    wrapped.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in (*own, *flags)}
    return wrapped


def _flag(option: Field[Any]) -> inspect.Parameter:
    kind = bool if option.type is bool else list[str] | None if option.default == () else str | None
    flag = typer.Option(
        f"--{option.name.replace('_', '-')}",
        help=option.metadata["help"],
        metavar=None if kind is bool else option.metadata.get("metavar", "TEXT"),
        rich_help_panel=READING,
    )
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind, flag],
    )


def read(data: str, reading: ReadOptions, copy: Path | None, steps: int | None) -> list[Table]:
    """Load a table for each quantity, and say what was understood before any work starts."""
    tables = [table.head(steps) for table in datasets.load_quantities(data, reading, copy).values()]
    introduce(tables[0].name, describe(tables))
    return tables


def introduce(name: str, lines: list[str]) -> None:
    """Print the summary of the data."""
    tell(name, style="bold")
    for line in lines:
        tell(f"  {line}")
