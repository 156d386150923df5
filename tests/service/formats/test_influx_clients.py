"""InfluxDB's own clients against the service."""

import contextlib
import warnings
from datetime import UTC, datetime

import influxdb_client_3
import pytest
from influxdb_client import InfluxDBClient, Point, WriteOptions, WritePrecision
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from influxdb_client_3.exceptions import InfluxDBPartialWriteError
from urllib3 import Retry

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # it calls utcfromtimestamp on import
    import influxdb

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


@pytest.fixture
def connect(keyed_service, gateway_key):
    return lambda **options: InfluxDBClient(
        keyed_service.url, **{"token": gateway_key, "org": "any", **options}
    )


@pytest.mark.parametrize("precision", ["ns", "us", "ms", "s"])
@pytest.mark.parametrize("packed", [False, True])
def test_points(api, connect, precision, packed):
    point = Point("cold air").tag("location", "Küche 1,a=b").field("value", 5).time(NOON, precision)
    with connect(enable_gzip=packed) as client:
        client.write_api(SYNCHRONOUS).write(api.name, record=point)
    assert api.history() == [
        {"time": "2024-05-01T12:00:00Z", "location": "Küche 1,a=b", "value": 5}
    ]


def test_ping_and_version_need_no_key(connect):
    with connect(token="wrong") as client:
        assert client.ping()
        assert client.version() == "1.8.0"
        with pytest.deprecated_call():
            assert client.health().status == "pass"


def test_a_wrong_token_is_401(api, connect):
    with connect(token="wrong") as client, pytest.raises(ApiException) as refused:
        client.write_api(SYNCHRONOUS).write(api.name, record="air,location=a value=1")
    assert refused.value.status == 401


def test_the_batching_writer_does_not_resend_a_batch_with_a_bad_line(api, connect, stored):
    errors, retries = [], []
    with (
        connect(retries=Retry(3)) as client,
        client.write_api(
            WriteOptions(batch_size=3, retry_interval=1),
            error_callback=lambda _, __, error: errors.append(error),
            retry_callback=lambda _, __, error: retries.append(error),
        ) as writer,
    ):
        lines = ["air,location=a value=1", "air,location=b value=oops", "air,location=c value=3"]
        writer.write(api.name, record=lines, write_precision=WritePrecision.S)
    assert not retries
    assert [error.message[:22] for error in errors] == ["partial write: line 2:"]
    assert stored() == [("a", 1), ("c", 3)]


@pytest.mark.parametrize("packed", [False, True])
def test_the_version_1_client(api, keyed_service, gateway_key, stored, packed):
    client = influxdb.InfluxDBClient(
        "127.0.0.1", keyed_service.port, "anyone", gateway_key, api.name, gzip=packed
    )
    point = {"measurement": "air", "tags": {"location": "a b"}, "fields": {"t": 4.5}, "time": NOON}
    with contextlib.closing(client):
        assert client.ping()
        client.create_database(api.name)
        assert client.write_points([point], "u", retention_policy="autogen", consistency="any")
        with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="partial write"):
            client.write_points(["nonsense"], protocol="line")
    assert stored() == [("a b", 4.5)]


@pytest.fixture
def connect_3(api, keyed_service, gateway_key):
    return lambda **options: influxdb_client_3.InfluxDBClient3(
        keyed_service.url, token=gateway_key, database=api.name, **options
    )


@pytest.mark.parametrize("precision", ["ns", "us", "ms", "s"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"write_use_v2_api": False},
        {"write_use_v2_api": False, "write_no_sync": True, "enable_gzip": True, "org": "any"},
    ],
)
def test_the_version_3_client(api, connect_3, precision, options):
    point = influxdb_client_3.Point("air").tag("location", "a b").field("t", 4.5)
    with connect_3(**options) as client:
        assert client.get_server_version()
        client.write(point.time(NOON, precision))
    assert api.history() == [{"time": "2024-05-01T12:00:00Z", "location": "a b", "value": 4.5}]


def test_the_version_3_client_learns_which_lines_were_rejected(connect_3, stored):
    lines = ["air,location=a value=1", "air,location=b value=oops", "# note", "air value=3"]
    with (
        connect_3(write_use_v2_api=False) as client,
        pytest.raises(InfluxDBPartialWriteError) as refused,
    ):
        client.write(lines)
    errors = refused.value.line_errors
    assert [(it.line_number, it.original_line) for it in errors] == [(2, lines[1]), (4, lines[3])]
    assert "location" in errors[1].error_message
    assert stored() == [("a", 1)]


@pytest.mark.parametrize(
    "bad", ["air,location=b value=oops", f"air,location=b value=2 {4 * 10**18}"]
)
def test_the_version_3_client_can_ask_for_all_lines_or_none(api, connect_3, stored, bad):
    lines = ["air,location=a value=1", "# note", bad]
    with connect_3(write_use_v2_api=False, write_accept_partial=False) as client:
        with pytest.raises(InfluxDBPartialWriteError) as refused:
            client.write(lines)
        assert [(it.line_number, it.original_line) for it in refused.value.line_errors] == [
            (3, bad)
        ]
        assert "nothing was stored: line 3" in api.inspect()["rejections"][0]["reason"]
        client.write(lines[:2])
    assert stored() == [("a", 1)]


def test_what_telegrafs_version_1_output_sends(api, keyed_service, gateway_key, stored):
    with keyed_service.client(auth=("telegraf", gateway_key)) as client:
        created = client.post("/query", data={"q": f'CREATE DATABASE "{api.name}"'})
        assert (created.status_code, created.json()) == (200, {"results": [{"statement_id": 0}]})
        chunked = iter([b"air,location=a val", b"ue=1 1700000000000000000\n"])
        assert client.post("/write", params={"db": api.name}, content=chunked).status_code == 204
        assert client.post("/query", data={"q": "DROP DATABASE x"}).status_code == 400
        assert client.head("/ping").status_code == 204
    assert stored() == [("a", 1)]


def test_credentials_in_the_query(api, keyed_service, gateway_key):
    with keyed_service.client() as client:
        for password, status in ((gateway_key, 204), ("wrong", 401)):
            params = {"db": api.name, "u": "anyone", "p": password}
            reply = client.post("/write", params=params, content="air,location=a value=1")
            assert reply.status_code == status
    assert gateway_key not in keyed_service.output


@pytest.mark.parametrize("path", ["/write", "/api/v2/write", "/api/v3/write_lp"])
def test_telegraf_finds_the_reason_for_a_wrong_key(keyed_service, path):
    with keyed_service.client(headers={"Authorization": "Token wrong"}) as client:
        reply = client.post(path, content="air,location=a value=1")
    said = reply.json()
    assert (reply.status_code, said["code"]) == (401, "unauthorized")
    assert "key" in said["message"]
    assert said["error"] == said["message"]


@pytest.mark.parametrize(
    ("query", "per_second"),
    [({}, 10**power) for power in (0, 3, 6, 9)]
    + [({"precision": "millisecond", "no_sync": "true", "accept_partial": "true"}, 1000)],
)
def test_what_telegrafs_version_3_output_sends(api, keyed_service, gateway_key, query, per_second):
    line = f"air,location=a value=5u {int(NOON.timestamp()) * per_second}"
    with keyed_service.client(headers={"Authorization": f"Bearer {gateway_key}"}) as client:
        reply = client.post("/api/v3/write_lp", params={"db": api.name, **query}, content=line)
        assert reply.status_code == 204
        assert client.post("/api/v3/write_lp?db=other", content=line).status_code == 403
    assert api.history() == [{"time": "2024-05-01T12:00:00Z", "location": "a", "value": 5}]


def test_a_ping_may_carry_credentials(keyed_service):
    with keyed_service.client() as client:
        assert client.get("/ping?u=me&p=secret").status_code == 204
        assert client.get("/ping?verbose=true&u=me&p=secret").json() == {"version": "1.8.0"}
