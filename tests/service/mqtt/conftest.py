import pytest

from tests.support.api import Api
from tests.support.mosquitto import Bridge, Device, Mosquitto
from tests.support.processes import wait_until
from tests.support.service import Service

KEY = "the-operators-key-for-mqtt-tests"


@pytest.fixture(scope="session")
def mqtt_service(tmp_path_factory, redis_url):
    with Service(tmp_path_factory.mktemp("mqtt"), redis_url=redis_url, api_key=KEY) as service:
        yield service


@pytest.fixture
def api(mqtt_service):
    with mqtt_service.client(headers={"Authorization": f"Bearer {KEY}"}) as client:
        api = Api(client)
        api.configure()
        yield api


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def device(broker):
    with Device(broker.port) as device:
        yield device


@pytest.fixture
def bridge(api, mqtt_service, tmp_path):
    """Makes a bridge for this test's network, with a gateway's key."""
    asked = {"network": api.name, "role": "gateway"}
    key = api.client.post("/keys", json=asked).raise_for_status().json()["key"]

    def bridge(broker_url, *options, url=mqtt_service.url, **env):
        options = options if "--topic" in options else ("--topic", "orchard/+/up", *options)
        env = {"RAPTOR_API_KEY": key} | env
        return Bridge(tmp_path, broker_url, url, api.name, *options, **env)

    return bridge


@pytest.fixture
def after_power_cut(api, broker, device, bridge):
    """Location `a` read 4.5. Then the bridge and the broker lost power; the broker is back."""
    with bridge(broker.url, "--home-assistant"):
        device.publish("orchard/a/up", 4.5)
        wait_until(lambda: device.last(f"raptor/{api.name}/estimate/a"))
        wait_until(lambda: device.last(f"raptor/{api.name}/status"))
        broker.lose_power()
    broker.start()
