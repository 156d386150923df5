import time

import pytest

from scheduler import MAX_QUANTITIES
from service import limits
from service.metrics.networks import MetricsCache
from service.store.events import Observations
from tests.service.dashboard.networks import with_quantities, with_trouble
from tests.support.api import near_twenty, reading
from tests.support.scrape import Scrape
from tests.support.shifted import SIZE, with_a_shift
from tests.support.stores import fresh_name, workers


def labels_of(scrape, name):
    return [sample.labels for sample in scrape.samples if sample.name == f"raptor_{name}"]


def test_one_quantity_has_no_quantity_label_and_the_statuses_of_the_api(api):
    with_trouble(api)
    scrape = Scrape(api.client, network=api.name)
    unwell = {"shed": "silent", "cellar": "stuck", "roof": "suspect", "porch": "stale"}
    assert unwell.items() <= {n: row["status"] for n, row in api.locations().items()}.items()
    assert labels_of(scrape, "location_unwell") == [
        {"network": api.name, "location": name, "status": status} for name, status in unwell.items()
    ]
    assert scrape.total("locations", status="stale") == 1
    assert {label for sample in scrape.samples for label in sample.labels} == {
        *("network", "location", "status", "of", "outcome")
    }


def test_a_dead_probe_is_named_with_its_quantity_and_a_dead_node_once(api):
    with_quantities(api)
    scrape = Scrape(api.client, network=api.name)
    assert labels_of(scrape, "location_unwell") == [
        {"network": api.name, "location": "roof", "status": "silent", "quantity": "moisture"},
        {"network": api.name, "location": "shed", "status": "silent"},
    ]
    assert scrape.by("quantity_unwell", "quantity") == {"temp": 1, "moisture": 2}
    counts = {status: n for status, n in scrape.by("locations", "status").items() if n}
    assert counts == {"silent": 2, "ok": 5}  # the gate, which has no moisture probe, is ok


def test_many_quantities_stay_within_the_bound_and_none_goes_unseen(api):
    names = [f"q{number}" for number in range(MAX_QUANTITIES)]
    for values in dict.fromkeys(names, 1.0), dict.fromkeys(names[1:]):
        api.report([{"location": f"p{n}", "values": values} for n in range(60)])
    scrape = Scrape(api.client, network=api.name)
    assert scrape.by("quantity_unwell", "quantity") == {"q0": 0} | dict.fromkeys(names[1:], 60)
    assert len(scrape.samples) * limits.METRICS_NETWORKS < 7_000


def test_estimates_are_opt_in_and_are_those_of_the_api(api):
    with_quantities(api)
    assert not labels_of(Scrape(api.client, network=api.name), "estimate")
    assert "network=NAME" in api.client.get("/metrics?estimates=true").json()["detail"]
    scrape = Scrape(api.client, network=api.name, estimates=True)
    for quantity in "temp", "moisture":
        for location, row in api.estimates(quantity=quantity).items():
            for name in "estimate", "chance_below":
                exported = scrape.total(name, location=location, quantity=quantity)
                assert exported == pytest.approx(row.get(name) or 0, abs=0.01)
    assert {each["quantity"] for each in labels_of(scrape, "chance_below")} == {"temp"}
    assert not labels_of(scrape, "chance_above")


def test_past_their_bound_the_likeliest_to_cross_are_kept(api):
    api.configure(above=50)
    assert not labels_of(Scrape(api.client, network=api.name, estimates=True), "estimate")
    api.report([reading(n, 20 + n % 7 / 10) for n in range(limits.METRICS_ESTIMATES + 9)])
    api.report(reading("boiler", 90))
    scrape = Scrape(api.client, network=api.name, estimates=True)
    assert len(labels_of(scrape, "estimate")) == limits.METRICS_ESTIMATES
    assert scrape.total("estimates_unreported") == 10
    assert scrape.total("chance_above", location="boiler") >= 0.5


def test_warnings_are_those_of_the_api_for_virtual_sensors_too(api):
    api.configure(below=0, warn_within_seconds=60, step_seconds=60)
    places = {"cold": 1, "warm": 2, "dead": 2.1, "off": 2.2, "virtual": 1.01}
    api.put([{"location": name, "lat": lat, "lon": 0} for name, lat in places.items()])
    now, levels = time.time(), {"cold": -50, "warm": 500, "dead": 500, "off": 500}
    for age in range(30, 0, -1):
        api.report(
            [reading(n, it + near_twenty(n, age), now - 60 * age) for n, it in levels.items()]
        )
    api.report(reading("dead", None))
    api.put([{"location": name, "enabled": False} for name in ("off", "virtual")])
    scrape, rows = Scrape(api.client, network=api.name, estimates=True), api.estimates()
    assert scrape.by("warning", "location") == {"cold": 1, "warm": 0, "virtual": 1}
    assert scrape.by("warning_unknown", "location") == {"dead": 1}
    for name, chance in scrape.by("chance_below_within", "location").items():
        assert chance == pytest.approx(rows[name]["chance_below_within"], abs=0.05)


def test_warnings_keep_a_scrape_within_its_bound_and_come_first(api):
    api.configure(above=50, below=-50, warn_within_seconds=60)
    api.report([reading(n, 20 + n % 7 / 10) for n in range(limits.METRICS_ESTIMATES)])
    api.report(reading("boiler", 90))
    scrape = Scrape(api.client, network=api.name, estimates=True)
    assert len(scrape.samples) + limits.METRICS_SHIFTS < 8_000
    assert scrape.total("warning", location="boiler") == 1


def test_a_shift_is_named_and_counted(api):
    with_a_shift(api)
    scrape = Scrape(api.client, network=api.name, estimates=True)
    assert scrape.by("shifts", "quantity") == {"temp": 0, "head": 1}
    labels = {"location": "well-3", "quantity": "head", "kind": "step"}
    assert scrape.total("shift_size", **labels) == pytest.approx(SIZE, rel=0.1)


@pytest.mark.anyio
async def test_an_idle_network_goes_stale_on_time_and_is_seldom_loaded(redis_url):
    hour, day = 3600, 86_400
    async with workers(redis_url) as (store,):
        name, cache, start = fresh_name(), MetricsCache(store), store.now()
        times = [start - day * age for age in range(20)]
        await store.submit(name, Observations(["well"] * 20, [t % 7 for t in times], times))
        loads, stale = 0, []
        for hours in range(1, 20 * 24):
            await store.drop_idle(0)
            store.now = lambda hours=hours: start + (hours - 0.5) * hour
            [samples] = await cache.of([name])
            stale += [n for _, labels, n in samples if labels == (name, "stale")]
            loads += name in store.mirrors
    assert stale.index(1) == 3.5 * 24
    assert all(stale[stale.index(1) :])
    assert loads <= 6
