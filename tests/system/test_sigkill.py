"""SIGKILL of the service and of its own Redis, in mid-traffic."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import wait_until
from tests.support.service import Service
from tests.system.faults.checker import check_hand_outs, check_readings, view_of
from tests.system.faults.traffic import Traffic

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("workers", [1, 2])
def test_a_restart_has_every_acknowledged_reading_once(tmp_path, workers):
    def kill_redis():
        os.kill(int((service.data_dir / "redis/redis.pid").read_text()), signal.SIGKILL)

    def kill_service():
        service.popen.kill()  # the parent alone: its workers must not keep the port
        service.popen.wait()

    with Service(tmp_path, workers=workers) as service, ThreadPoolExecutor(1) as pool:
        traffic = Traffic([service.url], seed=workers)
        record = traffic.record
        running = pool.submit(traffic.run)
        try:
            for kills in ([kill_redis, kill_service], [kill_service], [kill_redis]):
                traffic.wait_until_served()
                failures = len(record.failures)
                for kill in kills:
                    kill()
                wait_until(lambda before=failures: len(record.failures) > before)
                if kill_service in kills:
                    service.start()
            traffic.wait_until_served()
        finally:
            traffic.stop = True
            running.result()
        view = view_of(service, record)

    assert not record.gave_up
    assert record.acknowledged == record.sent
    findings = check_readings(record, view) | check_hand_outs(record, view)
    assert not any(findings.values()), findings
