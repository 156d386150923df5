from importlib.metadata import version

import pytest


def test_version(cli):
    assert cli("--version")[:2] == (0, f"raptor-replay {version('evar-raptor')}\n")


@pytest.mark.parametrize(
    "command", ["", "run", "paper", "load", "check", "fill", "retire", "datasets"]
)
def test_flags_do_not_seem_to_take_a_value(cli, command):
    shown = cli(*command.split(), "--help").out
    assert "--help" in shown
    assert "<bool>" not in shown
