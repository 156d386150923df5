"""Looking ahead: chances of a crossing, warnings, and series that reach into the future."""

import csv
import math
import re
import time

import pytest

from tests.support.api import START, reading, rounds
from tests.support.processes import ROOT
from tests.support.scrape import Scrape

NAMES = ["a", "b", "c"]
STEPS = 200
NOW = START + (STEPS - 1) * 60


@pytest.fixture(autouse=True)
def network(api):
    api.configure(step_seconds=60, above=20.6)
    api.report(rounds(NAMES, STEPS))


def test_the_chance_grows_with_the_span_and_is_at_least_each_steps(api):
    assert not {"chance_above_within", "warning"} & api.estimates(at=NOW)["a"].keys()
    rows = [api.estimates(at=NOW, within=span)["a"] for span in (0, 300, "30m")]
    chances = [row["chance_above_within"] for row in rows]
    assert chances[0] == pytest.approx(rows[0]["chance_above"], abs=1e-9)
    assert chances[0] < chances[1] < chances[2] <= 1
    steps = api.get("/series", location="a", since=NOW, until=NOW + 1800)["series"]
    assert chances[2] >= max(step["chance_above"] for step in steps) - 1e-9
    assert not {"chance_below_within", "warning"} & rows[2].keys()


def test_the_chance_uses_no_later_reading(api, twin):
    twin.configure(step_seconds=60, above=20.6)
    twin.report(rounds(NAMES, 50))
    query = {"at": START + 49 * 60, "within": 600}
    for full, cut in zip(*(it.estimates(**query).values() for it in (api, twin)), strict=True):
        assert full["chance_above_within"] == pytest.approx(cut["chance_above_within"])


def test_a_warning_holds_until_its_chance_halves_and_replicas_agree(api, elsewhere):
    api.configure(warn_within_seconds=300, warn_chance=0.4)
    warned, held = False, 0
    for step in range(STEPS, STEPS + 50):
        api.report(rounds(NAMES, 1, first=step))
        row = api.estimates(at=START + step * 60)["a"]
        if step % 7 == 0:  # this replica has not seen most of the steps
            assert elsewhere.estimates(at=START + step * 60)["a"] == row
        chance = row["chance_above_within"]
        if step > STEPS:
            assert row["warning"] == (chance >= (0.2 if warned else 0.4))
        warned = row["warning"]
        held += warned and chance < 0.4
    assert held


def test_a_dead_sensor_is_never_said_to_be_safe(api):
    api.configure(warn_within_seconds=300, above=100)
    api.report([reading("a", None, NOW + 60), *rounds("bc", 1, first=STEPS)])
    rows = api.estimates(at=NOW + 60)
    assert (rows["a"]["status"], rows["a"]["warning"]) == ("silent", None)
    assert rows["b"]["warning"] is False


@pytest.mark.parametrize(
    ("within", "status"), [(-1, 422), ("nan", 422), ("soon", 422), (1e300, 422), ("2d", 413)]
)
def test_an_unusable_span_is_refused_by_name(api, within, status):
    reply = api.request("GET", "/estimates", within=within)
    assert reply.status_code == status
    assert "within" in reply.json()["detail"]


@pytest.mark.parametrize("step", [60, 1e-6, None])
def test_a_setting_of_too_many_steps_breaks_nothing(api, step):
    api.put([{"location": name, "lat": index, "lon": 0} for index, name in enumerate(NAMES)])
    api.configure(warn_within_seconds=1e10, step_seconds=step)
    assert api.estimates()["a"]["warning"] is True
    assert Scrape(api.client, network=api.name, estimates=True).total("warning") == len(NAMES)
    for path in "/map", "/schedule", "/dashboard/summary":
        assert api.request("GET", path).status_code == 200


def test_a_series_goes_on_into_the_future_with_widening_intervals(api):
    now = math.floor(time.time())
    api.report([it | {"time": it["time"] - NOW + now} for it in rounds(NAMES, STEPS)])
    query = {"location": "a", "since": now, "until": now + 3600, "every": "10m"}
    rows = api.get("/series", **query)["series"]
    assert [row["measured"] for row in rows] == [True] + [False] * 6
    assert 0 == rows[0]["sd"] < rows[1]["sd"] < rows[-1]["sd"]
    lines = list(csv.DictReader(api.request("GET", "/series", format="csv", **query).iter_lines()))
    assert [float(line["high"]) for line in lines] == [row["high"] for row in rows]


def test_the_furthest_future_is_served_and_an_endless_series_is_not(api):
    far = {"since": 9e10, "until": 9e10}
    assert api.get("/series", **far)["series"][0]["estimate"] == pytest.approx(20, abs=1)
    assert api.estimates(at=9e10, within=600)["a"]["chance_above_within"] > 0
    assert api.request("GET", "/series", until=9e10, every=100).status_code == 413


def test_the_manuals_url_for_grafana_gives_the_columns_that_it_names(api):
    url = re.search(r"8000(/series\S+)", (ROOT / "docs/guides/operations.md").read_text())[1]
    for macro, value in {
        "orchard&location=gate": f"{api.name}&location=a",
        "${__timeFrom:date:iso}": "2023-11-15T01:19:09.254Z",
        "${__timeTo:date:iso}": "2023-11-15T02:19:09.254Z",
    }.items():
        url = url.replace(macro, value)
    url = re.sub(r"\$__customInterval\(\w+,(\w+).*?\)", r"\1", url)
    rows = list(csv.DictReader(api.client.get(url).raise_for_status().iter_lines()))
    assert len(rows) == 13
    assert all(float(it["low"]) < float(it["estimate"]) < float(it["high"]) for it in rows)
