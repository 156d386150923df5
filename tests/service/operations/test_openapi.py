"""Requests generated from the OpenAPI document, sound and unsound: no 500, and replies conform.

For a longer search, set API_EXAMPLES and API_SEED.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import Api, reading, rounds
from tests.support.service import Service

pytestmark = pytest.mark.slow

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "allow_header_conformance",
    "ignored_auth",
]


@pytest.fixture(scope="module")
def service(tmp_path_factory, api_key):
    with Service(tmp_path_factory.mktemp("generated"), api_key=api_key) as service:
        yield service


# Apart from the rest, so that those meet a network with something in it.
@pytest.mark.parametrize("deletes", ["--exclude-method", "--include-method"])
def test_generated_requests(service, api_key, tmp_path, deletes):
    with service.client(headers={"Authorization": f"Bearer {api_key}"}) as client:
        api = Api(client, "default")
        api.report([*rounds(["0", "1", "dock"], 30), reading("0", "wrong"), reading("1", 1, 5)])
        api.configure(step_seconds=60, above=20, quantities={"battery": {"weight": 0}})
        api.configure(warn_within_seconds=300)
        api.put(["unread", {"location": "dock", "lat": 1, "lon": 2, "gateways": ["0"]}])
        api.put([{"location": "0", "watches": True}, {"location": "virtual", "lat": 2, "lon": 2}])
    options = {
        "--url": service.url,
        "--header": f"Authorization: Bearer {api_key}",
        "--checks": ",".join(CHECKS),
        "--phases": "coverage,fuzzing",
        "--max-examples": os.environ.get("API_EXAMPLES", "10"),
        "--seed": os.environ.get("API_SEED", "1"),
        "--max-redirects": "0",
        "--suppress-health-check": "all",
        deletes: "DELETE",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    run = subprocess.run(
        [*command, *(f"{name}={value}" for name, value in options.items())],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert '"level":"error"' not in service.output
