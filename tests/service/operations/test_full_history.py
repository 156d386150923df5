"""Questions about three million readings, on a service whose memory the system caps."""

import contextlib

import pytest

from tests.support import full_history
from tests.support.api import START, Api
from tests.support.full_history import downloading, resident_mib
from tests.support.service import Service, capped

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("full"), program=capped(1024)) as service:
        yield service
        assert '"level":"error"' not in service.output


@pytest.fixture(scope="module")
def api(service):
    with service.client(timeout=600) as client:
        api = Api(client)
        full_history.load(api)
        yield api


def test_abandoned_downloads_leave_memory_flat(service, api):
    held = []
    for _ in range(12):
        with downloading(service, api):
            held.append(resident_mib(service))
    assert max(held[6:]) - max(held[:6]) < 100


def test_downloads_take_memory_by_what_they_ask(service, api):
    before = resident_mib(service)
    with contextlib.ExitStack() as stack:
        for _ in range(25):
            stack.enter_context(downloading(service, api))
        assert resident_mib(service) - before < 192  # the manual's limit for large replies


def test_a_short_series_keeps_no_copy_of_the_history(service, api):
    copies = full_history.copies_of(api, 3)
    before = resident_mib(service)
    for copy in copies:
        assert copy.get("/series", since=START + 30, until=START + 600, every=60)["series"]
    assert resident_mib(service) - before < 32
