"""The service says what its Redis could lose, whenever that changes."""

import pytest

from tests.support.links import linked
from tests.support.processes import wait_until
from tests.support.redis_servers import RedisServer
from tests.support.scrape import Scrape
from tests.support.service import Service


@pytest.mark.anyio
async def test_each_lax_setting_is_a_risk_with_its_cure(server):
    lax = [
        ("maxmemory-policy", "allkeys-lru", "noeviction"),
        ("appendfsync", "everysec", "always"),
        ("no-appendfsync-on-rewrite", "yes", "no"),
        ("appendonly", "no", "yes"),
    ]
    async with linked(server.url) as link:
        for setting, wrong, right in lax:
            server.ask("CONFIG", "SET", setting, wrong)
            await link.check()
            assert [risk.partition("; ")[2] for risk in link.risks] == [f"set {setting} {right}"]
            server.ask("CONFIG", "SET", setting, right)


@pytest.mark.anyio
@pytest.mark.parametrize(("denied", "risk"), [("config", "appendfsync"), ("info", "denies INFO")])
async def test_a_server_that_hides_its_settings_is_a_risk(server, denied, risk):
    server.ask("ACL", "SETUSER", "default", f"-{denied}")
    async with linked(server.url) as link:
        assert await link.command("INCR", "n", write=True) == 1
        await link.check()
    assert [risk in each for each in link.risks] == [True]


@pytest.mark.slow
def test_the_log_and_the_metrics_follow_a_redis_that_starts_late_and_changes(tmp_path):
    def risks():
        return " ".join(Scrape(client).by("redis_risk", "risk"))

    server = RedisServer(tmp_path, appendonly="no")
    service = Service(tmp_path, redis_url=server.url, wait_for_replicas=0).spawn()
    try:
        wait_until(lambda: "will get 503" in service.output)
        with server, service.client() as client:
            service.wait_until_ready()
            wait_until(lambda: "appendonly yes" in risks())
            server.ask("CONFIG", "SET", "appendonly", "yes")
            wait_until(lambda: risks() == "")
            with server.followed():
                wait_until(lambda: "a failover can lose" in risks())
    finally:
        service.kill()
    assert service.output.count("set appendonly yes") == 1
    assert service.output.count("this risk has been resolved: Redis forgets") == 1
    assert service.output.count("unset RAPTOR_WAIT_FOR_REPLICAS") == 1
