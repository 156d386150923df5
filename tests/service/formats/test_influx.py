"""Line protocol over plain HTTP."""

import gzip

import pytest

from service import limits
from tests.support.api import START, Api, counts
from tests.support.service import Service


@pytest.fixture
def write(api):
    def write(body, headers=None, **query):
        params = {"bucket": api.name, "org": "any", **query}
        return api.client.post("/api/v2/write", params=params, content=body, headers=headers)

    return write


def test_nanoseconds_integers_and_escapes(api, write):
    reply = write(rf"my\ air,location=cold\ room\,\=1,host=gw value=5i {START}250000000")
    assert (reply.status_code, reply.content) == (204, b"")
    assert api.history() == [
        {"time": "2023-11-14T22:13:20.250000Z", "location": "cold room,=1", "value": 5.0}
    ]


@pytest.mark.parametrize(
    ("precision", "per_hour"),
    [("h", 1), ("m", 60), ("s", 3600), ("ms", 3600 * 10**3)]
    + [(name, 3600 * 10**6) for name in ("u", "us")]
    + [(name, 3600 * 10**9) for name in ("n", "ns", "")],
)
def test_precision(api, write, precision, per_hour):
    assert write(f"air,location=a value=1 {472222 * per_hour}", precision=precision).is_success
    assert api.history()[0]["time"] == "2023-11-14T22:00:00Z"


@pytest.mark.parametrize(
    ("ticks", "sent", "meant"),
    [(START, "ns", "s"), (START * 10**3, "ns", "ms"), (START * 10**9, "s", "ns")],
)
def test_a_wrong_precision_is_named_and_never_stored_as_1970(write, ticks, sent, meant):
    reply = write(f"air,location=a value=1 {ticks}", precision=sent)
    assert counts(reply.json()) == (0, 0, 0, 1)
    assert f"precision={meant};" in reply.json()["message"]


def test_old_times_and_a_rebooted_clock_are_not_taken_for_a_wrong_precision(api, write):
    assert write(f"air,location=a value=1 {START}000000000").status_code == 204
    assert write("air,location=a value=2 41000000000\nair,location=a value=3 -5000000").is_success
    assert api.inspect()["readings"]["late"] == 2


def test_gzip_windows_line_ends_comments_and_blank_lines(write, stored):
    body = "\ufeff# exported\r\nair,location=a value=1\r\n\r\nair,location=Küche value=-2e1 \r\n"
    assert write(gzip.compress(body.encode()), {"Content-Encoding": "gzip"}).status_code == 204
    assert stored() == [("a", 1), ("Küche", -20)]


def test_an_empty_write_creates_nothing(api, write):
    assert write(b"").status_code == 204
    assert api.client.get(f"/networks/{api.name}").status_code == 404


@pytest.mark.parametrize(
    "bad",
    [
        b"nonsense",
        b"air,location=b value=NaN",
        b"air,location=b value=21,5",
        b"air,location=b value=true",
        b'air,location=b value="never closed',
        b"air,location=b value=1 soon",
        b"air,location=b value=1 4294967295000000000",
        b"air,location=K\xfcche value=1",
        b"air,location=b\x00 value=1",
        b"air,host=b value=1",
        pytest.param(
            b"air,location=b%b value=1" % b"".join(b",%d=1" % n for n in range(500)), id="tags"
        ),
        pytest.param(b"air,location=" + b"b" * 201 + b" value=1", id="long name"),
        pytest.param(b'air,location=b value=1,note="' + b"x" * 300_000 + b'"', id="long line"),
    ],
)
def test_one_bad_line_is_a_partial_write_that_keeps_the_rest(api, write, stored, bad):
    reply = write(b"air,location=a value=1\n\n" + bad + b'\nair,location=c note="x",value=3\n')
    said = reply.json()
    assert reply.status_code == 400
    assert said["message"] == said["error"] == said["detail"]
    assert said["message"].startswith("partial write: line 3: ")
    assert counts(said) == (2, 0, 0, 1)
    assert stored() == [("a", 1), ("c", 3)]
    assert api.inspect()["rejections"][0]["reason"] == said["rejected"][0]["reason"]


def test_a_string_may_span_lines_without_making_readings(write, stored):
    body = 'air,location=a note="x\nair,location=z value=9\n\\"y",value=1\nair,location=b value=2'
    assert write(body).status_code == 204
    assert stored() == [("a", 1), ("b", 2)]


def test_sending_again_doubles_nothing(write, stored):
    for _ in range(2):
        assert write(f"air,location=a value=1 {START}", precision="s").status_code == 204
        assert write("air,location=b value=2", {"Idempotency-Key": "1"}).status_code == 204
    assert stored() == [("a", 1), ("b", 2)]


def test_several_fields_are_listed_until_one_is_chosen(api, write, stored):
    line = "air,location=a temperature=4.5,humidity=80i,battery=3.6,ok=true"
    offer = "air.battery, air.humidity, air.temperature;"
    assert offer in write(line).json()["message"]
    assert offer in api.inspect()["rejections"][0]["reason"]
    api.configure(value_field="humidity")
    assert write(line).status_code == 204
    assert stored() == [("a", 80)]


def test_the_default_is_value_or_else_the_only_number(write, stored):
    body = 'air,location=a battery=3,value=1\nair,device_id=b ok=true,fw="v2",temp=2,lat=5,lon=6'
    assert write(body).status_code == 204
    assert stored() == [("a", 1), ("b", 2)]


MEASUREMENTS = "temperature,location=a value=4\nhumidity,location=a value=80\ncpu,host=gw idle=9"


@pytest.mark.parametrize("chosen", [None, "value"])
def test_two_measurements_never_mix_in_one_location(api, write, chosen):
    api.configure(value_field=chosen)
    said = write(MEASUREMENTS).json()
    assert said["accepted"] == 0
    assert "humidity.value, temperature.value" in said["message"]


@pytest.mark.parametrize("chosen", ["humidity", "humidity.value"])
def test_a_chosen_measurement_is_read_and_the_others_pass(api, write, stored, chosen):
    api.configure(value_field=chosen)
    assert write(MEASUREMENTS).status_code == 204
    assert stored() == [("a", 80)]


@pytest.mark.slow
def test_nor_do_they_mix_across_requests_or_a_restart(tmp_path):
    def write(api, line):
        return api.request("POST", "/write", content=line)

    with Service(tmp_path) as service, service.client() as client:
        assert write(Api(client, "n"), "temperature,location=a value=4").status_code == 204
    with Service(tmp_path) as service, service.client() as client:
        api = Api(client, "n")
        refused = write(api, "humidity,location=a value=80")
        assert "humidity.value, temperature.value" in refused.json()["error"]
        assert [row["value"] for row in api.history()] == [4]
        api.request("DELETE", "/locations", location="a").raise_for_status()
        assert write(api, "humidity,location=a value=80").status_code == 204


def test_mistyped_settings_are_never_silent(api, write):
    api.configure(value_field="temprature")
    assert (
        "no field 'temprature', only: air.temperature;"
        in (write("air,location=a temperature=1").json()["message"])
    )
    api.configure(value_field=None, location_key="site")
    assert (
        "one of: _measurement, host, room;" in write("air,host=gw,room=a value=1").json()["message"]
    )


def test_location_key_names_a_tag_or_a_field(api, write, stored):
    api.configure(location_key="unit")
    assert write("air,unit=007,location=x temp=1\nair unit=7i,temp=2").status_code == 204
    assert stored() == [("007", 1), ("7", 2)]


def test_positions_fill_gaps_and_never_replace_the_operators(api, write):
    api.put([{"location": "planned", "lat": 1, "lon": 2}])
    write(
        "air,location=tags,lat=53.3,lon=-6.2 value=1\n"
        "air,location=fields latitude=0,longitude=9,temp=1\n"
        "air,location=no-fix lat=0,lon=0,temp=1\n"
        "air,location=planned,lat=50,lon=8 value=1"
    ).raise_for_status()
    assert {name: (row["lat"], row["lon"]) for name, row in api.locations().items()} == {
        "planned": (1, 2),
        "tags": (53.3, -6.2),
        "fields": (0, 9),
        "no-fix": (None, None),
    }


def test_the_most_lines_are_taken_and_one_more_is_413(api, write):
    most = limits.READINGS_PER_REQUEST
    body = "".join(f"air,location={i % 100} value={i % 7} {START + i}\n" for i in range(most))
    assert write(body + "air,location=a value=1", precision="s").status_code == 413
    assert write(body, precision="s").status_code == 204
    assert api.inspect()["readings"]["accepted"] == most


def test_an_unknown_parameter_lists_the_known_ones(write):
    reply = write("air,location=a value=1", buckit="x")
    assert reply.status_code == 422
    assert "bucket" in reply.json()["detail"]


def test_a_gateway_key_writes_to_its_own_bucket_only(api, gateway_key):
    def status(path, **query):
        token = {"Authorization": f"Token {gateway_key}"}
        line = "air,location=a value=1"
        return api.client.post(path, params=query, content=line, headers=token).status_code

    assert status("/api/v2/write", bucket=api.name) == status("/write", db=api.name) == 204
    assert status("/api/v2/write", bucket="other") == status("/write", db="other") == 403
    assert status("/write", db="other", network=api.name) in (403, 422)
