"""Two series, or two units, never become one without the operator's say."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from service.formats.fields import Origin
from service.formats.messages import WantedQuantity
from service.formats.origins.records import Claim
from service.store.sources import Sources
from tests.support.api import START, Api, counts
from tests.support.service import Service


def write(api, *lines):
    """The reason for the first rejection, or nothing."""
    reply = api.request("POST", "/write", content="\n".join(lines), precision="s")
    assert reply.status_code in (204, 400)
    return reply.json()["rejected"][0]["reason"] if reply.content else ""


def probe(depth, step=None, location="p1"):
    time = "" if step is None else START + 60 * step
    return f"soil,location={location},depth={depth} value={depth + 1} {time}".strip()


def senml(api, *records):
    return "".join(
        each["reason"] for each in api.request("POST", "/senml", json=records).json()["rejected"]
    )


@pytest.mark.parametrize("step", [0, None])
def test_series_that_report_together_wait_for_a_joined_key(api, stored, step):
    assert '"location,depth"' in write(api, probe(10, step), probe(60, step), probe(5, step, "p2"))
    assert "tag depth" in write(api, probe(60, 1))
    assert "tag depth" in write(api, probe(10, 2))
    assert stored() == [("p2", 6)]
    api.configure(location_key="location,depth")
    assert not write(api, probe(10, 3), probe(60, 3), "soil,location=p3 value=1")
    assert {("p1/10", 11), ("p1/60", 61), ("p3", 1)} < set(stored())


@pytest.mark.parametrize("steps", [[4], [0, 1, 2]], ids=["live", "imported"])
def test_a_second_probe_in_requests_of_its_own_is_kept_out(api, stored, steps):
    for step in range(5):
        assert not write(api, probe(10, step))
    assert "tag depth" in write(api, *(probe(60, step) for step in steps))
    assert "tag depth" in write(api, probe(60, 5))
    assert not write(api, probe(10, 6))
    assert stored() == [("p1", 11)] * 6


def test_the_first_probe_keeps_its_location_though_the_second_comes_sooner(api):
    write(api, probe(10, 0))
    write(api, probe(60, 1))
    assert "tag depth" in write(api, probe(10, 1))
    assert "tag depth" in write(api, probe(60, 2))
    assert not write(api, probe(10, 2))


def test_probes_that_race_are_told_apart(api):
    with ThreadPoolExecutor(2) as pool:
        reasons = list(pool.map(lambda depth: write(api, probe(depth, 0)), [10, 60]))
    assert sorted(map(bool, reasons)) == [False, True]


@pytest.mark.parametrize("one_request", [False, True])
def test_series_that_alternate_are_stored_and_shown(api, stored, one_request):
    lines = [probe(10, 0), probe(60, 1), probe(10, 2)]
    for request in [lines] if one_request else [[line] for line in lines]:
        assert not write(api, *request)
    assert len(stored()) == 3
    (mixed,) = api.inspect()["mixed_series"]
    assert (mixed["location"], "tag depth" in mixed["reason"]) == ("p1", True)
    api.request("DELETE", "/locations", location="p1").raise_for_status()
    assert api.inspect()["mixed_series"] == []


def test_a_tag_that_merely_changes_loses_nothing(api, stored):
    assert not write(api, f"air,location=a,via=x value=1 {START}")
    assert not write(
        api,
        f"air,location=a,via=y value=2 {START + 1}",
        f"air,location=a,via=z value=3 {START + 2}",
    )
    assert api.inspect()["mixed_series"] == []
    # Two gateways heard the same reading.
    assert not write(api, *(f"air,location=a,via={via} value=4 {START + 3}" for via in "xy"))
    assert stored() == [("a", 1), ("a", 2), ("a", 3), ("a", 4)]


def test_the_operator_may_say_that_tags_tell_nothing_apart(api, stored):
    lines = "air,location=a,seq=1,unit=x value=1", "luft,location=a,seq=2,unit=y value=2"
    api.configure(ignore_tags=["seq", "unit", "_measurement"])
    assert not write(api, *lines)
    assert stored() == [("a", 1), ("a", 2)]


@pytest.mark.slow
def test_what_was_learned_outlasts_a_restart_and_settings_sent_again(tmp_path):
    with Service(tmp_path) as service, service.client() as client:
        Api(client, "n").configure(location_key="location")
        write(Api(client, "n"), probe(10, 0), probe(60, 0), "soil,location=b,unit=V value=1")
    with Service(tmp_path) as service, service.client() as client:
        Api(client, "n").configure(location_key="location")
        assert "tag depth" in write(Api(client, "n"), probe(60, 1))
        assert "'A'" in write(Api(client, "n"), "soil,location=c,unit=A value=1")


@pytest.mark.parametrize("second", ["dock:", "roof:"])
def test_kelvin_after_celsius_needs_the_quantitys_unit_changed(api, stored, second):
    api.configure(value_field="temp")
    celsius, kelvin = (
        {"bn": "dock:", "n": "temp", "u": "Cel", "v": 4},
        {"bn": second, "n": "temp", "u": "K", "v": 277},
    )
    assert not senml(api, celsius)
    assert "'K'" in senml(api, kelvin)
    assert stored() == [("dock", 4)]
    api.configure(quantities={"value": {"unit": "kelvin"}})
    assert "'Cel'" in senml(api, celsius)
    assert not senml(api, kelvin)


def test_volts_beside_amperes(api, stored):
    assert "'A'" in senml(api, {"n": "a", "u": "V", "v": 230}, {"n": "b", "u": "A", "v": 2})
    assert stored() == [("a", 230)]


def test_a_unit_tag_may_be_spelled_another_way_or_left_out(api, stored):
    api.configure(quantities={"value": {"unit": "degrees outside"}})
    assert not write(
        api,
        "t,location=a,unit=C value=1",
        "t,location=b,unit=deg_C value=2",
        "t,location=c value=3",
    )
    assert "'F'" in write(api, "t,location=d,unit=F value=70")
    assert len(stored()) == 3


@pytest.mark.parametrize("chosen", [None, "value"])
def test_measurements_that_differ_at_different_locations(api, stored, chosen):
    api.configure(value_field=chosen)
    assert not write(api, "temperature,location=a value=4")
    assert "humidity.value, temperature.value" in write(api, "humidity,location=b value=80")
    assert stored() == [("a", 4)]


def test_under_a_chosen_field_the_measurement_is_a_tag(api, stored):
    api.configure(value_field="temp")
    assert not write(api, f"bme280,location=a temp=4 {START}")
    assert not write(api, f"sht31,location=a temp=5 {START + 1}")
    assert "_measurement" in write(api, f"soil,location=a temp=9 {START + 1}")
    assert "air.temp, soil.temp" in write(api, "air,location=b temp=4", "soil,location=b temp=9")
    assert stored() == [("a", 4), ("a", 5)]


@pytest.mark.parametrize("key", [None, "_measurement"])
def test_a_measurement_for_each_location(api, stored, key):
    api.configure(location_key=key)
    assert not write(api, "dock,location=dock value=4", "roof,location=roof value=5")
    assert stored() == [("dock", 4), ("roof", 5)]


@pytest.mark.parametrize("labels", [("AHU-1", "AHU-2"), ("1", "2")])
def test_unit_tags_that_name_machines_are_stored_and_shown(api, stored, labels):
    first, second = labels
    for _ in range(2):
        assert not write(api, f"t,location=a,unit={first} value=1")
        assert not write(api, f"t,location=b,unit={second} value=2")
    assert len(stored()) == 4
    assert repr(second) in api.inspect()["mixed_series"][0]["reason"]
    assert not write(api, "t,location=a,unit=3 value=3")


@pytest.mark.parametrize("labels", [("furlong", "m"), ("ppm", "grains")])
def test_a_known_unit_is_joined_by_no_other(api, labels):
    assert not write(api, f"t,location=a,unit={labels[0]} value=1")
    assert repr(labels[1]) in write(api, f"t,location=b,unit={labels[1]} value=70")


def test_a_named_senml_record_does_not_join_an_unnamed_one(api, stored):
    assert not senml(api, {"n": "dock", "v": 4})
    assert "battery.value" in senml(api, {"bn": "dock:", "n": "battery", "v": 3})
    assert stored() == [("dock", 4)]


def test_a_senml_record_may_leave_its_unit_out(api, stored):
    api.configure(value_field="temp")
    for unit in ({}, {"u": "Cel"}, {}):
        assert not senml(api, {"bn": "dock:", "n": "temp", "v": 4, **unit})
    assert len(stored()) == 3


def test_locations_that_are_read_from_different_fields_are_shown(api):
    assert not write(api, "air,location=a temperature=4", "air,location=b humidity=80")
    assert "air.humidity" in api.inspect()["mixed_series"][0]["reason"]


@pytest.mark.parametrize("status", ["battery", "BatV", "rssi", "firmware_version"])
def test_a_first_uplink_of_status_does_not_become_the_quantity(api, stored, status):
    for payload in ({status: 3}, {"temperature": 4}):
        event = {"deviceInfo": {"devEui": "a"}, "object": payload}
        api.request("POST", "/webhooks/chirpstack", json=event)
    assert "own status" in api.inspect()["rejections"][0]["reason"]
    assert "own status" in write(api, f"node,location=b {status}=3")
    assert stored() == [("a", 4)]


def test_a_network_of_batteries_needs_no_setting(api, stored):
    assert not write(api, "node,location=a battery=3", "node,location=b battery=4")
    assert stored() == [("a", 3), ("b", 4)]


@pytest.mark.slow
def test_first_messages_are_stored_while_a_replica_is_away(server, tmp_path):
    lines = "t,location=a,unit=C value=4\nt,location=b,unit=F value=70"
    with (
        server.followed() as (replica,),
        Service(tmp_path, redis_url=server.url, redis_timeout=2) as service,
        service.client() as client,
        replica.stalled(),
    ):
        api = Api(client)
        assert api.request("POST", "/write", content=lines).status_code == 503
        assert [row["value"] for row in api.history()] == [4]


def test_fields_that_the_released_service_inferred_still_hold():
    stored = {"settings": {"location_key": None}, "inferred_fields": {"a": "air.temp"}}
    assert Sources.from_state(Sources.from_state(stored).state()).register.first_field("") == [
        "air.temp"
    ]


def test_a_new_device_may_send_the_field_that_the_released_service_inferred():
    state = {"settings": {}, "inferred_fields": {"a": "battery.level"}}
    register = Sources.from_state(state).register
    claim = Claim(WantedQuantity(), "b", Origin("", "battery.level", "", ()), [(None, 3.0)], [], [])
    assert (register.admit(claim, lambda _: None), register.mixed) == (None, {})


class TestSeveralQuantities:
    @pytest.fixture(autouse=True)
    def declared(self, api):
        api.configure(quantities={"temp": {"unit": "°C"}, "moisture": {"field": "soil.vwc"}})

    def kept(self, api):
        return {
            name: [row["value"] for row in api.history(quantity=name)]
            for name in api.inspect()["settings"]["quantities"]
        }

    def test_lines_give_declared_quantities_only(self, api):
        lines = (
            "soil,location=a temp=4,vwc=0.3,battery=3",
            "soil,location=b vwc=0.4",
            "cpu,host=x idle=9",
        )
        assert not write(api, *lines)
        assert self.kept(api) == {"temp": [4], "moisture": [0.3, 0.4]}
        assert api.inspect()["readings"]["accepted"] == 2

    def test_each_may_have_a_measurement_and_tags_of_its_own(self, api):
        lines = (
            f"temp,location=a,probe=1 value=4 {START}",
            f"soil,location=a,probe=2 vwc=0.3 {START}",
        )
        assert not write(api, *lines)
        assert self.kept(api) == {"temp": [4], "moisture": [0.3]}

    def test_senml(self, api):
        records = (
            {"bn": "a:", "n": "temp", "u": "Cel", "v": 4},
            {"bn": "", "n": "a/soil.vwc", "v": 0.3},
        )
        assert not senml(api, *records)
        assert self.kept(api) == {"temp": [4], "moisture": [0.3]}

    @pytest.mark.parametrize(
        "temp", [{"temp": "broken"}, {"list": [{"name": "temp", "value": 40, "unit": "F"}]}]
    )
    def test_an_uplink_is_one_item_whose_bad_value_blocks_no_other(self, api, temp):
        event = {"deviceInfo": {"devEui": "01"}, "object": {"soil": {"vwc": 0.3}, **temp}}
        assert counts(api.request("POST", "/webhooks/chirpstack", json=event).json()) == (
            1,
            0,
            0,
            0,
        )
        assert self.kept(api) == {"temp": [], "moisture": [0.3]}
        assert "'temp'" in api.inspect()["rejections"][0]["reason"]

    def test_a_lone_number_of_another_name_is_not_taken(self, api):
        assert "'soil.vwc', 'temp'" in write(api, "air,location=a pressure=1013")


def test_a_renamed_quantity_keeps_its_field_and_a_removed_one_is_forgotten(api, stored):
    write(api, "air,location=a,unit=C temperature=4")
    api.configure(quantities={"value": {"rename": "temp"}})
    assert not write(api, "air,location=a,unit=C temperature=5")
    assert not write(api, "air,location=b temp=6")
    assert stored() == [("a", 4), ("a", 5), ("b", 6)]
    api.request("DELETE", "/quantities", quantity="temp").raise_for_status()
    assert not write(api, "air,location=a,unit=% humidity=80")
