"""How long the replay tool's commands take on the simulated data, start-up included."""

import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.harness import BenchmarkError, Options, benchmark
from benchmarks.speed.clocks import seconds

COMMANDS = ("run --in-process", "run", "fill --out filled.csv", "retire")


@benchmark
def commands(options: Options):
    yield "`raptor-replay`", "seconds"
    data = ["simulated", "--steps", "40" if options.quick else "1000"]
    for command in COMMANDS:
        yield f"`{command}`", f"{seconds(partial(_run, *command.split(), *data)):.1f}"


def _run(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "replay", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(done.stderr)
