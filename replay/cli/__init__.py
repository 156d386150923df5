"""The `raptor-replay` command. Each subcommand is a function in the module of the same name."""

import atexit
import gc
import io
import logging
import sys
from importlib import import_module, metadata
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from replay.cli.terminal import tell
from replay.errors import ReplayError
from replay.interrupts import Interrupted, stop_signals_raise
from replay.wording import on_command_line

COMMANDS = ("run", "paper", "load", "check", "fill", "retire", "datasets")
# The garbage collector's threshold. At Python's default of 700, collections during imports take a
# tenth of the start-up time.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # skips the slow garbage collection at exit
    from scheduler import PolicyError  # imported only after the threshold is raised

    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A location's name may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    try:
        with stop_signals_raise(), on_command_line():
            _app(sys.argv[1:2])()
    except (ReplayError, PolicyError, OSError) as error:
        tell(f"Error: {error}", style="red")
        sys.exit(1)
    except MemoryError:
        tell("Error: out of memory; use fewer --steps, --columns or policies.", style="red")
        sys.exit(1)
    except Interrupted as stop:
        tell("Stopped.")
        sys.exit(stop.exit_code)


def _app(asked: list[str]) -> typer.Typer:
    """Build the Typer app. If `asked` names a subcommand, only that one is imported, for speed."""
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
    app.callback(invoke_without_command=True)(_before_any_command)
    for name in [name for name in asked if name in COMMANDS] or COMMANDS:
        app.command(cls=_Command)(getattr(import_module(f"replay.cli.{name}"), name))
    return app


def _before_any_command(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        typer.echo(f"raptor-replay {metadata.version('evar-raptor')}")
        raise typer.Exit


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        """Clear each flag's metavar, or the help would show <bool> as if the flag took a value."""
        parameters = super().get_params(ctx)
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Group(TyperGroup, _Command):
    pass
