import pytest

from scheduler import MAX_QUANTITIES
from service import limits
from service.metrics.networks import MetricsCache
from service.store.events import Observations
from tests.service.dashboard.networks import with_quantities, with_trouble
from tests.support.api import reading
from tests.support.scrape import Scrape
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
