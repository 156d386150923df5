import csv
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from replay.evaluation import evaluate, replay
from tests.support.processes import ROOT

FIGURES = {"rmse", "estimate_rmse", "coverage", "peak_recall", "change_capture", "max_age_steps"}
OWN_POLICY = """
import numpy as np
from scheduler import Policy

class FirstOnes(Policy):
    def scores(self, turn):
        return -np.arange(len(turn.idle), dtype=float)
"""


@pytest.fixture
def run(cli, as_csv, walks):
    return lambda *words, table=None: cli("run", as_csv(table or walks()), "--in-process", *words)


def test_json_has_the_documented_shape_and_stands_alone_on_stdout(run, walks):
    finished = run("--k", 2, "--seeds", 1, "--json")
    printed = finished.json
    assert (printed["locations"], printed["steps"], printed["k"]) == (6, 120, 2)
    assert [each["policy"] for each in printed["results"]] == [
        "evar-raptor",
        "sequential",
        "random",
        "evar-field",
    ]
    assert all(each.keys() >= FIGURES for each in printed["results"])
    assert printed["results"][0]["rmse"] == pytest.approx(evaluate(walks(), k=2)["rmse"])
    assert "Locations: 6" in finished.err


@pytest.mark.slow
def test_people_get_a_table_and_a_verdict(run, walks):
    out = run("--k", 2, "--policy", "evar-raptor", "--sweep", "--max-error", 1, "--risk", 1).out
    assert f"{evaluate(walks(), 'sequential', k=2)['rmse']:#.3g}" in out
    for words in ("Against round robin", "k = 4", "Smallest k", "With risk 1"):
        assert words in out


def test_round_robin_is_compared_with_even_when_not_asked_for(run):
    printed = run("--policy", "evar-field", "--sweep-k", 3, "--steps", 80, "--json").json
    (result,) = printed["results"]
    difference = result["rmse"] - printed["round_robin"]["rmse"]
    assert result["versus_round_robin"]["rmse"]["difference"] == pytest.approx(difference)
    assert [each["k"] for each in result["sweep"]] == [1, 3]


def test_risk_reaches_the_network(run):
    def recall(risk):
        printed = run("--policy", "evar-raptor", "--risk", risk, "--json").json
        return printed["results"][0]["peak_recall"]

    assert recall(3) > recall(-3)


@pytest.mark.parametrize("case", ["constant", "one location", "one step", "all polled", "huge"])
@pytest.mark.slow
def test_degenerate_data_gives_strict_json_and_a_report(run, walks, tmp_path, case):
    table = walks(strides=[1] if case == "one location" else [1, 1, 1], steps=24)
    table = replace(table, values=table.values * {"constant": 0, "huge": 1e200}.get(case, 1) + 0.5)
    words = {"one step": ["--steps", 1], "all polled": ["--k", 99]}.get(case, [])
    printed = run(
        *words, "--policy", "evar-raptor", "--json", "--report", "r.html", table=table
    ).json
    assert not printed["decision"]["worth_it"]
    assert "<h1>" in (tmp_path / "r.html").read_text()


def test_the_trace_holds_every_decision_with_names_kept_as_text(run, walks, tmp_path):
    table = walks(strides=[1, 2, 3], missing=0.2, names=["=1+1", "Küche, 1", "@a"])
    run("--k", 2, "--policy", "evar-raptor", "--trace", "trace.csv", table=table)
    with (tmp_path / "trace.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))

    written = ["'=1+1", "Küche, 1", "'@a"]
    cells = [(int(row["step"]), written.index(row["location"])) for row in rows]
    assert sorted(cells) == [tuple(cell) for cell in np.argwhere(replay(table, k=2).polled)]
    values = [float(row["value"] or "nan") for row in rows]
    np.testing.assert_array_equal(values, [table.values[cell] for cell in cells])
    assert rows[0]["time"] == "2023-11-14T22:13:20+00:00"


def test_a_researchers_own_policy_is_scored(run, tmp_path):
    (tmp_path / "my_policies.py").write_text(OWN_POLICY)
    (result,) = run("--policy", "my_policies:FirstOnes", "--json").json["results"]
    assert (result["policy"], result["max_age_steps"]) == ("my_policies:FirstOnes", 120)


def test_scores_that_are_all_nan_are_an_error(run, tmp_path):
    (tmp_path / "no_scores.py").write_text(OWN_POLICY.replace("return -", "return np.nan * "))
    finished = run("--policy", "no_scores:FirstOnes")
    assert (finished.code, finished.out) == (1, "")
    assert "NaN" in finished.err


def test_speed_keeps_to_the_wall_clock(run):
    before = time.monotonic()
    assert run("--policy", "sequential", "--steps", 6, "--speed", 600).code == 0
    # Five gaps of a minute. Only a lower bound is safe on a busy machine.
    assert time.monotonic() - before >= 0.5


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--policy", "best"], "choose from evar-raptor"),
        (["--policy", "absent:Mine"], "cannot import 'absent'"),
        (["--policy", "json:JSONDecoder"], "no subclass of scheduler.Policy"),
        (["--policy", "mine.py:Mine"], "module:Class"),
        (["--policy", "scheduler:Policy"], "must define scores"),
        (["--url", "http://127.0.0.1:1"], "give one of them"),
        (["--accuracy", 7], "accuracy"),
        (["--risk", "nan"], "risk"),
        (["--set", "kappa=6"], "choose from accuracy"),
        (["--set", "valid_range"], "NAME=JSON"),
        (["--set", 'seed="x"'], "seed"),
        (["--above", "high"], "such as p90"),
        (["--set", 'quantities={"x": {}}'], "only name those of the data"),
        (["--sleep", "--plan", 3], "give --sleep or --plan, but not both"),
        (["--sleep", "--sparse"], "--no-sparse"),
        (["--speed", 0], "--speed must be above 0"),
        (["--speed", 1e12], "at most 60000"),
        (["--max-error", -1], "--max-error must be 0 or more"),
        (["--report", "no/such/folder.html"], "cannot write"),
        (["--report", "."], "is not a file"),
        (["--report", "r.html", "--report-location", "roof"], "has no 'roof'"),
        (["--trace", "readings.csv"], "is already an input or an output"),
        (["--columns", "nothing*"], "nothing*"),
    ],
)
def test_a_mistake_is_named_before_any_replay_and_leaves_no_file(run, tmp_path, words, said):
    finished = run(*words)
    assert (finished.code, finished.out) == (1, "")
    assert said in finished.err
    assert "Running" not in finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["readings.csv"]


def test_what_the_network_refuses_is_a_message(run):
    finished = run("--plan", 10**6)
    assert finished.code == 1
    assert "the plan was refused: steps must be" in finished.err


def test_a_custom_policy_needs_in_process(cli):
    assert "add --in-process" in cli("run", "simulated", "--policy", "mine:Mine").err


def test_a_failed_replay_keeps_the_earlier_trace(run, tmp_path):
    (tmp_path / "failing.py").write_text(OWN_POLICY.replace("return", "1 / 0;"))
    (tmp_path / "trace.csv").write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        run("--policy", "failing:FirstOnes", "--trace", "trace.csv")
    assert (tmp_path / "trace.csv").read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


def test_datasets_lists_credit_and_presence(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("RAPTOR_CACHE_DIR", str(tmp_path))
    (tmp_path / "wind.data").touch()
    out = cli("datasets").out
    for words in ("ireland-wind (on disk)", "intel-lab (not on disk)", "Haslett and Raftery"):
        assert words in out


@pytest.mark.slow
def test_reading_only_two_of_beijings_stations_loses_on_every_error(cli, shared_data, tmp_path):
    (tmp_path / "two_only.py").write_text(OWN_POLICY)
    words = ("--policy", "two_only:FirstOnes", "--steps", 400, "--in-process", "--json")
    printed = cli("run", shared_data / "beijing_pm25.csv", *words).json
    versus = printed["results"][0]["versus_round_robin"]
    assert versus["rmse"]["outcome"] == versus["estimate_rmse"]["outcome"] == "worse"
    assert versus["change_capture"]["interval"][1] < 0
    assert printed["decision"]["policy"] == "sequential"


@pytest.mark.slow
@pytest.mark.parametrize("words", ["run readings.csv --in-process --max-error 0", "run --help"])
def test_it_runs_in_latin_1_and_in_a_gigabyte(as_csv, walks, words):
    data = as_csv(walks([1, 1], steps=40, names=["温度 (℃)", "Küche (℃)"]))
    finished = subprocess.run(
        ["bash", "-c", f'ulimit -d 1000000 && exec "$0" -m replay {words}', sys.executable],
        cwd=data.parent,
        env=os.environ | {"PYTHONIOENCODING": "latin-1", "PYTHONPATH": str(ROOT)},
        capture_output=True,
        encoding="latin-1",
    )
    assert finished.returncode == 0, finished.stderr
    assert "round robin" in finished.stdout
