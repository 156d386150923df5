import secrets

import pytest

from service.client import Client
from tests.support.service import Service


@pytest.fixture(scope="session")
def key():
    return "the-operators-clé-for-client-tests"


@pytest.fixture(scope="session")
def client_service(tmp_path_factory, redis_url, key):
    with Service(tmp_path_factory.mktemp("client"), redis_url=redis_url, api_key=key) as service:
        yield service


@pytest.fixture
def client(client_service, key):
    with Client(client_service.url, secrets.token_hex(8), key=key, trust_env=False) as client:
        yield client
