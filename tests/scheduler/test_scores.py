"""What evar-raptor prefers, and that its figures are the documented ones."""

import math

import numpy as np
import pytest

from scheduler.evar import top_k
from tests.scheduler.rig import GUARDED, Rig, polls, share


@pytest.mark.parametrize("risk", [0, 0.7, -0.7])
def test_score_and_evar_follow_from_the_published_beliefs(risk):
    rig = Rig(risk=risk, sd=np.geomspace(0.1, 1, 12)).warmed(15)
    rig.network.put_locations([{"location": "s003", "weight": 2.5}])
    rig.tick()
    table = rig.network.overview(rig.at)
    centre = sorted(table["mean"])[5]
    picks = rig.network.schedule(rig.at, k=12).picks
    for pick in picks:
        row = rig.names.index(pick.location)
        mean, sd, weight = table["mean"][row], table["sd"][row], table["weight"][row]
        assert pick.age_seconds == rig.at - table["time"][row]
        gain = table["gain_rate"][row] * pick.age_seconds
        assert pick.evar == pytest.approx(mean + math.copysign(sd, risk) * math.sqrt(2 * gain))
        score = weight * gain * pick.age_seconds / 360 + risk * (mean - centre) / sd + risk**2 / 2
        # The network's centre is refreshed only every few cycles.
        assert pick.score == pytest.approx(score, abs=0.5 * abs(risk), rel=1e-9)
    scores = [pick.score for pick in picks if pick.reason == "evar"]
    assert len(scores) > 8
    assert scores == sorted(scores, reverse=True)


def test_the_gain_rate_of_a_random_walk_is_its_variance_over_twice_s_squared():
    rig, random = Rig(n=40, sd=0), np.random.default_rng(1)
    for _ in range(200):
        rig.levels += random.normal(0, 0.5, 40)
        rig.load(1)
    table = rig.network.overview(rig.at)
    expected = 0.5**2 / 60 / 2 / table["sd"][0] ** 2
    assert np.median(table["gain_rate"]) == pytest.approx(expected, rel=0.35)


@pytest.mark.parametrize("policy", GUARDED)
@pytest.mark.parametrize("ratio", [5, 100, 2000])
def test_a_lively_location_is_polled_more_and_believed(policy, ratio):
    rig = Rig(policy=policy, sd=[0.01] * 11 + [0.01 * ratio]).warmed()
    assert share(rig.run(20), "s011") > 1.8 / 12
    assert set(rig.column("status").values()) == {"ok"}


@pytest.mark.parametrize("ratio", [10, 1000])
@pytest.mark.parametrize("rows", [8, 50])
@pytest.mark.parametrize("pause", [60, 86_400])
def test_after_a_history_the_liveliest_comes_first(ratio, rows, pause):
    rig = Rig(n=6, k=1, learned=True, sd=[0.01] * 5 + [0.01 * ratio]).load(rows)
    assert rig.network.schedule(rig.at + pause).locations == ["s005"]


def test_the_polls_follow_a_change_in_who_is_lively():
    rig = Rig(sd=[3] + [0.1] * 11).warmed(30)
    rig.sd[[0, 11]] = 0.1, 3
    counts = polls(rig.warmed(30).run(20))
    assert counts["s011"] > 1.8 * counts["s000"]


def test_a_location_that_the_network_has_left_behind_gains_priority():
    rig, random = Rig(sd=0.02), np.random.default_rng(2)
    for _ in range(150):
        rig.levels += random.normal(0, 1)
        rig.at += 60
        for name in random.permutation(rig.names):
            rig.at += 1
            rig.report([name])

    def rate_after_a_common_change(change):
        rig.levels += change
        rig.tick()
        rig.report(rig.names[1:])
        return rig.column("gain_rate")["s000"] * rig.column("sd")["s000"] ** 2

    in_step = rate_after_a_common_change(0)
    rate_after_a_common_change(4)
    assert rate_after_a_common_change(4) > 4 * in_step


@pytest.mark.parametrize("policy", GUARDED)
def test_weight_buys_polls(policy):
    rig = Rig(policy=policy)
    rig.network.put_locations([{"location": "s004", "weight": 10}])
    assert share(rig.warmed().run(20), "s004") > 1.8 / 12


@pytest.mark.parametrize("policy", GUARDED)
@pytest.mark.parametrize("risk", [1, -1])
def test_risk_favours_high_readings_or_low_ones(policy, risk):
    rig = Rig(policy=policy, risk=risk, sd=1)
    rig.levels = 20 + risk * np.linspace(-4, 4, 12)
    schedules = rig.warmed().run(20)
    assert share(schedules, *rig.names[-3:]) > 2 * share(schedules, *rig.names[:3])


@pytest.mark.parametrize("n", [1, 50, 400, 5003])
@pytest.mark.parametrize("k", [1, 6, 300])
@pytest.mark.parametrize("allowed", [0.001, 0.5, 1])
def test_top_k_agrees_with_a_full_sort(n, k, allowed):
    random = np.random.default_rng(n + k)
    among = random.random(n) < allowed
    odd = random.choice([np.nan, np.inf, -np.inf, 0.0], n)
    for scores in random.normal(size=n), random.integers(3, size=n) * 1.0, np.arange(n) * 1.0, odd:
        order = np.argsort(-scores, kind="stable")
        assert top_k(scores, k, among).tolist() == order[among[order]][:k].tolist()
