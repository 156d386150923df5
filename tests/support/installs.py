"""Shared by the checks that build and install the project."""

import os
import subprocess


def run(*command, **options):
    """A command's standard output. If it fails, so does the test, with all that it said."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def outside_environment(**changes):
    """Ours, less all that could lead back to this checkout or its virtual environment."""
    ours = ("RAPTOR_", "PYTHON", "VIRTUAL_ENV", "MAKE", "MFLAGS", "ARGS")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | changes
