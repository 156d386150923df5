"""Messages name Python's arguments in Python, and the command's options on the command line."""

import ast
import inspect
import re
import shlex
from pathlib import Path

import pytest

import replay
from replay.cli import COMMANDS
from replay.datasets import load
from replay.evaluation import compare, evaluate
from replay.fill import fill
from replay.playing.scenario import prepare
from replay.retire import retire
from replay.tables import DataError, ReadOptions
from replay.wording import on_command_line, option

PACKAGE = Path(replay.__file__).parent
ONLY_THE_COMMAND_REACHES = ("cli/", "networks/remote", "networks/temporary", "networks/upload")
SHARED = {
    name: ast.parse(path.read_text())
    for path in PACKAGE.rglob("*.py")
    if not (name := path.relative_to(PACKAGE).as_posix()).startswith(ONLY_THE_COMMAND_REACHES)
}
NODES = [(name, node) for name, tree in SHARED.items() for node in ast.walk(tree)]
AMBIGUOUS = "time,a,b\n03/04/05,1.5,2\n04/04/05,,3.5\n05/04/05,2.5,1\n"


def test_no_message_that_python_can_reach_spells_out_a_flag():
    docstrings = {node.value for _, node in NODES if isinstance(node, ast.Expr)}
    flags = {
        (name, flag)
        for name, node in NODES
        if isinstance(node, ast.Constant) and node not in docstrings
        for flag in re.findall(r"--[a-z][a-z-]*", str(node.value))
    }
    # The first is curl's, and `option` itself builds the second.
    assert flags == {("comparing/verdict.py", "--json"), ("wording.py", "--no-")}


def test_every_option_that_a_message_names_exists_in_both(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    named = {
        node.args[0].value
        for _, node in NODES
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "option"
        if isinstance(node.args[0], ast.Constant)
    }
    assert {"time_column", "copy", "keep", "k"} <= named
    takers = (ReadOptions, load, compare, prepare, fill, retire)
    assert named <= {name for taker in takers for name in inspect.signature(taker).parameters}
    helps = "".join(cli(command, "--help").out for command in COMMANDS)
    with on_command_line():
        assert set(map(option, named)) <= set(re.findall(r"--[a-z-]+", helps))


@pytest.mark.parametrize("function", [load, fill, evaluate])
def test_python_takes_the_argument_that_its_message_suggests(tmp_path, function):
    (tmp_path / "a.csv").write_text(AMBIGUOUS)
    with pytest.raises(DataError, match=r"Pass `date_format='YMD'` or `date_format='DMY'`"):
        function(tmp_path / "a.csv")
    function(tmp_path / "a.csv", date_format="DMY")


def test_a_shell_takes_the_option_that_the_command_suggests(cli, tmp_path):
    (tmp_path / "a.csv").write_text(AMBIGUOUS.replace(",,", ",it's off,"))
    words = ["fill", "a.csv", "--out", "b.csv", "--date-format", "DMY"]
    suggested = re.search(r"pass (--missing .*)\.$", cli(*words).err)[1]
    done = cli(*words, *shlex.split(suggested))
    assert (done.code, "(--timezone)" in done.err) == (0, True)


def test_a_reading_option_is_not_ignored_for_a_loaded_table(walks):
    with pytest.raises(DataError, match="`resample` does not apply"):
        evaluate(walks(), resample="1h")
