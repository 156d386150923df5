from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from replay.datasets import load
from replay.errors import ReplayError
from replay.evaluation import compare, evaluate, replay
from replay.playing.scenario import prepare
from replay.tables import ReadOptions


def keeping(table, samples):
    """Only that many locations, drawn at random, are sampled in each step."""
    rank = np.random.default_rng(0).random(table.values.shape).argsort(axis=1)
    return replace(table, values=np.where(rank < samples, table.values, np.nan))


def test_polls_go_to_sampled_locations_and_all_samples_are_scored(walks):
    ramps = keeping(replace(walks(), values=np.tile(np.arange(120.0)[:, None], 6)), 3)
    ramps.values[50] = np.nan
    run = replay(ramps, "sequential", k=2, estimates=False)
    assert not np.isnan(ramps.values[run.polled]).any()
    assert run.polled.sum() == 2 * 119

    last = pd.DataFrame(np.where(run.polled, ramps.values, np.nan)).ffill().to_numpy()
    errors = (ramps.values - last)[30:]
    figures = evaluate(ramps, "sequential", k=2, estimates=False)
    assert figures["rmse"] == pytest.approx(np.sqrt(np.nanmean(errors**2)))


def test_a_k_that_takes_every_sample_has_no_error_and_gets_no_verdict(walks):
    found = compare(keeping(walks(), 3), ["evar-raptor"], k=4)
    assert (found.loc[["rmse", "estimate_rmse"], "value"] == 0).all()
    assert found.attrs["verdict"] == ["With k = 3 every sample is taken; try a smaller `k`."]


def test_a_record_with_one_sample_a_step_is_refused(walks):
    with pytest.raises(ReplayError, match=r"too sparse to judge.*`resample`"):
        evaluate(keeping(walks(), 1))


def test_long_outages_and_a_few_lost_readings_are_not_sparse(walks):
    outages = walks()
    outages.values[20:, :3] = np.nan
    assert not prepare([outages]).sparse
    assert not prepare([walks(missing=0.2)]).sparse
    assert not prepare([keeping(walks(), 3)], sparse=False).sparse


@pytest.mark.slow
def test_the_k_found_is_below_what_was_sampled(cli, as_csv, shared_data):
    hourly = pd.read_csv(shared_data / "beijing_pm25.csv", index_col=0, parse_dates=True)
    weekly = as_csv(keeping(load(hourly.resample("7D").mean()), 4))
    words = ("--policy", "evar-field", "--max-error", 35, "--sweep", "--in-process", "--json")
    printed = cli("run", weekly, *words).json
    (result,) = printed["results"]
    assert result["unanswered_share"] == 0
    assert result["smallest_k"]["estimates"] <= 3
    assert {1, 2, printed["k"]} <= {each["k"] for each in result["sweep"]} <= {1, 2, 3, 4}
    assert "cannot show" in printed["verdict"][-1]


@pytest.mark.slow
def test_every_turbid_sample_that_was_polled_counts_as_caught(shared_data):
    table = load(shared_data / "fraser_water_quality.csv", ReadOptions(value_column=["turbidity"]))
    run, figures = (each(table, k=2, above=50) for each in (replay, evaluate))
    start = len(table.times) // 4
    beyond = table.values[start:] > 50
    known = beyond & (run.polled | (run.estimates.estimate > 50))[start:]
    assert (beyond & run.polled[start:]).sum() > 30
    assert figures["missed_alarms"] == pytest.approx(1 - known.sum() / beyond.sum())


@pytest.mark.parametrize("months", [120, 60])
@pytest.mark.slow
def test_monthly_samples_on_each_sites_own_days_get_a_verdict_or_what_they_lack(
    cli, tmp_path, months
):
    rng = np.random.default_rng(0)
    shared = rng.normal(0, 3, months)
    rows = [
        f"{2010 + month // 12}-{month % 12 + 1:02}-{2 + 3 * site:02},site {site},"
        f"{20 + site + shared[month] + rng.normal(0, 0.3):.2f}"
        for month in range(months)
        for site in range(9)
    ]
    (tmp_path / "monthly.csv").write_text("\n".join(["time,location,value", *rows]))
    printed = cli("run", "monthly.csv", "--policy", "evar-field", "--in-process", "--json").json
    if months == 120:
        assert printed["verdict"][0].startswith("Worth it: 1 poll a month does")
    else:
        assert printed["decision"]["worth_it"] is None
        assert "k = 1 needs about 96, and this replay has 60" in printed["verdict"][0]
