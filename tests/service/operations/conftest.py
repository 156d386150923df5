import pytest

from service.redis.builtin import local_redis
from tests.support.api import Api
from tests.support.service import Service

API_KEY = "the-operators-own-key"


@pytest.fixture(scope="package")
def own_redis_url(tmp_path_factory):
    """A Redis apart from other tests', since these count what it holds."""
    with local_redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="package")
def pair(tmp_path_factory, own_redis_url):
    """Two replicas that need a key."""
    folder = tmp_path_factory.mktemp("pair")
    with (
        Service(folder, redis_url=own_redis_url, api_key=API_KEY) as first,
        Service(folder, redis_url=own_redis_url, api_key=API_KEY) as second,
    ):
        yield first, second


@pytest.fixture(scope="package")
def api_key():
    return API_KEY


@pytest.fixture(scope="package")
def operators(pair):
    """The operator's client of each replica."""
    headers = {"Authorization": f"Bearer {API_KEY}"}
    with pair[0].client(headers=headers) as one, pair[1].client(headers=headers) as two:
        yield one, two


@pytest.fixture
def operator(operators):
    return operators[0]


@pytest.fixture
def api(operator):
    return Api(operator)


@pytest.fixture
def elsewhere(api, operators):
    """The same network, through the other replica."""
    return Api(operators[1], api.name)


@pytest.fixture
def make_key(operator):
    def make(network, role, **more):
        request = {"network": network, "role": role, **more}
        return operator.post("/keys", json=request).raise_for_status().json()

    return make
