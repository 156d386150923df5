"""Times, durations and tables as a notebook holds them, and a policy that asks for estimates."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from scheduler import Network, Policy
from tests.scheduler.rig import Rig, polls, saved, share

NOON = datetime(2026, 1, 1, 12, 0, 0, 123456, tzinfo=UTC)
SAME_MOMENT = [
    NOON.timestamp(),
    NOON,
    NOON.astimezone(timezone(timedelta(hours=-5))),
    pd.Timestamp(NOON).tz_convert("Asia/Tokyo"),
    pd.Timestamp(NOON) + pd.Timedelta(nanoseconds=700),
    np.datetime64("2026-01-01T12:00:00.123456700"),
    "2026-01-01T13:00:00.123456+01:00",
]
INDEX = pd.date_range("2026-03-29 00:00", periods=4, freq="h", tz="Europe/Paris")


@pytest.mark.parametrize("time", SAME_MOMENT, ids=repr)
def test_every_call_takes_every_form_of_a_time(time):
    def answers(time):
        network = Network(["dock", "roof"], step_seconds=60)
        network.observe("dock", 4.5, time)
        network.observe_many(["roof"], [1.5], [time], arrival=time)
        network.correct("roof", 2.5, time)
        return (
            network.overview(time)["time"].tolist(),
            network.estimates(time).at,
            network.series(time, time).times.tolist(),
            network.plan(time, 2),
            network.schedule(time),
            network.wake("dock", time),
            network.remove_readings("roof", time, time),
            saved(network),
        )

    assert answers(time) == answers(NOON.timestamp())


@pytest.mark.parametrize(
    "times",
    [
        INDEX,
        INDEX.as_unit("s"),
        INDEX.to_series(),
        INDEX.to_series().astype("timestamp[ns, tz=Europe/Paris][pyarrow]"),
        INDEX.to_numpy(),
        INDEX.to_numpy("datetime64[ns]"),
        INDEX.to_pydatetime().tolist(),
        pd.Series(INDEX.as_unit("s").asi8),
    ],
    ids=lambda times: f"{type(times).__name__} of {getattr(times, 'dtype', 'datetime')}",
)
def test_many_times_come_as_any_kind_of_column(times):
    network = Network()
    network.observe_many(["dock"] * 4, [1.0, 2.0, 3.0, 4.0], times)
    kept = network.state()["quantities"][0]["history"]
    assert kept["time"].tolist() == [each.timestamp() for each in INDEX]


@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64", "double[pyarrow]"])
def test_a_frames_columns_go_by_position_and_a_gap_is_no_answer(dtype):
    frame = pd.DataFrame(
        {"site": pd.Categorical(["a", "b", "c"]), "temp": pd.array([1, None, 3], dtype)},
    ).set_axis([2, 0, 7])
    network = Network()
    network.observe_many(frame["site"], frame["temp"], INDEX[:3])
    table = network.overview(INDEX[2]).to_frame()
    assert table["value"].dropna().to_dict() == {"a": 1.0, "c": 3.0}
    assert table.loc["b", "status"] == "silent"


def test_several_quantities_come_as_a_frame_or_as_its_rows_and_na_is_no_answer():
    frame = pd.DataFrame({"temp": [1.5, None], "damp": [None, 60]}).convert_dtypes()
    plain, whole, by_row = Network(), Network(), Network()
    values = [{"temp": 1.5, "damp": None}, {"temp": None, "damp": 60}]
    plain.observe_many(["dock", "roof"], values, INDEX[:2])
    whole.observe_many(["dock", "roof"], frame, INDEX[:2])
    by_row.observe_many(["dock", "roof"], [frame.iloc[0], frame.iloc[1]], INDEX[:2])
    assert saved(whole) == saved(by_row) == saved(plain)
    plain.observe("dock", pd.NA, INDEX[2])
    assert plain.overview(INDEX[2])["status"][0] == "silent"


def test_locations_come_as_a_frame_whose_gaps_are_unset():
    frame = pd.DataFrame({"location": ["dock", "roof"], "lat": [53.5, None], "lon": [-6, None]})
    placed = Network(frame).overview(NOON).to_frame()["lat"]
    assert (list(placed.index), placed.dropna().to_dict()) == (["dock", "roof"], {"dock": 53.5})


def test_locations_come_as_a_mapping_from_names_to_settings():
    network = Network({"dock": {"weight": 2, "lat": 50, "lon": 4}, "roof": {}, "cellar": None})
    found = network.overview(0).to_frame()
    assert found["weight"].to_dict() == {"dock": 2, "roof": 1, "cellar": 1}
    assert found["lat"]["dock"] == 50


@pytest.mark.parametrize("given", [{"dock": (50, 4)}, {"location": "dock", "weight": 2}])
def test_any_other_mapping_of_locations_is_refused(given):
    with pytest.raises(ValueError, match="map names to settings"):
        Network(given)


def test_one_item_in_place_of_a_list_is_refused():
    network = Network()
    for argument, call in [
        ("locations", lambda: network.put_locations("dock")),
        ("locations", lambda: network.observe_many("dock", [1] * 4, INDEX)),
        ("values", lambda: network.observe_many(["dock"], 1.0, [NOON])),
        ("times", lambda: network.observe_many(["dock"], [1.0], NOON)),
        ("times", lambda: network.observe_many(["dock"], [1.0], np.int64(60))),
    ]:
        with pytest.raises(ValueError, match=f"^{argument} must be a list"):
            call()
    assert not len(network.overview(NOON)["location"])


@pytest.mark.parametrize("name", [7, np.nan, pd.NA], ids=repr)
def test_a_name_that_is_not_text_is_refused(name):
    network = Network(["7"])
    with pytest.raises(ValueError, match=r"^locations: a location's name must be text"):
        network.observe_many(["dock", name], [1.0, 2.0], [NOON, NOON])
    with pytest.raises(ValueError, match=r"^among: a location's name must be text"):
        network.schedule(NOON, among=[name])
    assert "dock" not in network


def test_a_missing_time_is_called_missing():
    network = Network(["dock"])
    for argument, call in {
        "times": lambda: network.observe_many(["dock"] * 2, [1, 2], pd.Series([NOON, pd.NaT])),
        "arrival": lambda: network.observe_many(["dock"], [1], [NOON], arrival=pd.NaT),
        "since": lambda: network.remove_readings("dock", pd.NaT, NOON),
    }.items():
        with pytest.raises(ValueError, match=f"^{argument} must not be missing"):
            call()


@pytest.mark.parametrize(
    "naive", [datetime(2026, 1, 1), date(2026, 1, 1), pd.Timestamp("2026"), "2026-01-01T00:00"]
)
def test_a_time_with_no_zone_is_refused_under_its_arguments_name(naive):
    network = Network(["dock"])
    for argument, call in {
        "time": lambda: network.observe("new", 1.0, naive),
        "at": lambda: network.schedule(naive),
        "since": lambda: network.series(naive, NOON),
        "until": lambda: network.remove_readings("dock", NOON, naive),
        "times": lambda: network.observe_many(["new"] * 4, [1] * 4, INDEX.tz_localize(None)),
    }.items():
        with pytest.raises(ValueError, match=f"^{argument}: .* has no time zone"):
            call()
    assert "new" not in network


@pytest.mark.parametrize(
    "bad", [pd.NaT, np.datetime64("NaT", "s"), None, "noon", timedelta(1), np.timedelta64(5, "ns")]
)
def test_what_is_no_time_is_refused(bad):
    with pytest.raises(ValueError, match=r"^time\b"):
        Network().observe("dock", 1.0, bad)
    with pytest.raises(ValueError, match=r"^times\b"):
        Network().observe_many(["dock", "roof"], [1.0, 2.0], [NOON, bad])


@pytest.mark.parametrize("bad", ["warm", pd.NaT, [1.0], {"temp": "warm"}], ids=repr)
def test_a_value_that_is_no_number_is_refused_and_creates_nothing(bad):
    network = Network()
    with pytest.raises(ValueError, match="is not a number; None or NaN means no answer"):
        network.observe("dock", bad, NOON)
    assert "dock" not in network


@pytest.mark.parametrize(
    "hour", [timedelta(hours=1), pd.Timedelta("1h"), np.timedelta64(3600 * 10**9, "ns")]
)
def test_durations_take_timedeltas(hour):
    network = Network([{"location": "dock", "max_age_seconds": hour}], step_seconds=hour)
    assert network.settings.step_seconds == network.overview(NOON)["max_age_seconds"][0] == 3600
    assert np.diff(network.series(INDEX[0], INDEX[2], hour).times).tolist() == [3600, 3600]
    with pytest.raises(ValueError, match=r"^every: "):
        network.series(NOON, NOON, "hourly")


def test_results_go_into_frames():
    rig = Rig(n=3, above=20.0).load(40)
    network, now = rig.network, pd.Timestamp(rig.at, unit="s", tz=UTC)

    estimates = network.estimates(now)
    frame = estimates.to_frame()
    figures = ["estimate", "sd", "low", "high", "age_seconds", "status"]
    assert list(frame) == [*figures, "deadband", "heartbeat_seconds", "chance_above"]
    assert frame["estimate"].to_dict() == dict(zip(rig.names, estimates.estimate, strict=True))

    series = network.series(now - pd.Timedelta("5min"), now, pd.Timedelta("30s"))
    wide = series.to_frame()["estimate"].unstack()
    assert wide.index.equals(pd.date_range(end=now, periods=11, freq="30s", unit="us"))
    assert (list(wide), wide.to_numpy().tolist()) == (rig.names, series.estimate.tolist())

    status = network.overview(now).to_frame()
    assert status.loc["s001", ["status", "time"]].tolist() == ["ok", now]
    assert status["wake_at"].isna().all()
    assert pd.DataFrame(network.overview(now))["time"].tolist() == [rig.at] * 3


def test_statuses_can_be_left_out_of_estimates():
    rig = Rig().load(40)
    whole = rig.network.estimates(rig.at).columns()
    assert set(whole.pop("status")) == {"ok"}
    np.testing.assert_equal(rig.network.estimates(rig.at, status=False).columns(), whole)


def test_an_empty_network_gives_empty_frames():
    network = Network()
    for result in network.estimates(NOON), network.series(NOON, NOON), network.overview(NOON):
        assert result.to_frame().empty


def test_importing_the_scheduler_and_the_service_loads_no_pandas():
    code = "import sys, scheduler, service.cli, service.http.app; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


class LeastSure(Policy):
    def scores(self, context):
        self.seen = context.estimates()
        return self.seen.sd


def test_a_policy_sees_the_networks_estimates():
    rig = Rig(policy=LeastSure()).warmed()
    rig.network.schedule(rig.at + 60)
    seen, given = rig.network.policy.seen.columns(), rig.network.estimates(rig.at + 60).columns()
    np.testing.assert_equal(seen, given)


def test_a_policy_that_polls_the_largest_sd_starts_with_the_unread_and_favours_the_noisy():
    rig = Rig(n=6, k=1, sd=[3, 0.3, 0.3, 0.3, 0.3, 0.3], policy=LeastSure())
    assert [each.locations[0] for each in rig.run(1)] == rig.names
    assert share(rig.load(100).run(10), "s000") > 0.5


def test_in_a_plan_a_polled_locations_sd_falls():
    rig = Rig(n=6, k=1, policy=LeastSure()).load(200)
    planned = polls(rig.network.plan(rig.at + 60, 24))
    assert sorted(planned) == rig.names
    assert max(planned.values()) <= 8


def test_a_policy_that_asks_for_no_estimates_learns_no_model():
    rig = Rig().warmed()
    assert rig.network.snapshot().training.parameters is None
