import csv
from dataclasses import replace

import numpy as np
import pytest

from replay.evaluation import evaluate, replay
from replay.playing.scenario import prepare
from replay.scoring import score

BOTH = ("--value-column", "temp", "--value-column", "damp")


def test_each_quantity_is_scored_on_the_same_polls(two_quantities):
    figures = evaluate(two_quantities, "sequential", k=2)
    temp, damp = figures["quantities"].values()
    run = replay(two_quantities, "sequential", k=2, estimates=False)
    assert figures["rmse"] == temp["rmse"]
    assert damp["rmse"] == score(two_quantities["damp"].values, run)["rmse"]
    assert damp["estimate_rmse"] < 2 * damp["rmse"] < temp["rmse"] / 10


def test_the_second_quantity_draws_polls_unless_its_weight_is_0(two_quantities):
    def polls_of_the_last(weight):
        run = replay(two_quantities, k=2, estimates=False, quantities={"damp": {"weight": weight}})
        return run.polled[:, -1].sum()

    assert polls_of_the_last(1) > 1.3 * polls_of_the_last(0)


@pytest.mark.slow
def test_the_command_reports_every_quantity(cli, long_csv, tmp_path):
    outputs = ("--json", "--report", "r.html", "--sweep-k", 2, "--trace", "t.csv")
    words = ("--policy", "evar-field", "--k", 2, "--above", "p80", "--in-process")
    printed = cli("run", long_csv, *BOTH, *words, *outputs).json

    (result,) = printed["results"]
    temp, damp = result["quantities"]["temp"], result["quantities"]["damp"]
    assert result["series_rmse"] == temp["series_rmse"] > 10 * damp["series_rmse"]
    assert temp["calibration"]
    assert "alarm_error" not in damp
    assert any("(1 - F1)" in sentence for sentence in printed["verdict"])
    assert any("estimates of damp" in sentence for sentence in printed["verdict"])
    page = (tmp_path / "r.html").read_text()
    assert "damp: Error against k" in page
    assert page.count("Can the chances be trusted?") == 1
    with (tmp_path / "t.csv").open() as file:
        assert csv.DictReader(file).fieldnames[-2:] == ["value", "damp"]


def test_a_percentile_gives_each_location_a_threshold_of_its_own(walks):
    table = replace(walks([1] * 3, steps=101), values=np.arange(101.0)[:, None] * [1, 2, np.nan])
    scenario = prepare([table], above="p90", below=-1)
    assert [each["above"] for each in scenario.locations()] == [90, 180, None]
    assert scenario.settings == {"below": -1}
    np.testing.assert_array_equal(scenario.thresholds[0], [[-1, -1, -1], [90, 180, np.nan]])


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_stated_chances_follow_the_estimates(walks, side, sign):
    run = replay(walks(), "sequential", k=2, **{side: 20})
    beyond = sign * (run.estimates.estimate[30:] - 20) > 0
    assert run.chance[30:][beyond].mean() > 0.8 > 0.2 > run.chance[30:][~beyond].mean()


@pytest.fixture
def north_wind(walks):
    rng = np.random.default_rng(0)
    swings = 20 * np.sin(np.arange(120) / 6)[:, None] + rng.normal(0, 3, (120, 6))
    return replace(walks(), values=(swings % 360).round(1))


@pytest.mark.parametrize("told", [["--kind", "angle"], ["--set", 'kind="angle"'], []])
def test_a_north_wind_is_scored_round_the_circle(cli, as_csv, north_wind, told):
    words = ("--policy", "sequential", "--in-process", "--json")
    printed = cli("run", as_csv(north_wind), *told, *words).json
    turned = replace(north_wind, values=(north_wind.values + 180) % 360)
    (result,) = printed["results"]
    assert result["rmse"] == pytest.approx(evaluate(turned, "sequential")["rmse"])
    assert result["estimate_rmse"] < result["rmse"] < 15
    assert result["coverage"] > 0.7
    assert printed["decision"]["settings"]["kind"] == "angle"


def test_the_network_is_told_each_kind_that_was_named_or_is_no_level(two_quantities):
    temp, damp = two_quantities.values()
    tables = [temp, damp, replace(damp, quantity="vane", kind="angle")]
    scenario = prepare(tables, kinds_given=1, quantities={"vane": {"weight": 2}})
    assert scenario.network_settings("sequential", 1)["quantities"] == {
        "temp": {"kind": "level"},
        "damp": {},
        "vane": {"kind": "angle", "weight": 2},
    }
