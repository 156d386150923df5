import json

import pytest

from tests.support.api import START, Api
from tests.support.service import Service

KEY = "the-operators-key-for-wire-tests"


@pytest.fixture(scope="session")
def keyed_service(tmp_path_factory, redis_url):
    with Service(tmp_path_factory.mktemp("wire"), redis_url=redis_url, api_key=KEY) as service:
        service.key = KEY
        yield service


@pytest.fixture(scope="session")
def operator(keyed_service):
    with keyed_service.client(headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client


@pytest.fixture
def api(operator):
    return Api(operator)


@pytest.fixture
def gateway_key(api):
    """A key for this test's network alone."""
    api.configure()
    asked = {"network": api.name, "role": "gateway"}
    return api.client.post("/keys", json=asked).raise_for_status().json()["key"]


@pytest.fixture
def stored(api):
    """The history as (location, value) pairs."""
    return lambda: [(row["location"], row["value"]) for row in api.history()]


@pytest.fixture
def send(api):
    clock = iter(range(START, START + 1000))

    def send(*published):
        """Each is a topic, whose second level is the location, and a payload."""
        body = []
        for topic, payload in published:
            _, location, subtopic = topic.split("/", 2)
            text = payload if isinstance(payload, str) else json.dumps(payload)
            parts = {"topic": topic, "location": location, "subtopic": subtopic}
            body.append(parts | {"payload": text, "time": next(clock)})
        return api.request("POST", "/mqtt", json=body).raise_for_status().json()

    return send
