"""The command-line options for reading data, and the `Reader` that applies them."""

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
    """Loads data with the reading options that were given on the command line."""

    options: ReadOptions
    copy: Path | None
    """The user's own copy of a named dataset, from `--from`."""
    steps: int | None

    def load(self, data: str, lossless: bool = False) -> list[Table]:
        tables = load_quantities(data, self.options, self.copy, lossless=lossless)
        return [table.head(self.steps) for table in tables.values()]

    def read(self, data: str, lossless: bool = False) -> list[Table]:
        """Load a table for each quantity, and print their summary before any work starts."""
        tables = self.load(data, lossless)
        introduce(tables[0].name, describe(tables))
        return tables

    def refuse_overwriting(self, data: Sequence[str], *outputs: Path | None) -> None:
        inputs = [*data, self.copy, self.options.locations]
        taken = {Path(str(path)).expanduser().resolve() for path in inputs if path is not None}
        for path in filter(None, outputs):
            if path.resolve() in taken:
                raise ReplayError(
                    f"{path} is already an input or an output of this command; choose another name"
                )
            taken.add(path.resolve())


def introduce(name: str, summary: list[str]) -> None:
    tell(name, style="bold")
    for line in summary:
        tell(f"  {line}")


def with_reader(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command, which receives them as one argument, `reader`."""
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
