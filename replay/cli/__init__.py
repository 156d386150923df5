"""The `raptor-replay` command."""

import io
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from replay.cli.datasets import datasets
from replay.cli.fill import fill
from replay.cli.load import load
from replay.cli.paper import paper
from replay.cli.retire import retire
from replay.cli.run import run
from replay.cli.terminal import tell
from replay.errors import ReplayError
from replay.interrupts import Interrupted, stop_signals_raise
from replay.tables import DataError
from scheduler import PolicyError


def _without_bool(parameters: list[Any]) -> list[Any]:
    """Typer's help shows <bool> beside a flag, as if the flag took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_bool(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_bool(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    name="raptor-replay",
    help="Find out what each polling policy is worth on recorded readings. "
    "Try: raptor-replay run simulated",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback prints local variables, and one of them may be an API key.
    pretty_exceptions_enable=False,
)
for command in (run, paper, load, fill, retire, datasets):
    app.command(cls=_Command)(command)


@app.callback(invoke_without_command=True)
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata  # slow to import, and needed only here

        typer.echo(f"raptor-replay {metadata.version('evar-raptor')}")
        raise typer.Exit


def main() -> None:
    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A location's name may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    try:
        with stop_signals_raise():
            app()
    except (ReplayError, DataError, PolicyError, OSError) as error:
        tell(f"Error: {error}", style="red")
        sys.exit(1)
    except MemoryError:
        tell("Error: out of memory; use fewer --steps, --columns or policies.", style="red")
        sys.exit(1)
    except Interrupted as stop:
        tell("Stopped.")
        sys.exit(stop.exit_code)
