import statistics

import pytest

from scheduler import UNWELL
from service.client import Client
from service.demo import NAME
from service.demo.gateway import HISTORY_STEPS, SETTINGS, play_step
from service.demo.valley import SHIFTED, STATIONS, VIRTUAL, WATCHING, Valley
from tests.service.dashboard.networks import DEMO
from tests.support.api import START, Api, reading
from tests.support.processes import wait_until
from tests.support.service import Service


@pytest.mark.slow
def test_the_story_is_told_within_a_minute_and_goes_on_with_other_victims(service, api):
    valley, told, troubles, warned = Valley(), {}, {}, {}
    with Client(service.url, api.name, trust_env=False) as client:
        client.configure(**SETTINGS)
        client.put_locations(valley.locations())
        for second in range(-HISTORY_STEPS, 480):
            play_step(client, valley, told, second, START + second)
            if second >= 0:
                rows = api.locations(at=START + second).values()
                troubles[second] = {
                    (row["status"], row["location"]) for row in rows if row["status"] in UNWELL
                }
            if 0 <= second < 60:
                for name, row in api.estimates(at=START + second).items():
                    if row["warning"]:
                        warned.setdefault(name, second)
                assert [shift.location for shift in client.shifts()] == [SHIFTED]

    assert min(warned.values()) <= 10
    leads = [
        next(second for second in range(60) if valley.temperature(name, second) < 0) - warned[name]
        for name in STATIONS
    ]
    assert statistics.median(leads) >= 5
    assert all(name in warned for name in VIRTUAL)
    assert all(api.locations()[name]["readings"] > 20 for name in WATCHING)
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
