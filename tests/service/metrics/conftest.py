import pytest

from tests.support.api import Api
from tests.support.service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("metrics")) as running:
        yield running


@pytest.fixture
def api(service):
    with service.client() as client:
        yield Api(client)
