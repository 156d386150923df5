from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from replay.datasets import load
from replay.errors import ReplayError
from replay.evaluation import evaluate, replay
from replay.playing.scenario import prepare


def keeping(table, samples):
    """Only that many locations, drawn at random, are sampled in each step."""
    rank = np.random.default_rng(0).random(table.values.shape).argsort(axis=1)
    return replace(table, values=np.where(rank < samples, table.values, np.nan))


def test_polls_go_to_sampled_locations_and_the_other_samples_are_scored(walks):
    ramps = keeping(replace(walks(), values=np.tile(np.arange(120.0)[:, None], 6)), 3)
    ramps.values[50] = np.nan
    run = replay(ramps, "sequential", k=2, estimates=False)
    assert not np.isnan(ramps.values[run.polled]).any()
    assert run.polled.sum() == 2 * 119

    last = pd.DataFrame(np.where(run.polled, ramps.values, np.nan)).ffill().to_numpy()
    held_out = (ramps.values - last)[30:][~run.polled[30:]]
    figures = evaluate(ramps, "sequential", k=2, estimates=False)
    assert figures["rmse"] == pytest.approx(np.sqrt(np.nanmean(held_out**2)))


def test_a_k_that_leaves_nothing_to_score_on_is_refused(walks):
    with pytest.raises(ReplayError, match="choose k up to 2"):
        evaluate(keeping(walks(), 3), k=3)
    with pytest.raises(ReplayError, match=r"too sparse to judge.*--resample"):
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
    assert [each["k"] for each in result["sweep"]] == [1, 2, 3]
    assert "cannot show" in printed["verdict"][-1]
