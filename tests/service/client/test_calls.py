"""Each of the client's methods, against the real service."""

import subprocess
import sys
from dataclasses import fields
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from scheduler import Pick
from service.client import Client, ServiceError
from service.replies import Poll
from tests.support.api import Api
from tests.support.processes import ROOT, free_port
from tests.support.proxy import under_prefix
from tests.support.shifted import STEPPED_AT, with_a_shift

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


def values(client, **query):
    return [reading.value for reading in client.readings(**query)]


def test_importing_it_loads_no_server_and_no_maths():
    heavy = {"fastapi", "starlette", "pydantic", "redis", "pandas", "numpy", "scheduler"}
    code = "import sys, service.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "httpx" in loaded
    assert not heavy.intersection(loaded)


def test_a_poll_declares_what_the_service_writes_for_a_pick():
    assert [it.name for it in fields(Poll)] == [it.name for it in fields(Pick)]


def test_a_gateway_asks_polls_and_reports(client):
    assert client.put_locations(["dock", {"location": "roof", "lat": 1, "lon": 2}]).updated == 2
    assert len(client.schedule(2, preview=True).locations) == 2
    assert client.describe().hand_outs == 0

    (poll,) = client.schedule(gateway="north", among=["roof"]).locations
    assert (poll.location, poll.reason, poll.score) == ("roof", "warm-up", None)
    assert client.observe("roof", 4.5).accepted == 1
    dock, roof = client.locations()
    assert (dock.status, roof.status, roof.value, roof.lat) == ("new", "ok", 4.5, 1)
    assert abs(datetime.now(UTC) - roof.time) < timedelta(minutes=5)


def test_a_sleeping_node_and_a_crew_plan_ahead(client):
    assert client.configure(step_seconds=HOUR).settings["step_seconds"] == 3600
    client.observe_many(["a", "b"], [1.0, 2.0], [NOON, NOON])
    steps = client.plan(3, k=2, at=NOON)
    assert [step.at for step in steps] == [NOON, NOON + HOUR, NOON + 2 * HOUR]
    assert sorted(steps[0].locations) == ["a", "b"]
    wake = client.wake("a", at=NOON)
    assert wake.wake_at == NOON + timedelta(seconds=wake.sleep_seconds) > NOON

    strict = [{"location": name, "max_age_seconds": HOUR} for name in "ab"]
    assert client.put_locations(strict).unmet_max_age.k_needed == 2
    assert client.describe().unmet_max_age.k_needed == 2


def test_an_analyst_gets_tables_that_pandas_takes(client):
    times = pd.date_range(NOON, periods=3, freq="2h")
    frame = pd.DataFrame({"site": 7, "time": times, "level": np.float32([1, 2, 3])})
    assert (
        client.observe_many(frame.site.to_numpy(), frame.level.to_numpy(), frame.time).accepted == 3
    )

    (estimate,) = client.estimates(times[-1], above=100)
    assert estimate.low <= 3 <= estimate.high
    assert (estimate.location, estimate.chance_below) == ("7", None)
    assert estimate.chance_above < 0.5
    series = pd.DataFrame(client.series(NOON, times[-1], HOUR, locations="7"))
    assert series.measured.tolist() == [True, False, True, False, True]
    assert series.time[::2].tolist() == pd.DataFrame(client.readings()).time.tolist() == [*times]


def test_readings_are_corrected_and_removed_by_quantity(client):
    client.observe("a", {"temp": 45, "nitrate": "<15"}, NOON)
    client.observe("a", {"temp": 5.0, "nitrate": float("nan")}, NOON + HOUR)
    assert client.correct("a", {"temp": 4.5}, NOON).accepted == 1
    assert (values(client), values(client, quantity="nitrate")) == ([4.5, 5.0], [7.5])
    assert values(client, since=NOON + HOUR) == [5.0]
    assert client.remove_readings("a", NOON, NOON, quantity="temp") == 1
    assert values(client) == [5.0]

    client.remove_quantity("nitrate")
    assert list(client.describe().kinds) == ["temp"]
    client.remove_location("a")
    assert client.describe().locations == 0


@pytest.mark.parametrize(
    "noon",
    [
        NOON.astimezone(timezone(5.5 * HOUR)),
        pd.Timestamp(NOON),
        np.datetime64("2026-01-01T12:00:00.000000000"),
        NOON.timestamp(),
        np.int64(NOON.timestamp()),
        "2026-01-01T13:00:00+01:00",
    ],
    ids=lambda time: type(time).__name__,
)
def test_every_form_of_a_time_means_the_same(client, noon):
    client.observe("a", 1.0, noon)
    assert [reading.time for reading in client.readings(noon, noon)] == [NOON]


@pytest.mark.parametrize(
    "time",
    [NOON.replace(tzinfo=None), pd.NaT, np.datetime64("NaT", "s"), float("nan"), NOON.date()],
)
def test_an_unclear_time_is_refused_before_anything_is_sent(client, time):
    with pytest.raises(ValueError, match="time zone"):
        client.observe_many(["a", "b"], [1.0, 2.0], [NOON, time])
    assert client.network not in client.networks()


@pytest.mark.parametrize("missing", [None, np.nan, np.float32("nan"), np.ma.masked, pd.NA])
def test_every_form_of_a_missing_value_is_no_answer(client, missing):
    receipt = client.observe_many(["a", "b"], [missing, {"t": np.longdouble(2), "u": missing}])
    assert (receipt.rejected, client.describe().rejections) == ([], [])
    assert (values(client, quantity="t"), values(client, quantity="u")) == ([2.0], [])


@pytest.mark.parametrize(
    "hour", [pd.Timedelta(HOUR), np.timedelta64(1, "h"), np.timedelta64(3600 * 10**9, "ns")]
)
def test_every_form_of_a_duration_means_the_same(client, hour):
    assert client.configure(step_seconds=hour).settings["step_seconds"] == 3600
    client.observe("a", 1.0, NOON)
    assert [cell.time for cell in client.series(NOON, NOON + HOUR, hour)] == [NOON, NOON + HOUR]


def test_a_dataframe_gives_its_rows_and_not_its_column_names(client):
    client.put_locations(pd.DataFrame({"location": ["a", "b"], "weight": [2, 3]}))
    assert [(it.location, it.weight) for it in client.locations()] == [("a", 2), ("b", 3)]
    frame = pd.DataFrame({"t": [1, 2], "u": [None, 4]}, dtype="Float64")
    client.observe_many(["a", "b"], frame, [NOON, NOON])
    client.observe("a", frame.iloc[1], NOON + HOUR)
    assert (values(client, quantity="t"), values(client, quantity="u")) == ([1, 2, 2], [4, 4])


def test_a_lone_name_or_dict_is_not_split_into_locations(client):
    with pytest.raises(ValueError, match="same length"):
        client.observe_many("dock", [1, 2, 3, 4])
    client.put_locations({"location": "dock", "lat": 1, "lon": 2})
    assert [it.location for it in client.locations()] == ["dock"]


def test_a_proxy_in_the_environment_never_sees_a_local_services_key(client, key, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with Client(client.address, client.network, key=key, retry_seconds=0) as local:
        assert local.observe("a", 1.0).accepted == 1


def test_an_empty_list_of_locations_is_not_taken_for_all_of_them(client):
    with pytest.raises(ValueError, match="among is empty"):
        client.schedule(among=[])


def test_long_lists_are_split_and_paged(client):
    count = 12_000
    sent = list(map(float, range(count)))
    sent[-2] = "broken"
    receipt = client.observe_many(["a"] * count, sent, NOON.timestamp() + np.arange(count))
    assert (receipt.accepted, [each.index for each in receipt.rejected]) == (count - 1, [count - 2])
    assert values(client) == [*sent[:-2], sent[-1]]


def test_a_rejected_reading_is_logged_and_stops_no_gateway(client, caplog):
    (rejected,) = client.observe("a", "4,5").rejected
    assert "comma" in rejected.reason
    assert f"'a': {rejected.reason}" in caplog.text
    assert client.describe().rejections[0].reason == rejected.reason


def test_an_error_carries_the_status_and_the_services_message(client):
    with pytest.raises(ServiceError, match=r"GET /schedule with 404: .*has no locations") as caught:
        client.schedule()
    assert caught.value.status == 404
    with pytest.raises(ServiceError, match=r"422: .*step_seconds"):
        client.configure(step=60)


def test_removing_a_mistyped_name_is_an_error(client):
    client.observe("dock", 1.0)
    with pytest.raises(ServiceError, match=r"404: .*'dokc'"):
        client.remove_location("dokc")


def test_a_gateways_key_comes_from_the_environment(client, monkeypatch):
    key = client.request("POST", "/keys", dict, {"network": client.network, "role": "gateway"})
    monkeypatch.setenv("RAPTOR_API_KEY", key["key"] + "\n")
    with Client(client.address, client.network, trust_env=False) as gateway:
        assert gateway.observe("a", 1.0).accepted == 1
        with pytest.raises(ServiceError) as caught:
            gateway.remove_network()
    assert caught.value.status == 403
    assert key["key"] not in str(caught.value)


@pytest.mark.parametrize("name", [".", "..", "a/../b", "a b?c#d%2E", "Zürich"])
def test_any_name_reaches_its_own_network(client, name):
    other = client.for_network(name)
    other.observe("a", 1.0)
    described = other.configure(k=3)
    assert (described.network, described.locations) == (name, 1)
    other.remove_network()
    assert name not in client.networks()


def test_it_works_under_a_proxys_path_prefix(client, client_service):
    key = client.request("POST", "/keys", dict, {"network": client.network, "role": "gateway"})
    with (
        under_prefix(client_service) as url,
        Client(url, client.network, key=key["key"], trust_env=False) as proxied,
    ):
        proxied.observe("a", 1.0)
        assert proxied.describe().readings["accepted"] == 1


def test_a_grower_gets_bands_warnings_and_a_map(client):
    client.configure(step_seconds=HOUR, below=0, warn_within_seconds=3 * HOUR)
    client.put_locations([{"location": "a", "watches": True, "lat": 1, "lon": 2}])
    for hours, value in enumerate([0.01, 1.0, 1.6, 3.0, 2.5, 3.2]):
        client.observe_many(["a", "b"], [value, value + 9], [NOON - hours * HOUR] * 2)
    assert client.wake("a", at=NOON).bands["value"].low == 0
    assert client.wake("b", at=NOON).bands is None
    soon, later = (client.estimates(NOON, within=span)[0] for span in (HOUR, "12h"))
    assert 0 == soon.chance_below < soon.chance_below_within < later.chance_below_within
    assert later.warning is True
    assert NOON < later.crossing_at <= NOON + 12 * HOUR
    (point,) = client.map(NOON, cells=1).features
    assert point.geometry.coordinates == pytest.approx((2, 1))
    assert point.properties.chance_below_within > 0


def test_a_technician_finds_a_shift_and_notes_the_visit(client):
    with_a_shift(Api(client.http, client.network))
    (shift,) = client.shifts()
    assert (shift.location, shift.since.timestamp()) == ("well-3", pytest.approx(STEPPED_AT, 1e-6))
    assert client.shifts("temp") == []
    visits = pd.DataFrame({"location": ["well-3", "well-4"], "serviced_at": [NOON, pd.NaT]})
    client.put_locations(visits)
    assert [it.serviced_at for it in client.locations()[3:5]] == [NOON, None]
    assert client.shifts() == []
