import base64
import re
import socket

import pytest
import redis

from service.http.access import Role
from service.http.routes import ROUTES
from tests.support.api import Api, reading, rounds
from tests.support.service import Service

GUARDED = [route for route in ROUTES if route.role is not Role.ANYONE]
each_route = pytest.mark.parametrize("route", GUARDED, ids=lambda route: route.label)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def basic(text):
    return {"Authorization": f"Basic {base64.b64encode(text.encode()).decode()}"}


def send(client, route, network, headers):
    """A request to the route that names the network in whichever way the route takes."""
    fields = route.query_model.model_fields
    query = {name: "1" for name, field in fields.items() if field.is_required()}
    if "network" in fields:
        query[fields["network"].alias or "network"] = network
    path = re.sub(r"{.*}", network, route.path)
    return client.request(min(route.methods), path, params=query, headers=headers, content=b"[]")


@pytest.fixture(scope="module")
def stranger(pair):
    with pair[1].client() as client:
        yield client


@pytest.fixture
def filled(api):
    api.report(rounds(["dock", "roof"], 3))
    return api


@each_route
def test_a_route_needs_a_key_that_is_known(stranger, route):
    for headers in ({}, bearer("wrong"), bearer("raptor_" + "0" * 48), basic(":"), basic("")):
        reply = send(stranger, route, "default", {k: v.strip() for k, v in headers.items()})
        assert reply.status_code == 401
        assert reply.headers["WWW-Authenticate"] == "Bearer"


@each_route
def test_a_key_neither_sees_nor_changes_another_network(stranger, filled, make_key, route):
    before = filled.inspect()
    key = make_key("mine", "gateway")["key"]
    reply = send(stranger, route, filled.name, bearer(key))
    concerns_one = "{name" in route.path or "network" in route.query_model.model_fields
    if concerns_one or route.role is Role.OPERATOR:
        assert reply.status_code == 403
    assert filled.name not in reply.text
    assert filled.inspect() == before


@each_route
def test_a_viewer_changes_nothing(stranger, filled, make_key, route):
    before = filled.inspect(), filled.locations()
    reply = send(stranger, route, filled.name, bearer(make_key(filled.name, "viewer")["key"]))
    looks = route.role is Role.VIEWER and route.path != "/schedule"
    assert (reply.status_code != 403) == looks
    assert (filled.inspect(), filled.locations()) == before


def test_only_the_health_checks_and_static_files_are_open(stranger):
    for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
        assert stranger.get(path).status_code == 200
    open_paths = {route.path for route in ROUTES if route not in GUARDED}
    assert open_paths == {"/healthz", "/readyz", "/ping", "/health"}


def test_a_key_works_through_a_proxy(operator):
    assert operator.get("/networks", headers={"X-Forwarded-For": "203.0.113.7"}).is_success


def test_a_viewer_previews(stranger, filled, make_key):
    headers = bearer(make_key(filled.name, "viewer")["key"])
    viewer = Api(stranger, filled.name)
    assert viewer.ask(preview=True, headers=headers)
    assert "preview=true" in viewer.request("GET", "/schedule", headers=headers).json()["detail"]


def test_a_gateway_registers_asks_and_reports_but_sets_no_rules(pair, api, make_key):
    with pair[1].client(headers=bearer(make_key(api.name, "gateway")["key"])) as client:
        gateway = Api(client, api.name)
        gateway.put(["dock", {"location": "roof", "lat": 1.0, "lon": 2.0, "gateways": ["g"]}])
        assert gateway.ask() == ["dock"]
        assert gateway.report(reading("dock", 4.5))["accepted"] == 1
        rules = ["new", {"location": "dock", "min_interval_seconds": 0}]
        assert gateway.request("PUT", "/locations", json=rules).status_code == 403
        assert client.put(f"/networks/{api.name}", json={"k": 2}).status_code == 403
        assert client.delete(f"/networks/{api.name}").status_code == 403
        assert client.post("/keys", json={"network": api.name, "role": "viewer"}).status_code == 403
        assert client.get("/networks").json() == {"networks": [api.name]}
        assert api.name in client.get("/schedule").json()["detail"]
    assert list(api.locations()) == ["dock", "roof"]


def test_a_key_comes_in_the_forms_that_influxdb_clients_send(stranger, filled, make_key, api_key):
    for key in (api_key, make_key(filled.name, "viewer")["key"]):
        forms = [f"Token {key}", f"token someone:{key}", f"bearer  {key}"]
        for headers in [*({"Authorization": form} for form in forms), basic(f"someone:{key}")]:
            assert Api(stranger, filled.name).locations(headers=headers)
    assert stranger.get("/networks", headers={"Authorization": "Basic ?"}).status_code == 401
    assert stranger.get("/networks", params={"p": api_key}).status_code == 401


def test_revoking_holds_on_every_replica_once_it_is_answered(stranger, filled, make_key, operator):
    revoked, kept = make_key(filled.name, "viewer"), make_key(filled.name, "viewer")

    def status(made):
        return stranger.get(f"/networks/{filled.name}", headers=bearer(made["key"])).status_code

    assert (status(revoked), status(kept)) == (200, 200)
    assert operator.delete(f"/keys/{revoked['id']}").json() == {"deleted": revoked["id"]}
    # The kept key goes first: renewing its lease must not renew the other's.
    assert (status(kept), status(revoked)) == (200, 401)
    assert operator.delete(f"/keys/{revoked['id']}").status_code == 404


def test_deleting_a_network_revokes_its_keys_and_no_others(stranger, filled, make_key, operator):
    own, other = make_key(filled.name, "gateway"), make_key("other", "gateway")
    gateway = Api(stranger, filled.name)
    gateway.report(reading("dock", 1), headers=bearer(own["key"]))
    operator.delete(f"/networks/{filled.name}").raise_for_status()
    assert gateway.post(reading("dock", 1), headers=bearer(own["key"])).status_code == 401
    assert stranger.get("/networks", headers=bearer(other["key"])).json() == {"networks": []}


def test_a_full_redis_still_lets_keys_be_used_and_revoked(
    stranger, filled, make_key, operator, own_redis_url
):
    made = make_key(filled.name, "viewer")
    with redis.from_url(own_redis_url) as server:
        server.config_set("maxmemory", 1)
        try:
            assert operator.post("/keys", json={"role": "viewer"}).status_code == 503
            assert Api(stranger, filled.name).locations(headers=bearer(made["key"]))
            assert operator.delete(f"/keys/{made['id']}").status_code == 200
            assert operator.delete(f"/networks/{filled.name}").status_code == 200
        finally:
            server.config_set("maxmemory", 0)


def test_keys_are_listed_without_their_secrets(api, make_key, operator):
    made = [make_key(api.name, "gateway", label="mast"), make_key(api.name, "viewer")]
    for each in made:
        del each["key"]
    assert api.get("/keys") == {"keys": made}
    assert operator.get("/keys").json()["keys"][-2:] == made


def test_a_request_for_a_key_is_checked(operator):
    for request in ({"network": "a"}, {"role": "admin"}, {"role": "viewer", "expires": 1}, []):
        assert operator.post("/keys", json=request).status_code == 422


def test_no_secret_reaches_redis_a_log_or_an_error(
    pair, operator, stranger, api, make_key, api_key, own_redis_url
):
    made = make_key(api.name, "viewer")
    key = made["key"]
    replies = [
        stranger.get("/locations", params={"network": "not-mine"}, headers=bearer(key)),
        stranger.get("/locations", headers=bearer(key + "0")),
        stranger.get("/locations", params={"p": api_key}),
        operator.get("/locations", params={"p": key}),
        operator.delete(f"/keys/{key}"),
    ]
    assert all(reply.is_client_error for reply in replies)
    with redis.from_url(own_redis_url) as server:
        stored = str(server.hgetall("raptor:{:all}:keys"))
    assert made["id"] in stored
    for text in [stored, *(reply.text for reply in replies), *(each.output for each in pair)]:
        assert key not in text
        assert api_key not in text


def test_without_an_api_key_only_this_machine_is_served(tmp_path, own_redis_url):
    with Service(tmp_path, redis_url=own_redis_url) as service, service.client() as client:
        assert client.get("/networks", headers={"Origin": service.url}).status_code == 200
        for headers in (
            {"Host": "example.org"},
            {"Origin": "https://example.org"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert client.get("/networks", headers=headers).status_code == 403
        for name in ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via"):
            for path in ("/networks", "/schedule"):
                refusal = client.get(path, headers={name: "203.0.113.7"})
                assert refusal.status_code == 403
                assert "proxy" in refusal.text
                assert "set RAPTOR_API_KEY" in refusal.text
        for last_header, status in ((b"Connection: close", b"403"), (b"Accept: */*", b"200")):
            with socket.create_connection(("127.0.0.1", service.port)) as connection:
                connection.sendall(b"GET /networks HTTP/1.0\r\n%b\r\n\r\n" % last_header)
                assert connection.recv(100).split()[1] == status
        refusal = client.post("/keys", json={"network": "a", "role": "viewer"})
        assert refusal.status_code == 403
        assert "RAPTOR_API_KEY" in refusal.json()["detail"]
