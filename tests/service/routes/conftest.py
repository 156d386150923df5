import pytest

from tests.support.api import Api
from tests.support.service import Service


@pytest.fixture(scope="session")
def replicas(tmp_path_factory, redis_url):
    """Clients of two services on one Redis."""
    folder = tmp_path_factory.mktemp("replicas")
    with (
        Service(folder, redis_url=redis_url) as first,
        Service(folder, redis_url=redis_url) as second,
        first.client() as one,
        second.client() as two,
    ):
        yield one, two


@pytest.fixture
def client(replicas):
    return replicas[0]


@pytest.fixture
def api(client):
    return Api(client)


@pytest.fixture
def twin(client):
    """A second network, for comparing."""
    return Api(client)


@pytest.fixture
def elsewhere(api, replicas):
    """The same network, through the other replica."""
    return Api(replicas[1], api.name)
