import os
import subprocess
import sys

import pytest

from tests.support.api import Api
from tests.support.processes import ROOT
from tests.support.service import Service


@pytest.fixture(scope="session")
def examples_service(tmp_path_factory, redis_url):
    folder = tmp_path_factory.mktemp("examples")
    with Service(folder, redis_url=redis_url, api_key="the-operators-key-for-examples") as service:
        yield service


@pytest.fixture
def api(examples_service):
    headers = {"Authorization": "Bearer the-operators-key-for-examples"}
    with examples_service.client(headers=headers) as client:
        api = Api(client)
        api.configure()
        asked = {"network": api.name, "role": "gateway"}
        api.gateway_key = client.post("/keys", json=asked).raise_for_status().json()["key"]
        yield api


@pytest.fixture
def run_example(api, examples_service, tmp_path):
    """Runs a script to its end, against this test's network and with a gateway's key."""

    def run(script, *arguments, **env):
        command = [sys.executable, ROOT / "examples" / script, *map(str, arguments)]
        command += ["--url", examples_service.url, "--network", api.name]
        env = os.environ | {"RAPTOR_API_KEY": api.gateway_key} | env
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )

    return run


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
