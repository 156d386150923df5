"""A real Prometheus scrapes the service as deploy/prometheus.yml says, and runs the alerts."""

import time

import pytest

from service import limits
from tests.support.api import Api, reading
from tests.support.processes import wait_until
from tests.support.prometheus import Prometheus
from tests.support.service import Service
from tests.support.shifted import with_a_shift

pytestmark = pytest.mark.slow

KEY = "the-operators-key-for-prometheus"


def with_frost(api):
    api.configure(below=0, warn_within_seconds=60)
    now = time.time()
    api.report([reading("low", -3 - age % 3 / 10, now - 60 * age) for age in range(60)])
    api.report(reading("dead", None))


@pytest.mark.parametrize("failing", ["ServiceAway", "RedisAway"])
def test_an_outage_during_a_frost_fires_an_alert_and_resolves_none(tmp_path, server, failing):
    with (
        Service(tmp_path, redis_url=server.url, api_key=KEY, redis_timeout=0.3) as service,
        service.client(headers={"Authorization": f"Bearer {KEY}"}) as client,
    ):
        api = Api(client, "north & south")
        with_frost(api)
        with Prometheus(tmp_path, service, KEY) as prometheus:

            def since():
                names = "ThresholdLikelyCrossed", "CrossingExpected", "SensorSilent"
                return [each["activeAt"] for name in names for each in prometheus.firing(name)]

            wait_until(lambda: len(since()) == 3 and not prometheus.firing("ServiceAway"))
            (frost,), before = prometheus.firing("ThresholdLikelyCrossed"), since()
            assert (frost["labels"]["network"], frost["labels"]["location"]) == (api.name, "low")

            victim = service if failing == "ServiceAway" else server
            victim.kill()
            prometheus.wait_for(failing)
            wait_until(lambda: not prometheus.query("raptor_chance_below or raptor_locations"))
            prometheus.wait_for("ServiceAway")
            assert since() == before

            victim.start()
            wait_until(lambda: client.get("/readyz").is_success)
            api.configure(below=-40)
            api.report(reading("dead", 1))
            wait_until(lambda: not since() and not prometheus.firing(failing))


def test_a_coming_frost_and_a_shifted_sensor_fire_alerts_until_they_end(tmp_path):
    with Service(tmp_path) as service, service.client() as client:
        vines, wells, now = Api(client), Api(client), time.time()
        with_a_shift(wells)
        vines.configure(below=0, warn_within_seconds=3 * 3600)
        cooling = [(0.4 + age / 5 + age % 3 / 10, now - 600 * age) for age in range(60)]
        vines.report([reading("low", value, at) for value, at in cooling])
        with Prometheus(tmp_path, service) as prometheus:
            assert prometheus.wait_for("CrossingExpected")[0]["labels"]["location"] == "low"
            assert not prometheus.firing("ThresholdLikelyCrossed")
            (shifted,) = prometheus.wait_for("SensorShifted")
            assert shifted["annotations"]["summary"].startswith("head at well-3 has shifted")

            vines.configure(below=-40)
            wells.put([{"location": "well-3", "serviced_at": now}])
            wait_until(lambda: not prometheus.firing("CrossingExpected"))
            wait_until(lambda: not prometheus.firing("SensorShifted"))


def test_every_network_is_watched_past_the_first_page(tmp_path):
    with Service(tmp_path) as service, service.client() as client:
        for number in range(limits.METRICS_NETWORKS):
            Api(client, f"a{number}").configure()
        with_frost(last := Api(client, "z"))
        with Prometheus(tmp_path, service) as prometheus:
            for name in "SensorSilent", "ThresholdLikelyCrossed":
                assert prometheus.wait_for(name)[0]["labels"]["network"] == "z"
            wait_until(lambda: prometheus.query("raptor_networks_unreported > 0"))
            wait_until(lambda: not prometheus.query('ALERTS{alertname="NetworksUnwatched"}'))
            client.delete(f"/networks/{last.name}").raise_for_status()
            wait_until(lambda: not prometheus.query('ALERTS{network="z"}'))
