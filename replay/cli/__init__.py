"""The `raptor-replay` command."""

import io
import logging
import sys

import typer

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

app = typer.Typer(
    name="raptor-replay",
    help="Find out what each polling policy is worth on recorded readings. "
    "Try: raptor-replay run simulated",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback prints local variables, and one of them may be an API key.
    pretty_exceptions_enable=False,
)
for command in (run, paper, load, fill, retire, datasets):
    app.command()(command)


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
