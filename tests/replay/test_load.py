"""What `load` leaves in a network."""

import pytest

from tests.support.service import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("loaded")) as running:
        yield running


@pytest.fixture
def http(service):
    with service.client() as client:
        yield client


def test_a_blank_in_a_loaded_file_is_no_failed_poll(cli, http, service, tmp_path):
    rows = ["2024-01-01,a,,7.5", "2024-01-02,a,1.5,7.5", "2024-01-03,a,,7.5", "2024-01-03,b,2.5,"]
    (tmp_path / "lab.csv").write_text("\n".join(["time,site,iron,ph", *rows]))
    values = ("--value-column", "iron", "--value-column", "ph")
    assert cli("load", "lab.csv", *values, "--network", "lab", "--url", service.url).code == 0
    assert list(http.get("/networks/lab").json()["settings"]["quantities"]) == ["iron", "ph"]
    for quantity, statuses in {"iron": ["ok", "ok"], "ph": ["ok", "new"]}.items():
        query = {"network": "lab", "quantity": quantity, "at": "2024-01-03T00:00:00Z"}
        listed = http.get("/locations", params=query).json()["locations"]
        assert [each["status"] for each in listed] == statuses


def test_load_places_the_locations_that_have_no_position(cli, http, service, tmp_path, caplog):
    query = {"network": "placed"}
    http.put("/locations", params=query, json=[{"location": "a", "lat": 9, "lon": 9}, "b"])
    rows = [f"2024-01-0{day},{site},{n},5,1.5" for day in "12" for n, site in enumerate("abc")]
    (tmp_path / "log.csv").write_text("\n".join(["time,site,lat,lon,temp", *rows]))
    (tmp_path / "sites.csv").write_text("location,x,y\nc,7,6\n")
    cli("load", "log.csv", "--locations", "sites.csv", "--network", "placed", "--url", service.url)
    listed = http.get("/locations", params=query).json()["locations"]
    assert [(each["lat"], each["lon"]) for each in listed] == [(9, 9), (1, 5), (6, 7)]
    assert "keeps its own positions of 'a'" in caplog.text


def test_a_kind_that_is_given_becomes_the_networks_setting(cli, http, service, as_csv, walks):
    command = ("load", as_csv(walks(steps=5)), "--network", "vanes", "--url", service.url)
    assert cli(*command).code == 0
    assert http.get("/networks/vanes").json()["settings"]["kind"] is None
    assert cli(*command, "--kind", "angle").code == 0
    assert http.get("/networks/vanes").json()["settings"]["kind"] == "angle"
