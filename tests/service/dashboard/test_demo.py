import itertools
import statistics
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from scheduler import UNWELL, Band, Network
from service.demo import NAME
from service.demo.gateway import HISTORY_STEPS, SETTINGS, play_step
from service.demo.valley import SHIFTED, STATIONS, VIRTUAL, WATCHING, Valley
from tests.service.dashboard.networks import DEMO
from tests.support.api import START, Api, reading
from tests.support.processes import wait_until
from tests.support.service import Service


def client_of(network):
    """The calls that the demo makes, answered without HTTP so that minutes of it pass quickly."""

    def schedule(at, among):
        return SimpleNamespace(locations=network.schedule(at, among=among).picks)

    def wake(name, at):
        wake_at = datetime.fromtimestamp(network.wake(name, at), UTC)
        bands = {quantity: Band(**ends) for quantity, ends in network.bands(name).items()}
        return SimpleNamespace(wake_at=wake_at, bands=bands)

    return SimpleNamespace(schedule=schedule, observe_many=network.observe_many, wake=wake)


@pytest.mark.slow
def test_the_story_is_told_within_a_minute_and_goes_on_with_other_victims():
    valley, told, troubles, warned = Valley(), {}, {}, {}
    network = Network(valley.locations(), **SETTINGS)
    for second in range(-HISTORY_STEPS, 480):
        play_step(client_of(network), valley, told, second, START + second)
        table = network.overview(START + second)
        statuses = zip(table["status"], table["location"], strict=True)
        troubles[second] = {(status, name) for status, name in statuses if status in UNWELL}
        if 0 <= second < 60:
            found = network.estimates(START + second)
            for name in itertools.compress(found.locations, found.warning):
                warned.setdefault(name, second)
            assert [shift.location for shift in network.shifts()] == [SHIFTED]

    assert min(warned.values()) <= 10
    leads = [
        next(second for second in range(60) if valley.temperature(name, second) < 0) - warned[name]
        for name in STATIONS
    ]
    assert statistics.median(leads) >= 5
    assert all(name in warned for name in VIRTUAL)
    reports = table["readings"][table["watches"]]
    assert len(reports) == len(WATCHING)
    assert 20 < reports.min() <= reports.max() < (HISTORY_STEPS + 480) / 2
    assert troubles[0] == set()
    assert troubles[45] == {("silent", "Pump House"), ("stuck", "Beacon Ridge")}
    later = set().union(*(troubles[second] for second in range(120, 480)))
    for status in ("silent", "stuck", "suspect"):
        assert len({name for kind, name in later if kind == status}) >= 3
    assert max(len(troubles[second]) for second in range(480)) <= 3


def test_a_front_takes_the_valley_below_its_threshold_from_west_to_east():
    temperature = Valley().temperature
    assert temperature("East Gate", 25) - temperature("West Gate", 25) > 4
    threshold = SETTINGS["quantities"]["temperature"]["below"]
    assert all(temperature(name, 0) > threshold > temperature(name, 60) for name in STATIONS)


@pytest.mark.slow
def test_it_starts_again_after_a_kill_and_leaves_only_the_users_networks(tmp_path):
    key = "a-key-for-the-demo-tests"
    headers = {"Authorization": f"Bearer {key}"}
    with Service(tmp_path) as plain, plain.client() as client:
        Api(client, NAME).report([reading("mine", 1.0)])
        before = Api(client, NAME).history()

    for end in ("kill", "stop"):
        demo = Service(tmp_path, program=DEMO, api_key=key)
        with demo, demo.client(headers=headers) as client:
            wait_until(lambda demo=demo: "the simulated network is at" in demo.output)
            simulated = Api(client, f"{NAME}-2")
            wait_until(lambda api=simulated: api.inspect()["readings"]["accepted"] > 50)
            assert simulated.inspect()["readings"]["late"] == 0
            assert client.get("/networks").json()["networks"] == [NAME, simulated.name]
            assert simulated.get("/dashboard/summary")["simulated"]
            assert not Api(client, NAME).get("/dashboard/summary")["simulated"]
            getattr(demo, end)()
        assert "Traceback" not in demo.output

    with Service(tmp_path) as plain, plain.client() as client:
        assert client.get("/networks").json()["networks"] == [NAME]
        assert Api(client, NAME).history() == before
