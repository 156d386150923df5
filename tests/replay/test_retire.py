from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from replay.datasets import load
from replay.retire import estimate_retired, retire


@pytest.fixture
def valleys():
    """Two valleys with weather of their own, and three stations in each."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 2, (400, 2)).repeat(3, axis=1) + rng.normal(0, 0.1, (400, 6))
    times = pd.date_range("2024-01-01", periods=400, freq="h", tz="UTC", name="time")
    return pd.DataFrame(values + 10 * np.arange(6), times, ["a1", "a2", "a3", "b1", "b2", "b3"])


def test_one_station_a_valley_is_enough(cli, valleys, tmp_path):
    valleys.to_csv(tmp_path / "in.csv")
    result = cli("retire", "in.csv", "--keep", 2, "--json").json
    assert sorted(name[0] for name in result["keep"]) == ["a", "b"]
    assert result["ranking"][:2] == result["keep"]
    # Each retired station is off by its own noise and the kept one's.
    assert result["retired_rmse"] == pytest.approx(0.1 * 2**0.5, rel=0.25)
    assert result["estimate_rmse"] == pytest.approx(result["retired_rmse"] * (4 / 6) ** 0.5)
    assert [each["can_be_spared"] for each in result["retired"]] == [True] * 4
    assert [each["keep"] for each in result["counts"]] == [1, 2, 3, 4, 5]
    assert "recovered at 'b" in cli("retire", "in.csv", "--keep", 1, "--always", "a2").out


def test_neither_choice_nor_estimates_see_the_scored_steps(valleys):
    result = retire(valleys, 2)
    gone = [each.location for each in result.retired]
    future = valleys.copy()
    future.loc[valleys.index[100:], gone] = np.nan
    estimates = estimate_retired(future, result.keep)
    error = np.sqrt(((estimates - valleys)[100:] ** 2).mean(axis=None))
    assert error == pytest.approx(result.estimate_rmse, rel=0.01)
    assert_array_equal(estimates[:100], valleys[:100])
    assert retire(future, 2).ranking == result.ranking


def test_unrelated_stations_cannot_be_spared(valleys):
    valleys[:] = np.random.default_rng(1).normal(20, 1, valleys.shape)
    assert retire(valleys, 5).verdict.startswith("No station can be spared")


def test_a_reliable_station_is_kept_before_a_gappy_twin(valleys):
    valleys = valleys.mask(
        (np.random.default_rng(2).random(valleys.shape) < 0.4)
        & [True, False, True, True, True, False]
    )
    result = retire(valleys, 2)
    assert (sorted(result.keep), result.retired_rmse < 0.4) == (["a2", "b3"], True)


def test_a_station_with_no_training_is_not_called_spare(valleys):
    valleys.loc[valleys.index[:100], "b3"] = np.nan
    (late,) = [each for each in retire(valleys, 3).retired if each.location == "b3"]
    assert not late.can_be_spared


def test_a_gauge_that_is_always_dry_can_be_spared(valleys):
    assert all(each.can_be_spared for each in retire(valleys.assign(b3=0.0), 2).retired)


def test_the_unit_does_not_change_the_choice(valleys):
    ours, other = retire(valleys, 3), retire(valleys * 1e-6 + 1, 3)
    assert other.ranking == ours.ranking
    assert other.estimate_rmse == pytest.approx(ours.estimate_rmse * 1e-6, rel=0.01)


def test_out_writes_the_estimates(cli, valleys, tmp_path):
    later = valleys.copy()
    later.loc[valleys.index[300:], ["a2", "a3", "b2", "b3"]] = np.nan
    later.to_csv(tmp_path / "in.csv")
    cli("retire", "in.csv", "--keep", 2, "--always", "a1", "--always", "b1", "--out", "out.csv")
    out = pd.read_csv(tmp_path / "out.csv", index_col="time")
    assert np.abs(out.to_numpy() - valleys.to_numpy()).max() < 0.6


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--keep", 0], "at least 1"),
        (["--keep", 6], "below the number of stations"),
        (["--keep", 2, "--always", "c"], "'c' is not among"),
        (["--keep", 2, "--train", 25], "share"),
        (["--keep", 2, "--steps", 20], "longer record"),
    ],
)
def test_mistakes(cli, valleys, tmp_path, words, said):
    valleys.to_csv(tmp_path / "in.csv")
    finished = cli("retire", "in.csv", *words)
    assert (finished.code, said in finished.err) == (1, True)


@pytest.fixture
def with_springs(valleys):
    """Also two springs that nothing else tells of, and that vary too little to add much error."""
    noise = np.random.default_rng(3).normal(5, 0.01, (2, len(valleys)))
    return valleys.assign(spring1=noise[0], spring2=noise[1])


@pytest.mark.parametrize("keep", [None, 4, 5, 6, 7])
def test_stations_that_can_be_spared_go_first(with_springs, keep):
    result = retire(with_springs, keep)
    assert [each.can_be_spared for each in result.retired] == [True] * (8 - (keep or 4))
    assert result.ranking[-1][0] in "ab"


@pytest.mark.parametrize("keep", [None, 1, 7])
def test_the_largest_set_that_can_go_is_named_whatever_is_kept(with_springs, keep):
    result = retire(with_springs, keep, always=["a3"])
    assert sorted(name[0] for name in result.can_go) == ["a", "a", "b", "b"]
    assert "a3" not in result.can_go
    assert result.verdict.startswith("4 of 8 stations can safely go")


def test_the_set_that_can_go_is_recovered_by_the_rest(shared_data):
    wells = pd.read_csv(shared_data / "swiss_groundwater.csv", index_col="time")
    can_go = retire(wells, 27).can_go
    hidden = wells.copy()
    hidden.loc[wells.index[1000:], can_go] = np.nan
    estimates = estimate_retired(hidden, list(wells.columns.drop(can_go))).set_axis(wells.index)
    unknown = ((estimates - wells)[1000:] ** 2).mean() / wells[1000:].var()
    assert can_go
    assert (unknown[can_go] < 0.5).all()


def test_with_nothing_to_spare_all_are_kept(cli, valleys, tmp_path):
    valleys[:] = np.random.default_rng(1).normal(20, 1, valleys.shape)
    valleys.to_csv(tmp_path / "in.csv")
    result = cli("retire", "in.csv", "--json").json
    assert (len(result["keep"]), result["can_go"], result["retired"]) == (6, [], [])
    assert cli("retire", "in.csv", "--out", "out.csv").out.startswith("No station can be spared")


def test_directions_are_estimated_and_scored_round_the_circle(valleys):
    noise = np.random.default_rng(4).normal(0, 3, valleys.shape)
    winds = (40 * valleys.iloc[:, [0, 0, 0, 3, 3, 3]].to_numpy() + 15 * np.arange(6) + noise) % 360
    table = replace(load(valleys), values=winds, kind="angle")
    result = retire(table)
    assert (sorted(name[0] for name in result.keep), result.retired_rmse < 8) == (["a", "b"], True)
    assert all(60 < each.sd < 100 for each in result.retired)
    winds[300:, 1:3] = np.nan
    estimates = estimate_retired(table, ["a1", "b1"]).to_numpy()[300:]
    assert ((estimates >= 0) & (estimates < 360)).all()
    assert np.abs((estimates[:, 1] - winds[300:, 0] - 15 + 180) % 360 - 180).max() < 15


def test_meters_are_judged_by_what_they_add_in_a_step(valleys):
    totals = (valleys - valleys.min()).cumsum().to_numpy(copy=True)
    truth = totals.copy()
    totals[50:52, 0] = 0
    table = replace(load(valleys), values=totals, kind="total")
    result = retire(table)
    assert (sorted(name[0] for name in result.keep), result.retired_rmse < 0.3) == (
        ["a", "b"],
        True,
    )
    totals[300:, 1:3] = np.nan
    estimates = estimate_retired(table, ["a1", "b1"]).to_numpy()
    assert (np.diff(estimates[:, 1]) >= 0).all()
    assert np.abs(estimates - truth)[300:].max() < 0.01 * truth[-1, 1]
