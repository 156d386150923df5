import pytest

from tests.support.redis_servers import ClusterGroup, RedisServer, SentinelGroup, make_certificate

SLOW = pytest.mark.slow
KINDS = {
    "redis": (RedisServer, "redis-server", False),
    "redis-tls": (RedisServer, "redis-server", True),
    "valkey": (RedisServer, "valkey-server", False),
    "sentinel": (SentinelGroup, "redis-server", False),
    "sentinel-tls-valkey": (SentinelGroup, "valkey-server", True),
    "cluster": (ClusterGroup, "redis-server", False),
    "cluster-tls-valkey": (ClusterGroup, "valkey-server", True),
}


@pytest.fixture(
    scope="session",
    params=[pytest.param(kind, marks=() if kind == "redis" else SLOW) for kind in KINDS],
)
def any_redis_url(request, tmp_path_factory):
    """Every kind of Redis that the service supports, in turn, each behind a password."""
    kind, name, secure = KINDS[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    with kind(folder, name=name, tls=make_certificate(folder) if secure else None) as servers:
        yield servers.url


@pytest.fixture
def server(tmp_path):
    """A standalone server that the test may break."""
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}
