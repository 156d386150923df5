"""When estimates are published, and for how long they stand."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from service.client import Client, ServiceError
from service.mqtt import estimates
from service.mqtt.changes import RoundedRow

ROW = {"estimate": 4.5, "sd": 0.4, "low": 3.84, "high": 5.16, "status": "ok", "chance_below": 0.47}


@pytest.fixture
def rig(monkeypatch):
    """One location, on a clock that the test moves. `sent` has each message's time and payload."""
    rig = SimpleNamespace(now=0.0, read_at=0.0, reply_seconds=0.0, row=ROW.copy(), sent=[])
    rig.refusing = False

    def get(*_, **__):
        if rig.row is None:
            raise ServiceError("away")
        row = rig.row | {"location": "a", "age_seconds": rig.now - rig.read_at}
        at = datetime.fromtimestamp(rig.now, UTC).isoformat()
        rig.now += rig.reply_seconds
        return {"at": at, "locations": [row]}

    def retain(topic, payload, expiry_seconds=None):
        rig.sent.append((rig.now, topic.split("/")[2], payload))

    def run(seconds, others_report=False):
        """The times and figures of the estimates that are published meanwhile."""
        end, rig.sent = rig.now + seconds, []
        while rig.now < end:
            if others_report:
                job.on_stored(["b"])
            with suppress(ServiceError):
                job._publish_if_due()
            rig.now += 0.5
        return [(at, json.loads(it)["t"]) for at, kind, it in rig.sent if kind == "estimate"]

    settings = {"quantities": {"t": {"unit": ""}}}
    rig.page = SimpleNamespace(network="n", settings=settings, kinds={"t": "level"}, locations=1)
    api = SimpleNamespace(network="n", request=get, describe=lambda: rig.page)
    broker = SimpleNamespace(client=object(), retain=retain, read_retained=lambda *_: None)
    monkeypatch.setattr(estimates, "time", SimpleNamespace(monotonic=lambda: rig.now))
    job, rig.run = estimates.EstimatePublisher(api, broker, False, lambda: rig.refusing), run
    return rig


def test_without_news_only_the_heartbeat_goes_out_and_repeats_the_figures(rig):
    rig.run(1)
    rig.row |= {"estimate": 4.55, "sd": 0.5, "chance_below": 0.46}
    sent = rig.run(70, others_report=True)
    assert [(at, row["estimate"], row["age_seconds"]) for at, row in sent] == [
        (30, 4.5, 30),
        (60, 4.5, 60),
    ]


@pytest.mark.parametrize(
    "change", [{"estimate": 4.25}, {"sd": 0.7}, {"chance_below": 0.5}, {"status": "suspect"}]
)
def test_a_real_change_goes_out_at_once(rig, change):
    rig.run(5)
    rig.row |= change
    ((_, row),) = rig.run(2, others_report=True)
    assert change.items() <= row.items()


def test_a_locations_own_reading_always_goes_out(rig):
    rig.run(5)
    rig.row["estimate"], rig.read_at = 4.51, rig.now
    assert [row["estimate"] for _, row in rig.run(2, others_report=True)] == [4.51]


@pytest.mark.parametrize(
    ("status", "outdated"), [("ok", False), ("suspect", False), ("stuck", True), ("stale", True)]
)
def test_estimates_are_outdated_unless_a_working_sensor_supports_them(rig, status, outdated):
    rig.row["status"] = status
    assert [row["outdated"] for _, row in rig.run(1)] == [outdated]


@pytest.mark.parametrize(("kind", "shown"), [("angle", 0), ("level", 360)])
def test_an_angle_is_not_rounded_up_to_360(rig, kind, shown):
    rig.page.kinds["t"] = kind
    rig.row |= {"estimate": 359.7, "sd": 6.0}
    assert [row["estimate"] for _, row in rig.run(1)] == [shown]


def test_small_steps_add_up_to_a_change(rig):
    rig.run(1)
    for estimate in 4.42, 4.34, 4.26:
        rig.row["estimate"] = estimate
        sent = rig.run(2, others_report=True)
    assert [row["estimate"] for _, row in sent] == [4.26]


def test_however_slow_the_service_is_the_heartbeat_keeps_its_pace(rig):
    rig.reply_seconds = 8
    assert [at for at, _ in rig.run(100, others_report=True)] == [8, 38, 68, 98]


@pytest.mark.parametrize("fault", [{"row": None}, {"refusing": True}])
def test_the_status_is_offline_while_the_service_is_away_or_takes_no_readings(rig, fault):
    rig.run(1)
    vars(rig).update(fault)
    rig.run(100)
    assert [payload for _, _, payload in rig.sent] == [b"offline"]
    rig.row, rig.refusing = ROW, False
    assert rig.run(1)
    assert rig.sent[-1][2] == b"online"


@pytest.mark.parametrize(
    ("path", "suffix", "status"),
    [("", "", b"online"), ("", "-missing", b"online"), ("/wrong", "", b"offline")],
    ids=["empty network", "missing network", "wrong address"],
)
def test_a_network_with_nothing_in_it_is_no_outage_but_a_wrong_address_is(
    api, mqtt_service, path, suffix, status
):
    api.configure(quantities={"t": {}})
    sent = []
    broker = SimpleNamespace(
        client=object(),
        retain=lambda _, payload, *__: sent.append(payload),
        read_retained=lambda *_: None,
    )
    login = {"Authorization": api.client.headers["Authorization"]}
    with (
        Client(mqtt_service.url + path, api.name + suffix, key="", headers=login) as client,
        suppress(ServiceError),
    ):
        estimates.EstimatePublisher(client, broker, False, lambda: False)._publish_if_due()
    assert sent == [status]


@pytest.mark.parametrize(
    ("estimate", "sd", "shown"),
    [
        (21.46789, 0.4, 21.5),
        (1013.2567, 0.05, 1013.26),
        (4.5, 40.0, 4.5),
        (0.00031234, 0.00002, 0.000312),
        (123456.789, 0.0, 123456.8),
        (-0.00001, 0.3, 0.0),
        (0.0, 0.0, 0.0),
    ],
)
def test_figures_are_rounded_by_their_size_and_uncertainty(estimate, sd, shown):
    row = RoundedRow.of({"estimate": estimate, "sd": sd, "age_seconds": None}, at=0).row
    assert repr(row["estimate"]) == repr(shown)


def test_a_vast_sd_does_not_round_the_estimate_away():
    assert (
        RoundedRow.of({"estimate": 4.53, "sd": 700.0, "age_seconds": 1.0}, 0).row["estimate"]
        == 4.53
    )


WARNED = {"chance_below_within": 0.49, "warning": True, "crossing_at": "2026-03-02T03:10:00.25Z"}


@pytest.mark.parametrize(
    ("change", "messages"),
    [
        ({"chance_below_within": 0.52}, 0),
        ({"crossing_at": "2026-03-02T03:10:07Z"}, 0),
        ({"chance_below_within": 0.54}, 1),
        ({"warning": False}, 1),
        ({"warning": None}, 1),
    ],
)
def test_a_warning_goes_out_at_once_but_its_figures_may_hover(rig, change, messages):
    rig.row |= WARNED
    ((_, row),) = rig.run(5)
    assert row["crossing_at"] == "2026-03-02T03:10:00Z"
    rig.row |= change
    assert len(rig.run(2, others_report=True)) == messages


@pytest.mark.parametrize(
    ("first", "then", "shown"),
    [
        ("01:00:00", "01:00:05", "01:00:00"),
        ("01:00:00", "00:40:00", "00:40:00"),
        ("00:00:00", "00:00:05", "00:00:00"),
    ],
    ids=["it only ticks", "it comes sooner", "it has come"],
)
def test_a_new_reading_moves_the_time_of_crossing_only_if_that_matters(rig, first, then, shown):
    rig.row |= WARNED | {"crossing_at": f"1970-01-01T{first}Z"}
    rig.run(5)
    rig.row["crossing_at"], rig.read_at = f"1970-01-01T{then}Z", rig.now
    ((_, row),) = rig.run(2, others_report=True)
    assert row["crossing_at"] == f"1970-01-01T{shown}Z"
