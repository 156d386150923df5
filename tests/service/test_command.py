"""The raptor-service command, short of serving."""

import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from service.config import Config
from tests.support.processes import ROOT


def test_it_tells_its_version():
    command = [sys.executable, "-m", "service", "--version"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert printed == f"raptor-service {version('evar-raptor')}\n"


def run(module, *words):
    command = [sys.executable, "-m", module, *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def test_help_has_each_setting_but_the_key_and_no_python_types():
    shown = run("service", "--help").stdout
    listed = set(re.findall(r"^  --([a-z-]+)", shown, re.MULTILINE)) - {"version"}
    assert listed == {name.replace("_", "-") for name in Config.model_fields} - {"api-key"}
    assert not re.search(r"\b(bool|str|int|float|Path|null|None|False)\b", shown)


@pytest.mark.parametrize(("flag", "value"), [("--redis-timeout", "soon"), ("--log-level", "loud")])
def test_a_bad_value_is_refused_with_the_name_of_its_option(flag, value):
    ended = run("service", flag, value)
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"raptor-service: {flag}: ")
