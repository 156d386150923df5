"""The options that say how to read a command's data, and the reading itself."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any

from typer import Option

from replay.cli.terminal import tell
from replay.datasets import load_quantities
from replay.errors import ReplayError
from replay.tables import ReadOptions, Table
from replay.tables.table import describe


@dataclass(frozen=True)
class Reader:
    """Reads data as the command line asks."""

    options: ReadOptions
    copy: Path | None
    steps: int | None

    def load(self, data: str, lossless: bool = False) -> list[Table]:
        tables = load_quantities(data, self.options, self.copy, lossless=lossless)
        return [table.head(self.steps) for table in tables.values()]

    def read(self, data: str) -> list[Table]:
        """Load a table for each quantity, and print their summary before any work starts."""
        tables = self.load(data)
        introduce(tables[0].name, describe(tables))
        return tables

    def refuse_overwriting(self, data: Sequence[str], *outputs: Path | None) -> None:
        inputs = [*data, self.copy, self.options.locations]
        taken = {Path(str(path)).expanduser().resolve() for path in inputs if path is not None}
        for path in filter(None, outputs):
            if path.resolve() in taken:
                raise ReplayError(f"{path} is the data or another output; choose a different name")
            taken.add(path.resolve())


def introduce(name: str, summary: list[str]) -> None:
    tell(name, style="bold")
    for line in summary:
        tell(f"  {line}")


def with_reader(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading, which it receives together as `reader`."""
    copy_help = "Your own copy of a named dataset, in its publisher's format."
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reader"]
    added = [
        _parameter("steps", int | None, help="Use only the first N steps.", metavar="N", min=1),
        _parameter("copy", Path | None, "--from", help=copy_help, metavar="FILE"),
        *map(_from_field, fields(ReadOptions)),
    ]

    @functools.wraps(command)
    def wrapped(copy: Path | None, steps: int | None, **given: Any) -> None:
        options = ReadOptions(**{each.name: given.pop(each.name) for each in fields(ReadOptions)})
        command(**given, reader=Reader(options, copy, steps))

    # Typer finds a command's options in its signature.
    wrapped.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return wrapped


def _from_field(field: Field[Any]) -> inspect.Parameter:
    kind = bool if field.type is bool else list[str] | None if field.default == () else str | None
    return _parameter(field.name, kind, **{"metavar": "TEXT", **field.metadata})


def _parameter(name: str, kind: object, flag: str = "", **settings: Any) -> inspect.Parameter:
    flag, default = flag or f"--{name.replace('_', '-')}", False if kind is bool else None
    option = Option(default, flag, rich_help_panel="Reading the data", **settings)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)
