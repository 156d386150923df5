"""Estimates at locations that have a position and no reading."""

import numpy as np
import pandas as pd
import pytest

from scheduler import Network
from tests.scheduler.field.feeding import START, figures, in_turn, load, wander

HOUR = 3600.0


def landscape(spots, steps, seed=0):
    """(step, spot): a smooth field over the unit square, with weather that is common to all."""
    random = np.random.default_rng(seed)
    waves = np.cos(spots @ random.normal(0, 2.5, (2, 30)) + random.uniform(0, 7, 30))
    return 10 + wander(steps, 1, 8, seed) + 0.4 * wander(steps, 30, 20, seed + 1) @ waves.T


def scattered(count, seed=0):
    return np.random.default_rng(seed).random((count, 2))


def placed(positions, prefix="", **settings):
    return [
        {"location": f"{prefix}{row}", "lat": lat, "lon": lon, **settings}
        for row, (lat, lon) in enumerate(np.asarray(positions, float).tolist())
    ]


def surveyed(seen, positions, places=(), **settings):
    """A network that has read `seen` hourly at `positions`, with virtual sensors at `places`."""
    locations = placed(positions) + placed(np.reshape(places, (-1, 2)), "v", enabled=False)
    return load(seen, Network(locations, step_seconds=HOUR, **settings), HOUR)


def at_places(network, step, **options):
    names = [name for name in network.estimates(START).locations if name.startswith("v")]
    return network.estimates(START + HOUR * step, names, **options)


@pytest.mark.parametrize("sensors", [30, 150])
@pytest.mark.parametrize("share_read", [1, 1 / 5])
def test_places_beat_inverse_distance_and_their_intervals_cover(sensors, share_read):
    spots = scattered(sensors + 40)
    truth = landscape(spots, 100) + np.random.default_rng(1).normal(0, 0.1, (100, len(spots)))
    read, hidden = truth[:, :sensors], truth[:, sensors:]
    network = surveyed(in_turn(read, int(sensors * share_read)), spots[:sensors], spots[sensors:])
    found = network.series(START, START + 99 * HOUR)
    estimate, _, low, high = figures(found)[..., sensors:]

    weights = np.linalg.norm(spots[:sensors, None] - spots[sensors:], axis=2) ** -2
    rival = read @ weights / weights.sum(axis=0)
    assert np.std(estimate - hidden) < 0.85 * np.std(rival - hidden)
    assert 0.85 < np.mean((low <= hidden) & (hidden <= high)) < 0.99
    assert not found.measured[:, sensors:].any()


def test_intervals_widen_with_distance_and_with_time():
    spots = scattered(20)
    truth = landscape(spots, 60)
    network = surveyed(truth, spots, [spots[0], [0.5, 0.5], [0.5, 1.5], [0.5, 4], [360, 720]])
    now, later = at_places(network, 59), at_places(network, 90)
    assert now.estimate[0] == pytest.approx(truth[-1, 0], abs=0.1)
    assert (np.diff(now.sd) > 0).all()
    assert now.sd[-1] > 1.5 * truth.std()
    assert later.sd[1] > 2 * now.sd[1]
    assert np.isnan(now.age_seconds).all()
    assert set(now.status) == {"disabled"}


def test_only_a_location_with_a_position_and_no_reading_at_all_is_estimated():
    network = Network([*placed([[0, 0], [0, 1], [1, 0], [1, 1]]), "nowhere"])
    assert np.isnan(network.estimates(0).estimate).all()
    network.observe_many(["0", "1", "2"], [{"temp": 4.0}, {"temp": 6.0}, {"rain": 1.0}], [0, 0, 0])
    found = network.estimates(0, quantity="temp")
    assert np.isnan(found.estimate).tolist() == [False, False, True, False, True]
    assert 4 < found.estimate[3] < 6
    assert found.status[3] == "new"

    network.observe("3", {"temp": 9.0}, 0)
    assert network.estimates(0, quantity="temp").estimate[3] == 9


def test_a_place_needs_a_sensor_with_a_position():
    network = Network(["dock", *placed([[0, 0]], "v")])
    network.observe("dock", 4.0, 0)
    assert np.isnan(at_places(network, 0).estimate).all()


@pytest.mark.parametrize("sensors", [12, 60, 100])
def test_virtual_sensors_change_no_other_estimate_and_no_schedule(sensors):
    spots = scattered(sensors)
    seen = in_turn(landscape(spots, 150), sensors // 4)
    seen[100, 0] = 500
    real, virtual = placed(spots), placed(scattered(140, seed=1), "v", enabled=False)
    names, answers = [each["location"] for each in real], []
    for locations in real, virtual[:70] + real + virtual[70:]:
        network = load(seen, Network(locations, k=5, policy="evar-field", step_seconds=HOUR), HOUR)
        series = network.series(START, START + 160 * HOUR, locations=names)
        plan = [each.locations for each in network.plan(START + 150 * HOUR, 3)]
        answers.append((figures(series), plan))
    np.testing.assert_array_equal(answers[0][0], answers[1][0])
    assert answers[0][1] == answers[1][1]


@pytest.mark.parametrize(
    ("lat", "lon"), [(0, 179.9), (-17, -180), (78, 15), (-85, 179.5), (51, 359.95), (89.99, 0)]
)
def test_the_same_network_gives_the_same_figures_anywhere_on_earth(lat, lon):
    spots = scattered(25)
    truth, answers = landscape(spots[:20], 40), []
    for north, east in (0, 10), (lat, lon):
        # Turn the globe so that the network, which is 0.3° across, lies around this position.
        y, x = np.radians(0.3 * (spots - 0.5)).T
        tilt = np.radians(north)
        out, up = np.cos(tilt) - y * np.sin(tilt), np.sin(tilt) + y * np.cos(tilt)
        lats = np.degrees(np.arctan2(up, np.hypot(out, x)))
        lons = (east + np.degrees(np.arctan2(x, out))) % 360
        positions = np.c_[lats, lons if east > 180 else (lons + 180) % 360 - 180]
        answers.append(figures(at_places(surveyed(truth, positions[:20], positions[20:]), 39)))
    np.testing.assert_allclose(*answers, atol=0.1)


@pytest.mark.parametrize(("size", "corner"), [(40, 0), (300, -150), (500, 5e6), (1e300, 0)])
def test_a_floor_plan_may_have_any_unit_and_origin(size, corner):
    spots = scattered(25)
    truth, moved = landscape(spots[:20], 40), corner + size * spots
    usual = figures(at_places(surveyed(truth, spots[:20], spots[20:]), 39))
    found = figures(at_places(surveyed(truth, moved[:20], moved[20:]), 39))
    if size < 1e100:
        np.testing.assert_allclose(found, usual, atol=0.02)
    assert np.isfinite(found).all()


def test_a_sensor_that_is_wrongly_placed_at_zero_does_not_blur_the_others():
    spots = scattered(41)
    truth, positions = landscape(spots, 60), np.array([46, 6]) + 0.01 * spots
    usual = at_places(surveyed(truth[:, :30], positions[:30], positions[31:]), 59)
    positions[30] = 0
    found = at_places(surveyed(truth[:, :31], positions[:31], positions[31:]), 59)
    assert np.std(found.estimate - truth[-1, 31:]) < 1.5 * np.std(usual.estimate - truth[-1, 31:])


def test_a_line_of_sensors_is_followed_along_it_and_is_unsure_beside_it():
    spots = np.c_[np.zeros(11), np.linspace(0, 1, 11)]
    truth = landscape(np.r_[spots, [[0, 0.55]]], 60)
    found = at_places(surveyed(truth[:, :11], spots, [[0, 0.55], [0.5, 0.55]]), 59)
    assert found.estimate[0] == pytest.approx(truth[-1, 11], abs=0.1)
    assert found.sd[1] > 3 * found.sd[0]


def test_sensors_in_one_spot_count_as_one_and_their_disagreement_shows():
    positions = [[0, 0]] * 4 + [[0, 1]]
    seen = wander(60, 1, 8) + np.array([9.0, 11, 9.5, 10.5, 20])
    found = at_places(surveyed(seen, positions, [[0, 0], [0, 0.5]]), 59)
    assert found.estimate == pytest.approx(seen[-1, 0] + np.array([1, 6]), abs=0.6)
    assert found.sd[0] > 0.4


@pytest.mark.parametrize("sensors", [1, 2, 3])
@pytest.mark.parametrize("steps", [1, 50])
@pytest.mark.parametrize("apart", [0, 1])
def test_a_few_sensors_give_an_estimate_with_a_wide_interval(sensors, steps, apart):
    spots = scattered(sensors)
    seen = landscape(spots, steps)
    found = at_places(surveyed(seen, apart * spots, [[2, 2]]), steps - 1)
    assert seen[-1].min() - 1 < found.estimate[0] < seen[-1].max() + 1
    assert max(seen.std(), 0.1) < found.sd[0] < 100


def test_angles_are_averaged_across_north():
    spots = scattered(16)
    seen = (8 * (landscape(spots, 60) - 10)) % 360
    seen[-1] = (20 * (spots[:, 1] - 0.5)) % 360
    found = at_places(surveyed(seen, spots, [[0.5, 0.5]], kind="angle"), 59)
    assert min(found.estimate[0], 360 - found.estimate[0]) < 1
    assert 340 < found.low[0] < 360
    assert 0 < found.high[0] < 20


def test_rain_is_never_negative_and_is_zero_when_every_gauge_is_dry():
    spots = scattered(15)
    rain = np.maximum(landscape(spots, 120) - 11, 0)
    rain[-1] = 0
    network = surveyed(rain, spots, scattered(10, seed=1), below=0)
    found = network.series(START, START + 119 * HOUR)
    assert figures(found).min() == 0
    assert not found.estimate[-1].any()
    assert not found.chance_below.any()


def test_a_total_is_not_estimated_where_there_is_no_meter():
    spots = scattered(6)
    network = surveyed(landscape(spots, 40).cumsum(axis=0), spots, [[0.5, 0.5]], kind="total")
    found = at_places(network, 39, above=100, within=HOUR)
    assert np.isnan([*figures(found), found.chance_above, found.chance_above_within]).all()


def test_a_wild_reading_does_not_reach_the_places_nearby():
    spots = scattered(20)
    seen = landscape(spots, 60)
    usual = at_places(surveyed(seen, spots, spots[:1] + 0.05), 59)
    seen[-1, 0] = 9999
    found = at_places(surveyed(seen, spots, spots[:1] + 0.05), 59)
    assert found.estimate == pytest.approx(usual.estimate, abs=0.5)
    assert found.sd < 2 * seen[:-1].std()


def test_a_sensor_that_has_shifted_does_not_pull_the_places_nearby():
    spots = scattered(20)
    seen = landscape(spots, 400) + np.random.default_rng(1).normal(0, 0.05, (400, 20))
    usual = at_places(surveyed(seen, spots, spots[:1] + 0.01), 399)
    seen[240:, 0] += 3
    found = at_places(surveyed(seen, spots, spots[:1] + 0.01), 399)
    assert found.estimate == pytest.approx(usual.estimate, abs=0.5)


def test_a_place_gains_from_the_silence_of_nodes_that_report_on_change():
    spots = scattered(12)
    truth = landscape(spots, 200)
    sent, last = np.full(truth.shape, np.nan), np.full(12, np.inf)
    for step, values in enumerate(truth):
        moved = np.abs(values - last) >= 0.8
        sent[step, moved] = last[moved] = values[moved]
    rules = {"deadband": 0}, {"deadband": 0.8, "heartbeat_seconds": 100 * HOUR}
    without, known = (at_places(surveyed(sent, spots, spots[:1], **it), 210).sd for it in rules)
    assert known < 0.6 * without


def test_each_place_has_its_own_threshold_and_its_chance_grows_with_the_span():
    spots = scattered(20)
    network = surveyed(landscape(spots, 80), spots, [[0.5, 0.5]] * 3)
    now = at_places(network, 79)
    limits = [{"location": "v0", "below": now.low[0]}, {"location": "v1", "below": now.high[0]}]
    network.put_locations(limits)
    soon, later = (at_places(network, 79, within=hours * HOUR) for hours in (2, 24))
    np.testing.assert_allclose(soon.chance_below, [0.05, 0.95, np.nan])
    assert 0.05 < soon.chance_below_within[0] < later.chance_below_within[0] < 1


def test_figures_do_not_depend_on_what_else_is_asked_or_was_asked_before():
    spots = scattered(100)
    seen, places = in_turn(landscape(spots, 42), 50), scattered(30, seed=1)
    whole = figures(at_places(surveyed(seen, spots, places), 41))
    network = surveyed(seen[:41], spots, places)
    at_places(network, 40)
    load(seen[41:], network, HOUR, START + 41 * HOUR)
    alone = figures(network.estimates(START + 41 * HOUR, ["v7"]))
    np.testing.assert_allclose(alone[:, 0], whole[:, 7], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pykrige"), [("ireland_wind", 3.17), ("intel_lab_temperature_preprocessed", 0.55)]
)
def test_real_stations_that_are_hidden_are_estimated_better_than_by_pykrige(
    shared_data, name, pykrige
):
    truth = pd.read_csv(shared_data / f"{name}.csv", index_col=0, nrows=700)
    listed = pd.read_csv(shared_data / f"{name}.locations.csv", index_col=0)
    positions = listed.rename(columns={"y": "lat", "x": "lon"}).loc[truth.columns, ["lat", "lon"]]
    truth, found = truth.to_numpy(), np.empty((4, 50, len(positions)))
    for fold in range(5):
        hidden = np.arange(len(positions)) % 5 == fold
        network = surveyed(truth[:, ~hidden], positions[~hidden], positions[hidden])
        series = network.series(START, START + 699 * HOUR, every=14 * HOUR)
        found[..., hidden] = figures(series)[..., -hidden.sum() :]
    estimate, _, low, high = found
    assert np.sqrt(np.mean((estimate - truth[::14]) ** 2)) < pykrige
    assert 0.85 < np.mean((low <= truth[::14]) & (truth[::14] <= high)) < 0.96
