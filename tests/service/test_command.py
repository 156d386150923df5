"""The raptor-service command, short of serving."""

import subprocess
import sys
from importlib.metadata import version

from tests.support.processes import ROOT


def test_it_tells_its_version():
    command = [sys.executable, "-m", "service", "--version"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert printed == f"raptor-service {version('evar-raptor')}\n"
